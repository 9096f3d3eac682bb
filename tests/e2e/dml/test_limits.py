"""How long a table's name may be, and how far a key from the data may travel."""

import pytest

from harness import SqlError

LONGEST = 218
MERGE = "MERGE INTO {} t USING (VALUES {}) s (k) ON t.k = s.k WHEN MATCHED THEN UPDATE SET k = 'new'"


def test_a_name_that_leaves_no_room_for_the_stage_is_refused(direct, client):
    fits, too_long = "a" * LONGEST, "b" * (LONGEST + 1)
    for table in (fits, too_long):
        direct(f"CREATE TABLE {table} USING parquet AS SELECT 'old' AS k")

    assert client(MERGE.format(fits, "('old')")) == [(1, 1, 0, 0)]
    with pytest.raises(SqlError, match=rf"\[0A000\].*name is too long.*{LONGEST} characters") as refusal:
        client(MERGE.format(too_long, "('old')"))
    assert not refusal.value.flaws()
    assert direct.tables() == [fits, too_long]


def test_a_repeated_key_is_in_the_reply_and_not_in_the_log(direct, connect, start_proxy):
    direct("CREATE TABLE t USING parquet AS SELECT 'jane' AS k")
    proxy = start_proxy({"log": {"level": "debug"}})

    with pytest.raises(SqlError, match=r"\[23K01\].*k = 'jane'"):
        connect(proxy)(MERGE.format("t", "('jane'), ('jane')"))
    assert "23K01" in proxy.log()
    assert "jane" not in proxy.log()
