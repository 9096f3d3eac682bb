"""How long a commit that copies much keeps another session from the catalog."""

import time
from collections.abc import Callable
from functools import partial

from measuring import alternate, expect, heading, longest_during, row

from harness import Client, Proxy, Spark

FILES, FILE_ROWS, PAUSE = 32, 66_000, 0.1
# 1,024 bytes that do not compress.
NOISE = f"unhex(concat({', '.join(f'sha2(string(id * 16 + {part}), 512)' for part in range(16))}))"


def catalog(spark: Spark, proxy: Proxy) -> None:
    client, other = Client(proxy.port, timeout=3600), Client(spark.port, timeout=3600)
    client("CREATE TABLE large (id BIGINT, b BINARY) USING parquet")
    client(f"INSERT INTO large SELECT id, {NOISE} FROM range(0, {FILES * FILE_ROWS}, 1, {FILES})")
    [(size,)] = client(
        "SELECT sum(size) FROM (SELECT DISTINCT _metadata.file_path, _metadata.file_size size FROM large)"
    )

    def delete() -> None:
        expect(client(f"DELETE FROM large WHERE id % {FILE_ROWS} = 0"), [(FILES,)])

    show = partial(other, "SHOW TABLES")

    def after_pause(_: int) -> Callable[[], object]:
        time.sleep(PAUSE)
        return show

    [idle] = alternate([after_pause], 20)
    longest, took = longest_during(delete, show, PAUSE)

    heading("Work", "Time", "SHOW TABLES before", "The longest meanwhile", "Of the DELETE's time")
    cells = [f"{it:.2f} s" for it in (took, idle, longest)]
    row(f"A DELETE in each of {FILES} files, {size / 1e9:.1f} GB in all", *cells, f"{longest / took:.2f}")
