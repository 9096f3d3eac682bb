"""CHECK ERASED finds a copy of a row in each place on a local disk, and calls nothing clean that it has not read."""

import gzip
import shutil

import pytest

from harness import SqlError
from harness.checks import JSON, ROW, check, erased
from harness.direct import data_files, snapshot
from harness.history import keep
from harness.warehouse import STAGE

FORMATS = {
    "parquet": "(id INT, s CHAR(6), p STRING) USING parquet PARTITIONED BY (p)",
    "hive_text": "(id INT, s CHAR(6)) PARTITIONED BY (p STRING) STORED AS textfile",
    "orc": "(id INT, s CHAR(6), p STRING) USING orc PARTITIONED BY (p)",
    "csv": "(id INT, s CHAR(6), p STRING) USING csv OPTIONS (header 'true', compression 'gzip') PARTITIONED BY (p)",
    "hive_parquet": "(id INT, s CHAR(6)) PARTITIONED BY (p STRING) STORED AS parquet",
    "hive_avro": "(id INT, s CHAR(6)) PARTITIONED BY (p STRING) STORED AS avro",
}
SOME_FORMATS = ["parquet", "hive_text", *(pytest.param(it, marks=pytest.mark.extended) for it in list(FORMATS)[2:])]
PLANTED = {"hidden": [1, 1, 1], "loose": [1], "unregistered": [1], "dead job": [1], "history": [1], "stage": [1]}


def plant(client, warehouse, definition):
    """Erases Jane from a table with history, and leaves copies of her file."""
    client(f"CREATE TABLE t {definition}")
    keep(client)
    client("INSERT INTO t PARTITION (p = 'a') SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 'jane'), (2, 'jo')")
    table = warehouse.folder("t")
    [file] = data_files(table)
    folders = ["p=a/_old", "", "p=z", "_temporary/0/_temporary/attempt_1/p=a", f"../_t{STAGE}_0a1b2c3d/p=a"]
    copies = [table / folder / file.name for folder in folders]
    copies += [file.with_name(f".{file.name}"), file.with_name(f"x{file.name}._COPYING_")]
    content = file.read_bytes()
    assert erased(client)[1]["table"] == [1]
    client("DELETE FROM t WHERE id = 1")
    for copy in copies:
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    return copies


@pytest.mark.parametrize("format_name", SOME_FORMATS)
def test_a_copy_in_each_place_is_found_until_it_is_gone(direct, client, warehouse, format_name):
    copies = plant(client, warehouse, FORMATS[format_name])
    # A serde reads the unfinished file as part of the table.
    is_serde = format_name in ("hive_text", "hive_avro")
    planted = PLANTED | ({"table": [1], "hidden": [1, 1]} if is_serde else {})
    before = snapshot(warehouse.root), direct.tables(), set(client("SET")), client("SHOW VIEWS")

    assert erased(client, "t.s = 'jane'") == ("found", planted)

    assert (snapshot(warehouse.root), direct.tables(), set(client("SET")), client("SHOW VIEWS")) == before
    assert erased(client, "id = 3") == ("erased", {})
    # Nothing tells the partition of the loose file.
    by_partition = planted | {"loose": [None]}
    del by_partition["unregistered"]
    assert erased(client, "id IN (SELECT 1) AND p = 'a'") == ("found", by_partition)
    for copy in copies:
        copy.unlink()
    [remedy] = [row[3] for row in client("CHECK ERASED FROM t WHERE id = 1") if row[3]]
    client(remedy)
    assert erased(client) == ("erased", {})


@pytest.mark.through_spark
def test_without_direct_storage_nothing_is_proved(client, warehouse):
    plant(client, warehouse, FORMATS["parquet"])

    assert erased(client) == ("found", PLANTED | {"hidden": [None, 1]})
    assert erased(client, "id = 3") == ("unknown", {"hidden": [None]})


def test_a_file_that_cannot_be_read_is_not_clean_and_hides_no_other(direct, client, warehouse):
    direct("CREATE TABLE t USING parquet AS SELECT 1 AS id")
    direct("CREATE TABLE other USING parquet AS SELECT 1 AS key")
    direct("CREATE TABLE empty USING parquet AS SELECT 1 AS id WHERE false")
    table = warehouse.folder("t")
    for name in ("t", "other", "empty"):
        shutil.copy(data_files(warehouse.folder(name))[-1], table / f"_{name}")
    (table / "_text").write_text("jane")

    assert erased(client) == ("found", {"table": [1], "hidden": [None, 1, None]})
    assert erased(client, "id = 2") == ("unknown", {"hidden": [None, None]})
    assert "jane" not in str(client("CHECK ERASED FROM t WHERE string(id) = 'jane'"))
    (table / "_link").symlink_to(table / "_t")
    assert erased(client, "id = 2") == ("unknown", {"hidden": [None]})


@pytest.mark.parametrize("layout", ["USING parquet", pytest.param("STORED AS avro", marks=pytest.mark.extended)])
def test_the_sample_of_a_files_rows_decides_nothing_that_all_rows_would_not(direct, client, warehouse, layout):
    """One task reads a large file and then small ones, whose rows the sample passes over."""

    def file_of(columns, rows):
        direct("DROP TABLE IF EXISTS source")
        direct(f"CREATE TABLE source {layout} AS SELECT {columns} FROM range(0, {rows}, 1, 1)")
        return data_files(warehouse.folder("source"))[-1].read_bytes()

    direct(f"CREATE TABLE t (id BIGINT, s STRING) {layout}")
    client("SET spark.sql.files.minPartitionNum = 1")
    sparse = file_of("id, if(id = 5001, 'jane', NULL) AS s", 6001)
    blank, alien = file_of("id, string(NULL) AS s", 2), file_of("id AS other", 2)

    def with_files(condition, **files):
        for name, content in files.items():
            (warehouse.folder("t") / name).write_bytes(content)
        client("REFRESH TABLE t")
        return erased(client, condition)

    assert with_files("s = 'jane'", a=sparse, _a=sparse) == ("found", {"table": [1], "hidden": [1]})
    assert with_files("id IN (SELECT 5003)") == ("found", {"table": [1], "hidden": [1]})
    assert with_files("s = 'jo'", b=blank) == ("erased", {})
    assert with_files("id < 0 AND s IS NULL") == ("erased", {})
    assert with_files("id < 0", _c=alien) == ("unknown", {"hidden": [None]})
    assert with_files("id < 0", c=alien) == ("unknown", {"table": [None], "hidden": [None]})


def test_a_compressed_file_under_another_name_is_not_taken_for_text(direct, client, warehouse):
    direct("CREATE TABLE t USING csv AS SELECT 'jo' AS s")
    (warehouse.folder("t") / ".rows.gz.tmp").write_bytes(gzip.compress(b"jane\n"))

    assert erased(client, "s = 'jane'") == ("unknown", {"hidden": [None]})


def test_a_partition_outside_the_table_is_searched(direct, client, folder):
    direct(f"CREATE TABLE t {JSON}")
    direct(f"ALTER TABLE t ADD PARTITION (p = 'a') LOCATION '{folder}'")
    for name in ("rows.json", "_rows.json"):
        (folder / name).write_text(ROW)

    assert erased(client, "id = 1 AND p = 'a'") == ("found", {"table": [1], "hidden": [1]})


def test_a_cached_table_is_refused(direct, client):
    direct("CREATE TABLE t USING parquet AS SELECT 1 AS id")
    direct("CACHE TABLE t")

    with pytest.raises(SqlError, match="UNCACHE TABLE"):
        erased(client)


def test_the_copies_of_a_killed_proxy_are_deleted(direct, connect, start_tapped, tap, warehouse):
    direct(f"CREATE TABLE t {JSON}")
    (warehouse.folder("t") / "_rows.json").write_text(ROW)
    proxy, held = start_tapped({"storage": {"direct": "auto"}}), tap.hold(r".*CREATE TEMPORARY VIEW `__sdp_found")
    connect(proxy).start("CHECK ERASED FROM t WHERE id = 1")
    held.wait()
    assert [file.read_text() for file in warehouse.root.glob(f"_t{STAGE}_*/copies/*")] == [ROW]

    proxy.restart()

    warehouse.wait_until_clean("t")


def test_the_audit_record_has_the_count_and_the_verdict(direct, connect, start_proxy):
    direct("CREATE TABLE t USING parquet AS SELECT * FROM range(5)")
    proxy = start_proxy({"log": {"format": "json"}})
    client = connect(proxy)

    for start in ("EXPLAIN DELETE", "CHECK ERASED"):
        client(f"{start} FROM t WHERE id < 2")

    fields = [
        [record.get(key) for key in ("kind", "affected", "counted", "verdict")] for record in proxy.audit_records()
    ]
    assert fields == [["explain", None, 2, None], ["check", None, 2, "found"]]


CSV = "(email STRING, name STRING) USING csv OPTIONS (header 'true')"
MISREAD = {
    "swapped": (CSV, "name,email\njane,j@x\n"),
    "semicolons": ("(email STRING, name STRING) USING csv", "j@x;jane\n"),
    "no header": (CSV, "j@x,jane\no@x,jo\n"),
    "cut short": ("(email STRING, n INT) USING json", '{"email": "o@x"}\n{"email": "j@x", "x": "cu'),
    "renamed": ("(email STRING, n INT) USING json", '{"mail": "j@x", "n": 1}\n'),
    "serde": ("(email STRING, name STRING) STORED AS textfile", "j@x,jane\n"),
}


def test_a_stray_file_that_spark_misreads_is_not_clean(direct, client, warehouse, subtests):
    for name, (definition, text) in MISREAD.items():
        with subtests.test(name):
            direct("DROP TABLE IF EXISTS t")
            direct(f"CREATE TABLE t {definition}")
            (warehouse.folder("t") / "_committed_rows").write_text(text)

            assert erased(client, "email = 'j@x'") == ("unknown", {"hidden": [None]})


def test_a_broken_file_still_shows_its_rows_and_the_tables_own_is_not_clean(direct, client, warehouse):
    direct("CREATE TABLE t (id INT, s STRING) USING json")
    for name in ("rows", "_rows"):
        (warehouse.folder("t") / name).write_text(ROW + '{"id": 2, "s": "cu')

    assert erased(client) == ("found", {"table": [1], "hidden": [1]})
    assert erased(client, "id = 2") == ("unknown", {"table": [None], "hidden": [None]})
    with pytest.raises(SqlError, match="could not be counted") as failure:
        erased(client, "assert_true(false, s) IS NULL")
    assert "jane" not in failure.value.message
    with pytest.raises(SqlError, match="missing"):
        erased(client, "missing = 1")


@pytest.mark.only_on_spark(4)
def test_a_default_does_not_hide_a_row_of_the_history(direct, client):
    direct("CREATE TABLE t USING parquet AS SELECT /*+ COALESCE(1) */ * FROM range(3)")
    direct("ALTER TABLE t ADD COLUMNS (c STRING DEFAULT 'de', d STRING)")
    keep(client)
    client("DELETE FROM t WHERE id = 1 AND c = 'de'")

    assert erased(client, "id = 1 AND c = 'de'") == ("unknown", {"history": [None]})
    assert erased(client, "d = 'x'") == ("erased", {})


@pytest.mark.parametrize("layout", ["USING csv", pytest.param("STORED AS textfile", marks=pytest.mark.extended)])
def test_names_that_differ_by_their_encoding_keep_their_own_counts(direct, client, warehouse, layout):
    direct(f"CREATE TABLE t (id INT) {layout}")
    for id_, name in enumerate(["a b", "a%20b", "_old/x y/a", "_old/x%20y/a"]):
        (warehouse.folder("t") / name).parent.mkdir(parents=True, exist_ok=True)
        (warehouse.folder("t") / name).write_text(f"{id_}\n")

    found = [[row[1:3] for row in client(f"CHECK ERASED FROM t WHERE id = {id_}") if row[1]] for id_ in range(4)]

    assert [[(path.split("/t/")[1], count) for path, count in rows] for rows in found] == [
        [(name, 1)] for name in ["a b", "a%20b", "_old/x y/a", "_old/x%20y/a"]
    ]


def test_a_partition_is_not_guessed(direct, client, warehouse, folder, is_spark_4):
    direct(f"CREATE TABLE t {JSON}")
    for name in "ab":
        direct(f"ALTER TABLE t ADD PARTITION (p = '{name}') LOCATION '{folder}'")
    (folder / "_rows").write_text(ROW)
    (backup := warehouse.folder("t") / "backup" / "p=c").mkdir(parents=True)
    (backup / "rows").write_text(ROW)

    assert erased(client, "p = 'a'") == ("unknown", {"hidden": [None]})
    if is_spark_4:
        assert erased(client, "struct(*).p = 'c'") == ("found", {"hidden": [None], "loose": [1]})


@pytest.mark.only_on_spark(4)
def test_a_variant_is_no_mask(direct, client):
    direct("CREATE TABLE t USING parquet AS SELECT /*+ COALESCE(1) */ id, parse_json('1') AS v FROM range(3)")
    keep(client)
    assert check(client).status == "ready"
    client("DELETE FROM t WHERE id = 1")

    assert erased(client) == ("found", {"history": [1]})
    assert client("SELECT count(1) FROM t VERSION AS OF 0") == [(3,)]
    client("CREATE OR REPLACE TABLE t USING parquet AS SELECT id + 1 AS id, v FROM t")
    client("INSERT OVERWRITE t SELECT id + 1, v FROM t")
    assert sorted(client("SELECT id FROM t")) == [(2,), (4,)]
