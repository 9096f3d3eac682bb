"""Each kind of rewrite beside what people do by hand."""

from collections.abc import Callable
from dataclasses import dataclass

from measuring import (
    SIZE,
    TABLES,
    Work,
    alternate,
    by_hand,
    create,
    expect,
    heading,
    merge_source,
    merge_statement,
    row,
)

from harness import Client, Proxy, Spark

ROUNDS = 7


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
    source = merge_source(size, "{}")
    kept = f"SELECT t.id, coalesce(u.n, t.n) AS n, s, p FROM {table} t LEFT JOIN {source} ON t.id = u.id"
    return Case(name, table, kept, merge_statement(table, source), 1000)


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


def compare(direct: Client, moving: Client, overwriting: Client, case: Case, rounds: int) -> list[float]:
    """By hand, by moves and by an overwrite. Moves have a copy of the table, since the others repack its files."""

    def copying(number: int) -> Callable[[], object]:
        return by_hand(direct, case.table, case.kept.format(case.first + number))

    def through(proxied: Client) -> Work:
        return lambda number: lambda: expect(proxied(case.sql.format(case.first + number))[0][0], case.affected)

    return alternate([copying, through(moving), through(overwriting)], rounds)


def rewrites(spark: Spark, proxy: Proxy) -> None:
    direct = Client(spark.port)
    direct("CREATE DATABASE moved")
    moving, overwriting = Client(proxy.port, "moved"), Client(proxy.port)
    moving("SET spark_dml_proxy.commit_method = move")
    overwriting("SET spark_dml_proxy.commit_method = overwrite")
    for schema in ("default", "moved"):
        for table, (rows, files, partitioning) in TABLES.items():
            create(direct, f"{schema}.{table}", rows, files, f"USING parquet {partitioning}")
    for case in WARM_UP:
        compare(direct, moving, overwriting, case, 20)

    heading("Work", "By hand", "Moving", "Times as fast", "Overwriting", "Times as fast")
    for case in CASES:
        base, *own = compare(direct, moving, overwriting, case, ROUNDS)
        row(case.name, f"{base:.2f} s", *(cell for it in own for cell in (f"{it:.2f} s", f"{base / it:.1f}")))
