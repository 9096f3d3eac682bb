"""Each kind of rewrite beside what people do by hand."""

from collections.abc import Callable
from dataclasses import dataclass

from measuring import PARTITIONS, ROWS, alternate, create, expect, heading, row

from harness import Client, Proxy, Spark

ROUNDS = 7
SIZE = ROWS // PARTITIONS


@dataclass
class Case:
    """`kept` selects the whole table as `sql` leaves it. Both have `{}` where a number goes, from `first` up."""

    name: str
    table: str
    kept: str
    sql: str
    affected: int
    first: int = 0


def delete(name: str, table: str, where: str, affected: int = 1, first: int = 0) -> Case:
    kept = f"SELECT * FROM {table} WHERE NOT ({where})"
    return Case(name, table, kept, f"DELETE FROM {table} WHERE {where}", affected, first)


def merge(name: str, table: str, size: int) -> Case:
    source = f"(SELECT id, {{}} AS n FROM range({3 * size - 500}, {3 * size + 500})) u"
    kept = f"SELECT t.id, coalesce(u.n, t.n) AS n, s, p FROM {table} t LEFT JOIN {source} ON t.id = u.id"
    sql = f"MERGE INTO {table} t USING {source} ON t.id = u.id WHEN MATCHED THEN UPDATE SET n = u.n"
    return Case(name, table, kept, sql, 1000)


# A server that has run for a while has compiled its planner.
WARM_UP = [delete("", "warm", "id = {}"), merge("", "warm", 1000), delete("", "warm_flat", "id = {}")]
CASES = [
    delete("One row of 8 million, partition named", "parts", "p = 0 AND id = {}"),
    delete("The same, by key alone", "parts", "id = {}", first=SIZE),
    merge("MERGE of 1,000 rows into 2 partitions", "parts", SIZE),
    delete("One row of 8 million, unpartitioned", "flat", "id = {}"),
    delete("No row matches", "parts", "id = -1 - {}", affected=0),
    delete("A whole partition", "parts", "p = {}", affected=SIZE, first=10),
    delete("One row of 1,000", "small", "id = {}"),
]


def compare(direct: Client, proxied: Client, case: Case, rounds: int) -> list[float]:
    """By hand; through the proxy; and the proxy's writes alone, as its dry run lists them, sent straight to Spark."""

    def send(statements: list[str]) -> Callable[[], object]:
        direct(f"REFRESH TABLE {case.table}")
        return lambda: [direct(sql) for sql in statements]

    def by_hand(number: int) -> Callable[[], object]:
        copy = f"CREATE TABLE copy USING parquet AS {case.kept.format(case.first + number)}"
        counts = [f"SELECT count(*) FROM {table}" for table in (case.table, "copy")]
        return send([copy, f"INSERT OVERWRITE {case.table} SELECT * FROM copy", *counts, "DROP TABLE copy"])

    def through_the_proxy(number: int) -> Callable[[], object]:
        return lambda: expect(proxied(case.sql.format(case.first + number))[0][0], case.affected)

    def writes_alone(number: int) -> Callable[[], object]:
        [(report,)] = proxied(f"EXPLAIN {case.sql.format(case.first + number)}")
        listed = report.partition("Statements:\n")[2].replace("/* the manifest */", "'sealed' = 'true'")
        return send([sql for sql in listed.split(";\n") if sql.strip()])

    return alternate([by_hand, through_the_proxy, writes_alone], rounds)


def rewrites(spark: Spark, proxy: Proxy) -> None:
    direct, proxied = Client(spark.port), Client(proxy.port)
    create(direct, "parts", ROWS, PARTITIONS, "USING parquet PARTITIONED BY (p)")
    create(direct, "flat", ROWS, PARTITIONS, "USING parquet")
    create(direct, "small", 1000, 1, "USING parquet")
    create(direct, "warm_flat", 1000, 1, "USING parquet")
    create(direct, "warm", 4000, 4, "USING parquet PARTITIONED BY (p)")
    for case in WARM_UP:
        compare(direct, proxied, case, 20)

    heading("Work", "By hand", "Proxy", "Times as fast", "Its writes alone", "Rows rewritten")
    for case in CASES:
        before = proxy.metrics()["rows_rewritten_total"]
        base, own, writes = compare(direct, proxied, case, ROUNDS)
        written = (proxy.metrics()["rows_rewritten_total"] - before) / ROUNDS
        row(case.name, f"{base:.2f} s", f"{own:.2f} s", f"{base / own:.2f}", f"{writes:.2f} s", f"{written:,.0f}")
