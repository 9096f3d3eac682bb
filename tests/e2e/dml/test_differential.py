"""Random statements leave the same rows as Spark's own planner does.

A long run, with progress:   tests/run -s -k differential --count 1000 --kinds delete,update
One table again:             tests/run -s -k differential --count 6 --seed SEED --kinds (as before)
"""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from differential.compare import GENERATORS, STATEMENTS_PER_TABLE, Comparison
from harness import Client


def test_random_statements_agree_with_sparks_planner(pytestconfig, oracle, proxy, schema, tmp_path):
    count, first_seed = pytestconfig.getoption("count"), pytestconfig.getoption("seed")
    kinds = pytestconfig.getoption("kinds").split(",")
    assert set(kinds) <= set(GENERATORS), "--kinds"

    methods = pytestconfig.getoption("method") or ["auto", "overwrite"]

    def compare(seed, statements):
        with Client(proxy.port, schema) as proxied, Client(oracle.port) as planner:
            proxied(f"SET spark_dml_proxy.commit_method={methods[seed % len(methods)]}")
            planner(f"USE oracle.{schema}")
            return Comparison(proxied, planner, schema, tmp_path, seed).run(kinds, statements)

    sizes = [min(STATEMENTS_PER_TABLE, count - done) for done in range(0, count, STATEMENTS_PER_TABLE)]
    tally, differences, started = Counter(), [], time.monotonic()
    pool = ThreadPoolExecutor(pytestconfig.getoption("workers"))
    try:
        for future in as_completed([pool.submit(compare, *job) for job in enumerate(sizes, first_seed)]):
            report = future.result()
            tally += report.tally
            if report.difference:
                differences.append(report.seed)
                print(f"\nDIFFERENCE at {report}")
            progress = f"{tally.total()}/{count} agree after {time.monotonic() - started:.0f} s"
            print(f"{progress}: {dict(tally)}, {len(differences)} differences", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

    assert differences == [], "the seeds with a difference; the output has their SQL"
    assert tally.total() == count
    # A run of a table or two may be unlucky.
    assert count < 24 or tally["changed rows"] > count / 2, "too few statements changed rows to prove much"
