"""Six clients move money between two tables while proxies are killed, and another keeps reading the total."""

import random
import threading
from collections import Counter
from concurrent.futures import wait
from contextlib import suppress
from itertools import count

from thrift.transport.TTransport import TTransportException

from .client import Client
from .errors import SqlError
from .process import wait_until

CLIENTS, BALANCE = 6, 1000
TABLES = ("checking", "savings")
BOTH = "(TABLE checking UNION ALL TABLE savings)"
LOST = (TTransportException, OSError, EOFError)
# A deadlock, a lost lock or Spark connection, or a transaction that one of those has ended.
PASSING = {"40001", "40003", "25P02", "58000", "08S01"}


class Bank:
    """Each client has a row in each table, which also counts its transfers."""

    def __init__(self, direct, proxies, schema):
        self.proxies, self.schema = proxies, schema
        self.tally, self.done = Counter(), threading.Event()
        self.committed = [0] * CLIENTS
        for table in TABLES:
            direct(f"CREATE TABLE {table} (id INT, balance INT, transfers INT) USING parquet")
            direct(f"INSERT INTO {table} SELECT id, {BALANCE}, 0 FROM range(0, {CLIENTS}, 1, 1)")

    def run(self, transfers, background):
        """Returns how often each thing has happened."""
        workers = [background(self._keep_at, self._transfer, number) for number in range(CLIENTS)]
        workers.append(background(self._keep_at, self._watch, 0))
        chance = random.Random(0)
        try:
            while (so_far := sum(self.committed)) < transfers and not self.done.is_set():
                goal = min(so_far + chance.randint(2, max(4, transfers // 25)), transfers)
                wait_until(lambda goal=goal: self.done.is_set() or sum(self.committed) >= goal, "transfers", 900)
                # Any moment of the next transaction will do.
                self.done.wait(chance.uniform(0, 3))
                chance.choice(self.proxies).restart()
                self.tally["kills"] += 1
        finally:
            self.done.set()
            wait(workers)
        for worker in workers:
            worker.result()
        return self.tally | Counter(committed=sum(self.committed))

    def _keep_at(self, work, number):
        chance, doubt = random.Random(number), []
        try:
            for attempt in count(number):
                port = self.proxies[attempt % len(self.proxies)].port
                with suppress(*LOST), Client(port, self.schema, timeout=600) as client:
                    while True:
                        try:
                            if work(client, number, chance, doubt):
                                return
                        except SqlError as error:
                            if error.sql_state not in PASSING:
                                raise
                            self.tally[error.sql_state] += 1
                            client("ROLLBACK")
                threading.Event().wait(0.2)
        finally:
            self.done.set()

    def _transfer(self, client, number, chance, doubt):
        """`doubt` has an entry while a COMMIT is unanswered. Returns whether it is done."""
        is_last = self.done.is_set()
        if doubt or is_last:
            [(one,), (other,)] = client(f"SELECT transfers FROM {BOTH} WHERE id = {number}")
            assert one == other
            assert one - self.committed[number] in (0, len(doubt)), "an answered COMMIT is gone, or another one stands"
            self.committed[number] = one
            doubt.clear()
        if is_last:
            return True
        amount = chance.randint(1, 99)
        client("BEGIN")
        # Mostly in one order, so that some deadlock and most do not.
        for table, change in zip(TABLES if chance.random() < 0.95 else TABLES[::-1], (-amount, amount), strict=True):
            client(f"UPDATE {table} SET balance = balance + {change}, transfers = transfers + 1 WHERE id = {number}")
        doubt.append(amount)
        client("COMMIT")
        doubt.clear()
        self.committed[number] += 1
        return False

    def _watch(self, client, *_):
        is_last = self.done.wait(1)
        assert client(f"SELECT sum(balance), count(1) FROM {BOTH}") == [(2 * CLIENTS * BALANCE, 2 * CLIENTS)]
        self.tally["totals"] += 1
        return is_last
