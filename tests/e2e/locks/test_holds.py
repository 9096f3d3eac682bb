"""A relayed statement's hold covers what it really touches, and no more."""

from contextlib import closing

import pytest

from harness import SqlError, State
from harness.client import USER
from harness.targets import EXTRA, NEW, OLD, create, insert_extra, read, statement

UPDATE, UPDATED = statement("UPDATE", "t"), NEW["UPDATE"]
BEHIND_A_READ = f"Seal: waiting for a read by {USER}"
BEHIND_ITS_SESSION = "waiting for an earlier statement of this session"


@pytest.fixture(autouse=True)
def _table(direct):
    create(direct, "t")


def start_slow_read(client, source, gate):
    reading = client.start(f"SELECT * FROM {source} WHERE {gate.stops('id = 1')}")
    gate.wait()
    return reading


def test_writes_take_turns_however_their_table_is_spelled(connect, tapped, gate, warehouse, schema, is_spark_4):
    spellings = ["INSERT INTO ${db}.t VALUES ROW", "${verb} INTO ${db}.${table} VALUES ROW"]
    spellings += ["INSERT INTO IDENTIFIER('${db}' || '.t') VALUES ROW"]
    if is_spark_4:
        spellings += [
            'EXECUTE IMMEDIATE "INSERT INTO ${db}.t VALUES ROW"',
            "INSERT INTO ${db}.IDENTIFIER('t') VALUES ROW",
        ]
        spellings += ["BEGIN INSERT INTO ${db}.t VALUES ROW; END;"]
    clients = [connect(tapped) for _ in spellings]
    for client in clients:
        for sql in ["USE default", f"SET hivevar:db={schema}", "SET hivevar:table=t", "SET hivevar:verb=INSERT"]:
            client(sql)
    publishing = gate(warehouse.folder("t"))
    inserts = [connect(tapped).start(insert_extra("t"))]
    publishing.wait()

    rows = [(100 + number, 0, "x") for number in range(len(spellings))]
    for client, sql, row in zip(clients, spellings, rows, strict=True):
        inserts.append(client.start(sql.replace("ROW", str(row))))
        inserts[-1].wait_for_log("waiting for a write", timeout=20)
    publishing.open()

    assert [insert.wait().state for insert in inserts] == [State.FINISHED] * len(inserts)
    assert read(connect(tapped), "t") == [*OLD, EXTRA, *rows]


def test_a_write_through_a_variable_holds_up_its_own_table_and_no_other(direct, connect, tapped, gate, warehouse):
    create(direct, "u")
    writer, other, publishing = connect(tapped), connect(tapped, timeout=20), gate(warehouse.folder("t"))
    writer("SET hivevar:table=t")
    first = writer.start(insert_extra("${table}"))
    publishing.wait()

    other(insert_extra("u"))
    assert other("DELETE FROM u WHERE id = 1") == [(1,)]
    second = other.start("INSERT INTO t VALUES (10, 0, 'x')")
    second.wait_for_log("waiting for a write", timeout=20)

    publishing.open()
    assert first.result() == second.result() == []
    assert read(other, "t") == [*OLD, EXTRA, (10, 0, "x")]


@pytest.mark.parametrize("kind", ["VIEW {}", "GLOBAL TEMPORARY VIEW {}"], ids=["permanent", "global"])
def test_a_reader_stays_covered_when_its_view_is_redefined(direct, connect, tapped, gate, schema, kind):
    create(direct, "u")
    other, name = connect(tapped), f"v_{schema}"
    other(f"CREATE {kind.format(name)} AS SELECT * FROM t")
    reader = start_slow_read(connect(tapped), f"global_temp.{name}" if "GLOBAL" in kind else name, reading := gate())

    other(f"CREATE OR REPLACE {kind.format(name)} AS SELECT * FROM u")
    update = other.start(UPDATE)

    update.wait_for_log(BEHIND_A_READ)
    assert update.state() == update.state() == State.RUNNING
    assert not [line for line in update.logs() if "Commit:" in line]
    reading.open()
    assert (sorted(reader.result()), update.result()) == (OLD, [(2,)])


def test_a_reader_of_a_schema_with_a_hyphen_is_waited_for(direct, connect, tapped, gate, other_schema):
    name = other_schema.replace("_", "-")
    direct(f"SELECT java_method('Metastore', 'copySchema', '{other_schema}', '{name}')")
    table = f"`{name}`.t"
    create(direct, table)
    reader = start_slow_read(connect(tapped), table, reading := gate())

    update = connect(tapped).start(statement("UPDATE", table))

    update.wait_for_log(BEHIND_A_READ)
    assert update.state() == update.state() == State.RUNNING
    assert not [line for line in update.logs() if "Commit:" in line]
    reading.open()
    assert (sorted(reader.result()), update.result()) == (OLD, [(2,)])
    direct(f"DROP DATABASE `{name}` CASCADE")


def test_statements_around_a_waiting_use_mean_the_schema_that_was_current_when_they_came(
    other_schema, direct, connect, tapped, tap
):
    create(direct, f"{other_schema}.t")
    client, staged = connect(tapped), tap.hold_at("Stage", "t")
    update = connect(tapped).start(UPDATE)
    staged.wait()
    before = client.start("DELETE FROM t WHERE id = 5")
    insert = client.start(insert_extra("t"))
    use = client.start(f"USE {other_schema}")
    use.wait_for_log(BEHIND_ITS_SESSION)
    after, query = client.start("DELETE FROM t WHERE id = 1"), client.start("SELECT current_schema()")

    staged.release()

    assert query.result() == [(other_schema,)]
    assert (update.result(), before.result(), insert.result(), after.result()) == ([(2,)], [(1,)], [], [(1,)])
    assert read(connect(tapped), "t") == [*UPDATED[:4], EXTRA]
    assert read(client, "t") == OLD[1:]


def test_a_use_does_not_overtake_a_waiting_insert(other_schema, direct, connect, tapped, tap):
    create(direct, f"{other_schema}.t")
    client, staged = connect(tapped), tap.hold_at("Stage", "t")
    connect(tapped).start(UPDATE)
    staged.wait()
    insert, use = client.start(insert_extra("t")), client.start(f"USE {other_schema}")

    staged.release()

    assert insert.result() == use.result() == []
    assert (read(connect(tapped), "t"), read(client, "t")) == ([*UPDATED, EXTRA], OLD)


def test_a_refresh_that_is_refused_is_not_taken_for_done(direct, connect, tapped, tap):
    create(direct, "u")
    reader = connect(tapped)
    assert read(reader, "t") == OLD
    connect(tapped)(UPDATE)
    refusal = tap.refuse("REFRESH TABLE")

    assert read(reader, "u") == OLD
    with pytest.raises(SqlError, match=r"did not refresh it in this session.*made-up failure"):
        read(reader, "t")

    refusal.times = 0
    assert read(reader, "t") == UPDATED


MISTAKES = [
    "SELCT 1",
    "START TRANSACTON",
    "OPTIMIZE '/a/path' ZORDER BY id",
    "BEGIN SELCT 1; END",
    "BEGIN SELECT 1;",
    "INSERT INTO t VALUS (1, 1, 'x')",
    "ALTER TABLE t ADD COLUMS (c INT)",
    "DROP TABEL t",
    "SELECT * FROM t WHERE )",
]


@pytest.mark.parametrize("point", ["Stage", "Commit"])
def test_a_syntax_error_is_answered_at_once_and_holds_up_nobody(direct, connect, tapped, tap, point):
    create(direct, "u")
    hold = tap.hold_at(point, "t")
    merge = connect(tapped).start(statement("MERGE", "t"))
    hold.wait()
    client = connect(tapped, timeout=20)

    def message(client, sql):
        with pytest.raises(SqlError) as caught:
            client(sql)
        return caught.value.message

    for sql in MISTAKES:
        assert message(client, sql) == message(direct, sql)
        client.start(sql)
    assert connect(tapped, timeout=20)("DELETE FROM u WHERE id = 1") == [(1,)]

    hold.release()
    assert merge.result() == [(3, 1, 1, 1)]


def test_what_reads_a_table_without_being_a_query_is_not_taken_for_a_syntax_error(connect, tapped, tap, is_spark_4):
    total = "(SELECT sum(n) FROM t)"
    statements = [f"CACHE TABLE c AS SELECT {total}", "ANALYZE TABLE t COMPUTE STATISTICS"]
    if is_spark_4:
        statements += [f"SET VAR x = {total}", f"BEGIN SELECT {total}; END", f"EXECUTE IMMEDIATE 'SELECT {total}'"]
    clients = [connect(tapped) for _ in statements]
    if is_spark_4:
        clients[2]("DECLARE x BIGINT")
    commit = tap.hold_at("Commit", "t")
    update = connect(tapped).start(UPDATE)
    commit.wait()

    operations = [client.start(sql) for client, sql in zip(clients, statements, strict=True)]
    for operation in operations:
        operation.wait_for_log("waiting for")

    commit.release()
    assert update.result() == [(2,)]
    assert {operation.wait().state for operation in operations} == {State.FINISHED}
    assert clients[0]("TABLE c") == [(sum(row[1] for row in UPDATED),)]


def test_a_change_to_a_session_neither_widens_nor_frees_the_holds_of_its_open_cursors(direct, connect, start_tapped):
    create(direct, "u")
    proxy = start_tapped({"locks": {"drain_timeout": "2s", "wait_timeout": "4s"}})
    reader, writer = connect(proxy), connect(proxy)
    reader("SET spark.sql.thriftServer.incrementalCollect = true")
    with closing(reader.connection.cursor(arraysize=1)) as one, closing(reader.connection.cursor(arraysize=1)) as rows:
        one.execute("SELECT 1")
        rows.execute("SELECT * FROM u")
        reader("USE default")
        reader("SET spark.sql.thriftServer.incrementalCollect = false")

        assert writer(UPDATE) == [(2,)]
        with pytest.raises(SqlError, match=r"\[55P03\].*waiting for a read"):
            writer(statement("UPDATE", "u"))

        assert sorted(rows.fetchall()) == OLD
