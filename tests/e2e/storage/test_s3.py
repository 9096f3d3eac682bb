"""Tables on a real S3 server, whose Spark is set to the most dangerous of S3A's committers."""

import pytest

from harness import Client, Spark, SqlError
from harness.history import undo_and_erase
from harness.storage import CLOUD_COMMITTERS, S3, RemotePath
from harness.targets import NEW, OLD, read, statement
from harness.transactions import create_both, roll_back_and_commit
from harness.warehouse import STAGE
from harness.wide import delete_widely_and_restore

COMMITTER, CONFLICT_MODE = "fs.s3a.committer.name", "fs.s3a.committer.staging.conflict-mode"
ROOTS = ["text-root", "parquet-root", "partitioned-root", "local-root"]


@pytest.fixture(scope="module")
def s3_spark():
    conf = CLOUD_COMMITTERS | {
        f"spark.hadoop.{COMMITTER}": "directory",
        # As a bucket's own setting, which beats the server's and which no `SET key` shows.
        "spark.hadoop.fs.s3a.bucket.warehouse.committer.staging.conflict-mode": "replace",
        f"spark.hadoop.{CONFLICT_MODE}": "replace",
    }
    with S3(*ROOTS, "elsewhere") as s3, Spark(conf, storage=s3, version="3.5") as server:
        yield server


@pytest.fixture
def spark(s3_spark):
    return s3_spark


@pytest.fixture
def client(connect, start_proxy):
    return connect(start_proxy())


@pytest.fixture
def tapped(start_tapped):
    return start_tapped({"commit": {"min_deadline": "5s"}})


@pytest.fixture
def create(connect, spark):
    def create(definition="(id INT, n INT, p STRING) USING parquet PARTITIONED BY (p)"):
        loader = connect(spark)
        loader(f"SET {COMMITTER} = file")
        loader("SET hive.exec.dynamic.partition.mode = nonstrict")
        loader(f"CREATE TABLE t {definition}")
        loader(f"INSERT INTO t SELECT /*+ COALESCE(1) */ * FROM VALUES {', '.join(map(str, OLD))}")

    return create


def rows_now(spark, schema):
    with Client(spark.port, schema) as client:
        return read(client, "t")


@pytest.mark.parametrize(
    ("committer", "mode", "verb"),
    [
        ("directory", "replace", "DELETE"),
        ("directory", "fail", "MERGE"),
        ("magic", "replace", "UPDATE"),
        pytest.param(None, None, "UPDATE", marks=pytest.mark.extended),
        pytest.param("partitioned", "fail", "UPDATE", marks=pytest.mark.extended),
        pytest.param("file", "replace", "UPDATE", marks=pytest.mark.extended),
    ],
)
@pytest.mark.parametrize("method", ["auto", "overwrite"])
def test_every_committer_changes_only_the_scope(create, client, spark, schema, committer, mode, verb):
    create()
    if committer:
        client(f"SET {COMMITTER} = {committer}")
        client(f"SET `{CONFLICT_MODE}` = {mode}")
    settings = client("SET")

    client(statement(verb, "t"))

    assert rows_now(spark, schema) == NEW[verb]
    assert client("SET") == settings


@pytest.mark.overwrite
def test_a_tables_own_conflict_mode_is_refused(create, client, spark, schema):
    create(f"(id INT, n INT, p STRING) USING parquet OPTIONS ('{CONFLICT_MODE}' 'replace') PARTITIONED BY (p)")

    with pytest.raises(SqlError, match=rf"\[0A000\].*{CONFLICT_MODE}.*unchanged"):
        client(statement("UPDATE", "t"))

    assert rows_now(spark, schema) == OLD


@pytest.mark.extended
@pytest.mark.overwrite
def test_without_partitions_its_own_conflict_mode_can_harm_nothing(create, client, spark, schema):
    create(f"(id INT, n INT, p STRING) USING parquet OPTIONS ('{CONFLICT_MODE}' 'replace')")

    assert client(statement("UPDATE", "t")) == [(2,)]

    assert rows_now(spark, schema) == NEW["UPDATE"]


@pytest.mark.parametrize("by", ["recovery", "comment", pytest.param("report", marks=pytest.mark.extended)])
@pytest.mark.overwrite
def test_finishing_a_commit_changes_only_the_scope(create, direct, connect, tapped, tap, spark, schema, by):
    create()
    sealed = tap.hold_at("sealed", "t")
    connect(tapped).start(statement("UPDATE", "t"))
    sealed.wait()
    tapped.kill()

    if by == "recovery":
        assert read(connect(tapped.start()), "t") == NEW["UPDATE"]
        return
    if by == "comment":
        [comment] = [row[1] for row in direct(f"DESCRIBE EXTENDED t{STAGE}") if row[0] == "Comment"]
        script = comment.partition("and then drop it: ")[2]
    else:
        report = tapped.recover(f"{schema}.t").stdout
        # The dead proxy's claim is reported after the stage.
        script = report.partition("To finish by hand:\n")[2].partition(f"\n{schema}.t{STAGE}_lock_")[0]
    for sql in script.strip().removesuffix(";").split(";"):
        direct(sql)
    assert rows_now(spark, schema) == NEW["UPDATE"]


@pytest.mark.parametrize(
    ("bucket", "storage"), [("text-root", "STORED AS textfile"), ("parquet-root", "USING parquet")]
)
def test_a_table_at_a_buckets_root_is_refused(create, client, spark, schema, bucket, storage):
    create(f"(id INT, n INT, p STRING) {storage} LOCATION 's3a://{bucket}/'")

    with pytest.raises(SqlError, match=r"\[0A000\].*root.*unchanged"):
        client(statement("DELETE", "t"))

    assert rows_now(spark, schema) == OLD


@pytest.mark.extended
@pytest.mark.overwrite
def test_the_partitions_of_a_table_at_a_buckets_root_can_be_rewritten(create, client, spark, schema):
    create("(id INT, n INT) PARTITIONED BY (p STRING) STORED AS textfile LOCATION 's3a://partitioned-root/'")

    assert client(statement("DELETE", "t")) == [(3,)]

    assert rows_now(spark, schema) == NEW["DELETE"]


@pytest.mark.overwrite
def test_a_committer_that_reaches_past_the_scope_is_noticed(create, connect, tapped, tap):
    create()
    tap.replace(rf".* SET `{CONFLICT_MODE}`=`append`", "SET unrelated = 1")
    client = connect(tapped)

    with pytest.raises(SqlError, match=r"\[55000\].*fenced.*p=[bc].*lost its files"):
        client("DELETE FROM t WHERE id = 1")


def test_the_stage_lies_in_the_tables_own_bucket_and_goes_with_its_files(create, connect, tapped, tap, spark, schema):
    create(f"(id INT, n INT, p STRING) USING parquet LOCATION 's3a://elsewhere/{schema}/t'")
    around, staged = RemotePath(spark.shell, f"s3a://elsewhere/{schema}"), tap.hold_at("Seal", "t")
    merge = connect(tapped).start(statement("MERGE", "t"))
    staged.wait()
    [stage] = around.glob(f"_t{STAGE}_{'[0-9a-f]' * 8}")
    assert stage.glob("*.parquet")
    staged.release()

    assert merge.result() == [(3, 1, 1, 1)]

    assert rows_now(spark, schema) == NEW["MERGE"]
    assert [folder.name for folder in around.glob("*")] == ["t"]


@pytest.mark.overwrite
def test_a_stage_that_could_lie_only_on_sparks_own_disk_is_refused(connect, spark, start_proxy, schema, tmp_path):
    direct, local = connect(spark), f"{schema}_local"
    direct(f"CREATE DATABASE {local} LOCATION 'file:{tmp_path}'")
    direct(f"CREATE TABLE {local}.t (id INT) PARTITIONED BY (p STRING) STORED AS textfile LOCATION 's3a://local-root/'")
    direct(f"INSERT INTO {local}.t PARTITION (p = 'a') VALUES (1), (2)")

    with pytest.raises(SqlError, match=r"\[0A000\].*stage would lie in file:.*unchanged"):
        connect(start_proxy())(f"DELETE FROM {local}.t WHERE id = 1")

    assert list(tmp_path.iterdir()) == []


def test_files_of_many_folders_move_and_come_back(connect, tapped, tap):
    client = connect(tapped)
    client(f"SET {COMMITTER} = file")
    delete_widely_and_restore(client, tap)


@pytest.mark.extended
def test_a_change_is_undone_and_then_erased(create, connect, start_proxy, warehouse):
    create()
    proxy = start_proxy()
    undo_and_erase(connect(proxy), connect(proxy), warehouse)


@pytest.mark.extended
def test_a_transaction_is_rolled_back_and_then_committed(direct, connect, start_proxy, warehouse):
    create_both(direct)
    proxy = start_proxy()
    roll_back_and_commit(connect(proxy), connect(proxy), warehouse)
