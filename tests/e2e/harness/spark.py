"""A Spark Thrift Server with the oracle catalog, started through deploy/local-spark."""

import functools
import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path

from .client import Client
from .process import DEPLOY, ROOT, WithData
from .storage import S3, RemotePath, Shell

LAUNCHER = DEPLOY / "local-spark"
JAVA_SOURCES = sorted((ROOT / "tests" / "e2e").glob("*/*.java"))

SETTINGS = {
    "spark.sql.catalog.oracle": "OracleCatalog",
    # Two more names of the local file system, as a nameservice is of its host.
    "spark.hadoop.fs.viewfs.mounttable.a.linkFallback": "file:///",
    "spark.hadoop.fs.viewfs.mounttable.b.linkFallback": "file:///",
    # The rest saves CPU on tiny statements and changes no logical plan or result.
    "spark.hadoop.fs.file.impl": "ForklessFileSystem",
    "spark.sql.hive.metastore.sharedPrefixes": "ForklessFileSystem,Gated,org.apache.derby",
    "spark.hadoop.datanucleus.cache.level2.type": "soft",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.ui.retainedExecutions": "20",
    "spark.ui.retainedJobs": "20",
    "spark.ui.retainedStages": "20",
    "spark.buffer.pageSize": "1m",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.ui.explainMode": "simple",
    # Spark 4 otherwise gives each session a class loader, and so compiles the same code again for each.
    "spark.sql.artifact.isolation.enabled": "false",
}

# Checking the bytecode of Spark's own jars only slows its start.
UNVERIFIED = "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

# The Spark that serves a whole run lives long enough for the optimising compiler to pay, on its hottest code.
LONG_LIVED = (
    "-XX:TieredStopAtLevel=4 -XX:ReservedCodeCacheSize=512m -XX:Tier4InvocationThreshold=15000 "
    "-XX:Tier4MinInvocationThreshold=2000 -XX:Tier4CompileThreshold=40000 -Xms2g -Xmn900m"
)


@functools.cache
def spark_home(version=None):
    """Installs that Spark, or the one that SPARK_VERSION names, if need be."""
    env = os.environ | ({"SPARK_VERSION": version} if version else {})
    return Path(subprocess.check_output([LAUNCHER, "home"], env=env, text=True).strip())


def spark_version(version=None):
    return tuple(int(part) for part in spark_home(version).name.removeprefix("spark-").split("."))


def jdk_tool(name):
    return Path(os.environ["JAVA_HOME"], "bin", name) if os.environ.get("JAVA_HOME") else name


@functools.cache
def compiled_helpers(version, for_s3):
    """A temporary folder of classes, which lasts as long as this process."""
    classes = tempfile.TemporaryDirectory(prefix="spark-dml-proxy-classes-")
    javac = jdk_tool("javac")
    if not shutil.which(javac):
        raise RuntimeError(f"{javac} is missing. Install a full JDK 17: apt install openjdk-17-jdk-headless")
    sources, class_path = JAVA_SOURCES, f"{spark_home(version)}/jars/*"
    if for_s3:
        sources = [*sources, ROOT / "tests" / "e2e" / "tuning" / "s3" / "GatedS3.java"]
        class_path += f":{subprocess.check_output([DEPLOY / 'jars', 's3a'], text=True).strip()}/*"
    if spark_version(version) < (3, 5):
        sources = [source for source in sources if source.parent.name != "oracle"]
    options = ["-J-XX:TieredStopAtLevel=1", "-nowarn", "-proc:none", "-cp", class_path, "-d", classes.name]
    done = subprocess.run([javac, *options, *sources], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"javac failed:\n{done.stderr}")
    return classes


class Spark(WithData):
    """Tables outlive `kill()` and `restart()`, except the oracle's, which are in the JVM's memory.

    `storage` is an Hdfs or an S3, and `metastore` a HiveMetastore. `flags` are more of deploy/local-spark's.
    """

    def __init__(
        self, conf=None, hiveconf=None, env=None, jars=(), storage=None, metastore=None, flags=(), version=None
    ):
        # The JVM takes the encoding of file names, and so of partition values, from the locale.
        super().__init__("spark", env={"LC_ALL": "C.UTF-8"} | (env or {}))
        self.version = version
        self.env["SPARK_SUBMIT_OPTS"] = f"{UNVERIFIED} {self.env.get('SPARK_SUBMIT_OPTS', '')}"
        self.env |= {"SPARK_VERSION": version} if version else {}
        self.conf = SETTINGS | (storage.settings if storage else {}) | (conf or {})
        self.hiveconf = hiveconf or {}
        self.jars, self.storage, self.metastore, self.flags = jars, storage, metastore, flags
        self.gates = self.data / "gates"
        self.shell = Shell(self.port)
        self.warehouse = RemotePath(self.shell, storage.warehouse) if storage else self.data / "warehouse"

    def command(self):
        classes = compiled_helpers(self.version, isinstance(self.storage, S3)).name
        class_path = ":".join(map(str, [classes, *self.jars]))
        command = [LAUNCHER, "run", str(self.port), self.data, "--driver-class-path", class_path, *self.flags]
        for server in filter(None, (self.storage, self.metastore)):
            command += [f"--{server.name}", str(server.port)]
        for flag, settings in (("--conf", self.conf), ("--hiveconf", self.hiveconf)):
            for key, value in settings.items():
                command += [flag, f"{key}={value}"]
        return command

    def start(self):
        super().start()
        if self.storage:
            self.shell.connect()
        return self


class RunningSpark:
    """A Spark that somebody else started, so it cannot be killed or restarted."""

    def __init__(self, port):
        self.port = port
        self.shell = Shell(port)
        self.shell.connect()
        with Client(port) as client:
            [(_, location)] = client("SET spark.sql.warehouse.dir")
            [(folder,)] = client("SELECT java_method('java.lang.System', 'getProperty', 'user.dir')")
        self.gates = Path(folder, "gates")
        is_local = location.startswith(("file:", "/"))
        self.warehouse = Path(location.removeprefix("file:")) if is_local else RemotePath(self.shell, location)


def spark_for_tests(is_long_lived=True, **parts):
    """A context manager for the Spark on SPARK_PORT if that is set, else for a new one."""
    port = os.environ.get("SPARK_PORT")
    if port:
        return nullcontext(RunningSpark(int(port)))
    return Spark(env={"SPARK_SUBMIT_OPTS": LONG_LIVED} if is_long_lived else {}, **parts)
