"""What a person at a beeline prompt sees."""

import re

import pytest

from harness.errors import STACK_TRACE

STEPS = ["Lock", "Probe", "Stage", "Seal", "Commit", "Verify", "Drop"]
ROWS = [(1, 10), (2, 20), (3, 30)]


@pytest.fixture(autouse=True)
def _table(direct):
    direct("CREATE TABLE t USING parquet AS SELECT * FROM VALUES (1, 10), (2, 20), (3, 30) AS v(id, n)")


@pytest.mark.parametrize(
    ("sql", "affected", "rows"),
    [
        pytest.param("DELETE FROM t WHERE id < 3", "2", [(3, 30)], id="delete"),
        pytest.param("UPDATE t SET n = n + 1 WHERE id = 2", "1", [(1, 10), (2, 21), (3, 30)], id="update"),
    ],
)
def test_prints_the_count_and_each_step(beeline, client, sql, affected, rows):
    done = beeline(sql)

    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["num_affected_rows", affected]
    logged = re.findall(r"\[spark-dml-proxy [0-9a-f]{8}\] (\w+):", done.stderr)
    assert [step for step in dict.fromkeys(logged) if step in STEPS] == STEPS, done.stderr
    assert client("SELECT * FROM t ORDER BY id") == rows


@pytest.mark.quick
def test_prints_an_error_with_its_state_and_no_stack_trace(beeline, client):
    done = beeline("DELETE FROM t WHERE nope = 1")

    assert done.returncode != 0
    assert re.search(r"Error: .*nope.*\(state=[0-9A-Z]{5},", done.stderr, re.DOTALL), done.stderr
    assert not STACK_TRACE.search(done.stdout + done.stderr), done.stderr
    assert client("SELECT * FROM t ORDER BY id") == ROWS


def test_a_script_commits_one_transaction_and_loses_the_one_that_it_leaves_open(beeline, client):
    replace = ["DELETE FROM t WHERE id < 3", "INSERT INTO t VALUES (1, 11)"]

    done = beeline("BEGIN", *replace, "COMMIT", "START TRANSACTION", "TRUNCATE TABLE t")

    assert done.returncode == 0, done.stderr
    assert client("SELECT * FROM t ORDER BY id") == [(1, 11), (3, 30)]
