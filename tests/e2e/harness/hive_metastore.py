"""A Hive 3.1 metastore over PostgreSQL."""

import signal
import subprocess

from .process import DEPLOY, Server, WithData

LAUNCHER = DEPLOY / "local-metastore"


class Postgres(WithData):
    def __init__(self):
        super().__init__("postgres")

    def command(self):
        return [LAUNCHER, "database", str(self.port), self.data]

    def _listening(self):
        return super()._listening() and "ready to accept connections" in self.log()

    def close(self):
        # Killed, it would leave its shared memory behind.
        if self.running():
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        super().close()

    def __call__(self, sql):
        command = [LAUNCHER, "psql", str(self.port), "--command", sql]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class HiveMetastore(Server):
    def __init__(self, postgres, warehouse):
        super().__init__("metastore")
        self.postgres, self._warehouse = postgres, warehouse

    def command(self):
        return [LAUNCHER, "run", str(self.port), str(self.postgres.port), self._warehouse]
