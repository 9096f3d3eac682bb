"""Two proxies that share their locks. With `--two-servers`, each has a Spark of its own over one metastore."""

import signal

import pytest

from harness import Spark, SqlError, State, increments, wait_until
from harness.history import undo_and_erase
from harness.java_servers import Metastore
from harness.targets import EXTRA, NEW, OLD, create, insert_extra, read, statement

UPDATE, UPDATED = statement("UPDATE", "t"), NEW["UPDATE"]


@pytest.fixture(scope="module")
def spark(request, spark, tmp_path_factory):
    if not request.config.getoption("two_servers"):
        yield spark
        return
    with (
        Metastore(tmp_path_factory.mktemp("derby")) as metastore,
        Spark(metastore.spark_settings(), jars=[metastore.JARS / "derbyclient.jar"]) as first,
    ):
        yield first


@pytest.fixture(scope="module")
def others_spark(request, spark):
    if not request.config.getoption("two_servers"):
        yield spark
        return
    with Spark(spark.conf | {"spark.sql.warehouse.dir": spark.warehouse}, jars=spark.jars) as second:
        yield second


@pytest.fixture
def config(zookeeper, schema):
    shared = {"servers": [zookeeper.address], "path": f"/tests/{schema}", "session_timeout": "6s"}
    return {"zookeeper": shared | {"user": "proxy", "password": "x"}, "commit": {"min_deadline": "6s"}}


@pytest.fixture
def one(direct, start_tapped, config):
    """It reaches Spark through the tap."""
    create(direct, "t")
    return start_tapped(config).wait_until_ready()


@pytest.fixture
def other(one, start_proxy, config, others_spark):
    return start_proxy(config, others_spark.port).wait_until_ready()


@pytest.fixture
def commit(one, other, connect, gate, warehouse):
    """An UPDATE through `one` that has emptied the table, and the gate that it stands at."""
    closed = gate(warehouse.folder("t"))
    update = connect(one).start(UPDATE)
    closed.wait()
    assert not list(warehouse.folder("t").glob("part-*"))
    return update, closed


def test_no_increment_or_insert_is_lost(direct, connect, one, other, background):
    direct("CREATE VIEW v AS SELECT * FROM t")
    increments.run(lambda number: connect([one, other][number % 2]), background)


def test_a_commit_waits_for_the_others_reader_holds_its_new_ones_and_refreshes_them(
    connect, one, other, gate, others_spark
):
    stale, reading = connect(other), gate(spark=others_spark)
    assert read(stale, "t") == OLD
    early = connect(other).start(f"SELECT /*+ COALESCE(1) */ n FROM t WHERE {reading.sql} IS NOT NULL")
    reading.wait()
    update = connect(one).start(UPDATE)
    update.wait_for_log("Seal: waiting for a read by tester from .* at another proxy")
    late = stale.start("SELECT * FROM t")
    late.wait_for_log("waiting for the UPDATE .* at another proxy")
    assert connect(other)("SELECT 1") == [(1,)]

    reading.open()

    # Nobody polls the early reader, so its proxy has to find out that it has ended.
    assert update.result() == [(2,)]
    assert sorted(late.result()) == UPDATED
    assert sorted(early.result()) == [(n,) for _, n, _ in OLD]


def test_a_proxy_that_starts_leaves_a_running_rewrite_alone(connect, one, tap, start_proxy, config, others_spark):
    staged = tap.hold_at("Stage", "t")
    update = connect(one).start(UPDATE)
    staged.wait()

    newcomer = start_proxy(config, others_spark.port).wait_until_ready()
    assert "found 1" in newcomer.log()
    assert read(connect(newcomer), "t") == OLD
    staged.release()

    assert update.result() == [(2,)]
    assert read(connect(newcomer), "t") == UPDATED


@pytest.mark.overwrite
def test_the_other_finishes_the_commit_of_one_that_is_killed(connect, one, other, commit, warehouse):
    _, closed = commit

    one.kill()
    closed.wait_until_interrupted()
    closed.open()

    assert read(connect(other), "t") == UPDATED
    warehouse.wait_until_clean("t")
    connect(other)(insert_extra("t"))
    assert read(connect(other), "t") == [*UPDATED, EXTRA]


@pytest.mark.overwrite
def test_one_that_is_paused_past_its_session_erases_nothing(connect, one, other, commit, tap):
    update, closed = commit

    one.process.send_signal(signal.SIGSTOP)
    # Spark stops the job at its deadline.
    closed.wait_until_interrupted()
    closed.open()
    connect(other)(insert_extra("t"))
    sent = len(tap.calls)
    one.process.send_signal(signal.SIGCONT)

    assert update.wait().sql_state == "40003"
    own = [text for text in tap.texts()[sent:] if text.startswith("/*") and " Recover */" not in text]
    assert [text for text in own if " */ RESET " not in text and " */ DROP VIEW " not in text] == []
    one.wait_until_ready()
    assert read(connect(one), "t") == read(connect(other), "t") == [*UPDATED, EXTRA]


@pytest.mark.overwrite
def test_zookeeper_goes_away_in_a_commit_and_comes_back(connect, one, other, commit, zookeeper):
    (update, closed), client = commit, connect(other)

    zookeeper.kill()
    try:
        for proxy in (one, other):
            wait_until(lambda p=proxy: p.admin("/readyz")[1] == "ZooKeeper cannot be reached", "the lease to end")
        for sql in ("SELECT * FROM t", insert_extra("t"), UPDATE):
            with pytest.raises(SqlError, match=r"\[58000\].*ZooKeeper"):
                client(sql)
        assert client("SELECT 1") == [(1,)]
        closed.open()
        status = update.wait()
    finally:
        zookeeper.start()

    assert (status.state, status.sql_state) == (State.ERROR, "40003")
    other.wait_until_ready()
    assert read(client, "t") == UPDATED
    assert client("DELETE FROM t WHERE id = 1") == [(1,)]


def test_a_write_that_ended_without_its_lock_is_not_acknowledged(connect, one, other, gate, warehouse):
    closed = gate(warehouse.folder("t"))
    insert = connect(one).start(insert_extra("t"))
    closed.wait()
    one.process.send_signal(signal.SIGSTOP)
    # This has its turn once the paused proxy's session has ended.
    assert connect(other)("DELETE FROM t WHERE id = 99") == [(0,)]
    closed.open()
    one.process.send_signal(signal.SIGCONT)

    # The proxy finds out by itself that the INSERT has ended, since this waits for it.
    assert connect(one.wait_until_ready())("DELETE FROM t WHERE id = 99") == [(0,)]
    with pytest.raises(SqlError, match=r"\[40003\].*lost touch with ZooKeeper"):
        insert.status()


@pytest.mark.extended
def test_each_proxy_restores_what_the_other_has_changed(direct, one, other, connect, warehouse):
    direct("DROP TABLE t")
    create(direct, "t", "partitioned")
    undo_and_erase(connect(one), connect(other), warehouse)
