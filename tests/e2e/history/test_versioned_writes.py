"""INSERT and TRUNCATE on a table with history leave what Spark leaves on a twin, whole or not at all."""

import pytest

from differential.compare import attempt
from harness import SqlError
from harness.history import PROPERTY, keep, restore, versions
from harness.targets import OLD, create, read

extended = pytest.mark.extended
MODE = "SET spark.sql.sources.partitionOverwriteMode = "
TWO_LEVELS = "(id INT, s VARCHAR(5), a STRING, b INT) {} PARTITIONED BY (a, b)"
ROWS = "VALUES (1, 'x', 'v10', 1), (2, 'x', 'v10', 2), (3, 'x', 'v100', 1), (4, 'x', NULL, 1), (5, 'x', 'a/b%', 3)"

PARTITIONED = [
    f"INSERT INTO {{}} {ROWS}",
    "INSERT OVERWRITE {} PARTITION (a = 'v10', b) VALUES (6, 'y', 2), (7, 'y', 9)",
    "INSERT INTO {} PARTITION (a = 'new', b = '07') (s, id) VALUES ('z', 8)",
    "INSERT OVERWRITE {} PARTITION (a = 'new', b = 7) IF NOT EXISTS VALUES (9, 'no')",
    "INSERT OVERWRITE {} PARTITION (a = NULL, b = 1) SELECT 1, 'no' WHERE false",
    "INSERT INTO {} PARTITION (a = 'empty', b = 0) SELECT 1, 'no' WHERE false",
    "TRUNCATE TABLE {} PARTITION (b = 2)",
    "TRUNCATE TABLE {} PARTITION (a = 'none', b = 2)",
    "INSERT INTO {} VALUES (1)",
    "INSERT INTO {} SELECT nope, 1, 2, 3",
    "INSERT INTO {} VALUES (1, 'too long', 'v100', 1)",
    f"{MODE}dynamic",
    "WITH r AS (SELECT 10, 'd', 'v100', 1) INSERT OVERWRITE TABLE {} SELECT * FROM r",
    f"{MODE}static",
    "FROM range(2) INSERT OVERWRITE {} SELECT id, 's', 'a/b%', 3",
    "TRUNCATE TABLE {}",
]
FLAT = [
    f"INSERT INTO {{}} {ROWS}",
    "INSERT INTO IDENTIFIER('{}' || '') (id) VALUES (6)",
    "INSERT OVERWRITE {} SELECT id, 'y', 'a', 1 FROM range(0, 4, 1, 2)",
    "INSERT OVERWRITE {} SELECT 1, 'no', 'a', 1 WHERE false",
    "INSERT INTO {0} SELECT 7, 's', 'a', count(1) FROM {0};",
    "TRUNCATE TABLE {} PARTITION (a = 'a')",
    "TRUNCATE TABLE {}",
]


def state(client, table, is_partitioned):
    return client.rows(f"TABLE {table}"), is_partitioned and client(f"SHOW PARTITIONS {table}")


@extended
@pytest.mark.parametrize(
    ("layout", "is_partitioned"),
    [("USING parquet", True), ("USING csv", False), ("STORED AS orc", False), ("STORED AS textfile", True)],
)
def test_each_write_leaves_sparks_own_rows_and_partitions_and_can_be_undone(client, direct, layout, is_partitioned):
    definition = TWO_LEVELS.format(layout).removesuffix("" if is_partitioned else " PARTITIONED BY (a, b)")
    direct(f"CREATE TABLE twin {definition}")
    direct(f"CREATE TABLE t {definition} TBLPROPERTIES ('{PROPERTY}' = '7d')")
    rows = {0: []}
    for sql in ["SET hive.exec.dynamic.partition.mode = nonstrict", *(PARTITIONED if is_partitioned else FLAT)]:
        before = state(client, "t", is_partitioned)
        theirs, ours = attempt(direct, sql.format("twin")), attempt(client, sql.format("t"))
        if isinstance(theirs, SqlError):
            assert isinstance(ours, SqlError), sql
            assert (ours.flaws(), theirs.sql_state in (None, ours.sql_state)) == ([], True), (sql, ours, theirs)
            assert state(client, "t", is_partitioned) == before
        else:
            assert (ours, state(client, "t", is_partitioned)) == (theirs, state(direct, "twin", is_partitioned)), sql
        rows[client("DESCRIBE HISTORY t LIMIT 1")[0][0]] = client.rows("TABLE t")

    assert len(rows) > 5
    for version, expected in rows.items():
        client(f"RESTORE t VERSION AS OF {version}")
        assert client.rows("TABLE t") == expected, version


def test_an_overwrite_that_fails_half_way_leaves_the_table_whole(client, direct):
    create(direct, "t")
    keep(client)
    with pytest.raises(SqlError, match=r"made up.*unchanged"):
        client("INSERT OVERWRITE t SELECT id, 1, if(id < 3, 'a', raise_error('made up')) FROM range(0, 4, 1, 2)")
    assert (read(client, "t"), versions(client)) == (OLD, [("HISTORY BEGAN", True)])

    assert client("TRUNCATE TABLE t") == read(client, "t") == []
    assert (client("DESCRIBE HISTORY t")[0][3:7], restore(client, 0)) == (("TRUNCATE", 0, 5, 0), OLD)


@extended
def test_a_value_is_never_taken_for_a_pattern_as_spark_takes_it(client, direct):
    direct(f"CREATE TABLE t {TWO_LEVELS.format('USING parquet')} TBLPROPERTIES ('{PROPERTY}' = '7d')")
    direct("INSERT INTO t VALUES (1, 'x', 'v1.0', 1), (2, 'x', 'v100', 1)")
    client("INSERT OVERWRITE t PARTITION (a = 'v1.0', b) VALUES (3, 'y', 2)")
    assert read(client, "t") == [(2, "x", "v100", 1), (3, "y", "v1.0", 2)]
    client("TRUNCATE TABLE t PARTITION (a = 'v1.0')")
    assert read(client, "t") == [(2, "x", "v100", 1)]


@extended
def test_a_partition_keeps_its_own_folder_and_spelling(client, direct, folder, tmp_path):
    direct(f"CREATE TABLE t (id INT, m INT) USING csv PARTITIONED BY (m) LOCATION '{folder}'")
    for place, text in [(folder / "m=02", "1"), (tmp_path / "elsewhere", "2")]:
        place.mkdir()
        (place / "rows.csv").write_text(f"{text}\n")
    direct("MSCK REPAIR TABLE t")
    direct(f"ALTER TABLE t ADD PARTITION (m = 3) LOCATION '{tmp_path}/elsewhere'")
    keep(client)

    client("INSERT OVERWRITE t VALUES (7, 2), (8, 3)")
    assert (read(client, "t"), client("SHOW PARTITIONS t")) == ([(7, 2), (8, 3)], [("m=02",), ("m=3",)])
    client("TRUNCATE TABLE t")
    assert (read(client, "t"), client("SHOW PARTITIONS t")) == ([], [("m=02",), ("m=3",)])
    assert restore(client, 0) == [(1, 2), (2, 3)]


@extended
def test_a_write_that_cannot_be_a_version_is_refused(client, direct):
    create(direct, "t")
    create(direct, "u")
    keep(client)
    for sql in (
        "FROM range(1) INSERT INTO u SELECT 1, 1, 'a' INSERT OVERWRITE t SELECT 1, 1, 'a'",
        "EXECUTE IMMEDIATE 'TRUNCATE TABLE t'",
    ):
        with pytest.raises(SqlError, match=r"0A000.*cannot record"):
            client(sql)
    keep(direct, time="a while")
    with pytest.raises(SqlError, match=r"22023.*must be a time"):
        client("TRUNCATE TABLE t")
    assert client("VACUUM t RETAIN 0 HOURS") == [(0, 0, 0)]
    assert read(client, "t") == read(client, "u") == OLD
