"""The overwrite's crash grid: each layout, each fault, each point. `--grid` runs all of it instead of a sample.

One fault serves many cells: each cell's rewrite is parked, on its own table and connection, before the fault strikes.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import pytest
from thrift.transport.TTransport import TTransportException

from harness import Client, Gate, Operation, Spark, SqlError, State, Status
from harness.calls import send_cancel
from harness.tap import Hold
from harness.targets import EXTRA, LAYOUTS, NEW, OLD, STATEMENTS, create, insert_extra, read, rows_promised, statement

pytestmark = pytest.mark.overwrite

# At "Seal" the sealing statement is about to be sent; at "sealed" it has run, and the proxy does not know yet.
POINTS = ["Lock", "Probe", "Stage", "Seal", "sealed", "mid-Commit", "Verify", "Drop"]
STAGED_BY_HIVE = ".hive-staging*/*/part-*"
CONFIG = {"commit": {"min_deadline": "8s"}}


@dataclass
class Cell:
    layout: str
    point: str
    client: Client | None = None
    operation: Operation | None = None
    hold: Hold | None = None
    gate: Gate | None = None
    told: Status | None = None

    @property
    def table(self):
        return f"{self.layout}_{POINTS.index(self.point)}"

    @property
    def verb(self):
        """The verbs rotate, so that each meets each point and each layout."""
        return list(STATEMENTS)[(list(LAYOUTS).index(self.layout) + POINTS.index(self.point)) % len(STATEMENTS)]


@pytest.fixture
def tapped(start_tapped):
    return start_tapped(CONFIG)


@pytest.fixture
def park(request, direct, connect, tapped, tap, gate, warehouse):
    """Starts a rewrite for each cell of the sample, or of the grid, and returns when all stand at their points."""

    def enter_commit(cell):
        root = warehouse.folder(cell.table)
        folder = root if cell.layout == "parquet" else root / "p=b"
        cell.gate = gate(folder)
        cell.hold.release()
        cell.gate.wait()
        assert not list(folder.glob("part-*")), "the old files are still there"
        assert list(root.glob(STAGED_BY_HIVE if cell.layout == "text" else "_temporary/*/task_*"))

    def park(*sample):
        cells = [Cell(*cell) for cell in (product(LAYOUTS, POINTS) if request.config.getoption("grid") else sample)]
        for cell in cells:
            create(direct, cell.table, cell.layout)
            cell.hold = tap.hold_at("sealed" if cell.point == "mid-Commit" else cell.point, cell.table)
            cell.client = connect(tapped)
            cell.operation = cell.client.start(statement(cell.verb, cell.table))
            cell.hold.wait()
        # These go last, because a commit has a deadline, and Hive's the very last, because it blocks the catalog.
        for cell in sorted(cells, key=lambda cell: cell.layout == "text"):
            if cell.point == "mid-Commit":
                enter_commit(cell)
        return cells

    return park


def release(cells):
    for cell in cells:
        cell.hold.release()
        if cell.gate:
            cell.gate.open()


@pytest.fixture
def check(subtests, tapped, schema, warehouse):
    """Cells from the point `new_from` on must have the new rows, and the others the old."""

    def check_cell(cell, is_new):
        with Client(tapped.port, schema) as client:
            rows = read(client, cell.table)
            assert rows == (NEW[cell.verb] if is_new else OLD)
            if cell.told:
                assert rows in rows_promised(cell.told, NEW[cell.verb]), cell.told
            warehouse.wait_until_clean(cell.table)
            assert not list(warehouse.folder(cell.table).glob(STAGED_BY_HIVE)), "a dead job's rows"
            # An INSERT would publish what a dead job left in `_temporary`.
            client(insert_extra(cell.table, cell.layout))
            assert read(client, cell.table) == [*rows, EXTRA]
            assert client(f"DELETE FROM {cell.table} WHERE id = {EXTRA[0]}") == [(1,)]
            assert read(client, cell.table) == rows

    def check(cells, new_from):
        with ThreadPoolExecutor(3) as pool:
            checks = [pool.submit(check_cell, c, POINTS.index(c.point) >= POINTS.index(new_from)) for c in cells]
        for cell, outcome in zip(cells, checks, strict=True):
            with subtests.test(f"{cell.verb} on {cell.layout} at {cell.point}"):
                outcome.result()

    return check


def test_client_dropped(park, check):
    cells = park(("partitioned", "mid-Commit"))

    for cell in cells:
        cell.client.drop()
    release(cells)

    check(cells, new_from="Seal")


def test_statement_cancelled(park, check):
    cells = park(("text", "Stage"))

    replies = [send_cancel(cell.operation) for cell in cells]
    release(cells)
    for cell, reply in zip(cells, replies, strict=True):
        reply()
        cell.told = cell.operation.wait()

    for cell in cells:
        is_too_late = POINTS.index(cell.point) >= POINTS.index("Seal")
        assert cell.told.state == (State.FINISHED if is_too_late else State.CANCELED), cell.table
    check(cells, new_from="Seal")


def test_proxy_killed(park, check, tapped):
    cells = park(("text", "mid-Commit"), ("parquet", "Stage"), ("parquet", "Drop"))

    tapped.kill()
    for cell in cells:
        if cell.gate:
            cell.gate.wait_until_interrupted()
    release(cells)
    tapped.start()

    check(cells, new_from="sealed")


@pytest.mark.extended
class TestWithItsOwnSpark:
    @pytest.fixture
    def spark(self, parts):
        with Spark(**parts) as server:
            yield server

    def test_spark_killed(self, park, check, spark, tap, tapped, connect):
        """The proxy is not restarted, and says what is wrong while Spark is down."""
        idle = [connect(tapped, timeout=30) for _ in range(2)]
        cells = park(("parquet", "Seal"), *((layout, "mid-Commit") for layout in LAYOUTS))

        tap.stop_listening()
        spark.kill()
        try:
            for cell in cells:
                cell.told = cell.operation.wait()
            with pytest.raises(TTransportException, match="cannot reach Spark"):
                connect(tapped)
            with pytest.raises(SqlError, match=r"\[08S01\] The connection to Spark failed"):
                idle[0]("SELECT 1")
            with pytest.raises(SqlError, match=r"\[08S01\] The connection to Spark failed.*unchanged"):
                idle[1](statement("DELETE", cells[0].table))
        finally:
            release(cells)
            spark.start()
            tap.listen()

        for client in idle:
            with pytest.raises((TTransportException, ConnectionError)):
                client("SELECT 1")
        check(cells, new_from="sealed")
