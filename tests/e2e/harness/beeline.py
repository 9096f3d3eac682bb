"""The beeline that ships with Spark."""

import os
import subprocess

from .client import USER
from .process import HOST
from .spark import spark_home


class Beeline:
    def __init__(self, port, schema, home, options="", *, password="unused", kdc=None):
        """`home` is a folder for the history file that beeline writes. `options` end the URL."""
        self.url = f"jdbc:hive2://{HOST}:{port}/{schema}{options}"
        self.login = ["-n", "impostor"] if kdc else ["-n", USER, "-p", password]
        self.kdc = kdc
        self.home = home

    def __call__(self, *statements, flags=()):
        """Returns the finished process: results as CSV in `stdout`, log lines and errors in `stderr`."""
        command = [spark_home() / "bin" / "beeline", "-u", self.url, *self.login, "--outputformat=csv2", *flags]
        for sql in statements:
            command += ["-e", f"{sql};"]
        env = os.environ | {
            "SPARK_HOME": str(spark_home()),
            "SPARK_BEELINE_OPTS": f"-XX:TieredStopAtLevel=1 -Duser.home={self.home}",
        }
        if self.kdc:
            env |= self.kdc.client_env
            env["SPARK_BEELINE_OPTS"] += f" {self.kdc.java_options}"
        return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
