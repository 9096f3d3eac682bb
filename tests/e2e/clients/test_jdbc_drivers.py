"""Hive's own JDBC drivers, which are newer than those that ship with Spark."""

import pytest

from harness import SqlError
from harness.jdbc import Jdbc
from harness.process import HOST
from harness.targets import NEW, create, read, statement

pytestmark = pytest.mark.extended


@pytest.mark.parametrize(("version", "counted", "counted_if_prepared"), [("3.1.3", 0, 0), ("4.1.0", 2, 1)])
def test_counts_rows_and_errors(proxy, schema, client, version, counted, counted_if_prepared):
    create(client, "t")
    with Jdbc(version) as jdbc:
        jdbc.connect(f"jdbc:hive2://{HOST}:{proxy.port}/{schema}")
        assert jdbc.driver_version() == version

        assert jdbc.execute_update(statement("UPDATE", "t")) == counted
        assert [tuple(row.values()) for row in jdbc.execute_query("SELECT * FROM t ORDER BY id")] == NEW["UPDATE"]
        assert jdbc.execute_prepared("DELETE FROM t WHERE p = ?", "c") == counted_if_prepared
        assert jdbc.execute_query(statement("DELETE", "t")) == [{"num_affected_rows": 2}]
        with pytest.raises(SqlError, match="nope") as failed:
            jdbc.execute_update("DELETE FROM t WHERE nope = 1")
        assert failed.value.sql_state == "42703"
        assert jdbc.refusals_of_transactions() == [None, "Method not supported", "Method not supported"]
        jdbc.disconnect()

    assert read(client, "t") == NEW["DELETE"]
