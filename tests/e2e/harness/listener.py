"""A server on loopback that serves each connection in a thread of its own."""

import socketserver
import threading

from .process import HOST


class Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port, handler, owner):
        """Listens at once. A `handler` finds the `owner` as `self.server.owner`."""
        super().__init__((HOST, port), handler)
        self.owner = owner
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
