"""ZooKeeper from Spark's jars, and Debian's Derby network server."""

import re
import socket
from contextlib import suppress
from pathlib import Path

from .process import HOST, Server
from .spark import jdk_tool, spark_home

JAVA = [jdk_tool("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


class ZooKeeper(Server):
    """Its data and its sessions outlive a restart."""

    def __init__(self, folder, settings=None, java_options=()):
        super().__init__("zookeeper")
        self.address = f"{HOST}:{self.port}"
        self._config, self._java_options = folder / "zoo.cfg", java_options
        basic = {"dataDir": folder, "clientPort": self.port, "clientPortAddress": HOST, "tickTime": 200}
        basic |= {"maxSessionTimeout": 60_000, "admin.enableServer": "false"}
        self._config.write_text("".join(f"{key}={value}\n" for key, value in (basic | (settings or {})).items()))

    def command(self):
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        return [*JAVA, *self._java_options, "-cp", spark_home() / "jars" / "*", main, self._config]

    def mode(self):
        """What the server takes itself for: `leader`, `follower`, or nothing while it does not serve."""
        with suppress(OSError), socket.create_connection((HOST, self.port), 30) as server:
            server.sendall(b"srvr")
            return "".join(re.findall(r"Mode: (\w+)", server.makefile().read()))
        return ""


class Metastore(Server):
    """A database that several Sparks can share."""

    JARS = Path("/usr/share/java")

    def __init__(self, folder):
        super().__init__("derby")
        self._folder = folder
        if not (self.JARS / "derbyclient.jar").exists():
            raise RuntimeError("Derby is missing. Install it with 'apt install libderby-java libderbyclient-java'.")

    def command(self):
        jars = f"{self.JARS}/derby.jar:{self.JARS}/derbynet.jar"
        options = [f"-Dderby.system.home={self._folder}", "-Dderby.language.statementCacheSize=2000"]
        arguments = ["start", "-h", HOST, "-p", str(self.port), "-noSecurityManager"]
        return [*JAVA, *options, "-cp", jars, "org.apache.derby.drda.NetworkServerControl", *arguments]

    def spark_settings(self):
        """For Spark 3.5, whose own Derby has the version of Debian's."""
        return {
            "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby://{HOST}:{self.port}/metastore;create=true",
            "spark.hadoop.javax.jdo.option.ConnectionDriverName": "org.apache.derby.jdbc.ClientDriver",
            "spark.hadoop.datanucleus.cache.level2.type": "none",
        }
