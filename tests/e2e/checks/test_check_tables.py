"""CHECK TABLES says what a DELETE then does, and changes nothing."""

import json
import os
import re
from contextlib import nullcontext, suppress

import pytest

from acceptance import LAYOUTS, Run, load_cases
from harness import SqlError
from harness.checks import Checked, check
from harness.direct import data_files, snapshot
from harness.history import keep
from harness.spark import spark_version
from harness.targets import create

ON_EVERY_LAYOUT = {
    case.layout: case
    for case in load_cases(spark_version(), "local", False)
    if not case.spec.keys() & {"setup", "columns"}
}
WITH_OWN_TABLE = {
    case.name: case
    for case in load_cases(spark_version(), "local", False)
    if "setup" in case.spec and case.method == "auto"
}
TABLES = [pytest.param(case, id=name) for name, case in ON_EVERY_LAYOUT.items()]
TABLES += [pytest.param(case, id=name, marks=pytest.mark.extended) for name, case in WITH_OWN_TABLE.items()]


def delete_one_by_one(client, table):
    """Takes a few rows by their first column."""
    column = client(f"DESCRIBE {table}")[0][0].replace("`", "``")
    key = f"xxhash64(string(`{column}`))"
    for (value,) in client(f"SELECT DISTINCT {key} FROM {table} ORDER BY 1 LIMIT 3") or [(0,)]:
        client(f"DELETE FROM {table} WHERE {key} = {value}")


@pytest.mark.parametrize("case", TABLES)
def test_a_delete_does_what_the_check_has_said(case, direct, client, schema, tmp_path):
    run = Run(case, schema, tmp_path, None)
    run.write_files()
    run.build(direct, LAYOUTS[case.layout])
    # A session's first read of a table sets some of Spark's own settings.
    with suppress(SqlError):
        client(f"SELECT 1 FROM {run.table} LIMIT 1")
    before = direct.tables(), set(client("SET")), client("SHOW VIEWS"), snapshot(tmp_path)

    checked = check(client, run.table)

    assert (direct.tables(), set(client("SET")), client("SHOW VIEWS"), snapshot(tmp_path)) == before
    try:
        delete_one_by_one(client, run.table)
        refusal = None
    except SqlError as error:
        refusal = error.message.removesuffix(" The table is unchanged.")
    assert (checked.status == "refused") == (refusal is not None), (checked, refusal)
    # Of Spark's own failures only the class is compared, since the wrapping varies.
    error_class = re.match(r"Error running query: (\[.+?\])", refusal or "")
    assert (checked.findings or "").startswith(error_class[1] if error_class else (refusal or "")[:80])
    assert "setup" in case.spec or checked.status == "ready"


@pytest.mark.parametrize(
    ("definition", "status", "words"),
    [
        ("OPTIONS (path '{folder}/sub/a.csv')", "refused", "is a single file"),
        ("OPTIONS (path '{folder}', recursiveFileLookup 'true')", "refused", "does not lie directly"),
        ("OPTIONS (path '{folder}')", "caution", "a subfolder"),
    ],
)
def test_files_that_lie_in_no_folder_of_the_table_are_tried(direct, client, folder, definition, status, words):
    (folder / "sub").mkdir()
    (folder / "sub" / "a.csv").write_text("1\n2\n")
    direct(f"CREATE TABLE t (id INT) USING csv {definition.format(folder=folder)}")

    checked = check(client)

    assert (checked.status, words in checked.findings) == (status, True), checked
    with pytest.raises(SqlError, match=words) if status == "refused" else nullcontext():
        client("DELETE FROM t WHERE id = 1")


@pytest.mark.quick
def test_each_table_has_its_row_and_each_remedy_works(direct, client, warehouse, schema, folder):
    create(direct, "fine", "partitioned")
    keep(client, "fine")
    client("DELETE FROM fine WHERE id = 1")
    direct("CREATE VIEW a_view AS TABLE fine")
    direct("CREATE TABLE small USING parquet AS SELECT /*+ REPARTITION(110) */ * FROM range(2000)")
    direct("CREATE TABLE lenient USING json OPTIONS (mode 'DROPMALFORMED') AS SELECT 1 AS id")
    direct("CREATE TABLE taken USING parquet AS SELECT 1 AS id")
    direct("CREATE TABLE taken__sequel_delete_emulate USING parquet AS SELECT 1 AS id")
    direct(f"CREATE TABLE unregistered (id INT, p STRING) USING csv PARTITIONED BY (p) LOCATION '{folder}'")
    (folder / "p=a").mkdir()
    (folder / "p=a" / "rows.csv").write_text("1\n2\n")

    rows = {row[0].removeprefix(f"{schema}."): Checked(*row) for row in client("CHECK TABLES")}

    files = data_files(warehouse.folder("fine"))
    size = sum(file.stat().st_size for file in files)
    assert rows["fine"][1:] == ("ready", "parquet", "direct", "proxy", len(files), size, None, None)
    statuses = {"small": "caution", "lenient": "refused", "taken": "refused", "unregistered": "caution"}
    assert {name: row.status for name, row in rows.items()} == statuses | {"fine": "ready"}
    assert "Sampled 32 of 110 files" in rows["small"].findings
    for name in statuses:
        client(rows[name].remedy)
    mended = client(f"CHECK TABLES IN {schema} LIKE 'small|*_copy|taken|unreg*'")
    assert [row[1] for row in mended] == ["ready"] * 4


def test_a_table_that_cannot_be_read_stops_nothing(direct, client, warehouse):
    direct("CREATE TABLE a STORED AS textfile AS SELECT /*+ COALESCE(1) */ * FROM VALUES ('x'), ('y') AS v(s)")
    direct(
        "ALTER TABLE a SET SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe' WITH SERDEPROPERTIES ('input.regex' '(.)')"
    )
    for table in "bcd":
        direct(f"CREATE TABLE {table} USING parquet AS SELECT /*+ COALESCE(1) */ * FROM range(5)")
    data_files(warehouse.folder("b"))[0].write_bytes(b"PAR1 and no more")
    os.link(data_files(warehouse.folder("c"))[0], warehouse.root / "another_name")

    rows = [Checked(*row) for row in client("CHECK TABLES")]

    assert [row.status for row in rows] == ["refused"] * 3 + ["ready"]
    assert ("hard link" in rows[2].findings, rows[2].remedy) == (True, "Replace the link by a copy of the file")


def test_the_sample_leaves_rows_to_write_and_reads_all_of_a_text_file(direct, client, warehouse):
    direct("CREATE TABLE alike USING parquet AS SELECT 'de' AS s, smallint(id) AS k, id FROM range(0, 3, 1, 1)")
    direct(f"CREATE TABLE narrow (s STRING, k SMALLINT) USING parquet LOCATION '{warehouse.folder('alike')}'")
    direct("CREATE TABLE strict (id INT, d DATE) USING csv OPTIONS (mode 'FAILFAST')")
    (warehouse.folder("strict") / "rows").write_text("1,2020-01-01\n2,never\n")
    client("SET spark_dml_proxy.commit_writer = spark")

    assert [check(client, table).status for table in ("narrow", "strict")] == ["refused"] * 2


def test_a_table_that_cannot_be_described_gets_its_row(direct, connect, tapped, tap):
    for table in "tu":
        create(direct, table)
    tap.refuse(r".*DESCRIBE .*`t`")

    broken, fine = [Checked(*row) for row in connect(tapped)("CHECK TABLES")]

    assert (broken.status, "A made-up failure" in broken.findings, fine.status) == ("refused", True, "ready")


def test_a_missing_name_a_view_and_a_transaction(direct, client):
    direct("CREATE VIEW v AS SELECT 1 AS id")

    assert check(client, "v").status == "refused"
    assert client("CHECK TABLES") == []
    for sql in ("CHECK TABLE missing", "CHECK TABLES IN missing"):
        with pytest.raises(SqlError, match="NOT_FOUND"):
            client(sql)
    client("BEGIN")
    with pytest.raises(SqlError, match="0A000"):
        client("CHECK TABLES")
    client("ROLLBACK")


def test_a_running_check_stops_no_reader_and_says_how_far_it_is(direct, connect, start_tapped, tap):
    for table in "tu":
        create(direct, table)
    proxy, held = start_tapped(), tap.hold(r".*min\(__sdp_row\).*`u`")
    operation = connect(proxy).start("CHECK TABLES")
    held.wait()

    assert len(connect(proxy)("TABLE u")) == len(direct("TABLE u"))
    assert proxy.operations()["rewrites"][0]["progress"].endswith(".u (1 of 2 tables)")
    held.release()
    assert [row[1:5] for row in operation.result()] == [("ready", "parquet", "spark", "spark")] * 2


def test_the_command_gives_the_same_rows_and_a_status(direct, connect, start_proxy, schema):
    for table in "tu":
        create(direct, table)
    proxy = start_proxy({"guards": {"deny": [f"{schema}.u"]}})
    rows = [Checked(*row) for row in connect(proxy)("CHECK TABLES")]

    everything = proxy.run("check", "--schema", schema, "--json")
    one = proxy.run("check", f"{schema}.t")

    printed = json.loads(everything.stdout)
    joined = [it | {key: " ".join(it[key]) or None for key in ("findings", "remedy")} for it in printed["tables"]]
    assert (everything.returncode, [Checked(**it) for it in joined]) == (3, rows)
    assert "guards.deny" in rows[1].remedy
    assert (one.returncode, one.stderr) == (0, "")
    assert one.stdout.splitlines()[-3].split()[:3] == [f"{schema}.t", "ready", "parquet"]
