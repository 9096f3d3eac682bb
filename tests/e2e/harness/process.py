"""A server in a child process, and waiting for things to happen."""

import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"
ROOT = Path(__file__).resolve().parents[3]
DEPLOY = ROOT / "deploy"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
LOGS = Path(os.environ.get("E2E_LOGS", TARGET / "e2e-logs"))


def _bound(port):
    """A socket that has the port, or None if that is taken."""
    probe = socket.socket()
    try:
        probe.bind((HOST, port))
    except OSError:
        return probe.close()
    return probe


@functools.cache
def _own_ports():
    """A thousand that no other run takes, since this one keeps the first. The system gives out only higher ones."""
    claim = next(filter(None, map(_bound, range(20_000, 32_000, 1000))))
    first = claim.getsockname()[1]
    return claim, itertools.cycle(range(first + 1, first + 1000))


def free_port():
    """It is still free when a server binds it seconds later."""
    with next(filter(None, map(_bound, itertools.islice(_own_ports()[1], 1000)))) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition, what, timeout=120, interval=0.01):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


class Server:
    """Keeps its port and its log file across restarts. Subclasses give `command()`."""

    def __init__(self, name, env=None):
        self.name = name
        self.port = free_port()
        self.env = env or {}
        self.process = None
        LOGS.mkdir(parents=True, exist_ok=True)
        self.log_file = LOGS / f"{name}-{self.port}.log"
        self.log_file.write_text("")

    def command(self):
        raise NotImplementedError

    def start(self):
        """Returns once the port accepts connections."""
        if self.running():
            raise RuntimeError(f"{self.name} is already running")
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                self.command(), env=os.environ | self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            wait_until(self._listening, f"{self.name} to listen; see {self.log_file}", timeout=300, interval=0.05)
        except BaseException:
            self.kill()
            raise
        return self

    def _listening(self):
        if not self.running():
            raise RuntimeError(f"{self.name} exited with {self.process.returncode}:\n{self.log()[-3000:]}")
        return accepts(self.port)

    def running(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        """Sends SIGKILL and waits for the process to go."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.kill()
        return self.start()

    def log(self):
        return self.log_file.read_text(errors="replace")

    def close(self):
        self.kill()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


def scratch_root():
    """Memory if there is room, where an fsync costs nothing and data still outlives a SIGKILL."""
    memory = Path("/dev/shm")
    return memory if os.access(memory, os.W_OK) and shutil.disk_usage(memory).free > 2**31 else None


class WithData(Server):
    """Has a folder, which outlives restarts and is deleted on closing."""

    def __init__(self, name, env=None):
        super().__init__(name, env)
        self.data = Path(tempfile.mkdtemp(prefix="spark-dml-proxy-", dir=scratch_root()))

    def close(self):
        super().close()
        shutil.rmtree(self.data, ignore_errors=True)
