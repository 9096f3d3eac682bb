"""OPTIMIZE: which files it joins, and that their rows stay as they were."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import SqlError
from harness.foreign import refusal

extended = pytest.mark.extended
COLUMNS = "(id BIGINT, s STRING, p INT)"


def data_files(root):
    return {it: it.stat().st_size for it in root.rglob("*") if it.is_file() and it.name[0] not in "._"}


def volume(files):
    return len(files), sum(files.values())


@pytest.mark.parametrize(
    "layout",
    [
        "USING parquet",
        *(
            pytest.param(it, marks=extended)
            for it in ["USING orc", "USING json", "STORED AS parquet", "STORED AS textfile"]
        ),
    ],
)
def test_the_small_files_of_the_named_partitions_are_joined_once(client, direct, warehouse, layout):
    direct("SET hive.exec.dynamic.partition.mode = nonstrict")
    direct(f"CREATE TABLE t {COLUMNS} {layout} PARTITIONED BY (p)")
    direct("INSERT INTO t SELECT id, string(id), int(id % 3) FROM range(0, 36, 1, 4)")
    root, rows = warehouse.folder("t"), direct.rows("TABLE t")
    before, untouched = data_files(root), data_files(root / "p=2")

    assert "Files replaced: 8 files" in client("EXPLAIN OPTIMIZE t WHERE p < 2")[0][0]
    [reply] = client("OPTIMIZE t WHERE p < 2")
    after = data_files(root)
    named = [volume({it: size for it, size in files.items() if it not in untouched}) for files in (before, after)]
    assert (reply, reply[2]) == ((*named[0], *named[1]), 2)
    assert client("OPTIMIZE t WHERE p < 2") == [reply[2:] * 2]
    assert (data_files(root), data_files(root / "p=2")) == (after, untouched)
    assert (client.rows("TABLE t"), client.tables()) == (rows, ["t"])


@extended
@pytest.mark.parametrize("count", [30, 1100])
def test_a_full_file_is_left_alone_and_no_new_one_outgrows_it(client, direct, folder, count):
    for number in range(count):
        pq.write_table(pa.table({"id": range(number * 200, (number + 1) * 200)}), folder / f"{number}.parquet")
    pq.write_table(pa.table({"id": range(-9000, 0)}), folder / "full.parquet")
    direct(f"CREATE TABLE t (id BIGINT) USING parquet LOCATION '{folder}'")
    full = (folder / "full.parquet").stat().st_size
    client(f"SET spark.sql.files.maxPartitionBytes = {full}")

    [(before, _, after, _)] = client("OPTIMIZE t")
    files = data_files(folder)
    assert (before, after, files[folder / "full.parquet"]) == (count + 1, len(files), full)
    assert max(files.values()) == full
    assert sum(size < full // 2 for size in files.values()) <= 1
    new = [pq.read_table(file)["id"].to_pylist() for file in files if file.name != "full.parquet"]
    assert sorted(id for ids in new for id in ids) == list(range(count * 200))
    assert all(id == ids[at - at % 200] + at % 200 for ids in new for at, id in enumerate(ids))
    assert client("OPTIMIZE t") == [volume(files) * 2]
    assert data_files(folder) == files


@extended
def test_joined_text_keeps_its_lines_and_one_header(client, direct, folder):
    lines = ['1,"01234"', "2,  b ", "3,c"]
    for number, line in enumerate(lines):
        (folder / f"{number}.csv").write_text(f"ID,Zip\n{line}\n")
    direct(f"CREATE TABLE t (id INT, zip STRING) USING csv OPTIONS (header 'true') LOCATION '{folder}'")

    client("OPTIMIZE t")
    [file] = data_files(folder)
    header, *rest = file.read_text().splitlines()
    assert (header, sorted(rest)) == ("ID,Zip", lines)


@pytest.mark.quick
def test_csv_files_are_joined_only_under_the_same_header(client, direct, folder):
    headers = ["id,payer,payee", "id,payee,payer", "id,payer,payee", "id,payee,payer", "id,from,to"]
    for number, header in enumerate(headers):
        (folder / f"{number}.csv").write_text("\n" * (number % 3) + f"{header}\n{number},a,b\n")
    direct(f"CREATE TABLE t (id INT, payer STRING, payee STRING) USING csv OPTIONS (header 'true') LOCATION '{folder}'")

    assert client("OPTIMIZE t")[0][::2] == (5, 3)
    files = [file.read_text().split() for file in data_files(folder)]
    assert {header: sorted(rest) for header, *rest in files} == {
        "id,payer,payee": ["0,a,b", "2,a,b"],
        "id,payee,payer": ["1,a,b", "3,a,b"],
        "id,from,to": ["4,a,b"],
    }


def test_zorder_is_refused_by_name_on_a_plain_table_and_relayed_on_another(client, direct, schema):
    direct("CREATE TABLE t (id INT) USING parquet")
    direct(f"CREATE TABLE oracle.{schema}.t (id INT)")

    with pytest.raises(SqlError, match=r"0A000.*ZORDER BY is not emulated"):
        client("OPTIMIZE t ZORDER BY (id)")
    with pytest.raises(SqlError, match="PARSE_SYNTAX_ERROR"):
        client(f"OPTIMIZE oracle.{schema}.t ZORDER BY (id)")


@extended
def test_each_bucket_keeps_its_rows(client, direct, warehouse):
    direct("CREATE TABLE t (id BIGINT) USING parquet CLUSTERED BY (id) INTO 2 BUCKETS")
    direct("INSERT INTO t SELECT id FROM range(0, 90, 1, 3)")

    assert client("OPTIMIZE t")[0][::2] == (6, 2)
    assert client("OPTIMIZE t")[0][::2] == (2, 2)
    assert [client(f"SELECT count(1) FROM t WHERE id = {id}") for id in range(4)] == [[(1,)]] * 4
    assert client("SELECT count(DISTINCT id), count(1) FROM t") == [(90, 90)]


@extended
def test_what_it_cannot_do_is_refused_with_the_reason(client, direct, warehouse):
    direct(f"CREATE TABLE t {COLUMNS} USING parquet PARTITIONED BY (p)")
    direct("INSERT INTO t SELECT id, 'x', 1 FROM range(0, 4, 1, 2)")
    before = data_files(warehouse.folder("t"))

    with pytest.raises(SqlError, match=r"42P10.* only partition columns"):
        client("OPTIMIZE t WHERE id = 1")
    client("SET spark_dml_proxy.commit_method = overwrite")
    with pytest.raises(SqlError, match=r"0A000.* only moves files"):
        client("OPTIMIZE t")
    assert data_files(warehouse.folder("t")) == before


@extended
def test_json_arrays_that_are_spread_over_lines_are_not_joined(client, folder):
    for number in range(2):
        (folder / f"{number}.json").write_text('[\n{"id":1},\n{"id":2}\n]\n')

    assert "spread over several lines" in refusal(client, folder, "(id INT) USING json", "OPTIMIZE t")
