"""What follows a crash when recovery cannot simply finish: fences, the operator's tools, leftovers, no login."""

import shutil

import pytest

from harness import SqlError
from harness.client import USER
from harness.targets import EXTRA, NEW, OLD, create, insert_extra, read, statement
from harness.warehouse import STAGE

CONFIG = {"commit": {"min_deadline": "5s"}}


@pytest.fixture
def tapped(start_tapped):
    return start_tapped(CONFIG)


@pytest.fixture
def crash(connect, tap):
    """Kills a proxy while it has a rewrite of each table at `point`."""

    def crash(proxy, point, verb, *tables):
        for table in tables:
            hold = tap.hold_at(point, table)
            connect(proxy).start(statement(verb, table))
            hold.wait()
        proxy.kill()

    return crash


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.overwrite
def test_a_bypassing_write_fences_the_table_until_an_operator_decides(
    direct, connect, tapped, crash, schema, warehouse
):
    tables = ["finished", "discarded"]
    for table in [*tables, "other"]:
        create(direct, table)
    crash(tapped, "sealed", "DELETE", *tables)
    for table in tables:
        direct(insert_extra(table))
    client = connect(tapped.start())

    assert read(client, "other") == OLD
    for table in tables:
        for sql in [f"SELECT * FROM {table}", insert_extra(table), statement("UPDATE", table)]:
            with pytest.raises(SqlError, match=rf"\[55000\].*fenced.*recover {schema}\.{table}`") as refusal:
                client(sql)
            assert not refusal.value.flaws()
        assert read(direct, table) == [*OLD, EXTRA]

    listed = [line for line in succeeds(tapped.recover()).splitlines() if "_lock_" not in line]
    assert [line.split(" (")[0] for line in listed] == [f"{schema}.{table}{STAGE}: sealed" for table in sorted(tables)]
    shown = succeeds(tapped.recover(f"{schema}.finished"))
    assert "neither the old nor the new rows (5 before, 2 after, 6 now)" in shown

    succeeds(tapped.recover(f"{schema}.finished", "--finish"))
    assert read(client, "finished") == NEW["DELETE"]
    succeeds(tapped.recover(f"{schema}.discarded", "--discard"))
    assert client(f"DELETE FROM discarded WHERE id = {EXTRA[0]}") == [(1,)]
    assert read(client, "discarded") == OLD
    assert succeeds(tapped.recover()) == "No stages.\n"
    assert warehouse.leftovers("finished") + warehouse.leftovers("discarded") == []


@pytest.mark.overwrite
def test_the_sql_in_the_stages_comment_finishes_the_rewrite(direct, tapped, crash):
    create(direct, "t", "partitioned")
    direct("INSERT INTO t VALUES (8, 80, 'untouched')")
    crash(tapped, "sealed", "DELETE", "t")

    [comment] = [value for name, value, _ in direct(f"DESCRIBE TABLE EXTENDED t{STAGE}") if name == "Comment"]
    advice, script = comment.split("and then drop it: ")
    for sql in script.split(";"):
        direct(sql)

    assert "3 partitions" in advice
    assert read(direct, "t") == [*NEW["DELETE"], (8, 80, "untouched")]


@pytest.mark.overwrite
def test_leftovers_that_no_search_has_seen_do_not_wedge_a_table(direct, connect, start_tapped, crash, warehouse):
    create(direct, "unsealed")
    create(direct, "littered")
    client = connect(start_tapped())
    assert read(client, "unsealed") == OLD, "this also waits for the search at start"
    crash(start_tapped(), "Stage", "DELETE", "unsealed")
    assert f"unsealed{STAGE}" in direct.tables()
    for folder in [".", "_temporary/0/task_1_0001_m_000000"]:
        shutil.copytree(warehouse.folder("littered"), warehouse.stage_folder("littered") / folder, dirs_exist_ok=True)

    for table in ["unsealed", "littered"]:
        assert client(statement("UPDATE", table)) == [(2,)]
        assert read(client, table) == NEW["UPDATE"]
        assert warehouse.leftovers(table) == []


def test_a_clients_session_recovers_when_the_recovery_login_is_refused(direct, connect, tap, tapped, crash, warehouse):
    create(direct, "t")
    crash(tapped, "Commit", "UPDATE", "t")
    tap.refused_users.add("anonymous")
    tap.calls.clear()
    client = connect(tapped.start())
    client("SET spark.sql.session.timeZone = Asia/Tokyo")
    settings = client("SET")

    assert read(client, "t") == NEW["UPDATE"]

    assert tap.refusals > 0
    assert {call.user for call in tap.calls} == {USER}
    assert client("SET") == settings
    assert warehouse.leftovers("t") == []


def test_the_recovery_login_runs_nothing_that_a_client_wrote(direct, connect, tap, tapped):
    create(direct, "t")
    commit = tap.hold_at("Commit", "t")
    connect(tapped).start("UPDATE t SET n = n + length('from a client') WHERE id = 1")
    commit.wait()
    client = connect(tapped.restart())

    assert client("SELECT n, 'from a client' FROM t WHERE id = 1") == [(23, "from a client")]

    assert any(call.user == "anonymous" and "LOAD DATA" in call.text for call in tap.calls)
    assert {call.user for call in tap.calls if "from a client" in call.text} == {USER}


def hide_stages_from_show_tables(tap):
    """As an authorizer such as Ranger does, for a user without rights to them."""
    tap.replace(r"(/\*.*\*/ )?SHOW TABLES IN", "SHOW TABLES LIKE 'nothing'")


@pytest.mark.overwrite
def test_a_stage_that_show_tables_leaves_out_is_found_and_keeps_its_fence(direct, connect, tap, tapped, crash):
    for table in ["t", "fenced"]:
        create(direct, table)
    crash(tapped, "sealed", "UPDATE", "t", "fenced")
    direct("TRUNCATE TABLE t")
    direct(insert_extra("fenced"))
    hide_stages_from_show_tables(tap)

    client = connect(tapped.start())

    assert read(client, "t") == NEW["UPDATE"]
    for _ in range(2):
        with pytest.raises(SqlError, match=r"\[55000\]"):
            read(client, "fenced")


def test_without_the_recovery_login_each_user_searches_before_its_first_table(direct, connect, tap, tapped, crash):
    """A metastore may hide from one user what it shows to another."""
    for table in ["t", "other"]:
        create(direct, table)
    crash(tapped, "sealed", "UPDATE", "t")
    direct(f"ALTER TABLE t{STAGE} RENAME TO hidden")
    tap.refused_users.add("anonymous")
    assert read(connect(tapped.start()), "other") == OLD
    direct(f"ALTER TABLE hidden RENAME TO t{STAGE}")

    assert read(connect(tapped, user="owner"), "t") == NEW["UPDATE"]


@pytest.mark.overwrite
def test_without_the_recovery_login_a_fence_keeps_no_user_from_other_tables(direct, connect, tap, tapped, crash):
    for table in ["t", "other"]:
        create(direct, table)
    crash(tapped, "sealed", "DELETE", "t")
    direct(insert_extra("t"))
    tap.refused_users.add("anonymous")
    with pytest.raises(SqlError, match=r"\[55000\]"):
        read(connect(tapped.start()), "t")

    assert read(connect(tapped, user="owner"), "other") == OLD


@pytest.mark.parametrize("spelling", ["{}.*", "spark_catalog.{}", "{}*"])
def test_recovery_schemas_are_understood_or_warned_of(direct, tapped, crash, start_tapped, schema, warehouse, spelling):
    create(direct, "t")
    crash(tapped, "Stage", "UPDATE", "t")

    proxy = start_tapped({"recovery": {"schemas": [spelling.format(schema), "misspelled"]}}).wait_until_ready()

    assert "found 1" in proxy.log()
    assert [line.split("`")[1] for line in proxy.log().splitlines() if "recovery.schemas" in line] == ["misspelled"]
    warehouse.wait_until_clean("t")
