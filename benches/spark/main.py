"""Statements on a real Spark, each beside its baseline. benches/run runs it."""

import sys

from growth import files, growth, width
from history import history
from memory import memory
from relayed import select
from rewrites import rewrites
from startup import startup

from harness import Proxy, Spark


def main(names: list[str]) -> None:
    if "startup" in names:
        startup()
    if names := [name for name in names if name != "startup"]:
        on_one_spark(names)


def on_one_spark(names: list[str]) -> None:
    known = {part.__name__: part for part in (select, rewrites, files, growth, width, history, memory)}
    parts = [known[name] for name in names]
    spark = Spark(env={"SPARK_SUBMIT_OPTS": "-XX:TieredStopAtLevel=4"})
    # As deploy/local-spark starts it, without what the tests tune.
    spark.conf = {"spark.driver.memory": "4g"}
    with spark, Proxy(spark.port) as proxy:
        for part in parts:
            part(spark, proxy.wait_until_ready())


if __name__ == "__main__":
    main(sys.argv[1:])
