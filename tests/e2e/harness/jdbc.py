"""Hive's JDBC driver. clients/jdbc/JdbcClient.java is the other side."""

import json
import os
import select
import subprocess

from .client import USER
from .errors import SqlError
from .process import LOGS, ROOT
from .spark import jdk_tool, spark_home

PROGRAM = ROOT / "tests" / "e2e" / "clients" / "jdbc" / "JdbcClient.java"
TIMEOUT = 180


class Jdbc:
    """One JVM, with one connection at a time. An SQLException is raised as SqlError."""

    def __init__(self, version=None):
        """Without a version, the driver is the one that ships with Spark."""
        java, jars = jdk_tool("java"), f"{spark_home()}/jars/*"
        if version:
            folder = subprocess.check_output([ROOT / "deploy" / "jars", f"jdbc-{version}"], text=True).strip()
            # Of Spark's jars, the program itself needs only Jackson's.
            jars = ":".join(map(str, [f"{folder}/*", *spark_home().glob("jars/jackson-*")]))
        command = [java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jars, PROGRAM]
        LOGS.mkdir(parents=True, exist_ok=True)
        self._log_file = LOGS / f"jdbc-{version or 'spark'}-{os.getpid()}.log"
        with self._log_file.open("w") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def connect(self, url):
        self._ask("connect", url, USER)

    def disconnect(self):
        self._ask("close")

    def driver_version(self):
        return self._ask("driverVersion")

    def execute_query(self, sql):
        """The rows, as dictionaries by column label."""
        return self._ask("executeQuery", sql)

    def execute_update(self, sql, timeout=0):
        self.start(sql, timeout)
        return self.finish()

    def execute_prepared(self, sql, *parameters):
        """Binds each parameter with the setter for its Python type, and calls executeUpdate."""
        return self._ask("executePrepared", sql, [(type(value).__name__, str(value)) for value in parameters])

    def start(self, sql, timeout=0):
        """Begins an executeUpdate, with setQueryTimeout in seconds. `finish` gives its outcome."""
        self._ask("start", sql, timeout)

    def cancel(self):
        self._ask("cancel")

    def finish(self):
        return self._ask("finish")

    def refusals_of_transactions(self):
        """What setAutoCommit(false), commit() and rollback() throw."""
        messages = []
        for call in ("manualCommit", "commit", "rollback"):
            try:
                messages.append(self._ask(call))
            except SqlError as error:
                messages.append(error.message)
        return messages

    def metadata(self, schema):
        """What DatabaseMetaData says of the server and of one schema."""
        return self._ask("metadata", schema)

    def _ask(self, *command):
        self._process.stdin.write(json.dumps(command).encode() + b"\n")
        self._process.stdin.flush()
        answered = select.select([self._process.stdout], [], [], TIMEOUT)[0]
        if not answered or not (line := self._process.stdout.readline()):
            self._process.kill()
            raise RuntimeError(f"no reply to {command[0]}:\n{self._log_file.read_text(errors='replace')[-3000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise SqlError(reply["error"], reply["state"])
        return reply["value"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process:
            self._process.kill()
