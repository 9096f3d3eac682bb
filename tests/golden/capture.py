"""Has the binary in PROXY_BIN write each stored format, and saves what it wrote. See README.md."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import Client, Gate, Proxy, Spark, Tap, wait_until
from harness.history import keep
from harness.java_servers import JAVA, ZooKeeper
from harness.spark import spark_home
from harness.targets import create, insert_extra, statement
from harness.warehouse import STAGE

OUTPUT = Path(sys.argv[1])
SCHEMA, FOLDER = "sales", Path("/tmp/warehouse/sales.db")


class Scene:
    """Proxies that share a ZooKeeper path of their own, and reach Spark through one tap."""

    def __init__(self, stack, spark, zookeeper, name):
        self.stack, self.zookeeper, self.path = stack, zookeeper, f"/{name}"
        self.tap = stack.enter_context(Tap(spark.port))
        self.direct = stack.enter_context(Client(spark.port, SCHEMA))

    def proxy(self, deadline="5m"):
        shared = {"servers": [self.zookeeper.address], "path": self.path}
        config = {"zookeeper": shared, "commit": {"min_deadline": deadline}, "locks": {"drain_timeout": "5m"}}
        return self.stack.enter_context(Proxy(self.tap.port, config)).wait_until_ready()

    def start(self, proxy, sql):
        client = Client(proxy.port, SCHEMA)
        self.stack.callback(client.drop)
        return client.start(sql)

    def hold(self, proxy, point, table, sql):
        hold = self.tap.hold_at(point, table)
        operation = self.start(proxy, sql)
        hold.wait()
        return hold, operation

    def document(self):
        main = ["org.apache.zookeeper.ZooKeeperMain", "-server", self.zookeeper.address, "get", f"{self.path}/locks"]
        command = [*JAVA, "-Dfile.encoding=UTF-8", "-cp", spark_home() / "jars" / "*", *main]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        return next(line for line in lines if line.startswith(b'{"format"'))

    def save_document(self, name, *parts):
        """Waits until the node has each of `parts`."""

        def ready():
            document = self.document()
            return all(part.encode() in document for part in parts) and document

        (OUTPUT / f"zookeeper-{name}.json").write_bytes(wait_until(ready, parts, interval=1))

    def save_stage(self, name, point, table, sql):
        hold, operation = self.hold(self.proxy(), point, table, sql)
        save(f"stage-{name}", self.properties(f"{table}{STAGE}"))
        hold.release()
        operation.result()

    def properties(self, table):
        return dict(self.direct(f"SHOW TBLPROPERTIES {table}"))


def save(name, value):
    text = json.dumps(value, indent=2, ensure_ascii=False)
    (OUTPUT / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")


def stages(scene, _):
    direct = scene.direct
    create(direct, "plain")
    scene.save_stage("open", "Stage", "plain", statement("UPDATE", "plain"))
    scene.save_stage("sealed-unpartitioned", "sealed", "plain", statement("DELETE", "plain"))

    direct(
        "CREATE TABLE awkward (id INT, price DECIMAL(9, 2), tags MAP<STRING, ARRAY<INT>>, region STRING, day DATE) "
        "USING parquet PARTITIONED BY (region, day)"
    )
    direct(f"ALTER TABLE awkward ADD PARTITION (region = 'moved', day = '2024-02-29') LOCATION '{FOLDER}/moved'")
    regions = ["NULL", r"'it\'s \"a\" \\'", "'a/b=c%20 d'", "'Zürich 東京'", "'null'", "'moved'"]
    rows = [f"({n}, 1.5, map('k', array({n})), {region}, DATE '2024-02-29')" for n, region in enumerate(regions)]
    rows += ["(10, 2.5, NULL, NULL, DATE '2024-02-29')", "(6, NULL, NULL, 'north', NULL)"]
    direct(f"INSERT INTO awkward VALUES {', '.join(rows)}")
    scene.save_stage("sealed-partitioned", "sealed", "awkward", "DELETE FROM awkward WHERE id < 10")

    direct("CREATE TABLE wide (id BIGINT, p BIGINT) USING parquet PARTITIONED BY (p)")
    direct("INSERT INTO wide SELECT id, id % 24 FROM range(0, 48, 1, 1)")
    scene.save_stage("sealed-chunks", "sealed", "wide", "DELETE FROM wide WHERE id < 24")


def moves(scene, _):
    create(scene.direct, "moved", "partitioned")
    scene.save_stage("format-2", "Commit", "moved", statement("DELETE", "moved"))


def history(scene, _):
    create(scene.direct, "kept", "partitioned")
    with Client(scene.proxy().port, SCHEMA) as client:
        keep(client, "kept")
    scene.save_stage("format-3", "Commit", "kept", statement("UPDATE", "kept"))
    with Client(scene.proxy().port, SCHEMA) as client:
        client(insert_extra("kept", "partitioned"))
        client("RESTORE kept TO VERSION AS OF 1")
    (folder,) = FOLDER.glob(f"*kept{STAGE}_history*")
    lines = [line for file in sorted(folder.glob("_*/*/moves/part-*")) for line in file.read_text().splitlines()]
    properties = scene.properties(f"kept{STAGE}_history")
    save("history-format-1", {"folder": f"file:{folder}", "properties": properties, "moves": lines})


def transaction(scene, _):
    create(scene.direct, "debits", "partitioned")
    create(scene.direct, "credits")
    with Client(scene.proxy().port, SCHEMA) as client:
        for sql in ("BEGIN", statement("DELETE", "debits"), statement("UPDATE", "credits")):
            client(sql)
        scene.save_document("transaction", "the transaction ")
        save("stage-format-4", scene.properties(f"debits{STAGE}"))
        hold = scene.tap.hold(r".*\*/ DROP TABLE .*_emulate`")
        operation = client.start("COMMIT")
        hold.wait()
        (view,) = (row[1] for row in scene.direct("SHOW VIEWS") if row[1].startswith(f"debits{STAGE}"))
        save("outcome-format-4", scene.properties(view))
        hold.release()
        operation.result()


def rewrite(scene, spark):
    for table in ("orders", "updates"):
        create(scene.direct, table)
    one, other = scene.proxy(), scene.proxy()
    scene.save_document("idle")
    merge = "MERGE INTO orders t USING updates s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n + 1"
    with Gate(spark) as gate:
        scene.start(other, f"SELECT /*+ COALESCE(1) */ n FROM orders WHERE {gate.sql} IS NOT NULL")
        gate.wait()
        staged, operation = scene.hold(one, "Stage", "orders", merge)
        scene.save_document("staging", '"Rewrite"')
        other.process.send_signal(signal.SIGSTOP)
        staged.release()
        scene.save_document("unanswered", '"Readers"', ":null}")
        other.process.send_signal(signal.SIGCONT)
        scene.save_document("draining", "a read by")
        dropping = scene.tap.hold_at("Drop", "orders")
    dropping.wait()
    scene.save_document("dropping", '"Listings"')
    dropping.release()
    operation.result()
    for table in ("updates", "orders"):
        scene.start(other, statement("DELETE", table)).result()
    scene.save_document("versions", '"entries":{}')


def insert(scene, spark):
    create(scene.direct, "events")
    with Gate(spark, FOLDER / "events") as gate:
        operation = scene.start(scene.proxy(), insert_extra("events"))
        gate.wait()
        scene.save_document("insert", '"Relayed"')
    operation.result()


def relayed(scene, _):
    create(scene.direct, "events")
    one, other = scene.proxy(), scene.proxy()
    scene.hold(one, "Stage", "events", statement("UPDATE", "events"))
    many = " ".join(f"INSERT INTO {table} SELECT *" for table in ["events", *(f"copy_{n}" for n in range(40))])
    for sql in (insert_extra("events"), f"DROP DATABASE {SCHEMA}", f"FROM events {many}", "CALL anything()"):
        scene.start(other, sql)
    scene.start(one, statement("DELETE", "events"))
    scene.save_document("queue", '"widened":true', '"last_ticket":6')


def faults(scene, _):
    tables = ("bypassed", "damaged", "crashed")
    one, other = scene.proxy(deadline="20s"), scene.proxy()
    for table in tables:
        create(scene.direct, table)
    for table in tables:
        scene.hold(one, "sealed", table, statement("DELETE", table))
    scene.direct(insert_extra("bypassed"))
    for file in (FOLDER / f"damaged{STAGE}").glob("part-*"):
        file.write_text("not Parquet")
    recovering = scene.tap.hold_at("Commit", "crashed")
    one.kill()
    recovering.wait()
    scene.save_document("recovery", '"Unfinished"', '"Recovery"')
    recovering.release()
    scene.save_document("fenced", '"may_pass":false', '"may_pass":true')
    other.kill()


@contextmanager
def schema(spark):
    FOLDER.mkdir(parents=True)
    try:
        with Client(spark.port) as client:
            client(f"CREATE DATABASE {SCHEMA} LOCATION '{FOLDER}'")
            yield
            client(f"DROP DATABASE {SCHEMA} CASCADE")
    finally:
        shutil.rmtree(FOLDER, ignore_errors=True)


def main():
    with tempfile.TemporaryDirectory() as data, ZooKeeper(Path(data)) as zookeeper, Spark() as spark:
        for play in (stages, moves, history, transaction, rewrite, insert, relayed, faults):
            if play.__name__ in sys.argv[2:]:
                with schema(spark), ExitStack() as stack:
                    play(Scene(stack, spark, zookeeper, play.__name__), spark)


main()
