"""INSERT OVERWRITE of a table that the query reads, and REPLACE WHERE."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from harness import SqlError, State
from harness.targets import OLD, create, read

extended = pytest.mark.extended
METHODS = ["auto", pytest.param("overwrite", marks=extended)]
TWO_LEVELS = "(id INT, box STRUCT<a: INT, b: INT>, p STRING, q INT)"
ROWS = "(1, (1, 2), 'a', 1), (1, (1, 2), 'a', 1), (2, (3, 4), 'a', 2), (3, NULL, 'b', 1), (4, (5, 6), NULL, 1)"
# `{s}` is read and `{t}` is written.
OVERWRITES = [
    "INSERT OVERWRITE {t} SELECT DISTINCT * FROM {s}",
    "INSERT OVERWRITE TABLE {t} PARTITION (p = 'a', q) SELECT id + 1, struct(box.b, box.a), 7 FROM {s} WHERE q = 1",
    "INSERT OVERWRITE {t} PARTITION (p = NULL, q = 1) (box, id) SELECT struct(box.b, box.a), id FROM {s}",
    "WITH v AS (SELECT * FROM {s}) INSERT OVERWRITE {t} PARTITION (p, q) SELECT 1, box, 'z', 1 FROM v WHERE id < 3",
    "INSERT OVERWRITE {t} SELECT id, NULL, 'n', 1 FROM range(9) WHERE id NOT IN (SELECT id FROM {s})",
    "INSERT OVERWRITE {t} SELECT * FROM {s} WHERE false",
]


def first_line(client, sql):
    with pytest.raises(SqlError) as caught:
        client(sql)
    return caught.value.message.splitlines()[0]


def refusal(client, sql):
    with pytest.raises(SqlError) as caught:
        client(sql)
    assert not caught.value.flaws()
    return caught.value


@extended
@pytest.mark.parametrize(
    ("layout", "mode", "method"),
    [
        ("USING parquet", "static", "auto"),
        ("USING parquet", "dynamic", "overwrite"),
        ("STORED AS parquet", "static", "overwrite"),
        ("STORED AS parquet", "dynamic", "auto"),
        ("USING json", "static", "overwrite"),
        ("USING json", "dynamic", "auto"),
    ],
)
def test_an_overwrite_leaves_what_spark_does_when_it_reads_a_copy(client, direct, layout, mode, subtests):
    for session in (client, direct):
        session(f"SET spark.sql.sources.partitionOverwriteMode = {mode}")
        session("SET hive.exec.dynamic.partition.mode = nonstrict")
    for table in ("t", "twin", "copy"):
        direct(f"CREATE TABLE {table} {TWO_LEVELS} {layout} PARTITIONED BY (p, q)")
    direct(f"INSERT INTO copy VALUES {ROWS}")
    for sql in OVERWRITES:
        with subtests.test(sql):
            for session, table in ((client, "t"), (direct, "twin")):
                session(f"TRUNCATE TABLE {table}")
                session(f"INSERT INTO {table} TABLE copy")
            client(sql.format(t="t", s="t"))
            direct(sql.format(t="twin", s="copy"))
            assert client.rows("TABLE t") == direct.rows("TABLE twin")


@pytest.mark.parametrize("method", METHODS)
def test_duplicates_are_removed_through_a_view_and_in_a_subquery(client, direct):
    create(direct, "t")
    direct(f"INSERT INTO t VALUES {OLD[0]}")
    client("CREATE TEMPORARY VIEW v AS SELECT * FROM t")

    assert client("INSERT OVERWRITE t SELECT DISTINCT * FROM v") == [(11, 6, 5)]
    assert read(client, "t") == OLD
    # Spark itself would delete the files here, and then fail to read them.
    assert client("INSERT OVERWRITE IDENTIFIER('t') SELECT id, 0, 'z' FROM range(7) WHERE id NOT IN (SELECT id FROM t)")
    assert (read(client, "t"), client.tables()) == ([(0, 0, "z"), (6, 0, "z")], ["t"])


@extended
def test_the_querys_order_and_files_are_kept(client, direct, warehouse):
    direct("CREATE TABLE t USING parquet AS SELECT id FROM range(0, 1000, 1, 7)")
    client("INSERT OVERWRITE t SELECT /*+ REPARTITION(3) */ * FROM t SORT BY id DESC")

    files = [pq.read_table(file)["id"].to_pylist() for file in warehouse.folder("t").glob("part-*")]
    assert len(files) == 3
    assert all(ids == sorted(ids, reverse=True) for ids in files)


def test_an_overwrite_that_spark_can_run_is_relayed_as_it_came(connect, tapped, tap, direct):
    create(direct, "t", "partitioned")
    create(direct, "u")
    client = connect(tapped)
    client("SET spark.sql.sources.partitionOverwriteMode = dynamic")

    assert client("INSERT OVERWRITE u SELECT * FROM t WHERE id = 1") == []
    assert client("INSERT OVERWRITE t SELECT id, 0, p FROM t WHERE id = 1") == []
    assert (read(client, "t"), read(client, "u")) == ([(1, 0, "a"), *OLD[2:]], OLD[:1])
    mistake = "INSERT OVERWRITE missing SELECT * FROM t"
    assert first_line(client, mistake) == first_line(direct, mistake)


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT OVERWRITE t SELECT DISTINCT * FROM t",
        pytest.param(
            "MERGE INTO t USING (SELECT id FROM t) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE",
            marks=extended,
        ),
    ],
    ids=["overwrite", "merge"],
)
def test_a_partition_that_comes_after_the_table_was_read_is_a_conflict(connect, tapped, tap, direct, sql):
    create(direct, "t", "partitioned")
    client, hold = connect(tapped), tap.hold(r"/\* spark-dml-proxy \w+ Probe \*/ SELECT __sdp_effect")
    running = client.start(sql)
    hold.wait()
    direct("INSERT INTO t VALUES (9, 90, 'z')")
    hold.release()

    assert running.wait().sql_state == "40001"
    assert read(client, "t") == [*OLD, (9, 90, "z")]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "layout", ["partitioned", pytest.param("parquet", marks=extended), pytest.param("text", marks=extended)]
)
def test_replace_where_takes_only_rows_that_meet_its_condition(client, direct, layout):
    create(direct, "t", layout)
    replace = "INSERT INTO t REPLACE WHERE t.n >= 40 "

    assert refusal(client, replace + "VALUES (6, 60, 'd'), (7, NULL, 'a')").sql_state == "44000"
    assert refusal(client, replace + "VALUES (6, 60)").sql_state == "21S01"
    assert "(0 updated, 2 deleted, 1 inserted)" in client(f"EXPLAIN {replace} VALUES (6, 60, 'd')")[0][0]
    assert read(client, "t") == OLD
    assert client(replace + "SELECT id, n + 40, if(id = 1, 'd', p) FROM t WHERE id IN (1, 3)") == [(4, 2, 2)]
    assert read(client, "t") == sorted([*OLD[:3], (1, 50, "d"), (3, 70, "b")])


@extended
def test_replace_where_converts_before_it_checks_and_goes_by_name_if_asked(client, direct):
    direct("CREATE TABLE t (code CHAR(3), day DATE, n INT) USING parquet")
    direct("INSERT INTO t VALUES ('a', DATE '2024-01-01', 1), ('b', DATE '2024-01-01', 2)")

    client(
        "INSERT INTO t REPLACE WHERE code = 'a' AND day = '2024-01-01' VALUES ('a', TIMESTAMP '2024-01-01 12:00', 3)"
    )
    assert refusal(client, "INSERT INTO t REPLACE WHERE code LIKE '%a' VALUES ('a', NULL, 5)").sql_state == "44000"
    client("INSERT INTO t BY NAME REPLACE WHERE code = 'b  ' SELECT 4 AS n, 'b' AS code")
    assert client("SELECT code, string(day), n FROM t ORDER BY n") == [("a  ", "2024-01-01", 3), ("b  ", None, 4)]


@extended
def test_untyped_nulls_and_nested_structs_go_in_as_with_an_insert(client, direct):
    box = "STRUCT<a: INT, b: DATE>"
    direct(f"CREATE TABLE t (boxes ARRAY<{box}>, tags MAP<STRING, DATE>, box {box}) USING parquet")
    direct("INSERT INTO t SELECT array(struct(1, current_date())), NULL, NULL")

    swapped = "INSERT OVERWRITE t (boxes) SELECT array(named_struct('b', NULL, 'a', NULL)) FROM t"
    with pytest.raises(SqlError):
        client(swapped)
    client("INSERT OVERWRITE t SELECT array(), map(), named_struct('x', 1, 'y', NULL) FROM t")
    assert client.rows("TABLE t") == ['{"boxes":[],"tags":{},"box":{"a":1}}']


@extended
def test_a_query_that_reads_the_folder_by_its_path_is_refused(client, direct, warehouse):
    create(direct, "t")
    client(f"CREATE TEMPORARY VIEW v USING parquet OPTIONS (path '{warehouse.folder('t')}')")
    direct("INSERT INTO t VALUES (9, 90, 'z')")

    assert "under another name" in refusal(client, "INSERT OVERWRITE t SELECT * FROM v").message
    assert len(read(client, "t")) == len(OLD) + 1


@extended
def test_a_relayed_overwrite_reads_what_the_write_before_it_added(connect, tapped, tap, direct):
    create(direct, "t", "partitioned")
    first, second, hold = connect(tapped), connect(tapped), tap.hold("INSERT INTO t")
    second("SET spark.sql.sources.partitionOverwriteMode = dynamic")
    with ThreadPoolExecutor(1) as pool:
        insert = pool.submit(first, "INSERT INTO t VALUES (9, 90, 'a')")
        hold.wait()
        overwrite = second.start("INSERT OVERWRITE t SELECT id, 0, p FROM t WHERE p = 'a'")
        hold.release()
        insert.result()

    assert overwrite.wait().state == State.FINISHED
    assert read(second, "t") == [(1, 0, "a"), (2, 0, "a"), *OLD[2:], (9, 0, "a")]


@extended
def test_a_table_that_spark_changes_gets_each_statement_as_it_came(client, direct, schema):
    table = f"oracle.{schema}.t"
    client(f"CREATE TABLE {table} (id INT)")
    for sql in (f"OPTIMIZE {table}", f"INSERT INTO {table} REPLACE WHERE id = 1 VALUES ('x', 'y')"):
        assert first_line(client, sql) == first_line(direct, sql)
