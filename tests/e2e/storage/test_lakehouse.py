"""Plain tables beside Delta's and Iceberg's, which change their own."""

import pytest

from harness import Spark
from harness.targets import NEW, OLD, STATEMENTS, read, statement

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def spark():
    conf = {"spark.databricks.delta.snapshotPartitions": "1"}
    with Spark(conf, flags=["--lakehouse"], version="3.5") as server:
        yield server


@pytest.mark.parametrize("verb", STATEMENTS)
@pytest.mark.parametrize("provider", ["delta", "iceberg", "parquet"])
def test_only_a_plain_table_is_rewritten(connect, tapped, tap, schema, provider, verb):
    client, table = connect(tapped), f"iceberg.{schema}.t" if provider == "iceberg" else "t"
    client(f"CREATE TABLE {table} (id INT, n INT, p STRING) USING {provider} PARTITIONED BY (p)")
    client(f"INSERT INTO {table} VALUES {', '.join(map(str, OLD))}")

    client(statement(verb, table))

    assert read(client, table) == NEW[verb]
    assert (statement(verb, table) in tap.texts()) == (provider != "parquet")
