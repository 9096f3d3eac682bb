"""Tables on a real HDFS with permissions, quotas and a trash, in a Hive 3.1 metastore over PostgreSQL."""

import pytest

from harness import Client, Spark, SqlError
from harness.history import keep, undo_and_erase
from harness.rig import rig
from harness.storage import RemotePath
from harness.targets import LAYOUTS, NEW, OLD, create, read, statement
from harness.transactions import create_both, roll_back_and_commit
from harness.warehouse import HISTORY, STAGE

PLAIN_TEXT = "(id INT, n INT, p STRING) STORED AS textfile"


@pytest.fixture(scope="module")
def spark():
    with rig("hdfs", has_hive_metastore=True) as parts, Spark(**parts, version="3.5") as server:
        yield server


@pytest.fixture
def client(connect, start_proxy):
    return connect(start_proxy())


@pytest.fixture
def dfs(spark):
    return spark.shell.dfs


@pytest.fixture
def elsewhere(spark, schema, dfs):
    """A folder of Spark's outside the warehouse."""
    folder = RemotePath(spark.shell, f"{spark.storage.uri}/data/{schema}")
    dfs(f"-mkdir -p {folder}")
    dfs(f"-chown spark {folder}")
    return folder


def load(direct, definition):
    direct(f"CREATE TABLE t {definition}")
    direct(f"INSERT INTO t SELECT /*+ COALESCE(1) */ * FROM VALUES {', '.join(map(str, OLD))}")


def rows_now(spark, schema):
    with Client(spark.port, schema) as client:
        return read(client, "t")


def warnings(operation):
    operation.result()
    return [line for line in operation.logs() if "warning: " in line]


def hidden(folder):
    return [str(it) for depth in ("", "*/") for it in folder.glob(f"{depth}.[sh]*")]


@pytest.mark.overwrite
def test_a_folder_that_spark_makes_anew_is_warned_of_before_and_after(direct, client, warehouse, dfs):
    create(direct, "t")
    dfs(f"-chown alice:etl {warehouse.folder('t')}")
    dfs(f"-setfacl -m user:spark:rwx,other::--- {warehouse.folder('t')}")

    [(plan,)] = client(f"EXPLAIN {statement('DELETE', 't')}")
    before, after = (it for it in warnings(client.start(statement("DELETE", "t"))) if "optional" not in it)

    assert "Seal: " in before
    assert "Verify: " in after
    assert all("makes the table's folder anew" in text for text in (plan, before, after))
    assert dfs(f"-stat %u {warehouse.folder('t')}") == "spark\n"


@pytest.mark.parametrize("definition", [PLAIN_TEXT, LAYOUTS["partitioned"]])
@pytest.mark.extended
@pytest.mark.overwrite
def test_the_tables_folder_is_kept_where_spark_allows_it(direct, client, warehouse, dfs, definition):
    load(direct, definition)
    folder = warehouse.folder("t")
    dfs(f"-chown alice:etl {folder}")
    dfs(f"-setfacl -m user:spark:rwx,other::--- {folder}")
    dfs(f"-setSpaceQuota {10 << 30} {folder}")
    rights = dfs(f"-getfacl {folder}")

    said = warnings(client.start(statement("DELETE", "t")))

    assert read(client, "t") == NEW["DELETE"]
    assert dfs(f"-getfacl {folder}") == rights
    assert str(10 << 30) in dfs(f"-count -q {folder}").split()
    assert not any("the table's folder anew" in line for line in said)
    assert hidden(folder) == []


@pytest.mark.parametrize("layout", ["parquet", "text"])
def test_moves_keep_each_folder_and_put_nothing_into_the_trash(direct, client, warehouse, dfs, spark, layout):
    create(direct, "t", layout)
    folder = warehouse.folder("t") if layout == "parquet" else warehouse.folder("t") / "p=a"
    dfs(f"-chown alice:etl {folder}")
    dfs(f"-setfacl -m user:spark:rwx,other::--- {folder}")
    rights = dfs(f"-getfacl {folder}")

    assert warnings(client.start(statement("DELETE", "t"))) == []

    assert read(client, "t") == NEW["DELETE"]
    assert dfs(f"-getfacl {folder}") == rights
    trash = RemotePath(spark.shell, spark.storage.uri).glob(f"user/*/.Trash/*{warehouse.root.as_posix()}")
    assert [file for it in trash for file in it.files()] == warehouse.leftovers("t") == []


@pytest.mark.parametrize("obstacle", ["rights", "quota"])
def test_moves_that_hdfs_refuses_are_taken_back(direct, client, warehouse, dfs, spark, schema, obstacle):
    create(direct, "t", "partitioned")
    folder = warehouse.folder("t") / "p=b"
    dfs(f"-chown alice {folder}" if obstacle == "rights" else f"-setQuota 2 {folder}")

    with pytest.raises(SqlError, match=r"(Permission denied|quota).*unchanged"):
        client("UPDATE t SET p = 'b' WHERE id = 1")

    assert rows_now(spark, schema) == OLD
    assert warehouse.leftovers("t") == []
    dfs(f"-chown spark {folder}")


@pytest.mark.parametrize("place", ["schema", "beside", "work_root"])
def test_side_tables_are_private_and_go_with_their_folders(
    direct, connect, start_tapped, tap, warehouse, dfs, elsewhere, spark, place
):
    load(direct, LAYOUTS["parquet"] + (f" LOCATION '{elsewhere}/t'" if place == "beside" else ""))
    proxy = start_tapped({"commit": {"work_root": elsewhere.as_posix() if place == "work_root" else None}})
    around, staged = warehouse.root if place == "schema" else elsewhere, tap.hold_at("Seal", "t")
    merge = connect(proxy).start(statement("MERGE", "t"))
    staged.wait()
    folders = [folder for folder in around.glob(f"*t{STAGE}*") if "_wipe_" not in folder.name]
    assert [dfs(f"-stat %a {folder}") for folder in folders] == ["700\n"] * 2
    staged.release()

    merge.result()

    assert around.glob(f"*{STAGE}*") == around.glob(".*") == []
    assert RemotePath(spark.shell, spark.storage.uri).glob(f"user/*/.Trash/*{around.as_posix()}/*{STAGE}*") == []


def test_only_an_overwrite_uses_the_schemas_folder_where_nothing_can_be_made_beside_the_table(
    direct, client, dfs, elsewhere, warehouse
):
    load(direct, f"{LAYOUTS['partitioned']} LOCATION '{elsewhere}/t'")
    dfs(f"-chown alice {elsewhere}")
    with pytest.raises(SqlError, match=r"commit\.work_root.*unchanged"):
        client(statement("MERGE", "t"))

    client("SET spark_dml_proxy.commit_method = overwrite")
    assert client(statement("MERGE", "t")) == [(3, 1, 1, 1)]

    assert read(client, "t") == NEW["MERGE"]
    assert warehouse.leftovers("t") == []


@pytest.mark.parametrize(("layout", "locked"), [("partitioned", "p=b"), ("text", "p=b"), ("partitioned", "")])
@pytest.mark.overwrite
def test_a_folder_that_cannot_be_written_is_found_before_the_seal(
    direct, connect, tapped, tap, warehouse, dfs, spark, schema, layout, locked
):
    create(direct, "t", layout)
    folder = str(warehouse.folder("t") / locked).rstrip("/")
    dfs(f"-chown alice {folder}")

    with pytest.raises(SqlError, match=rf"\[42501\].*cannot write in {folder}: .*unchanged"):
        connect(tapped)(statement("UPDATE", "t"))

    assert rows_now(spark, schema) == OLD
    assert not any("Commit */" in text for text in tap.texts())
    assert warehouse.leftovers("t") == hidden(warehouse.folder("t")) == []
    dfs(f"-chown spark {folder}")


@pytest.mark.parametrize("layout", ["parquet", "partitioned"])
@pytest.mark.overwrite
def test_a_quota_is_found_before_the_seal(direct, connect, start_proxy, dfs, elsewhere, spark, schema, layout):
    load(direct, f"{LAYOUTS[layout]} LOCATION '{elsewhere}/t'")
    limited = elsewhere if layout == "parquet" else elsewhere / "t"
    client = connect(start_proxy({"commit": {"work_root": "/tmp"}}))
    dfs(f"-setSpaceQuota {1 << 20} {limited}")

    with pytest.raises(SqlError, match=r"\[53100\].*quota.*unchanged"):
        client(statement("DELETE", "t"))

    assert rows_now(spark, schema) == OLD
    dfs(f"-setSpaceQuota {130 << 20} {limited}")
    assert client(statement("DELETE", "t")) == [(3,)]


@pytest.mark.parametrize("purges", [False, True])
@pytest.mark.extended
@pytest.mark.overwrite
def test_rows_go_to_the_trash_only_with_a_warning(direct, client, spark, warehouse, purges):
    load(direct, f"{PLAIN_TEXT} TBLPROPERTIES ('auto.purge' = '{str(purges).lower()}')")

    said = warnings(client.start(statement("DELETE", "t")))

    trash = RemotePath(spark.shell, spark.storage.uri).glob(f"user/*/.Trash/*{warehouse.root.as_posix()}/*/part-*")
    assert bool(trash) == any("trash" in line for line in said) == (not purges)


def test_a_date_partition_beside_a_null_one_can_be_changed(client):
    client("CREATE TABLE t (id INT, p DATE) USING parquet PARTITIONED BY (p)")
    client("INSERT INTO t VALUES (1, date'2024-02-29'), (2, date'2024-02-29'), (3, NULL), (4, NULL)")

    assert client("DELETE FROM t WHERE id IN (1, 3)") == [(2,)]
    assert client("UPDATE t SET id = 5 WHERE id = 2") == [(1,)]

    assert sorted(client("SELECT id, string(p) FROM t")) == [(4, None), (5, "2024-02-29")]


@pytest.mark.overwrite
def test_what_the_metastore_fails_on_is_found_before_the_seal(connect, tapped, tap):
    client = connect(tapped)
    client("CREATE TABLE t (id INT, p DATE) USING parquet PARTITIONED BY (p)")
    client("INSERT INTO t VALUES (1, date'2024-02-29'), (2, date'2024-02-29'), (3, NULL), (4, NULL)")
    tap.replace(".* SET .*FallbackOnException", "SET unrelated = 1")

    with pytest.raises(SqlError, match="unchanged"):
        client("DELETE FROM t WHERE id IN (1, 3)")

    assert not any("Commit */" in text for text in tap.texts())
    assert client("SELECT count(*) FROM t") == [(4,)]


@pytest.mark.extended
def test_kept_files_are_private_and_are_erased_past_the_trash(direct, connect, start_proxy, warehouse, dfs, spark):
    create(direct, "t", "partitioned")
    proxy = start_proxy()
    keep(client := connect(proxy))
    [folder] = warehouse.root.glob(f"_t{HISTORY}*")
    assert dfs(f"-stat %a {folder}").strip() == "700"

    dfs(f"-rm -r -skipTrash {folder}")
    keep(client)
    assert dfs(f"-stat %a {folder}").strip() == "700"

    undo_and_erase(client, connect(proxy), warehouse)
    assert not [it for it in RemotePath(spark.shell, "/").files() if folder.name in it]


@pytest.mark.extended
def test_a_transaction_is_rolled_back_and_then_committed(direct, connect, start_proxy, warehouse):
    create_both(direct)
    proxy = start_proxy()
    roll_back_and_commit(connect(proxy), connect(proxy), warehouse)
