"""How long a commit that copies much keeps another session from the catalog."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from measuring import expect, heading, row, seconds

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

    def show() -> float:
        time.sleep(PAUSE)
        return seconds(lambda _: partial(other, "SHOW TABLES"), 0)

    idle, waits = median(show() for _ in range(20)), []
    with ThreadPoolExecutor(1) as pool:
        started, deleting = time.perf_counter(), pool.submit(client, f"DELETE FROM large WHERE id % {FILE_ROWS} = 0")
        while not deleting.done():
            waits.append(show())
    took = time.perf_counter() - started
    expect(deleting.result(), [(FILES,)])

    heading("Work", "Time", "SHOW TABLES before", "The longest meanwhile", "Of the DELETE's time")
    cells = [f"{it:.2f} s" for it in (took, idle, max(waits))]
    row(f"A DELETE in each of {FILES} files, {size / 1e9:.1f} GB in all", *cells, f"{max(waits) / took:.2f}")
