"""How a rewrite's time grows with the table, and what many rewrites do to its files."""

from functools import partial
from pathlib import Path

from measuring import alternate, create, expect, heading, row

from harness import Client, Proxy, Spark

LAYOUTS = {"Parquet": "USING parquet", "text": "STORED AS textfile"}


def connect(proxy: Proxy) -> Client:
    client = Client(proxy.port, timeout=7200)
    client("SET hive.exec.dynamic.partition.mode = nonstrict")
    return client


def compare(client: Client, name: str, sql: str, tables: list[str], rounds: int) -> None:
    works = [lambda n, table=table: partial(client, sql.format(table, n)) for table in tables]
    small, large = alternate(works, rounds)
    row(name, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.2f}")


def growth(_: Spark, proxy: Proxy) -> None:
    client = connect(proxy)
    heading("Work", "Smaller", "Ten times as large", "Ratio")
    for table, partitions in {"few": 7, "many": 61}.items():
        create(client, table, partitions * 125_000, partitions, "USING parquet PARTITIONED BY (p)")
    sql = "DELETE FROM {} WHERE p = 0 AND id = {}"
    compare(client, "One row, beside 6 or 60 other partitions", sql, ["few", "many"], 15)


def width(_: Spark, proxy: Proxy) -> None:
    client = connect(proxy)
    heading("Work", "Smaller", "Ten times as large", "Ratio")
    for name, layout in LAYOUTS.items():
        tables = [f"{name}_{partitions}" for partitions in (200, 2000)]
        for table, partitions in zip(tables, (200, 2000), strict=True):
            create(client, table, partitions * 10, partitions, f"{layout} PARTITIONED BY (p)")
        sql = "DELETE FROM {} WHERE id % 10 = {}"
        compare(client, f"One row of each of 200 or 2,000 tiny partitions, {name}", sql, tables, 1)
        left = client(f"SELECT /*+ COALESCE(4) */ id FROM {tables[1]}")
        expect(sorted(left), [(id,) for id in range(20_000) if id % 10 != 1])


def files(spark: Spark, proxy: Proxy) -> None:
    client = connect(proxy)
    heading("Table", "Rewrites", "Files before", "Files after")
    for name, layout in LAYOUTS.items():
        for rows, count, rewrites in [(40_000, 4, 50), (6_000_000, 3, 3)]:
            table = f"files_{name.lower()}_{count}"
            create(client, table, rows, count, layout)
            before = listing(spark.warehouse / table)
            for number in range(rewrites):
                client(scattered_change(table, rows, number))
            row(f"{name}, {rows:,} rows", str(rewrites), before, listing(spark.warehouse / table))


def scattered_change(table: str, rows: int, number: int) -> str:
    """The three statements take turns. The MERGE inserts a row too."""
    keys = f"(SELECT id FROM range({number}, {rows + number + 1}, {rows // 10})) u"
    clauses = "WHEN MATCHED THEN UPDATE SET n = -1 WHEN NOT MATCHED THEN INSERT (id) VALUES (u.id)"
    return [
        f"MERGE INTO {table} t USING {keys} ON t.id = u.id {clauses}",
        f"UPDATE {table} SET n = n + 1 WHERE id % 1000 = {number}",
        f"DELETE FROM {table} WHERE id % 1000 = {number}",
    ][number % 3]


def listing(folder: Path) -> str:
    sizes = [file.stat().st_size for file in folder.glob("part-*")]
    return f"{len(sizes)}, of up to {max(sizes) / 1e6:.1f} MB"
