"""What an operator sees and does: probes, metrics, audit records, reloading and stopping."""

import json
import re
import socket
import ssl

import pytest

from harness import ROOT, SqlError, wait_until
from harness.certificates import Certificates
from harness.client import USER
from harness.process import HOST, accepts
from harness.targets import EXTRA, NEW, OLD, create, insert_extra, read, statement


def test_readiness_needs_spark_and_the_search(start_tapped, tap):
    search = tap.hold(r"/\* spark-dml-proxy \w+ Recover")
    proxy = start_tapped()
    search.wait()
    assert proxy.admin("/readyz") == (503, "the search for stages is not over")
    assert (proxy.health().returncode, proxy.health("--ready").returncode) == (0, 1)

    search.release()
    assert proxy.wait_until_ready().health("--ready").stdout == "ready\n"
    assert proxy.metrics()["ready"] == 1

    tap.stop_listening()
    assert (proxy.admin("/livez")[0], proxy.admin("/readyz")) == (200, (503, "Spark cannot be reached"))
    assert proxy.metrics()["ready"] == 0
    tap.listen()
    assert proxy.admin("/readyz", data=b"x")[0] == 405
    proxy.kill()
    assert proxy.health().returncode == 1


def test_operations_metrics_and_audit_records_after_real_statements(direct, connect, start_tapped, tap):
    create(direct, "t", "partitioned")
    proxy = start_tapped({"log": {"format": "json", "level": "debug"}}).wait_until_ready()
    client, staged = connect(proxy), tap.hold_at("Stage", "t")
    delete = client.start("DELETE FROM t WHERE id IN (1, 3) AND p <> 'jane@example.test'")
    staged.wait()
    insert = connect(proxy).start(insert_extra("t", "partitioned"))
    insert.wait_for_log("waiting for")

    listed = proxy.operations()
    [rewrite], [waiter] = listed["rewrites"], listed["waiters"]
    assert (rewrite["kind"], rewrite["step"], rewrite["user"]) == ("delete", "stage", USER)
    assert (rewrite["method"], rewrite["files_replaced"]) == ("move", 2)
    assert waiter["waits_for"] == f"the DELETE {rewrite['id']} of {rewrite['table']} by {USER} from {rewrite['client']}"
    assert proxy.metrics()["lock_waiters"] == 1

    staged.release()
    assert (delete.result(), insert.result()) == ([(2,)], [])
    for refused in ("UPDATE t SET n = 'jane@example.test'", "DELETE FROM t wher"):
        with pytest.raises(SqlError):
            client(refused)

    metrics = proxy.metrics()
    expected = {
        "connections": 2,
        'statements_total{kind="delete",outcome="ok",route="emulate"}': 1,
        'statements_total{kind="delete",outcome="rejected",route="refuse"}': 1,
        'statements_total{kind="other",outcome="ok",route="relay"}': 3,
        'rows_affected_total{kind="delete"}': 2,
        "rows_rewritten_total": 2,
        'commits_total{method="move"}': 1,
        'files_total{role="replaced"}': 2,
        'files_total{role="written"}': 2,
        'file_bytes_total{role="replaced"}': rewrite["bytes_replaced"],
        'step_seconds_count{step="commit"}': 1,
        "lock_wait_seconds_count": 1,
        "lock_waiters": 0,
    }
    assert {name: metrics[name] for name in expected} == expected
    assert proxy.operations() == {
        name: [] for name in ("rewrites", "transactions", "waiters", "readers", "writers", "fences", "unfinished")
    }

    records = [line for line in map(json.loads, proxy.log().splitlines()) if line["message"] == "audit"]
    assert [(record["kind"], record["outcome"] == "ok") for record in records] == [
        ("delete", True),
        ("update", False),
        ("delete", False),
    ]
    assert {key: rewrite[key] for key in ("id", "user", "client", "table")}.items() <= records[0].items()
    assert (records[0]["affected"], records[0]["deleted"]) == (2, 2)
    assert records[0]["bytes_written"] == metrics['file_bytes_total{role="written"}'] > 0
    assert records[0]["id"] in delete.logs()[0]
    assert "jane" not in proxy.log() + json.dumps(listed)


def test_every_metric_that_the_alerts_the_dashboard_and_the_docs_name_exists(proxy):
    files = [*(ROOT / "deploy" / "monitoring").iterdir(), *(ROOT / "docs").iterdir()]
    named = {name for file in files for name in re.findall(r"spark_dml_proxy_(\w+)", file.read_text())}
    served = {series.partition("{")[0] for series in proxy.metrics()}
    assert len(named) > 10
    assert {name for name in named if not {name, f"{name}_count"} & served} == set()
    reference = (ROOT / "docs" / "operations.md").read_text()
    assert {name for name in served if f"`{re.sub('_(bucket|count|sum)$', '', name)}`" not in reference} == set()


def test_sighup_reloads_guards_certificates_and_level_or_keeps_them_all(direct, connect, start_proxy, tmp_path):
    create(direct, "t")
    old, new = Certificates(tmp_path / "old"), Certificates(tmp_path / "new")
    proxy = start_proxy({"tls": old.for_proxy(), "log": {"level": "error", "statements": True}})
    client = connect(proxy, ca=old.ca)
    changed = proxy.config | {"tls": new.for_proxy(), "guards": {"deny": ["*.t"]}, "log": {"level": "info"}}

    assert proxy.reload(changed)
    for broken in ({"gaurds": {}}, {"tls": new.for_proxy() | {"key": str(old.key)}}, {"tls": {}}):
        assert not proxy.reload(changed | {"guards": {}} | broken)

    for session in (client, connect(proxy, ca=new.ca)):
        with pytest.raises(SqlError, match=r"guards\.deny"):
            session("DELETE FROM t WHERE id = 1234")
    with socket.create_connection((HOST, proxy.port)) as plain, pytest.raises(ssl.SSLCertVerificationError):
        ssl.create_default_context(cafile=old.ca).wrap_socket(plain, server_hostname=HOST)
    for line in ("reloaded the guards", "log.statements has changed", "`gaurds`", "WHERE id = 1234"):
        assert line in proxy.log()


def test_sigterm_ends_commits_and_writes_and_abandons_what_is_not_sealed(direct, connect, tapped, tap, gate, warehouse):
    for table in ("early", "late", "plain"):
        create(direct, table)
    idle, staged = connect(tapped), tap.hold_at("Stage", "early")
    connect(tapped).start(statement("UPDATE", "early"))
    staged.wait()
    gates = {table: gate(warehouse.folder(table)) for table in ("late", "plain")}
    connect(tapped).start(statement("UPDATE", "late"))
    connect(tapped).start(f"INSERT OVERWRITE plain VALUES {EXTRA}")
    for closed in gates.values():
        closed.wait()

    tapped.process.terminate()
    wait_until(lambda: not accepts(tapped.port), "the proxy to stop accepting")
    with pytest.raises(SqlError, match=r"\[57P01\]"):
        idle("SELECT 1")
    staged.release()
    gates["late"].open()
    warehouse.wait_until_clean("early")
    warehouse.wait_until_clean("late")
    assert tapped.admin("/readyz") == (503, "stopping")
    gates["plain"].open()

    assert tapped.process.wait(timeout=120) == 0
    rows = [read(connect(tap), table) for table in ("early", "late", "plain")]
    assert rows == [OLD, NEW["UPDATE"], [EXTRA]]


def test_a_commit_that_outlasts_the_shutdown_is_completed_at_the_next_start(direct, connect, start_tapped, tap):
    create(direct, "t")
    proxy, verify = start_tapped({"shutdown_timeout": "200ms"}), tap.hold_at("Verify", "t")
    connect(proxy).start(statement("UPDATE", "t"))
    verify.wait()

    proxy.process.terminate()

    assert proxy.process.wait(timeout=60) == 1
    assert "shutdown_timeout ran out" in proxy.log()
    assert read(connect(proxy.start()), "t") == NEW["UPDATE"]
    wait_until(lambda: proxy.metrics()['recoveries_total{outcome="finished"}'] == 1, "the recovery to be counted")


def test_limits_refuse_with_their_names_and_leave_the_session_usable(direct, connect, start_proxy):
    create(direct, "t")
    client = connect(start_proxy({"limits": {"max_statement_length": "4 KiB", "max_open_operations": 2}}))
    for name, condition in {
        "max_statement_length": "1 = 1 AND " * 500 + "true",
        "parentheses": "(" * 1001 + "true" + ")" * 1001,
    }.items():
        with pytest.raises(SqlError, match=rf"\[54001\].*{name}.*unchanged"):
            client(f"DELETE FROM t WHERE {condition}")

    first, _ = client.start("SELECT 1"), client.start("SELECT 2")
    with pytest.raises(SqlError, match="max_open_operations"):
        client("SELECT 3")
    first.close()
    assert read(client, "t") == OLD
