"""How long a starting proxy keeps a client waiting, over a large catalog in Hive 3.1 on PostgreSQL."""

import time

from measuring import expect, heading, row

from harness import Client, Proxy, Spark, wait_until
from harness.rig import rig

SCHEMAS, TABLES = 500, 100

# Copies of the default schema and of its one table. Making them through Spark would take an hour.
COPY = f"""
INSERT INTO "DBS" ("DB_ID", "DB_LOCATION_URI", "NAME", "OWNER_NAME", "OWNER_TYPE", "CTLG_NAME")
SELECT 1000 + s, "DB_LOCATION_URI", 'schema_' || s, "OWNER_NAME", "OWNER_TYPE", "CTLG_NAME"
FROM "DBS", generate_series(1, {SCHEMAS}) s;
INSERT INTO "TBLS" ("TBL_ID", "CREATE_TIME", "DB_ID", "LAST_ACCESS_TIME", "RETENTION", "SD_ID", "TBL_NAME", "TBL_TYPE")
SELECT 1000 * s + t, "CREATE_TIME", 1000 + s, 0, 0, "SD_ID", 'table_' || t, "TBL_TYPE"
FROM "TBLS", generate_series(1, {SCHEMAS}) s, generate_series(1, {TABLES}) t;
ANALYZE"""


def startup() -> None:
    with rig(has_hive_metastore=True) as parts, Spark(**parts, version="3.5") as spark, Client(spark.port) as direct:
        direct("CREATE TABLE t (id INT) STORED AS textfile")
        heading("Catalog", "First read of a table", "Whole search")
        measure("One table", spark, "default.t")
        parts["metastore"].postgres(COPY)
        expect(len(direct("SHOW SCHEMAS")), SCHEMAS + 1)
        # Of all schemas, this one is searched last unless a client asks for it.
        measure(f"{SCHEMAS} schemas of {TABLES} tables", spark, "schema_99.table_1")


def measure(name: str, spark: Spark, table: str) -> None:
    with Client(spark.port) as direct:
        direct(f"SELECT * FROM {table}")
    with Proxy(spark.port) as proxy:
        started = time.perf_counter()
        with Client(proxy.port) as client:
            expect(client(f"SELECT * FROM {table}"), [])
        read = time.perf_counter() - started
        wait_until(lambda: "searched for stages" in proxy.log(), "the search to end", timeout=600)
        row(name, f"{read:.1f} s", f"{time.perf_counter() - started:.1f} s")
