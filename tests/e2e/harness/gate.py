"""Stops Spark inside a running statement. tuning/Gate.java is the other side."""

import uuid

from .process import wait_until


class Gate:
    """Closed until `open()`.

    With a `folder`, it stops a write just before that publishes its files there. A commit has taken the old ones
    out by then. It takes no task slot meanwhile, but a LOAD, or a write to a Hive table, blocks Spark's whole catalog.

    Without one, it stops each task that evaluates the expression `sql`.
    """

    def __init__(self, spark, folder=None):
        name = folder.as_posix().replace("/", "+") if folder else uuid.uuid4().hex
        self.sql = f"java_method('Gate', 'pass', '{name}')"
        self._file = spark.gates / name
        self._file.parent.mkdir(exist_ok=True)
        self._file.touch()

    def stops(self, condition):
        """A condition that is always true, and stops at the gate on the rows for which `condition` is."""
        return f"CASE WHEN {condition} THEN {self.sql} IS NOT NULL ELSE true END"

    def occupied(self):
        return any(self._file.parent.glob(f"{self._file.name}.waiting.*"))

    def wait(self):
        wait_until(self.occupied, f"Spark to reach the gate {self._file.name}")

    def wait_until_interrupted(self):
        wait_until(lambda: not self.occupied(), f"Spark to interrupt the write at the gate {self._file.name}")

    def open(self):
        self._file.unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open()
