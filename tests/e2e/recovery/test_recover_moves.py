"""A table that is half moved, in the hands of an operator."""

import re

import pytest

from harness import ROOT, Beeline, wait_until
from harness.targets import NEW, OLD, create, read, statement
from harness.warehouse import STAGE

MOVES_IN_COMMENT = r"In (\S+): old files (\S+) go to (\S+); new files (\S+) come from (\S+);"


@pytest.fixture
def half_moved(direct, connect, start_tapped, tap):
    """A proxy that was killed with the old files out, and the new ones of one partition in."""
    create(direct, "t", "partitioned")
    proxy, hold = start_tapped(), tap.hold(r".* Commit \*/ LOAD DATA INPATH '[^']*/_t__[^/]*/p=b")
    connect(proxy).start(statement("UPDATE", "t"))
    hold.wait()
    proxy.kill()
    return proxy


def documented(heading, schema):
    """The statements in the manual's block of SQL that starts with the comment `heading`."""
    manual = (ROOT / "docs" / "recovery.md").read_text()
    [block] = re.findall(rf"```sql\n-- {heading}\b(.*?)```", manual, re.DOTALL)
    text = re.sub(r"--.*", "", f"--{block}").replace("sales.orders", f"{schema}.t")
    return [sql.strip() for sql in text.split(";") if sql.strip()]


@pytest.mark.parametrize(("way", "rows"), [("Finish", NEW["UPDATE"]), ("Undo", OLD)], ids=["finish", "undo"])
def test_the_manuals_statements_settle_it_from_beeline(half_moved, direct, connect, spark, schema, tmp_path, way, rows):
    [comment] = [value for name, value, _ in direct(f"DESCRIBE TABLE EXTENDED t{STAGE}") if name == "Comment"]
    others = [name for name in direct.tables() if f"{STAGE}_" in name]
    script = [f"DROP {'VIEW' if '_lock_' in name else 'TABLE'} {name}" for name in others] + documented("Open", schema)
    for values in re.findall(MOVES_IN_COMMENT, comment):
        names = ["folder", "old", "aside", "new", "staged"]
        script += [f"SET hivevar:{name}={value}" for name, value in zip(names, values, strict=True)]
        script += documented(way, schema)

    done = Beeline(spark.port, schema, tmp_path)(*script, *documented("Close", schema), flags=["--force=true"])

    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    assert errors
    assert all("input path does not exist" in line for line in errors), errors
    assert direct.tables() == ["t"]
    assert read(connect(half_moved.start()), "t") == rows


@pytest.mark.parametrize(("flag", "rows"), [("--finish", NEW["UPDATE"]), ("--undo", OLD)], ids=["finish", "undo"])
def test_recover_finishes_or_undoes_it_and_does_not_discard_it(
    half_moved, connect, spark, schema, warehouse, flag, rows
):
    report = half_moved.recover(f"{schema}.t").stdout
    finishing, undoing = report.split("To undo (--undo):")
    assert (finishing.count("  move "), undoing.count("  move ")) == (1, 3)
    assert half_moved.recover(f"{schema}.t", "--discard").returncode == 1

    done = half_moved.recover(f"{schema}.t", flag)

    assert done.returncode == 0, done.stderr
    assert read(connect(spark), "t") == rows
    assert warehouse.leftovers("t") == []


@pytest.mark.parametrize(
    "before", ["ALTER .*DROP IF EXISTS PARTITION", "DROP TABLE .*_emulate`"], ids=["partition", "stage"]
)
def test_an_undo_brings_back_a_partition_that_the_commit_has_dropped(
    direct, connect, tapped, tap, spark, schema, before
):
    create(direct, "t", "partitioned")
    hold = tap.hold(rf".* Drop \*/ {before}")
    connect(tapped).start("UPDATE t SET p = 'd' WHERE p = 'a'")
    hold.wait()
    tapped.kill()

    assert tapped.recover(f"{schema}.t", "--undo").returncode == 0

    assert read(connect(spark), "t") == OLD
    assert direct("SHOW PARTITIONS t") == [("p=a",), ("p=b",), ("p=c",)]


def test_once_its_table_is_dropped_it_can_be_discarded_and_keeps_its_folder(
    direct, connect, start_tapped, tap, schema, warehouse
):
    create(direct, "t")
    proxy, hold = start_tapped({"commit": {"min_deadline": "3s"}}), tap.hold_at("Verify", "t")
    connect(proxy).start(statement("UPDATE", "t"))
    hold.wait()
    proxy.kill()
    direct("DROP TABLE t")

    wait_until(lambda: proxy.recover(f"{schema}.t", "--discard").returncode == 0, "the deadline", 30, interval=1)

    assert direct.tables() == []
    assert len(list(warehouse.root.glob(f"_t{STAGE}_*/_old/0/part-*"))) == 1
