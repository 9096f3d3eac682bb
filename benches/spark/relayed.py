"""Statements that the proxy only relays."""

import tempfile
from functools import partial
from pathlib import Path

from measuring import alternate, heading, row

from harness import Client, Proxy, Spark
from harness.java_servers import ZooKeeper


def select(spark: Spark, proxy: Proxy) -> None:
    with tempfile.TemporaryDirectory() as folder, ZooKeeper(Path(folder)) as zookeeper:
        config = {"zookeeper": {"servers": [zookeeper.address]}}
        with Proxy(spark.port, config) as shared:
            clients = [Client(server.port) for server in (spark, proxy, shared.wait_until_ready())]
            clients[0]("CREATE TABLE tiny USING parquet AS SELECT 1 AS id")
            heading("Statement", "Direct", "Proxy", "Ratio", "Proxy with ZooKeeper")
            for sql in ("SELECT 1", "SELECT * FROM tiny"):
                works = [lambda _, client=client, sql=sql: partial(client, sql) for client in clients]
                direct, local, joined = (1000 * took for took in alternate(works, 300, warm_up=100))
                row(f"`{sql}`", f"{direct:.1f} ms", f"{local:.1f} ms", f"{local / direct:.2f}", f"{joined:.1f} ms")
