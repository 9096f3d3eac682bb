"""A relay between the proxy and Spark that records calls, and can hold one back or replace it. SASL PLAIN only."""

import math
import re
import select
import socket
import socketserver
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from TCLIService import TCLIService
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

from .listener import Listener
from .process import HOST, free_port, wait_until

SASL_BAD = 3

# This statement runs beside a listing. Killing a proxy that is held at the listing has Spark interrupt the statement,
# which breaks an embedded Derby for good. So the tap has the statement end first.
LOAD_TARGET_IS_POINTED = re.compile(r"\*/ ALTER TABLE \S+_door_\w+` SET LOCATION")

# Where a rewrite can be held: the step, how its statement starts, and whether that has run by then.
POINTS = {
    "start": ("Lock", "EXPLAIN", False),
    "Lock": ("Lock", "REFRESH", False),
    "Probe": ("Probe", "(SELECT|WITH)", True),
    "Stage": ("Stage", "INSERT INTO", True),
    "Seal": ("Seal", "(ALTER|CREATE) TABLE", False),
    "sealed": ("Seal", "(ALTER|CREATE) TABLE", True),
    "Commit": ("Commit", "(FROM|LOAD)", False),
    "Verify": ("Verify", "", False),
    "Drop": ("Drop", "DROP", False),
}


class Call(NamedTuple):
    user: str
    text: str
    """The statement, or for any other call the method's name."""


class Hold:
    """Catches one call. Nothing else passes on its connection meanwhile, and it is lost if either side hangs up."""

    def __init__(self, pattern, after, skips):
        self.pattern = re.compile(pattern, re.DOTALL)
        self.after = after
        self.skips = skips
        self.text = None
        self.reached = False
        self.released = False

    def wait(self):
        wait_until(lambda: self.reached, f"a call that matches {self.pattern.pattern}", timeout=60)

    def release(self):
        self.released = True


@dataclass
class Replacement:
    pattern: re.Pattern
    sql: str
    times: float
    """How many more statements it replaces."""


class Tap:
    def __init__(self, spark_port):
        self.spark_port = spark_port
        self.port = free_port()
        self.calls = []
        self.refused_users = set()
        self.refusals = 0
        self._holds = []
        self._replacements = []
        self._lock = threading.Lock()
        self._server = None

    def hold(self, pattern, *, after=False, skips=0):
        """Holds the next call that starts with `pattern`, or with `after` the fetch of that statement's result.

        It first lets `skips` such calls pass.
        """
        hold = Hold(pattern, after, skips)
        with self._lock:
            self._holds.append(hold)
        return hold

    def hold_at(self, point, table):
        """Holds the next rewrite of `table` at one of POINTS."""
        step, verb, after = POINTS[point]
        return self.hold(rf"/\* spark-dml-proxy \w+ {step} \*/ {verb}.*[`/]{table}(__|\b)", after=after)

    def withdraw(self, hold):
        with self._lock:
            self._holds.remove(hold)

    def replace(self, pattern, sql, times=math.inf):
        """Has Spark run `sql` in place of the next statements that start with `pattern`."""
        replacement = Replacement(re.compile(pattern, re.DOTALL), sql, times)
        with self._lock:
            self._replacements.append(replacement)
        return replacement

    def refuse(self, pattern, message="A made-up failure", times=math.inf):
        return self.replace(pattern, f"SELECT raise_error('{message}')", times)

    def replacement_for(self, text):
        with self._lock:
            for replacement in self._replacements:
                if replacement.times > 0 and replacement.pattern.match(text):
                    replacement.times -= 1
                    return replacement.sql
        return None

    def new_editor(self):
        """For each connection, a function of a call's method, body and reply frame that gives the reply to pass on."""
        return lambda _method, _body, reply: reply

    def texts(self):
        return [call.text for call in self.calls]

    def record(self, call):
        """Returns the hold that catches the call, if any."""
        with self._lock:
            self.calls.append(call)
            hold = next((hold for hold in self._holds if hold.pattern.match(call.text)), None)
            if hold and hold.skips:
                hold.skips -= 1
                return None
            if hold:
                hold.text = call.text
                self._holds.remove(hold)
            return hold

    def listen(self):
        self._server = Listener(self.port, _Connection, self)

    def stop_listening(self):
        """Refuses connections, as a Spark that is down does."""
        self._server.stop()

    def __enter__(self):
        self.listen()
        return self

    def __exit__(self, *_):
        self.stop_listening()


class _Connection(socketserver.BaseRequestHandler):
    """The two sides speak in turns, so one that is readable out of turn has hung up."""

    def handle(self):
        self.tap, self.proxy = self.server.owner, self.request
        with suppress(OSError), socket.create_connection((HOST, self.tap.spark_port)) as self.spark:
            for side in (self.proxy, self.spark):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay_calls(self._relay_handshake())

    def _relay_handshake(self):
        start, credentials = self._frame(self.proxy, header=5), self._frame(self.proxy, header=5)
        user = credentials[5:].split(b"\0")[1].decode()
        if user in self.tap.refused_users:
            self.tap.refusals += 1
            reason = b"Error validating the login"
            self.proxy.sendall(struct.pack(">BI", SASL_BAD, len(reason)) + reason)
            raise ConnectionRefusedError
        self.spark.sendall(start + credentials)
        self.proxy.sendall(self._frame(self.spark, header=5))
        return user

    def _relay_calls(self, user):
        held_results, edit = {}, self.tap.new_editor()
        while True:
            request = self._frame(self.proxy)
            method, body = decode(request, "args")
            hold = self.tap.record(Call(user, body.req.statement if method == "ExecuteStatement" else method))
            if hold and not hold.after:
                self._park(hold)
            if method == "FetchResults" and (due := held_results.pop(body.req.operationHandle.operationId.guid, None)):
                self._park(due)
            if method == "ExecuteStatement" and (sql := self.tap.replacement_for(body.req.statement)):
                body.req.statement = sql
                request = encode(request, body)
            elif method == "ExecuteStatement" and LOAD_TARGET_IS_POINTED.search(body.req.statement):
                body.req.runAsync = False
                request = encode(request, body)
            self.spark.sendall(request)
            reply = self._frame(self.spark)
            if hold and hold.after:
                held_results[decode(reply, "result")[1].success.operationHandle.operationId.guid] = hold
            self.proxy.sendall(edit(method, body, reply))

    def _park(self, hold):
        hold.reached = True
        while True:
            released = hold.released
            if select.select([self.proxy, self.spark], [], [], 0 if released else 0.02)[0]:
                raise ConnectionResetError
            if released:
                return

    def _frame(self, side, header=4):
        head = self._exactly(side, header)
        return head + self._exactly(side, int.from_bytes(head[-4:], "big"))

    def _exactly(self, side, length):
        data = b""
        while len(data) < length:
            readable = select.select([self.proxy, self.spark], [], [])[0]
            if side not in readable or not (more := side.recv(length - len(data))):
                raise ConnectionResetError
            data += more
        return data


def decode(frame, part):
    """The method's name, and the body of the calls that the tap looks into."""
    protocol = TBinaryProtocol(TMemoryBuffer(frame[4:]))
    method, _, _ = protocol.readMessageBegin()
    if method not in ("ExecuteStatement", "FetchResults", "GetOperationStatus"):
        return method, None
    body = getattr(TCLIService, f"{method}_{part}")()
    body.read(protocol)
    return method, body


def encode(frame, body):
    """The message in `frame` with another body."""
    method, kind, sequence = TBinaryProtocol(TMemoryBuffer(frame[4:])).readMessageBegin()
    protocol = TBinaryProtocol(TMemoryBuffer())
    protocol.writeMessageBegin(method, kind, sequence)
    body.write(protocol)
    message = protocol.trans.getvalue()
    return struct.pack(">I", len(message)) + message
