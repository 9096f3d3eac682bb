"""How deep a statement may nest."""

import pytest

from harness import SqlError

DEEPEST = 200


def nested(depth):
    return f"DELETE FROM t WHERE {'CASE WHEN id < 0 THEN 0 ELSE ' * depth}id{' END' * depth} = 1"


@pytest.mark.extended
def test_spark_runs_a_statement_at_the_limit(direct, client):
    direct("CREATE TABLE t USING parquet AS SELECT id FROM range(0, 3, 1, 1)")

    assert client(nested(DEEPEST)) == [(1,)]
    assert client("SELECT id FROM t ORDER BY id") == [(0,), (2,)]


def test_a_statement_past_the_limit_is_refused(direct, client):
    direct("CREATE TABLE t (id INT) USING parquet")

    for depth in (DEEPEST + 1, 20_000):
        with pytest.raises(SqlError, match=rf"\[54001\].*more than {DEEPEST} deep.*unchanged"):
            client(nested(depth))
