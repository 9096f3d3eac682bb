"""Transactions beside other proxies, and while proxies are killed."""

import pytest

from harness import State
from harness.bank import Bank
from harness.targets import NEW, statement
from harness.transactions import create_both, read_both

ALONE = {"commit": {"min_deadline": "5s"}}


@pytest.fixture
def shared(zookeeper, schema):
    return {"zookeeper": {"servers": [zookeeper.address], "path": f"/tests/{schema}", "session_timeout": "6s"}}


@pytest.mark.parametrize("count", [pytest.param(1, marks=pytest.mark.extended), 2], ids=["alone", "zookeeper"])
def test_the_total_is_constant_while_proxies_are_killed(
    request, direct, start_proxy, schema, warehouse, background, count
):
    transfers = request.config.getoption("transfers")
    config = ALONE | (request.getfixturevalue("shared") if count > 1 else {})
    proxies = [start_proxy(config) for _ in range(count)]

    tally = Bank(direct, proxies, schema).run(transfers, background)

    print(dict(tally))
    assert tally["committed"] >= transfers
    assert min(tally["kills"], tally["totals"]) >= 2
    warehouse.wait_until_clean("checking")
    warehouse.wait_until_clean("savings")


def test_a_deadlock_between_proxies_rolls_back_only_one(direct, connect, start_proxy, shared):
    create_both(direct)
    config = shared | {"transactions": {"deadlock_timeout": "1s"}}
    first, second = (connect(start_proxy(config).wait_until_ready()) for _ in range(2))
    for client, table in ((first, "t"), (second, "u")):
        client("BEGIN")
        client(statement("UPDATE", table))

    one, other = first.start(statement("DELETE", "u")), second.start(statement("DELETE", "t"))

    assert (one.wait().state, other.wait().sql_state) == (State.FINISHED, "40001")
    first("COMMIT")
    second("ROLLBACK")
    assert read_both(second) == (NEW["UPDATE"], NEW["DELETE"])
