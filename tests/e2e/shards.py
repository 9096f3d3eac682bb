"""The named shards of the tests, and their runner. Start it through tests/run."""

import contextlib
import io
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.process import ROOT, TARGET
from harness.spark import spark_home

HERE = Path(__file__).resolve().parent
MAIN_SPARKS = ["3.5", "4"]


@dataclass
class Pytest:
    spark: str
    arguments: str
    """Paths start from this folder."""

    def __str__(self):
        return f"SPARK_VERSION={self.spark} pytest {self.arguments}"

    def process(self):
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *shlex.split(self.arguments)]
        return command, HERE, {"SPARK_VERSION": self.spark}


@dataclass
class Cargo:
    arguments: str
    settings: str = ""

    def __str__(self):
        return f"{self.settings} cargo {self.arguments}".strip()

    def process(self):
        settings = dict(setting.split("=") for setting in self.settings.split())
        return ["cargo", *shlex.split(self.arguments)], ROOT, settings


class Shard:
    def __init__(self, what, *steps, needs=()):
        self.what, self.steps, self.needs = what, steps, needs


# What a shard needs besides Rust, a JDK and Python: a command or a file, by the package that has it.
TOOLS = {
    "openssl": "openssl",
    "maven": "mvn",
    "postgresql": "/usr/lib/postgresql",
    "micromamba": "micromamba",
    "krb5-kdc": "krb5kdc",
    "krb5-admin-server": "kadmin.local",
    "krb5-user": "kinit",
    "libkrb5-dev": "krb5-config",
    "libclang-dev": "/usr/share/doc/libclang-dev",
    "libderby-java": "/usr/share/java/derbynet.jar",
    "libderbyclient-java": "/usr/share/java/derbyclient.jar",
}
KDC = ["openssl", "krb5-kdc", "krb5-admin-server", "krb5-user"]
HDFS = ["maven", "postgresql"]
S3 = ["maven", "micromamba"]

BASIC = "-m 'not extended and not quick'"
EXTENDED = "-m extended"
CASES = "dml/test_cases.py"
GRID = "recovery/test_crashes_of_moves.py"
# What is repeated on other Sparks and storages. Each takes another sample of it.
PORTABLE = f"{CASES} {GRID}::test_a_commit_survives_a_killed_proxy_at_each_step -m 'not overwrite'"

SHARDS = {
    # .ci/run runs these.
    "rust": Shard("the Rust tests, with a sample of the simulation", Cargo("test --locked")),
    "quick": Shard("a little of each feature", Pytest("3.5", ". -m quick")),
    "some-dml": Shard("a fifth of the cases, random statements, and moves", Pytest("4", f"dml {BASIC} --sample 1/5")),
    "files": Shard("other programs' files, and patching", Pytest("4", f"files patching {BASIC}")),
    "recovery": Shard(
        "recovery, a crash at each step of a commit, and locks",
        Pytest("4", f"recovery locks {BASIC}"),
        needs=["openssl"],
    ),
    "remote": Shard(
        "HDFS and S3 without Spark",
        Cargo("test --locked --test simulation -- --ignored"),
        Pytest("4", f"remote {BASIC}"),
        needs=HDFS + S3,
    ),
    # It does not run these.
    "dml": Shard(
        "each case, random statements, and moves",
        Pytest("4", f"dml {BASIC}"),
        Pytest("4", f"{CASES} {BASIC} --through-spark --sample 1/8"),
    ),
    "statements": Shard(
        "history, transactions, definitions and checks",
        Pytest("4", f"history transactions definitions checks {BASIC}"),
    ),
    "clients": Shard("clients, transports and operations", Pytest("4", f"clients operations {BASIC}"), needs=KDC),
    "storage": Shard(
        "a local disk without Spark, HDFS, S3 and Hive's metastore",
        Pytest("4", f"direct storage {BASIC}"),
        needs=HDFS + S3,
    ),
    "crashes": Shard(
        "the crash grid of moves",
        Pytest("3.5", f"{GRID}::test_proxy_killed --grid --plots update,vacuum"),
        Pytest("4", f"{GRID}::test_proxy_killed --grid --plots together,restore,optimize --sample 1/4"),
        Pytest("3.5", f"{GRID} {EXTENDED} -k 'not test_proxy_killed'"),
    ),
    "more-dml": Shard(
        "the cases' other layouts, replacing INSERTs, and the rest of transactions",
        Pytest("4", "dml transactions -m 'extended and not overwrite'"),
    ),
    "more-files": Shard(
        "the rest of files, and patching on Spark 3", Pytest("3.5", f"files {EXTENDED}"), Pytest("3.5", "patching")
    ),
    "spark-writer": Shard(
        "the cases, random statements and random files, with no file patched",
        Pytest("4", f"{CASES} dml/test_differential.py files/test_random_files.py -m 'not overwrite' --writer spark"),
    ),
    "more-definitions": Shard(
        "the rest of schema evolution and replaces, their crash grid, and dbt's tests for adapters",
        Pytest("4", f"definitions recovery/test_trust.py {EXTENDED}"),
        Pytest("3.5", f"definitions {CASES} -k 'definitions and not overwrite and not dbt'"),
        Pytest("4", f"{GRID}::test_proxy_killed_while_a_definition_changes --grid"),
    ),
    "more-checks": Shard(
        "CHECK TABLE on the cases' own tables, and the checks on Spark 3",
        Pytest("4", f"checks {EXTENDED}"),
        Pytest("3.5", "checks -m 'not extended'"),
    ),
    "more-history": Shard(
        "the rest of history, and what earlier releases have stored",
        Pytest("4", f"history recovery/test_upgrade.py {EXTENDED}"),
    ),
    "more-clients": Shard(
        "the other transports and drivers, the feature `kerberos`, an ensemble, and two Sparks on one ZooKeeper",
        Pytest("4", f"clients locks {EXTENDED} --ignore locks/test_zookeeper.py"),
        Pytest("3.5", "clients/test_transports.py::TestKerberosOverHttp"),
        # Only this Spark has the version of Derby that Debian's server has.
        Pytest("3.5", "locks/test_zookeeper.py --two-servers"),
        needs=[*KDC, "maven", "libkrb5-dev", "libclang-dev", "libderby-java", "libderbyclient-java"],
    ),
    "more-storage": Shard(
        "cases and crashes on HDFS and S3, the rest of their tests, Delta and Iceberg",
        Pytest("3.5", f"{PORTABLE} --sample 5/6 --storage hdfs --hive-metastore"),
        Pytest("3.5", f"{PORTABLE} --sample 6/6 --storage s3"),
        Pytest("3.5", f"direct storage {EXTENDED}"),
        needs=HDFS + S3,
    ),
    "more-hdfs": Shard(
        "the crash grid of direct moves on HDFS, Kerberos, and the rest of remote/",
        Pytest("4", "remote/test_remote_crashes.py --grid -k 'not s3'"),
        Pytest("3.5", f"remote {EXTENDED} --ignore remote/test_remote_crashes.py"),
        needs=HDFS + S3 + KDC,
    ),
    "more-s3": Shard(
        "the crash grid of direct moves on S3",
        Pytest("4", "remote/test_remote_crashes.py --grid -k s3"),
        needs=S3,
    ),
    "older-sparks": Shard(
        "cases and crashes on older Sparks",
        Pytest("3.3", f"{PORTABLE} --sample 1/8 --through-spark"),
        Pytest("3.4", f"{PORTABLE} --sample 2/16"),
        Pytest("3.5.1", f"{PORTABLE} --sample 3/16"),
        Pytest("4.0", f"{PORTABLE} --sample 4/8 --through-spark"),
    ),
    "overwrite": Shard(
        "cases and crashes by the commit method `overwrite`",
        Pytest("3.5", "dml -m 'extended and overwrite'"),
        Pytest("3.5", "recovery/test_crashes_of_overwrites.py --grid -k proxy_killed"),
        Pytest("3.5", f"recovery/test_crashes_of_overwrites.py {EXTENDED}"),
    ),
    "simulation": Shard(
        "every schedule of the simulation, in an optimised build with debug assertions",
        Cargo(
            f"test --locked --test simulation --target-dir {shlex.quote(str(TARGET / 'simulation'))}",
            "SCHEDULE=all CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0",
        ),
    ),
}


def list_shards():
    for name, shard in SHARDS.items():
        print(f"{name}: {shard.what}")
        for step in shard.steps:
            print(f"    {step}")
        if shard.needs:
            print(f"    needs {', '.join(sorted(set(shard.needs)))}")


def collect(step):
    """The ids of the tests that the step runs."""
    ids = set()

    class Recorder:
        def pytest_collection_finish(self, session):
            ids.update(item.nodeid for item in session.items)

    os.environ["SPARK_VERSION"] = step.spark
    spark_home.cache_clear()
    arguments = ["--collect-only", "-q", "-p", "no:cacheprovider", *shlex.split(step.arguments)]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = pytest.main(arguments, plugins=[Recorder()])
    if status != pytest.ExitCode.OK:
        sys.exit(f"{output.getvalue()}\ntests/run: `{step}` collects no tests.")
    return ids


def check_shards():
    """Only the steps on the main Sparks count, so that the check installs no other."""
    os.chdir(HERE)
    steps = [step for shard in SHARDS.values() for step in shard.steps if isinstance(step, Pytest)]
    every_test = set().union(*(collect(Pytest(spark, ".")) for spark in MAIN_SPARKS))
    left_out = every_test.difference(*(collect(step) for step in steps if step.spark in MAIN_SPARKS))
    if left_out:
        sys.exit("\n".join(["tests/run: these tests are in no shard of tests/e2e/shards.py:", *sorted(left_out)]))
    print(f"Each of the {len(every_test)} end-to-end tests is in a shard.")


def require_tools(names):
    def is_there(tool):
        return os.path.exists(tool) if "/" in tool else shutil.which(tool, path=f"{os.environ['PATH']}:/usr/sbin")

    if missing := sorted({it for name in names for it in SHARDS[name].needs if not is_there(TOOLS[it])}):
        sys.exit(f"tests/run: install {' '.join(missing)}. Debian has these packages, and conda-forge has micromamba.")


def own_binary(folder):
    """A copy, which later builds leave alone. `cargo build` would compile the tests' dependencies a second time."""
    if subprocess.run(["cargo", "test", "--locked", "--no-run"], cwd=ROOT).returncode:
        sys.exit("tests/run: the build failed.")
    return shutil.copy(TARGET / "debug" / "spark-dml-proxy", folder)


class Runner:
    def __init__(self, has_prefixes):
        self.has_prefixes = has_prefixes
        self.processes = []
        self.is_stopped = False

    def stop(self, *_):
        """On SIGTERM, pytest stops the servers that it has started."""
        self.is_stopped = True
        for process in self.processes:
            process.terminate()

    def run_shard(self, name):
        """Runs every step, even after one has failed. Returns the minutes taken, and a line for each failure."""
        logs = TARGET / "e2e-logs" / name
        shutil.rmtree(logs, ignore_errors=True)
        started = time.monotonic()
        failures = []
        for number, step in enumerate(SHARDS[name].steps, 1):
            failures += self.run_step(f"[{name}] " if self.has_prefixes else "", step, logs / str(number))
        return (time.monotonic() - started) / 60, failures

    def run_step(self, prefix, step, logs):
        if self.is_stopped:
            return [f"not run: {step}"]
        print(f"{prefix}$ {step}", flush=True)
        command, folder, settings = step.process()
        env = os.environ | settings | {"E2E_LOGS": str(logs), "PYTHONUNBUFFERED": "1"}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        failures = []
        with subprocess.Popen(command, cwd=folder, env=env, text=True, errors="replace", **pipes) as process:
            self.processes.append(process)
            for line in process.stdout:
                print(prefix + line, end="", flush=True)
                if line.startswith(("FAILED ", "SUBFAILED", "ERROR ")):
                    failures.append(line.rstrip())
        return [f"exit {process.returncode}: {step}", *failures] if process.returncode else []


def run_shards(names, lanes):
    require_tools(names)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PROXY_BIN"] = os.path.abspath(os.environ.get("PROXY_BIN") or own_binary(folder))
        runner = Runner(has_prefixes=lanes > 1)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, runner.stop)
        with ThreadPoolExecutor(lanes) as pool:
            results = list(pool.map(runner.run_shard, names))
    print()
    for name, (minutes, failures) in zip(names, results, strict=True):
        print(f"{name}: {'FAILED' if failures else 'passed'} in {minutes:.1f} minutes", *failures, sep="\n    ")
    sys.exit(any(failures for _, failures in results))


def main():
    parser = ArgumentParser("tests/run", allow_abbrev=False)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--shard", nargs="+", action="extend", choices=SHARDS, metavar="NAME")
    for flag in ("--all", "--shards", "--check-shards"):
        action.add_argument(flag, action="store_true")
    parser.add_argument("--lanes", type=int, default=1)
    options = parser.parse_args()
    if options.shards:
        list_shards()
    elif options.check_shards:
        check_shards()
    else:
        run_shards(list(dict.fromkeys(options.shard or SHARDS)), options.lanes)


if __name__ == "__main__":
    main()
