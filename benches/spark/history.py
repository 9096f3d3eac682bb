"""What history adds to a change, at a table's first versions and at its thousandth."""

from functools import partial

from measuring import alternate, create, expect, heading, row

from harness import Client, Proxy, Spark
from harness.history import keep

VERSIONS, ROUNDS = 1000, 16


def history(_: Spark, proxy: Proxy) -> None:
    client, tables = Client(proxy.port), ["plain", "young", "old"]
    for table in tables:
        create(client, table, 10_000, 1, "USING parquet")
    keep(client, "young")
    keep(client, "old")
    for version in range(VERSIONS - 1):
        # A RESTORE of the latest version is the quickest way to another.
        moves_files = version % 10 == 0
        client(
            f"DELETE FROM old WHERE id = {9000 + version}" if moves_files else f"RESTORE old VERSION AS OF {version}"
        )

    heading("Work", "No history", "From version 1", f"From version {VERSIONS:,}", "Ratio of the last two")
    deletes = [lambda n, table=table: partial(client, f"DELETE FROM {table} WHERE id = {n}") for table in tables]
    plain, young, old = alternate(deletes, ROUNDS)
    row("DELETE of one row", f"{plain:.2f} s", f"{young:.2f} s", f"{old:.2f} s", f"{old / young:.2f}")

    def undo(table: str, _: int) -> partial[object]:
        return partial(client, f"RESTORE {table} VERSION AS OF {latest(client, table) - 1}")

    young, old = alternate([partial(undo, table) for table in tables[1:]], ROUNDS // 2)
    row("RESTORE of the version before", "", f"{young:.2f} s", f"{old:.2f} s", f"{old / young:.2f}")

    inserts = [lambda n, table=table: partial(client, f"INSERT INTO {table} (id) VALUES ({n})") for table in tables]
    plain, young, old = alternate(inserts, ROUNDS // 2)
    row("INSERT of one row", f"{plain:.2f} s", f"{young:.2f} s", f"{old:.2f} s", f"{old / young:.2f}")

    expect(latest(client, "old"), VERSIONS - 1 + 2 * ROUNDS)
    client("RESTORE old VERSION AS OF 0")
    expect(client("SELECT count(1), count(DISTINCT id) FROM old"), [(10_000, 10_000)])


def latest(client: Client, table: str) -> int:
    return int(client(f"DESCRIBE HISTORY {table} LIMIT 1")[0][0])
