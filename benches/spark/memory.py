"""The proxy's memory and the stage's properties, when a statement touches very many files."""

import re
import time
import uuid
from pathlib import Path

from measuring import expect, heading, row

from harness import Client, Proxy, Spark, wait_until

FILES_PER_PARTITION = 1000


def memory(spark: Spark, _: Proxy) -> None:
    heading("Files touched", "Proxy at its peak", "The stage's properties", "Time")
    for partitions in (1, 100):
        table, files = f"crumbs_{partitions}", partitions * FILES_PER_PARTITION
        with Proxy(spark.port) as proxy, Client(spark.port) as direct:
            create(direct, spark.warehouse / table, partitions)
            client, started = Client(proxy.wait_until_ready().port), time.perf_counter()
            client("SET spark_dml_proxy.commit_method = move")
            delete = client.start(f"DELETE FROM {table} WHERE id = 1")
            wait_until(lambda it=delete: "sealed" in " ".join(it.logs()), "the seal", timeout=3600, interval=0.05)
            properties = direct(f"SHOW TBLPROPERTIES {table}__sequel_delete_emulate")
            delete.wait(3600)
            elapsed = time.perf_counter() - started
            expect(delete.result(), [(files,)])
            expect(client(f"SELECT count(*), sum(id) FROM {table}"), [(files, 2 * files)])
            size = sum(len(value) for _, value in properties)
            row(f"{files:,}", f"{peak_megabytes(proxy):.0f} MB", f"{size:,} characters", f"{elapsed:.0f} s")


def create(direct: Client, folder: Path, partitions: int) -> None:
    """Each file has two rows, and a name as long as Spark's."""
    direct(f"CREATE TABLE {folder.name} (id INT, p INT) USING json PARTITIONED BY (p)")
    for partition in range(partitions):
        (folder / f"p={partition}").mkdir()
        for number in range(FILES_PER_PARTITION):
            name = f"part-{number:05}-{uuid.uuid4()}.c000.snappy.json"
            (folder / f"p={partition}" / name).write_text('{"id":1}\n{"id":2}\n')
    direct(f"MSCK REPAIR TABLE {folder.name}")


def peak_megabytes(proxy: Proxy) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{proxy.process.pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e6
