"""Where side tables lie, and what a rewrite leaves in folders or notices there."""

import shutil
import stat

import pytest

from harness import SqlError
from harness.targets import LAYOUTS, NEW, OLD, create, read, statement
from harness.warehouse import STAGE

pytestmark = [pytest.mark.overwrite, pytest.mark.extended]


def load(direct, definition):
    direct(f"CREATE TABLE t {definition}")
    direct("SET hive.exec.dynamic.partition.mode = nonstrict")
    direct(f"INSERT INTO t SELECT /*+ COALESCE(1) */ * FROM VALUES {', '.join(map(str, OLD))}")


def test_recovery_commits_a_private_stage_beside_the_table_and_deletes_it(direct, connect, start_tapped, tap, tmp_path):
    load(direct, f"{LAYOUTS['partitioned']} LOCATION '{tmp_path}/t'")
    proxy, sealed = start_tapped({"commit": {"min_deadline": "3s"}}), tap.hold_at("sealed", "t")
    connect(proxy).start(statement("MERGE", "t"))
    sealed.wait()
    proxy.kill()
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in tmp_path.glob(f"_t{STAGE}*")] == [0o700] * 2

    client = connect(proxy.start())

    assert read(client, "t") == NEW["MERGE"]
    assert client("DELETE FROM t WHERE false") == [(0,)]
    assert [folder.name for folder in tmp_path.iterdir()] == ["t"]


def test_without_a_schema_folder_the_stages_rows_are_still_deleted(direct, connect, tapped, tap, tmp_path):
    load(direct, f"{LAYOUTS['partitioned']} LOCATION '{tmp_path}/t'")
    tap.refuse(r".*\*/ (DESCRIBE NAMESPACE|CREATE TABLE \S+_wipe_\w+`)", "Can not create a Path from an empty string")
    client = connect(tapped)

    assert client(statement("DELETE", "t")) == [(3,)]

    assert read(client, "t") == NEW["DELETE"]
    assert direct.tables() == ["t"]
    assert [file.stat().st_size for file in tmp_path.glob(f"_t{STAGE}*/**/part-*")] == [0]


@pytest.mark.parametrize("definition", ["(id INT, n INT, p STRING) STORED AS textfile", LAYOUTS["text"]])
def test_a_killed_jobs_rows_are_deleted_if_it_was_the_proxys_and_else_pointed_out(
    direct, client, warehouse, definition
):
    load(direct, definition)
    own = warehouse.folder("t") / ".hive-staging_spark-dml-proxy_hive_1/-ext-10000/_temporary/0/_temporary/attempt_1"
    foreign = warehouse.folder("t") / ".hive-staging_hive_2/-ext-10000"
    for folder in (own, foreign):
        folder.mkdir(parents=True)
        (folder / "part-00000").write_text("1\x0110\n")

    delete = client.start(statement("DELETE", "t"))

    assert delete.result() == [(3,)]
    assert any("warning" in line and ".hive-staging_hive_2" in line for line in delete.logs())
    assert [folder.name for folder in warehouse.folder("t").glob(".hive-staging*")] == [".hive-staging_hive_2"]


@pytest.mark.parametrize("lost", ["p=c", "p=[bc]"])
def test_harm_outside_the_scope_fences_the_table(direct, connect, tapped, tap, warehouse, schema, lost):
    create(direct, "t", "partitioned")
    client, verifying = connect(tapped), tap.hold_at("Verify", "t")
    delete = client.start("DELETE FROM t WHERE id = 1")
    verifying.wait()
    for folder in warehouse.folder("t").glob(lost):
        shutil.rmtree(folder)
    verifying.release()

    with pytest.raises(SqlError, match=r"\[55000\].*partition p=[bc].*lost its files"):
        delete.result()

    with pytest.raises(SqlError, match="fenced"):
        read(client, "t")
    tapped.kill()
    assert "The last commit failed: its partition p=" in tapped.recover(f"{schema}.t").stdout
    assert tapped.recover(f"{schema}.t", "--finish").returncode == 0
    assert warehouse.leftovers("t") == []


def test_a_partition_that_is_dropped_around_the_proxy_is_no_harm(direct, connect, tapped, tap):
    create(direct, "t", "partitioned")
    verifying = tap.hold_at("Verify", "t")
    delete = connect(tapped).start("DELETE FROM t WHERE id = 1")
    verifying.wait()
    direct("ALTER TABLE t DROP PARTITION (p = 'c')")
    verifying.release()

    assert delete.result() == [(1,)]
