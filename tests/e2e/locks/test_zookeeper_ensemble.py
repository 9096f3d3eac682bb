"""Two proxies on three ZooKeeper servers that lose one another."""

import pytest

from harness import SqlError, State
from harness.ensemble import Ensemble
from harness.targets import EXTRA, NEW, create, insert_extra, read, statement

pytestmark = pytest.mark.extended

UPDATE, UPDATED = statement("UPDATE", "t"), NEW["UPDATE"]


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    with Ensemble(tmp_path_factory.mktemp("ensemble")) as servers:
        yield servers


@pytest.fixture
def start_on(direct, start_tapped, schema):
    """Starts a proxy that knows only these servers."""

    def start(servers, timeout):
        shared = {"servers": [server.address for server in servers], "path": f"/{schema}", "session_timeout": timeout}
        return start_tapped({"zookeeper": shared, "commit": {"min_deadline": timeout}})

    create(direct, "t")
    return start


@pytest.mark.parametrize("role", ["leader", pytest.param("follower", marks=pytest.mark.extended)])
def test_a_proxy_whose_server_is_cut_off_gives_up_before_another_takes_over(ensemble, start_on, connect, tap, role):
    rest = ensemble.make_whole()
    lonely = rest.pop(0 if role == "leader" else 1)
    one, other = (proxy.wait_until_ready() for proxy in [start_on([lonely], "6s"), start_on(rest, "6s")])
    sealed, reader = tap.hold_at("sealed", "t"), connect(one)
    update = connect(one).start(UPDATE)
    sealed.wait()
    takeover = tap.hold(r"/\* spark-dml-proxy \w+ Recover \*/")

    ensemble.cut_off(lonely)
    takeover.wait()

    assert lonely.mode() == role, "the server has noticed the cut"
    assert one.admin("/readyz") == (503, "ZooKeeper cannot be reached")
    with pytest.raises(SqlError, match=r"\[58000\].*ZooKeeper"):
        read(reader, "t")
    takeover.release()
    connect(other)(insert_extra("t"))
    sealed.release()
    status = update.wait()
    assert (status.state, status.sql_state) == (State.ERROR, "40003")
    ensemble.make_whole()
    assert read(connect(one.wait_until_ready()), "t") == read(connect(other), "t") == [*UPDATED, EXTRA]


@pytest.mark.overwrite
def test_a_commit_and_the_write_that_waits_for_it_outlast_the_leader(ensemble, start_on, connect, gate, warehouse):
    leader, *followers = servers = ensemble.make_whole()
    one, other = (proxy.wait_until_ready() for proxy in [start_on(servers, "60s"), start_on(followers, "60s")])
    closed = gate(warehouse.folder("t"))
    update = connect(one).start(UPDATE)
    closed.wait()
    insert = connect(other).start(insert_extra("t"))
    insert.wait_for_log("waiting for the UPDATE .* at another proxy")

    leader.kill()
    ensemble.wait_for_quorum(followers)
    closed.open()

    assert update.result() == [(2,)]
    assert insert.wait().state == State.FINISHED
    assert read(connect(one), "t") == read(connect(other), "t") == [*UPDATED, EXTRA]
