"""A TCP relay whose connections can be cut."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from .process import HOST


class Wire(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, far_port):
        super().__init__((HOST, 0), None)
        self.port, self._far_port, self._near = self.server_address[1], far_port, []
        self._whole = threading.Event()
        self._whole.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, near, _):
        if not self._whole.is_set():
            return
        self._near.append(near)
        with suppress(OSError), socket.create_connection((HOST, self._far_port)) as far:
            for side in (near, far):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(OSError):
                while (data := (side := select.select([near, far], [], [])[0][0]).recv(65536)) and self._whole.is_set():
                    (far if side is near else near).sendall(data)
            self._whole.wait()

    def cut(self):
        """Hangs up on those who have connected. While the wire is silent, the far side does not notice."""
        for near in self._near:
            with suppress(OSError):
                near.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Passes nothing on, and takes no new connection, until `mend()`."""
        self._whole.clear()

    def mend(self):
        self._whole.set()

    def __exit__(self, *_):
        self.mend()
        self.shutdown()
        self.server_close()
