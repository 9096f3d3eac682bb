"""Two proxies without ZooKeeper, as during a rolling update."""

import signal

import pytest

from harness import SqlError
from harness.targets import NEW, create, read, statement

UPSERT = "MERGE INTO t USING (SELECT 7 AS id, 0 AS n, 'a' AS p) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *"


def test_their_statements_take_turns(direct, connect, start_proxy, background, warehouse):
    create(direct, "t")
    clients = [connect(start_proxy().wait_until_ready()) for _ in range(2)]

    def work(client):
        return [client(sql)[0][0] for sql in [UPSERT, *["UPDATE t SET n = n + 1 WHERE id = 1"] * 2]]

    counts = [future.result(180) for future in [background(work, client) for client in clients]]

    assert sorted(counts) == [[0, 1, 1], [1, 1, 1]]
    direct("REFRESH TABLE t")
    assert direct("SELECT id, n FROM t WHERE id IN (1, 7) ORDER BY id") == [(1, 14), (7, 0)]
    assert warehouse.leftovers("t") == []


@pytest.mark.parametrize("point", ["Stage", "Seal"])
def test_a_statement_that_is_taken_for_dead_fails_and_changes_nothing(
    direct, connect, tapped, tap, start_proxy, warehouse, point
):
    create(direct, "t", "partitioned")
    other = start_proxy({"commit": {"min_deadline": "2s"}}).wait_until_ready()
    hold = tap.hold_at(point, "t")
    delete = connect(tapped).start(statement("DELETE", "t"))
    hold.wait()

    assert connect(other)(statement("UPDATE", "t")) == [(2,)]
    hold.release()

    with pytest.raises(SqlError, match=r"\[40001\].*unchanged"):
        delete.result()
    assert read(connect(other), "t") == NEW["UPDATE"]
    assert warehouse.leftovers("t") == []


def test_a_commit_whose_proxy_is_frozen_is_finished_once(direct, connect, start_tapped, tap, start_proxy, warehouse):
    create(direct, "t", "partitioned")
    quick = {"commit": {"min_deadline": "2s"}}
    frozen, hold = start_tapped(quick), tap.hold_at("Verify", "t")
    update = connect(frozen).start(statement("UPDATE", "t"))
    hold.wait()
    frozen.process.send_signal(signal.SIGSTOP)

    other = connect(start_proxy(quick))
    assert other("UPDATE t SET n = n + 100 WHERE id = 3") == [(1,)]
    hold.release()
    frozen.process.send_signal(signal.SIGCONT)

    with pytest.raises(SqlError, match=r"\[40003\]"):
        update.result()
    assert [n for _, n, _ in read(connect(frozen), "t")] == [11, 20, 131, 40, 50]
    warehouse.wait_until_clean("t")
