"""Whatever Spark may not do is not done by the proxy's own right either."""

import os
import re
import shutil

import pytest

from harness import Spark, SqlError
from harness.direct import DIRECT, PROOF, REQUIRED, snapshot, storage_line
from harness.history import keep
from harness.targets import NEW, OLD, create, read, statement

DELETE = statement("DELETE", "t")
NOBODY = 65534


def is_refused_as(client, reason):
    with pytest.raises(SqlError, match=rf"storage.direct is require.*{reason}.*unchanged") as refusal:
        client(DELETE)
    return refusal.value.sql_state == "0A000"


def test_a_disk_that_only_looks_like_sparks_is_not_used(direct, connect, start_tapped, tap, warehouse):
    create(direct, "t")
    client, proof = connect(start_tapped(DIRECT)), tap.hold(PROOF, after=True)

    delete = client.start(DELETE)
    proof.wait()
    shutil.rmtree(re.match(PROOF, proof.text)[1])
    proof.release()

    assert delete.result() == [(3,)]
    assert any("LOAD DATA" in text and "_door_" in text for text in tap.texts())
    assert re.fullmatch(
        r"spark \(Spark's \S+ is another folder than the proxy's\)", storage_line(client, "DELETE FROM t")
    )
    assert (warehouse.leftovers("t"), list(warehouse.root.rglob(".spark-dml-proxy*"))) == ([], [])


def test_a_folder_that_spark_cannot_write_in_fails_the_proof(direct, connect, start_tapped, tap):
    create(direct, "t")
    tap.refuse(r".* INSERT OVERWRITE DIRECTORY '[^']*/t/", "Permission denied")
    assert is_refused_as(connect(start_tapped(REQUIRED)), r"Spark may not write in \S+/t")


@pytest.mark.parametrize("way_out", ["dots", "link", "elsewhere"])
def test_a_partition_outside_the_table_is_left_to_spark(direct, connect, start_proxy, warehouse, way_out):
    create(direct, "t", "partitioned")
    table, outside = warehouse.folder("t"), warehouse.root / "outside"
    (table / "p=a").rename(outside)
    if way_out == "link":
        (table / "p=a").symlink_to(outside)
    else:
        location = f"{table}/../outside" if way_out == "dots" else outside
        direct(f"ALTER TABLE t PARTITION (p = 'a') SET LOCATION '{location}'")
    before = snapshot(warehouse.root)

    assert is_refused_as(connect(start_proxy(REQUIRED)), "(outside the table|symbolic link|`..`)")
    assert snapshot(warehouse.root) == before

    proxy = start_proxy(DIRECT)
    client = connect(proxy)
    client(DELETE)
    assert (read(client, "t"), warehouse.leftovers("t")) == (NEW["DELETE"], [])
    assert proxy.metrics()['storage_commits_total{storage="spark"}'] == 1


def test_another_file_system_is_refused_if_direct_is_required(direct, connect, start_proxy, folder):
    direct(f"CREATE TABLE t (id INT) USING parquet LOCATION 'viewfs://a{folder}'")
    assert is_refused_as(connect(start_proxy(REQUIRED)), "is not on a local disk")


@pytest.mark.parametrize("has_history", [False, True], ids=["plain", "history"])
@pytest.mark.parametrize(
    "refused", [r"(EXPLAIN )?INSERT \w+ TABLE \S+`t`", r"LOAD DATA .* INTO TABLE \S+`t`$"], ids=["plans", "loads"]
)
def test_the_authorizer_is_asked_each_time(direct, connect, start_tapped, tap, warehouse, refused, has_history):
    create(direct, "t", "partitioned")
    client = connect(start_tapped(DIRECT))
    if has_history:
        keep(client)
    client(statement("UPDATE", "t"))
    before = snapshot(warehouse.root)
    tap.refuse(rf"/\*.*\*/ {refused}", "Permission denied")

    for sql in [DELETE, *["RESTORE t TO VERSION AS OF 0", "VACUUM t RETAIN 0 HOURS"] * has_history]:
        with pytest.raises(SqlError, match=r"Permission denied.*unchanged"):
            client(sql)

    assert snapshot(warehouse.root) == before


class SparkAsNobody(Spark):
    """It may read everything, so that it finds its jars, and writes only what `nobody` may."""

    def command(self):
        os.chown(self.data, NOBODY, NOBODY)
        reader = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *reader, *super().command()]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start Spark as another user")
class TestWithAStrongerUserThanSparks:
    @pytest.fixture(scope="class")
    def spark(self):
        with SparkAsNobody() as server:
            yield server

    def test_spark_does_the_work(self, direct, connect, start_proxy, warehouse):
        create(direct, "t", "partitioned")
        client = connect(start_proxy(DIRECT))

        assert is_refused_as(connect(start_proxy(REQUIRED)), "as another user than the proxy's")
        client(DELETE)

        assert read(client, "t") == NEW["DELETE"]
        assert {it.stat().st_uid for it in warehouse.root.rglob("*")} == {NOBODY}
        assert (warehouse.leftovers("t"), list(warehouse.root.rglob(".spark-dml-proxy*"))) == ([], [])

    def test_a_table_that_spark_can_only_read_stays_as_it_is(self, direct, connect, start_proxy, warehouse):
        create(direct, "t")
        table = warehouse.folder("t")
        os.chown(table, 0, 0)
        table.chmod(0o755)
        client, before = connect(start_proxy(DIRECT)), snapshot(table)
        try:
            with pytest.raises(SqlError, match=rf"Spark cannot write in file:{table}.*unchanged"):
                client(DELETE)
            assert (snapshot(table), read(client, "t")) == (before, OLD)
            assert warehouse.leftovers("t") == []
        finally:
            os.chown(table, NOBODY, NOBODY)

    def test_a_folder_that_spark_writes_in_by_its_group_is_changed(self, direct, connect, start_proxy, warehouse):
        create(direct, "t")
        os.chown(warehouse.folder("t"), 0, NOBODY)
        warehouse.folder("t").chmod(0o775)
        client = connect(start_proxy(DIRECT))

        client(DELETE)

        assert read(client, "t") == NEW["DELETE"]
        assert (warehouse.leftovers("t"), list(warehouse.root.rglob(".spark-dml-proxy*"))) == ([], [])
