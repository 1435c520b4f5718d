"""A slow network link on loopback: it forwards a port, limits the rate, delays each request, and counts the bytes."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

BYTES_PER_SECOND = 100_000_000 / 8
SECONDS_PER_REQUEST = 0.010
_CHUNK_BYTES = 64 * 1024
# The link keeps sending while a thread oversleeps, for at most this long.
_BUFFERED_SECONDS = 0.005


class SlowLink(ThreadingTCPServer):
    """All its connections share the rate, as they would share a real link."""

    daemon_threads = True

    def __init__(self, server_port):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.port, self.server_port, self.bytes_moved = self.server_address[1], server_port, 0
        self._lock, self._free_at = threading.Lock(), 0.0

    def carry(self, origin, destination, delay):
        """Forwards one direction of a connection until it ends."""
        with suppress(OSError):
            while chunk := origin.recv(_CHUNK_BYTES):
                with self._lock:
                    self.bytes_moved += len(chunk)
                    start = max(self._free_at, time.monotonic() - _BUFFERED_SECONDS)
                    arrives_at = self._free_at = start + len(chunk) / BYTES_PER_SECOND
                # The chunks of one long request follow each other, and do not wait again.
                time.sleep(max(0, arrives_at - time.monotonic()) + (delay if len(chunk) < _CHUNK_BYTES else 0))
                destination.sendall(chunk)
        with suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)


class _Forwarder(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.server_port)) as server:
            for end in (self.request, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=self.server.carry, args=(server, self.request, 0), daemon=True)
            replies.start()
            self.server.carry(self.request, server, SECONDS_PER_REQUEST)
            replies.join()


@contextmanager
def slow_link(server_port):
    """Gives the link, whose `port` leads to that port."""
    with SlowLink(server_port) as link:
        threading.Thread(target=link.serve_forever, daemon=True).start()
        try:
            yield link
        finally:
            link.shutdown()
