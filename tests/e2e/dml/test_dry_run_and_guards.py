"""EXPLAIN and the guards, neither of which may touch the table."""

import re

import pytest

from harness import SqlError

MERGE = """MERGE INTO t USING (VALUES (1, 'a'), (9, 'z')) s (id, p) ON t.id = s.id
           WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"""


@pytest.fixture
def files(spark, schema, direct):
    """Makes the table, and gives a function that lists the schema's files with their sizes."""
    direct("CREATE TABLE t (id INT, p STRING) USING parquet PARTITIONED BY (p)")
    direct("INSERT INTO t SELECT /*+ COALESCE(1) */ * FROM VALUES (1, 'a'), (2, 'a'), (3, 'b'), (4, 'c'), (5, 'b')")
    folder = spark.warehouse / f"{schema}.db"
    return lambda: {str(path.relative_to(folder)): path.stat().st_size for path in folder.rglob("part-*")}


def explain(client, sql):
    [(plan,)] = client(f"EXPLAIN {sql}")
    return plan


@pytest.mark.parametrize("method", ["move", "overwrite"])
@pytest.mark.quick
def test_a_dry_run_says_what_the_statement_then_does(connect, tapped, tap, files, method):
    client, before = connect(tapped), files()
    size = sum(size for path, size in before.items() if "p=a" in path)

    plan = explain(client, MERGE)
    assert plan.startswith(
        f"Route: emulate\nRows affected: 2 (0 updated, 1 deleted, 1 inserted)\nMethod: {method} (commit.method says so)"
    )
    assert re.findall(r"^  (p=.) ", plan, re.MULTILINE) == ["p=a", "p=z"]
    assert re.search(rf"^Size rewritten: {size} bytes.*\nFiles replaced: 1 file ", plan, re.MULTILINE)
    commits = {
        "move": r"LOAD DATA INPATH '\S+/t/p=(.)/| ADD PARTITION \(`p` = '(.)'",
        "overwrite": r"OVERWRITE .*= '(.)'\)()",
    }
    assert ["".join(found) for found in re.findall(commits[method], plan)] == ["a", "z"]
    assert not re.search("[0-9a-f]{40}", plan)
    assert "Rows affected: 0 " in explain(client, "EXTENDED UPDATE t SET id = 0 WHERE id = 99")
    client("CREATE TEMPORARY VIEW v AS SELECT * FROM t")
    assert re.match("Route: refuse\nv is a view", explain(client, "DELETE FROM v"))
    assert client("DELETE FROM t WHERE id = 99") == [(0,)]
    assert (files(), client.tables()) == (before, ["t"])

    tap.calls.clear()
    assert client(MERGE) == [(2, 0, 1, 1)]
    sent, promised = [text for text in tap.texts() if " " in text], re.search(r"in all: about (\d+)", plan)
    assert int(promised[1]) == pytest.approx(len(sent), rel=0.1)
    assert {path.split("/")[1] for path in before.keys() ^ files().keys()} == {"p=a", "p=z"}


def test_each_guard_refuses_by_name_before_the_table_is_touched(start_proxy, connect, schema, direct, files):
    for name in ("secret", "unlisted"):
        direct(f"CREATE TABLE {name} LIKE t")
    before = files()
    guards = {
        "allow": [f"{schema}.t", "*.SECRET"],
        "deny": [f"{schema}.sec*"],
        "require_where": True,
        "max_affected_rows": 2,
        "max_rewritten_bytes": sum(size for path, size in before.items() if "p=a" in path),
    }
    client = connect(start_proxy({"guards": guards}))

    for setting, sql in {
        "allow": "DELETE FROM unlisted WHERE id = 1",
        "deny": "DELETE FROM secret WHERE id = 1",
        "require_where": "UPDATE t SET id = 0",
        "max_affected_rows": "DELETE FROM t WHERE id < 4",
        "max_rewritten_bytes": "DELETE FROM t WHERE id IN (1, 3)",
    }.items():
        with pytest.raises(SqlError, match=f"guards.{setting}:") as refusal:
            client(sql)
        assert refusal.value.sql_state == "42501"
        assert explain(client, sql).startswith(f"Route: refuse\nRefused by guards.{setting}:")
    assert (files(), client.tables()) == (before, ["secret", "t", "unlisted"])

    # The file of c is not copied, so it does not count.
    assert client("DELETE FROM t WHERE id IN (1, 4)") == [(2,)]
