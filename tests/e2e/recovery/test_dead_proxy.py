"""A relayed write whose proxy is killed must not land, or abort, among the next proxy's statements."""

import pytest

from harness import SqlError, State, wait_until
from harness.targets import EXTRA, OLD, create, insert_extra, read


@pytest.mark.parametrize("is_async", [True, False], ids=["asynchronous", "synchronous"])
@pytest.mark.quick
def test_its_write_is_over_before_the_next_proxy_lets_another_in(
    direct, connect, start_proxy, gate, warehouse, background, is_async
):
    create(direct, "t")
    proxy, slow = start_proxy(), gate()
    client, temporary = connect(proxy), warehouse.folder("t") / "_temporary"
    sql = f"INSERT INTO t SELECT id, 0, 'x' FROM range(100, 102, 1, 2) WHERE {slow.stops('id = 101')}"
    background(lambda: client.start(sql).wait() if is_async else client(sql))
    slow.wait()
    wait_until(lambda: list(temporary.glob("0/task_*")), "the other task to end")

    after = connect(proxy.restart())

    assert read(after, "t") == OLD
    assert not temporary.exists(), "the job has not been aborted"
    slow.open()
    after(insert_extra("t"))
    assert after("DELETE FROM t WHERE id >= 100") == [(0,)]
    assert read(after, "t") == [*OLD, EXTRA]


def test_a_synchronous_write_fails_as_it_does_without_the_proxy(direct, client):
    create(direct, "t")
    errors = []
    for session in (direct, client):
        with pytest.raises(SqlError) as caught:
            session("INSERT INTO missing VALUES (1)")
        errors.append((caught.value.sql_state, caught.value.message.partition("\n")[0], caught.value.flaws()))
    assert errors[0] == errors[1]


def test_a_synchronous_write_that_times_out_is_not_acknowledged(direct, client, gate):
    create(direct, "t")
    client("SET spark.sql.thriftServer.queryTimeout = 1")
    with pytest.raises(SqlError, match=r"\[HYT00\]"):
        client(f"INSERT INTO t SELECT id, 0, 'x' FROM range(1) WHERE {gate().stops('id = 0')}")


def test_a_clients_poll_still_ends_only_with_its_statement(client):
    """dbt sleeps for five seconds after a poll that says RUNNING."""
    assert client.start("SELECT java_method('java.lang.Thread', 'sleep', 700L)").state() == State.FINISHED
    assert not [key for key, _ in client("SET") if "polling" in key]
