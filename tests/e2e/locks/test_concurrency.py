"""Statements that run at the same time lose nothing, and see nothing half done.

The order of the queue and its timeouts do not depend on Spark, and are tested in tests/simulation/proxy/.
"""

from contextlib import closing

import pytest

from harness import Client, SqlError, increments, wait_until
from harness.calls import another_session, get_columns, get_tables
from harness.client import USER
from harness.targets import EXTRA, NEW, OLD, create, insert_extra, read, statement

UPDATE = statement("UPDATE", "t")
UPDATED = NEW["UPDATE"]
BEHIND_THE_UPDATE = r"Lock: waiting for the UPDATE [0-9a-f]{8} of \w+\.t by tester from [0-9.:]+$"


@pytest.fixture(autouse=True)
def _table(direct):
    create(direct, "t")


def slow_read(source, gate):
    """Takes one task slot, however many files the source has."""
    return f"SELECT id, n, p FROM {source} WHERE {gate.stops('id = 1')}"


def failure(operation):
    with pytest.raises(SqlError) as caught:
        operation.result()
    assert not caught.value.flaws()
    return caught.value


def test_no_increment_or_insert_is_lost_and_no_read_is_partial(direct, connect, tapped, background):
    direct("CREATE VIEW v AS SELECT * FROM t")
    increments.run(lambda _: connect(tapped), background)


def test_plain_inserts_take_turns(connect, tapped, gate, warehouse):
    """Side by side they would share `_temporary`, where the first to finish deletes the others' files."""
    publishing = gate(warehouse.folder("t"))
    rows = [(key, 0, "x") for key in range(100, 104)]
    inserts = [connect(tapped).start(f"INSERT INTO t VALUES {row}") for row in rows]
    publishing.wait()
    for insert in inserts[1:]:
        insert.wait_for_log(f"waiting for a write by {USER}")

    publishing.open()

    for insert in inserts:
        insert.result()
    assert read(connect(tapped), "t") == OLD + rows


@pytest.mark.quick
def test_reads_run_during_the_stage_and_wait_during_the_commit(direct, connect, tapped, tap):
    direct("CREATE VIEW permanent AS SELECT * FROM t")
    sources = ["t", "permanent", "temporary"]
    waiting, idle = ({source: connect(tapped) for source in sources} for _ in range(2))
    for readers in (waiting, idle):
        readers["temporary"]("CREATE TEMPORARY VIEW temporary AS SELECT * FROM permanent")
    staged, commit = tap.hold_at("Stage", "t"), tap.hold_at("Verify", "t")
    update = connect(tapped).start(UPDATE)

    staged.wait()
    for source, reader in [*waiting.items(), *idle.items()]:
        assert read(reader, source) == OLD
    staged.release()

    commit.wait()
    reads = [reader.start(f"SELECT * FROM {source}") for source, reader in waiting.items()]
    for operation in reads:
        operation.wait_for_log(BEHIND_THE_UPDATE)
    commit.release()

    assert [sorted(operation.result()) for operation in reads] == [UPDATED] * 3
    assert update.result() == [(2,)]
    # These sessions have the old files in their caches.
    assert [read(reader, source) for source, reader in idle.items()] == [UPDATED] * 3


def test_other_tables_neither_wait_nor_delay_a_commit(
    other_schema, direct, connect, tapped, tap, gate, spark, background
):
    create(direct, "u")
    create(direct, f"{other_schema}.t")
    reading, writing = gate(), gate(spark.warehouse / f"{other_schema}.db" / "t")
    here, elsewhere, slow_elsewhere = connect(tapped), connect(tapped), connect(tapped)
    for client in (elsewhere, slow_elsewhere):
        client(f"USE {other_schema}")
    long_read = background(connect(tapped), slow_read("u", reading))
    long_write = background(slow_elsewhere, insert_extra("t"))
    reading.wait()
    writing.wait()

    commit = tap.hold_at("Commit", "t")
    update = connect(tapped).start(UPDATE)
    commit.wait()
    here(insert_extra("u"))
    assert read(here, "u") == [*OLD, EXTRA]
    assert read(elsewhere, "t") == OLD
    commit.release()

    assert update.result() == [(2,)]
    assert not long_read.done()
    assert not long_write.done()
    reading.open()
    writing.open()
    assert sorted(long_read.result()) == OLD
    long_write.result()
    assert read(slow_elsewhere, "t") == [*OLD, EXTRA]
    assert read(here, "t") == UPDATED


def test_a_relayed_read_costs_no_extra_call_and_a_write_only_the_questions_of_its_table(tapped, tap, schema):
    def calls(port):
        tap.calls.clear()
        with Client(port, schema) as client:
            client("CREATE OR REPLACE TEMPORARY VIEW v AS SELECT * FROM t")
            read(client, "v")
            client("SHOW TABLES")
            get_tables(client, schema)
            before_write = len(tap.calls)
            client(insert_extra("t"))
        reads, write = tap.calls[:before_write], tap.calls[before_write:]
        statements = [call.text for call in write if call.user == USER and " " in call.text]
        return [call.text for call in reads if call.user == USER], statements

    wait_until(lambda: "searched for stages" in tapped.log(), "the search at start")

    (reads, write), (direct_reads, direct_write) = calls(tapped.port), calls(tap.port)
    assert reads == direct_reads != []
    assert write == ["SHOW TBLPROPERTIES `t`", "SELECT current_database() FROM VALUES (0)", *direct_write]


def test_two_statements_that_read_each_others_targets_run_one_after_the_other(direct, connect, tapped, tap):
    create(direct, "u")
    holds, updates = [], []
    for target, source in ["tu", "ut"]:
        holds.append(tap.hold_at("start", target))
        updates.append(connect(tapped).start(f"UPDATE {target} SET n = (SELECT max(n) + 1 FROM {source}) WHERE id = 5"))
        holds[-1].wait()

    for hold in holds:
        hold.release()

    assert [update.result() for update in updates] == [[(1,)], [(1,)]]
    assert sorted(connect(tapped)("SELECT n FROM t WHERE id = 5 UNION ALL SELECT n FROM u WHERE id = 5")) == [
        (51,),
        (52,),
    ]


def test_a_client_updates_while_it_iterates_a_result(connect, tapped):
    client = connect(tapped)
    with closing(client.connection.cursor(arraysize=1)) as cursor:
        cursor.execute("SELECT * FROM t")
        first = cursor.fetchone()

        assert client(UPDATE) == [(2,)]

        assert sorted([first, *cursor.fetchall()]) == OLD
    assert read(client, "t") == UPDATED


def test_an_update_times_out_behind_its_own_clients_incremental_read(connect, start_tapped):
    """Spark reads on as the client fetches, so a commit would pull the files from under it."""
    client = connect(start_tapped({"locks": {"drain_timeout": "2s", "wait_timeout": "4s"}}))
    client("SET spark.sql.thriftServer.incrementalCollect = true")
    with closing(client.connection.cursor(arraysize=1)) as cursor:
        cursor.execute("SELECT * FROM t")
        first = cursor.fetchone()

        with pytest.raises(SqlError, match=r"\[55P03\].*waiting for a read.*unchanged"):
            client(UPDATE)

        assert sorted([first, *cursor.fetchall()]) == OLD
        assert client(UPDATE) == [(2,)]
    assert read(client, "t") == UPDATED


def test_sessions_on_one_connection_wait_for_each_other(connect, tapped, schema):
    first = connect(tapped)
    second, third = another_session(first, schema), another_session(first, schema)
    assert read(third, "t") == OLD

    update = first.start(UPDATE)
    update.wait_for_log("locked")
    delete = second.start("DELETE FROM t WHERE n = 11")
    delete.wait_for_log(BEHIND_THE_UPDATE)
    # Synchronous, so the connection is taken until both rewrites have ended.
    third(insert_extra("t"))

    assert (update.result(), delete.result()) == ([(2,)], [(1,)])
    assert read(third, "t") == [*UPDATED[1:], EXTRA]


@pytest.mark.overwrite
def test_a_bypassing_write_before_the_seal_is_a_conflict_and_survives(direct, connect, tapped, tap, warehouse):
    staged = tap.hold_at("Stage", "t")
    client = connect(tapped)
    update = client.start(UPDATE)
    staged.wait()

    direct(insert_extra("t"))
    staged.release()

    error = failure(update)
    assert error.sql_state == "40001"
    assert "unchanged" in error.message
    assert read(client, "t") == [*OLD, EXTRA]
    assert warehouse.leftovers("t") == []


@pytest.mark.parametrize(
    ("write", "rows"),
    [
        (insert_extra("t"), [*OLD, EXTRA]),
        ("INSERT INTO t VALUES (3, 33, 'b')", sorted([*OLD, (3, 33, "b")])),
        (f"INSERT OVERWRITE t VALUES (2, 22, 'a'), {str([OLD[0], *OLD[2:]])[1:-1]}", [OLD[0], (2, 22, "a"), *OLD[2:]]),
    ],
    ids=["a_row_to_keep", "a_row_to_delete", "the_same_number_of_rows"],
)
@pytest.mark.overwrite
def test_a_delete_notices_any_bypassing_write_before_the_seal(direct, connect, tapped, tap, write, rows):
    """It takes no checksum before staging, unlike the other statements."""
    staged = tap.hold_at("Stage", "t")
    client = connect(tapped)
    delete = client.start(statement("DELETE", "t"))
    staged.wait()

    direct(write)
    staged.release()

    assert failure(delete).sql_state == "40001"
    assert read(client, "t") == rows


def show_table_extended(client, schema):
    return [row[1] for row in client(f"SHOW TABLE EXTENDED IN {schema} LIKE '*'")]


@pytest.mark.parametrize(
    ("call", "listing"),
    [("SHOW TABLE EXTENDED", show_table_extended), ("GetTables", get_tables), ("GetColumns", get_columns)],
    ids=["show", "get_tables", "get_columns"],
)
def test_a_listing_and_the_drop_of_a_stage_never_overlap(connect, tapped, tap, schema, background, call, listing):
    """Spark fails a listing if a table goes between its finding the name and its reading the table."""
    wait_until(lambda: "searched for stages" in tapped.log(), "the search at start, which lists tables too")
    verify, listed, drop = tap.hold_at("Verify", "t"), tap.hold(call), tap.hold(r".* Drop \*/ DROP TABLE .*_emulate`")
    update = connect(tapped).start(UPDATE)
    verify.wait()
    earlier = background(listing, connect(tapped), schema)
    listed.wait()

    verify.release()
    update.wait_for_log("Drop: waiting for a listing of tables")
    assert not drop.reached
    listed.release()
    assert "t" in earlier.result()

    drop.wait()
    later = background(listing, connect(tapped), schema)
    wait_until(lambda: "waiting for the UPDATE" in tapped.log(), "the listing to wait")
    drop.release()
    assert [name for name in later.result() if "_lock_" not in name] == ["t"]
    assert update.result() == [(2,)]


def test_a_second_connection_that_leaves_a_session_frees_none_of_the_firsts_holds(connect, tapped, gate, warehouse):
    owner, guest, closed = connect(tapped), connect(tapped), gate(warehouse.folder("t"))
    insert = owner.start(insert_extra("t"))
    closed.wait()
    guest.connection._sessionHandle = owner.connection.sessionHandle
    guest.start("DELETE FROM missing").wait()
    guest.drop()
    wait_until(lambda: tapped.metrics()["connections"] == 1, "the proxy to be done with the connection")

    update = connect(tapped).start(UPDATE)
    update.wait_for_log(f"waiting for a write by {USER}")
    closed.open()

    assert (insert.result(), update.result()) == ([], [(2,)])
    assert read(owner, "t") == [*UPDATED, EXTRA]
