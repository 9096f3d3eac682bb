"""A commit that moves files: which files it touches, what other writers keep, and when it is refused."""

import os
import shutil

import pytest

from harness import SqlError
from harness.calls import send_cancel
from harness.targets import EXTRA, LAYOUTS, NEW, OLD, create, insert_extra, read, statement
from harness.wide import delete_widely_and_restore

LOAD = r"/\* spark-dml-proxy \w+ \w+ \*/ LOAD"
STORED_AS_PARQUET = "(id INT, n INT, p STRING) STORED AS parquet"


@pytest.fixture
def files(warehouse):
    """The table's data files, each with what tells it from another of its name."""
    root = warehouse.folder("t")
    return lambda: {str(it.relative_to(root)): (it.stat().st_ino, it.stat().st_mtime_ns) for it in root.rglob("part-*")}


def load_in_files(direct, definition):
    """The ids 0 to 11, three to a file."""
    direct(f"CREATE TABLE t {definition}")
    direct("INSERT INTO t SELECT id, 0, 'a' FROM range(0, 12, 1, 4)")


@pytest.mark.parametrize(
    "definition",
    [
        LAYOUTS["parquet"],
        STORED_AS_PARQUET,
        "(id INT, n INT, p STRING) STORED AS textfile",
    ],
    ids=["using", "stored_as", "text"],
)
def test_only_the_touched_files_are_replaced_and_by_no_more(direct, connect, tapped, files, definition):
    load_in_files(direct, definition)
    client, before = connect(tapped), files()

    assert client("UPDATE t SET n = n + 1 WHERE id = 1") == [(1,)]
    assert (len(files()), len(files().items() & before.items())) == (4, 3)
    assert client("DELETE FROM t WHERE id >= 9") == [(3,)]
    assert (len(files()), len(files().items() & before.items())) == (3, 2)
    assert tapped.metrics()["rows_rewritten_total"] == 3

    before = files()
    merge = "MERGE INTO t USING (VALUES (1, 0, 'a'), (20, 0, 'a')) s (id, n, p) ON t.id = s.id"
    assert client(f"{merge} WHEN NOT MATCHED THEN INSERT *") == [(1, 0, 0, 1)]
    assert (len(files()), len(files().items() & before.items())) == (4, 3)
    assert read(client, "t") == [(id, int(id == 1), "a") for id in [*range(9), 20]]


def test_files_of_one_name_in_many_folders_never_meet(connect, tapped, tap):
    delete_widely_and_restore(connect(tapped), tap)


@pytest.mark.parametrize("point", ["Stage", "Commit"])
def test_a_file_that_appears_meanwhile_stays_even_in_an_emptied_partition(direct, connect, tapped, tap, point):
    create(direct, "t", "partitioned")
    client, hold = connect(tapped), tap.hold_at(point, "t")
    delete = client.start(statement("DELETE", "t"))
    hold.wait()
    direct("INSERT INTO t VALUES (1, 0, 'a'), (5, 0, 'c')")
    hold.release()

    assert delete.result() == [(3,)]
    assert read(client, "t") == sorted([*NEW["DELETE"], (1, 0, "a"), (5, 0, "c")])


@pytest.mark.parametrize(("change", "point"), [("append", "Stage"), ("remove", "Stage"), ("append", "Commit")])
def test_a_touched_file_that_changes_is_a_conflict(direct, connect, tapped, tap, warehouse, change, point):
    create(direct, "t", "text")
    [file] = (warehouse.folder("t") / "p=b").glob("part-*")
    file.with_name(f".{file.name}.crc").unlink()
    hold = tap.hold_at(point, "t")
    update = connect(tapped).start(statement("UPDATE", "t"))
    hold.wait()
    if change == "append":
        file.write_text(file.read_text() + "9\x0190\n")
    else:
        file.unlink()
    hold.release()

    with pytest.raises(SqlError, match=r"\[40001\].*unchanged"):
        update.result()

    assert read(connect(tapped), "t") == ([*OLD, EXTRA] if change == "append" else [*OLD[:2], OLD[4]])
    assert warehouse.leftovers("t") == []


def test_a_table_that_is_overwritten_before_its_files_are_read_is_a_conflict(direct, connect, tapped, tap):
    create(direct, "t")
    filling = tap.hold(r".* Stage \*/ INSERT INTO")
    delete = connect(tapped).start(statement("DELETE", "t"))
    filling.wait()
    direct(f"INSERT OVERWRITE t VALUES {EXTRA}")
    filling.release()

    with pytest.raises(SqlError, match=r"\[40001\].*unchanged"):
        delete.result()

    assert read(direct, "t") == [EXTRA]


@pytest.mark.parametrize("interruption", ["cancel", "drop"])
def test_once_files_have_moved_the_client_cannot_stop_the_commit(direct, connect, tapped, tap, interruption):
    create(direct, "t")
    client, half_moved = connect(tapped), tap.hold_at("Verify", "t")
    update = client.start(statement("UPDATE", "t"))
    half_moved.wait()

    reply = send_cancel(update) if interruption == "cancel" else client.drop()
    half_moved.release()

    if reply:
        reply()
        assert update.result() == [(2,)]
    assert read(connect(tapped), "t") == NEW["UPDATE"]
    assert not [text for text in tap.texts() if "Recover */ LOAD" in text]


@pytest.mark.parametrize(
    ("before", "content"),
    [
        ("SELECT __sdp_effect.*input_file_name", "3\x011\n"),
        ("CREATE OR", None),
        ("SELECT count", None),
        ("CREATE OR", "8\x011\n9\x012\n"),
    ],
    ids=["between_the_probes", "removed_before_the_listing", "removed_before_the_count", "replaced_before_the_listing"],
)
def test_a_write_during_the_probe_is_a_conflict_and_no_reason_to_overwrite(
    direct, connect, tapped, tap, warehouse, before, content
):
    create(direct, "t", "text")
    [file] = (warehouse.folder("t") / "p=b").glob("part-*")
    file.with_name(f".{file.name}.crc").unlink()
    hold = tap.hold(rf".* Probe \*/ {before}")
    delete = connect(tapped).start("DELETE FROM t WHERE id IN (3, 4)")
    hold.wait()
    if content:
        file.write_text(content)
    else:
        file.unlink()
    rows = read(direct, "t")
    hold.release()

    with pytest.raises(SqlError, match=r"\[40001\].*unchanged"):
        delete.result()

    assert read(direct, "t") == rows


@pytest.mark.quick
def test_an_emptied_partition_is_dropped_and_nothing_else_is_deleted(direct, client, warehouse):
    create(direct, "t", "partitioned")
    note = warehouse.folder("t") / "p=c" / "_README"
    note.write_text("kept")

    assert client("DELETE FROM t WHERE p = 'c'") == [(1,)]

    assert client("SHOW PARTITIONS t") == [("p=a",), ("p=b",)]
    assert note.read_text() == "kept"
    assert not list(note.parent.glob("part-*"))


def test_a_parquet_summary_does_not_outlive_the_files_that_it_names(direct, client, warehouse):
    direct("SET parquet.summary.metadata.level = ALL")
    load_in_files(direct, LAYOUTS["parquet"])
    summary = warehouse.folder("t") / "_metadata"
    assert summary.exists()

    assert client("DELETE FROM t WHERE id = 1") == [(1,)]

    assert not summary.exists()
    assert client("SELECT count(*) FROM t") == [(11,)]


@pytest.mark.parametrize(
    ("refused", "cause", "remedy"),
    [
        (rf"{LOAD} .*_door_", "Permission denied", "Let the user"),
        (r".* Commit \*/ LOAD", "Permission denied", "commit.work_root"),
        (r".* Stage \*/ INSERT OVERWRITE DIRECTORY", "No space left on device", "Make room"),
    ],
    ids=["right", "first_move", "full_disk"],
)
def test_what_cannot_be_moved_is_refused_and_never_overwritten(
    direct, connect, tapped, tap, files, warehouse, refused, cause, remedy
):
    create(direct, "t")
    before = files()
    tap.refuse(refused, cause)

    with pytest.raises(SqlError, match=rf"{remedy}.*{cause}.*unchanged") as raised:
        connect(tapped)(statement("UPDATE", "t"))

    assert (files(), read(connect(tapped), "t"), raised.value.flaws()) == (before, OLD, [])
    assert warehouse.leftovers("t") == []


@pytest.mark.parametrize(
    ("definition", "sql"),
    [
        ("(id INT, _metadata INT, p STRING) USING parquet PARTITIONED BY (p)", "UPDATE t SET p = 'b' WHERE id = 1"),
        # Spark 3 takes no * in a condition.
        pytest.param(
            "(id INT, n INT) PARTITIONED BY (p STRING) STORED AS orc",
            "UPDATE t SET p = 'b' WHERE id = 1 AND struct(*).n = 0",
            marks=pytest.mark.only_on_spark(4),
        ),
    ],
    ids=["column", "star"],
)
def test_where_no_file_is_named_auto_replaces_the_partition_by_moves(direct, client, files, warehouse, definition, sql):
    direct(f"CREATE TABLE t {definition}")
    direct("INSERT INTO t PARTITION (p = 'a') SELECT id, 0 FROM range(0, 4, 1, 2)")
    direct("INSERT INTO t PARTITION (p = 'b') VALUES (9, 0)")
    folder, before = warehouse.folder("t") / "p=a", files()
    folder.chmod(0o750)

    client("SET spark_dml_proxy.commit_method = move")
    with pytest.raises(SqlError, match=r"\[0A000\].*commit method auto.*unchanged"):
        client(sql)
    client("RESET spark_dml_proxy.commit_method")
    assert client(sql) == [(1,)]

    assert read(client, "t") == [(0, 0, "a"), (1, 0, "b"), (2, 0, "a"), (3, 0, "a"), (9, 0, "b")]
    assert [name[:3] for name, _ in files().items() & before.items()] == ["p=b"]
    assert folder.stat().st_mode & 0o777 == 0o750


def test_a_reader_beside_the_proxy_misses_one_partition_at_a_time(direct, connect, tapped, tap, warehouse):
    create(direct, "t", "partitioned")
    entering = tap.hold(rf"{LOAD} DATA INPATH '[^']*/_t__[^/]*/p=a")
    update = connect(tapped).start("UPDATE t SET n = n + 1")
    entering.wait()

    assert sorted(it.parent.name for it in warehouse.folder("t").glob("*/part-*")) == ["p=b", "p=c"]
    entering.release()
    assert update.result() == [(5,)]


@pytest.mark.parametrize(
    "refused",
    [r"(EXPLAIN )?INSERT \w+ TABLE \S+`t`", r"LOAD DATA .* INTO TABLE \S+`t`$", r"LOAD DATA INPATH '[^'{]*/t/p=b/"],
    ids=["plans", "passes_over_explain", "policy_on_a_partitions_url"],
)
def test_an_authorizer_that_denies_the_write_leaves_every_file(direct, connect, tapped, tap, files, refused):
    """Kyuubi's checks no EXPLAIN, and matches the text of a LOAD's path against its policies."""
    create(direct, "t", "partitioned")
    before = files()
    tap.refuse(rf"/\*.*\*/ {refused}", "Permission denied")

    with pytest.raises(SqlError, match=r"Permission denied.*unchanged"):
        connect(tapped)(statement("DELETE", "t"))

    assert files() == before


@pytest.mark.quick
def test_the_old_files_go_back_if_the_new_ones_cannot_come_in(direct, connect, tapped, tap, files, warehouse):
    create(direct, "t", "partitioned")
    client, before = connect(tapped), files()
    tap.refuse(rf"{LOAD} DATA INPATH '[^']*/_t__[^/]*/p=b", "Permission denied")

    with pytest.raises(SqlError, match=r"Permission denied.*unchanged"):
        client(statement("DELETE", "t"))

    assert (files(), read(client, "t")) == (before, OLD)
    assert warehouse.leftovers("t") == []


def test_recovery_waits_for_a_load_that_has_outlived_its_proxy(direct, connect, tapped, gate, warehouse, background):
    create(direct, "t")
    entering = gate(warehouse.folder("t"))
    connect(tapped).start(statement("UPDATE", "t"))
    entering.wait()

    tapped.restart()
    rows = background(lambda: read(connect(tapped), "t"))
    entering.open()

    assert rows.result(60) == NEW["UPDATE"]
    warehouse.wait_until_clean("t")
    connect(tapped)(insert_extra("t"))
    assert read(connect(tapped), "t") == [*NEW["UPDATE"], EXTRA]


def test_a_long_list_of_moves_lies_in_a_file_and_is_recovered_from_it(direct, connect, tapped, tap, warehouse):
    create(direct, "t")
    [first] = warehouse.folder("t").glob("part-*")
    for number in range(59):
        shutil.copy(first, first.with_name(f"part-{number}-{os.urandom(40).hex()}.parquet"))
    moving = tap.hold_at("Verify", "t")
    connect(tapped).start(statement("DELETE", "t"))
    moving.wait()
    tapped.kill()

    properties = direct("SHOW TBLPROPERTIES t__sequel_delete_emulate")
    assert sum(len(value) for _, value in properties) < 3000
    assert read(connect(tapped.start()), "t") == sorted(NEW["DELETE"] * 60)
    warehouse.wait_until_clean("t")
