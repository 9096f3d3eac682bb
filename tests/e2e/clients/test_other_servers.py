"""Servers that answer otherwise than the Spark under test: Kyuubi, and a Spark that is too old."""

import pytest

from harness import SqlError
from harness.kyuubi import FORMAT, MAX_ROWS, MockKyuubi
from harness.targets import NEW, OLD, create, read, statement


def rows_now(direct):
    direct("REFRESH TABLE t")
    return read(direct, "t")


def test_dml_is_refused_in_plain_words_on_a_spark_that_is_too_old(direct, connect, start_tapped, tap):
    create(direct, "t")
    tap.replace(r".*SELECT version\(\)", "SELECT '3.2.4 0ae10ac'")
    client = connect(start_tapped())

    with pytest.raises(SqlError, match=r"\[0A000\] This is Spark 3.2.4, and the proxy needs 3.3"):
        client(statement("DELETE", "t"))

    assert "Route: refuse" in client(f"EXPLAIN {statement('DELETE', 't')}")[0][0]
    assert read(client, "t") == OLD


class TestKyuubi:
    @pytest.fixture
    def tap(self, spark):
        with MockKyuubi(spark.port) as server:
            yield server

    @pytest.fixture
    def client(self, direct, connect, tapped):
        create(direct, "t", "partitioned")
        return connect(tapped)

    def test_its_errors_are_understood(self, client, direct):
        assert client(statement("MERGE", "t")) == [(3, 1, 1, 1)]
        assert rows_now(direct) == NEW["MERGE"]
        with pytest.raises(SqlError, match="deterministic") as raised:
            client("DELETE FROM t WHERE rand() < 0.5")
        assert "Kyuubi" not in raised.value.message
        assert raised.value.flaws() == []

    @pytest.mark.parametrize("limit", [1, 3, 25])
    def test_an_answer_that_may_be_cut_off_is_never_used(self, client, direct, limit):
        client(f"SET {MAX_ROWS} = {limit}")

        with pytest.raises(SqlError, match=rf"\[0A000\].*cut off.*{MAX_ROWS}=0"):
            client(statement("DELETE", "t"))

        assert rows_now(direct) == OLD

    def test_a_limit_that_no_answer_reaches_does_no_harm(self, client, direct):
        client(f"SET {MAX_ROWS} = 1000")

        assert client(statement("DELETE", "t")) == [(3,)]

        assert rows_now(direct) == NEW["DELETE"]

    def test_arrow_results_are_refused_by_name(self, client, direct):
        client.start(f"SET {FORMAT} = arrow").wait()

        with pytest.raises(SqlError, match=rf"\[0A000\].*{FORMAT}=thrift"):
            client(statement("DELETE", "t"))

        assert rows_now(direct) == OLD

    def test_a_reader_that_collects_incrementally_is_waited_for(self, client, connect, tapped):
        reader = connect(tapped)
        reader("SET kyuubi.operation.incremental.collect = true")
        cursor = reader.start("SELECT * FROM t")
        cursor.wait()

        delete = client.start(statement("DELETE", "t"))
        delete.wait_for_log("Seal: waiting")

        assert sorted(cursor.result()) == OLD
        assert delete.result() == [(3,)]
