"""The crash grid of moves: each fault, at each statement that changes something, of a commit, an undo and their
recovery. On a table with history it also strikes RESTORE, OPTIMIZE and VACUUM. `--grid`
runs all of it instead of a sample.

One fault serves a batch of cells, each parked on its own table. A fault at a query is the same as at the next change.
"""

import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import pytest

from harness import Client, Operation, Spark, wait_until
from harness.history import keep, restore, versions
from harness.java_servers import ZooKeeper
from harness.tap import Hold
from harness.targets import OLD, create, read, rows_promised

# It changes the partition a, empties c and makes d. Run twice, it gives other rows.
UPDATE = "UPDATE {} SET n = n + 1, p = if(id = 5, 'd', p) WHERE id IN (1, 5)"
NEW = [(1, 11, "a"), *OLD[1:4], (5, 51, "d")]
LATER = (9, 90, "c")

TAG = r"/\* spark-dml-proxy \w+ {} \*/ "
CHANGE = TAG.format("(?!Lock|Probe|Stage)\\w+") + r"(ALTER|LOAD|CREATE( EXTERNAL)? TABLE|DROP TABLE).*[`/]{}(__|\b)"
MOVE_IN = TAG.format(r"\w+") + r"LOAD DATA INPATH '[^']*/_{}__[^/]*/{}"
STORIES = ["commit", "undo", "recovery_of_commit", "recovery_of_undo"]
BATCH = 12
# In seconds: a whole batch shares one Spark, which may have just started.
PARKING = 300


@dataclass
class Plot:
    sql: str
    before: list
    after: list
    entering: str = ""
    """The folder beside the table that its last new file comes from."""
    returning: str = ""
    """The same for the old files, in an undo."""
    prelude: str | None = None
    """With one, the table has history."""
    has_two_jobs: bool = False
    """The old files then differ in name, and go to one folder."""


# Each partition then has two files.
TWICE = "INSERT INTO {0} SELECT /*+ COALESCE(1) */ * FROM {0}"
PLOTS = {
    "update": Plot(UPDATE, OLD, NEW, "p=d", "_old"),
    "together": Plot(UPDATE, OLD, NEW, "p=d", "_old", has_two_jobs=True),
    "restore": Plot("RESTORE {} VERSION AS OF 0", NEW, OLD, r"_1/\w+/old/1", "_2/", UPDATE),
    "optimize": Plot("OPTIMIZE {} WHERE p < 'c'", sorted(OLD * 2), sorted(OLD * 2), "p=b", "_2/", TWICE),
    "vacuum": Plot("VACUUM {} RETAIN 0 HOURS", NEW, NEW, prelude=UPDATE),
}


@pytest.fixture(params=[pytest.param(it, marks=[] if it == "update" else pytest.mark.all_only) for it in PLOTS])
def plot(request):
    return PLOTS[request.param]


@dataclass
class Cell:
    story: str
    number: int
    """How many changes come before the fault."""
    hold: Hold | None = None
    operation: Operation | None = None

    @property
    def table(self):
        return f"{self.story}_{self.number}"

    def allowed(self, plot):
        if self.story.endswith("undo"):
            return [plot.before]
        return [plot.before, plot.after] if (self.story, self.number) == ("commit", 0) else [plot.after]


class Grid:
    def __init__(self, request, proxy, layout="partitioned"):
        self.proxy, self.layout, self.refusals = proxy, layout, []
        self.is_whole = request.config.getoption("grid")
        for name in ("spark", "schema", "tap", "warehouse", "connect", "subtests", "plot"):
            setattr(self, name, request.getfixturevalue(name))

    def batches(self):
        """Gives parked cells, until each story has had one that ended before its fault."""
        stories, first = STORIES if self.plot.entering else STORIES[:1], 0
        if not self.is_whole:
            yield self._park([Cell(story, 4 if story == "commit" else 7) for story in stories[::3]])
            return
        while stories:
            numbers = range(first, first := first + BATCH // len(stories))
            cells = self._park([Cell(*cell) for cell in product(stories, numbers)])
            yield cells
            stories = [story for story in stories if all(it.hold.reached for it in cells if it.story == story)]

    def _park(self, cells):
        recovering = [cell for cell in cells if cell.story.startswith("recovery")]
        self.each(cells, self._create)
        if recovering:
            self.each(recovering, self._stop_halfway)
            self.proxy.kill()
        for cell in cells:
            cell.hold = self.tap.hold(CHANGE.format(cell.table), skips=cell.number)
        if recovering:
            self.proxy.start().wait_until_ready()
        self.each(cells, self._run_to_hold)
        assert self.is_whole or all(cell.hold.reached for cell in cells)
        return cells

    def _create(self, cell):
        with Client(self.spark.port, self.schema) as direct:
            create(direct, cell.table, self.layout)
            if self.plot.has_two_jobs:
                direct(f"INSERT OVERWRITE {cell.table} PARTITION (p = 'c') VALUES {OLD[4][:2]}")
        if self.plot.prelude:
            with Client(self.proxy.port, self.schema, timeout=PARKING) as client:
                client("SET hive.exec.dynamic.partition.mode = nonstrict")
                keep(client, cell.table)
                client(self.plot.prelude.format(cell.table))
        if cell.story.endswith("undo"):
            self.refusals.append(self.tap.refuse(MOVE_IN.format(cell.table, self.plot.entering), "Permission denied"))

    def _stop_halfway(self, cell):
        source = self.plot.entering if cell.story.endswith("commit") else self.plot.returning
        hold = self.tap.hold(MOVE_IN.format(cell.table, source))
        self.connect(self.proxy).start(self.plot.sql.format(cell.table))
        wait_until(lambda: hold.reached, f"{cell.table} to get halfway", PARKING, interval=0.5)

    def _run_to_hold(self, cell):
        def has_ended():
            return cell.operation.status().done if cell.operation else not self.warehouse.leftovers(cell.table)

        if not cell.story.startswith("recovery"):
            cell.operation = self.connect(self.proxy).start(self.plot.sql.format(cell.table))
        wait_until(lambda: cell.hold.reached or has_ended(), f"{cell.table} to reach its hold", PARKING, interval=0.5)
        if not cell.hold.reached:
            self.tap.withdraw(cell.hold)

    def each(self, cells, step):
        with ThreadPoolExecutor(BATCH) as pool:
            return list(pool.map(step, cells))

    def read_and_write(self, cells, proxy):
        """Returns what each table held, after it has added a row to the partition that was emptied."""

        def step(cell):
            with Client(proxy.port, self.schema) as client:
                rows = read(client, cell.table)
                client(f"INSERT INTO {cell.table} PARTITION (p = '{LATER[2]}') VALUES {LATER[:2]}")
                return rows

        return self.each(cells, step)

    def check(self, cells, seen, told=None):
        client, plot = self.connect(self.proxy), self.plot
        for cell, rows, status in zip(cells, seen, told or [None] * len(cells), strict=True):
            with self.subtests.test(cell.table, before=(cell.hold.text or "")[:120]):
                assert rows in cell.allowed(plot)
                assert not status or rows in rows_promised(status, plot.after, plot.before), status
                assert read(client, cell.table) == [*rows, LATER]
                self.warehouse.wait_until_clean(cell.table)
        if plot.prelude:
            for refusal in self.refusals:
                refusal.times = 0
            self.each(cells, self._check_history)

    def _check_history(self, cell):
        with Client(self.proxy.port, self.schema, timeout=PARKING) as client:
            if versions(client, cell.table)[0][1]:
                assert restore(client, 0, cell.table) == OLD, cell
            else:
                assert not self.plot.entering, cell
            client(f"VACUUM {cell.table} RETAIN 0 HOURS")
        assert not self.warehouse.kept(cell.table), cell


def answer(cell):
    return cell.operation and cell.operation.wait()


def test_proxy_killed(request, start_tapped, plot):
    """Nothing waits for the lease, since the DROP of a door ends its moves."""
    grid = Grid(request, start_tapped({"commit": {"min_deadline": "1h"}}))
    for cells in grid.batches():
        grid.proxy.restart()
        grid.check(cells, grid.read_and_write(cells, grid.proxy))


@pytest.mark.all_only
def test_proxy_frozen(request, start_tapped, schema, tmp_path, plot):
    """Another proxy takes over. A move that was on its way lands after that, and after a later write."""
    with ZooKeeper(tmp_path) as zookeeper:
        shared = {"servers": [zookeeper.address], "path": f"/{schema}", "session_timeout": "6s"}
        config = {"zookeeper": shared, "commit": {"min_deadline": "1h"}}
        grid = Grid(request, start_tapped(config).wait_until_ready(), "text")
        for cells in grid.batches():
            grid.proxy.process.send_signal(signal.SIGSTOP)
            for cell in cells:
                if "LOAD DATA" not in (cell.hold.text or ""):
                    cell.hold.release()
            other = start_tapped(config).wait_until_ready()
            seen = grid.read_and_write(cells, other)
            for cell in cells:
                cell.hold.release()
                grid.warehouse.wait_until_clean(cell.table)
            other.kill()
            grid.proxy.process.send_signal(signal.SIGCONT)
            told = grid.each(cells, answer)
            grid.proxy.wait_until_ready()
            grid.check(cells, seen, told)


@pytest.mark.all_only
class TestWithItsOwnSpark:
    @pytest.fixture
    def spark(self, parts):
        with Spark(**parts) as server:
            yield server

    def test_spark_killed(self, request, start_tapped, spark, tap, plot):
        grid = Grid(request, start_tapped({"commit": {"min_deadline": "50s"}}))
        for cells in grid.batches():
            tap.stop_listening()
            spark.kill()
            try:
                told = grid.each(cells, answer)
            finally:
                spark.start()
                tap.listen()
            grid.check(cells, grid.read_and_write(cells, grid.proxy), told)
