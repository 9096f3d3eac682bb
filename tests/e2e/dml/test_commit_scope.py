"""A commit harms nothing outside its scope, and what it tells its client is true."""

import json
import shutil

import pytest

from harness import SqlError, wait_until
from harness.targets import NEW, OLD, create, read, statement

pytestmark = [pytest.mark.overwrite, pytest.mark.extended]

COMMIT = r"/\* spark-dml-proxy \w+ Commit \*/ FROM"


def data_files(folder):
    return sorted(folder.rglob("part-*"))


@pytest.mark.parametrize(
    "layout",
    [
        "(id INT, n INT, p STRING) USING parquet PARTITIONED BY (p)",
        "(id INT, n INT) PARTITIONED BY (p STRING) STORED AS parquet",
    ],
    ids=["using", "stored_as"],
)
def test_what_a_dead_job_left_is_neither_published_nor_in_the_way(client, warehouse, layout):
    client(f"CREATE TABLE t {layout}")
    client("SET hive.exec.dynamic.partition.mode = nonstrict")
    client(f"INSERT INTO t VALUES {str(OLD)[1:-1]}")
    root = warehouse.folder("t")
    for folder in ["_temporary/0/task_1_0001_m_000000/p=b", "p=a/__magic_job-1/tasks", "p=a/__magic/job-2"]:
        (root / folder).mkdir(parents=True)
        shutil.copy(data_files(root / "p=b")[0], root / folder / "part-dead.parquet")

    assert client("DELETE FROM t WHERE id = 1") == [(1,)]

    assert read(client, "t") == OLD[1:]


def test_a_folder_that_only_looks_like_a_jobs_is_kept(client, warehouse):
    create(client, "t")
    shutil.copytree(warehouse.folder("t"), warehouse.folder("t") / "_tmp_backup")
    with pytest.raises(SqlError, match=r"would delete .*_tmp_backup"):
        client("DELETE FROM t WHERE id = 1")


@pytest.mark.parametrize("other_name", ["viewfs://b{}/db", "viewfs://b{}/link"], ids=["authority", "link"])
def test_a_table_at_its_schemas_folder_under_another_name_spares_its_neighbours(client, schema, tmp_path, other_name):
    (tmp_path / "db").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "db")
    client(f"CREATE DATABASE {schema}_a LOCATION 'viewfs://a{tmp_path}/db'")
    try:
        table = f"{schema}_a.t"
        client(f"CREATE TABLE {table} (id INT, n INT, p STRING) USING parquet LOCATION '{other_name.format(tmp_path)}'")
        client(f"INSERT INTO {table} VALUES {str(OLD)[1:-1]}")
        client(f"CREATE TABLE {schema}_a.neighbour USING parquet AS SELECT 7 AS id")

        with pytest.raises(SqlError, match=r"\[0A000\].*unchanged"):
            client(f"DELETE FROM {table} WHERE id = 1")

        assert read(client, table) == OLD
        assert read(client, f"{schema}_a.neighbour") == [(7,)]
    finally:
        client(f"DROP DATABASE {schema}_a CASCADE")


@pytest.mark.parametrize("layout", ["STORED AS textfile", "USING parquet"], ids=["text", "parquet"])
def test_a_partition_on_another_file_system_is_refused(client, tmp_path, layout):
    client(f"CREATE TABLE t (id INT, p STRING) {layout} PARTITIONED BY (p)")
    client(f"CREATE TABLE u (id INT) {layout} LOCATION '{tmp_path}/far'")
    client("INSERT INTO u VALUES (1), (2)")
    client("INSERT INTO t PARTITION (p = 'near') VALUES (3), (4)")
    client(f"ALTER TABLE t ADD PARTITION (p = 'far') LOCATION 'viewfs://a{tmp_path}/far'")

    with pytest.raises(SqlError, match=r"\[0A000\].*p=far.*another file system"):
        client("DELETE FROM t WHERE id = 1")

    assert client("DELETE FROM t WHERE id = 3") == [(1,)]
    assert read(client, "t") == [(1, "far"), (2, "far"), (4, "near")]


def test_a_verify_that_fails_writes_nothing_again(direct, connect, tapped, tap):
    create(direct, "t", "partitioned")
    client = connect(tapped)
    tap.refuse(r"/\* spark-dml-proxy \w+ Verify \*/ SELECT", times=1)

    assert client(statement("UPDATE", "t")) == [(2,)]

    assert len([text for text in tap.texts() if "Commit */ FROM" in text]) == 1
    assert read(client, "t") == NEW["UPDATE"]


def test_recovery_does_not_commit_for_a_user_who_was_refused(direct, connect, tapped, tap, warehouse):
    create(direct, "t")
    client = connect(tapped)
    tap.refuse(COMMIT, "Permission denied")
    tap.refuse(r"/\* spark-dml-proxy \w+ Drop \*/ DROP", times=1)

    with pytest.raises(SqlError, match=r"Permission denied.*unchanged"):
        client(statement("UPDATE", "t"))

    warehouse.wait_until_clean("t")
    assert not [call for call in tap.calls if call.user == "anonymous" and "INSERT OVERWRITE" in call.text]
    assert read(client, "t") == OLD


def test_a_commit_that_sparks_own_timeout_stops_is_finished_in_smaller_statements(
    direct, connect, tapped, tap, gate, warehouse
):
    create(direct, "t", "partitioned")
    client, publishing = connect(tapped), gate(warehouse.folder("t") / "p=a")
    # Up to the seal the timeout ends the whole statement, so it must be long enough for a busy machine.
    client("SET spark.sql.thriftServer.queryTimeout = 20")
    settings = client("SET")
    update = client.start(statement("UPDATE", "t"))

    wait_until(lambda: [text for text in tap.texts() if "queryTimeout`=`0" in text], "the timeout to be lifted")
    publishing.open()

    assert update.result() == [(2,)]
    commits = [text.count("INSERT OVERWRITE") for text in tap.texts() if "Commit */ FROM" in text]
    assert commits[:2] == [2, 1]
    assert (read(client, "t"), client("SET")) == (NEW["UPDATE"], settings)


def test_after_a_full_disk_the_table_comes_back_without_waiting_for_a_deadline(direct, connect, start_tapped, tap):
    create(direct, "t")
    proxy = start_tapped({"commit": {"min_deadline": "1h"}, "log": {"format": "json"}})
    client = connect(proxy, timeout=60)
    failing = "INSERT OVERWRITE {}.t SELECT 1, 1, raise_error('No space left on device')"
    full = tap.replace(COMMIT, failing.format(client("SELECT current_schema()")[0][0]))

    with pytest.raises(SqlError, match=r"\[40003\].*will be completed.*No space left"):
        client(statement("UPDATE", "t"))
    full.times = 0

    assert read(client, "t") == NEW["UPDATE"]
    [record] = [line for line in map(json.loads, proxy.log().splitlines()) if line["message"] == "audit"]
    assert record["table_state"] == "will_complete"


def test_a_stage_that_is_damaged_in_the_commit_is_not_called_safe(direct, connect, tapped, tap, warehouse):
    create(direct, "t")
    client, commit = connect(tapped), tap.hold_at("Commit", "t")
    update = client.start(statement("UPDATE", "t"))
    commit.wait()
    for file in data_files(warehouse.stage_folder("t")):
        file.unlink()

    commit.release()

    status = update.wait()
    assert (status.sql_state, "may be half changed" in status.error_message) == ("55000", True), status
