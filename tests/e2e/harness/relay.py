"""A relay between the proxy and HDFS's name node or an S3 server, which can hold back the requests that move files."""

import re
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

from .listener import Listener
from .process import HOST, free_port, wait_until

# A rename on HDFS; in a bucket a copy or a delete of a data file, which expires.
MOVE = re.compile(rb"\x07rename2.*/part-|\A(PUT|DELETE) \S*/part-\S*X-Amz-Expires", re.DOTALL)
PROOF = b"/.spark-dml-proxy_"


class Relay:
    def __init__(self, server):
        self.server, self.port = server, free_port()
        self.moves = 0
        """How many steps of moves have arrived."""
        self.held = 0
        self.answered_late = threading.Event()
        self.answer = lambda _request: None
        """May give the bytes that an HTTP request is answered with, in the server's place."""
        self.edit = lambda data: data
        """Changes what the server sends."""
        self._passing, self._released = None, threading.Event()
        self._lock, self._sockets = threading.Lock(), []

    def hold_after(self, steps):
        """Lets that many more steps of moves pass. A held one outlives its sender, as a request in a network does."""
        self._passing = self.moves + steps

    def wait(self):
        wait_until(lambda: self.held, "a move to be held", timeout=60)

    def release(self):
        self._passing = None
        self._released.set()

    def go_down(self):
        """Drops every connection, with the requests that are held, and refuses new ones."""
        self._listener.stop()
        for side in self._sockets:
            with suppress(OSError):
                side.shutdown(socket.SHUT_RDWR)
        self.release()

    def __enter__(self):
        self._listener = Listener(self.port, _Connection, self)
        return self

    come_up = __enter__

    def __exit__(self, *_):
        self.go_down()

    def serve(self, proxy):
        self._sockets.append(proxy)
        was_held = threading.Event()
        with suppress(OSError), ExitStack() as stack:
            server = None
            for request in _requests(proxy.makefile("rb")):
                if self._must_wait(request):
                    self._released.wait()
                    was_held.set()
                    # An S3 server may have closed the idle connection meanwhile.
                    server = None if request.startswith((b"PUT ", b"DELETE ")) else server
                if answer := self.answer(request):
                    proxy.sendall(answer)
                    continue
                server = server or stack.enter_context(self._connect(proxy, was_held))
                server.sendall(request)

    @contextmanager
    def _connect(self, proxy, was_held):
        with socket.create_connection((HOST, self.server.port)) as server:
            self._sockets.append(server)
            answers = threading.Thread(target=self._pass_answers, args=(server, proxy, was_held), daemon=True)
            answers.start()
            try:
                yield server
            finally:
                # A thread left in `recv` could read from the next socket that gets this descriptor.
                for sides in (socket.SHUT_WR, socket.SHUT_RDWR):
                    with suppress(OSError):
                        server.shutdown(sides)
                    answers.join(10)

    def _must_wait(self, request):
        if not MOVE.search(request) or PROOF in request:
            return False
        with self._lock:
            self.moves += 1
            must_wait = self._passing is not None and self.moves > self._passing
            self.held += must_wait
        return must_wait

    def _pass_answers(self, server, proxy, was_held):
        with suppress(OSError):
            while data := server.recv(1 << 16):
                if was_held.is_set():
                    self.answered_late.set()
                proxy.sendall(self.edit(data))


def _requests(stream):
    if stream.peek(4)[:4] == b"hrpc":
        yield stream.read(7)
        while length := stream.read(4):
            yield length + stream.read(int.from_bytes(length, "big"))
    while head := stream.readline():
        while not head.endswith(b"\r\n\r\n") and (line := stream.readline()):
            head += line
        length = re.search(rb"(?im)^content-length: (\d+)", head)
        yield head + stream.read(int(length[1]) if length else 0)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.owner.serve(self.request)
