"""A relay on loopback that lets a server's bytes through at a set rate, and can stall them."""

import socket
import threading
import time
from contextlib import suppress

_PIECES_PER_SECOND = 100
_CREDIT_SECONDS = 0.05  # How much oversleeping is made up for.


class NarrowLink:
    """Clients dial its `url`. Its threads end with their sockets, all of which it closes at the end."""

    def __init__(self, server_url, bytes_per_second):
        self.bytes_per_second = bytes_per_second
        self.carried_bytes = 0
        self.dials = 0
        self._server_port = int(server_url.rpartition(":")[2])
        self._stalled_until = 0.0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.url = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def stall(self, seconds):
        self._stalled_until = time.monotonic() + seconds

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [client, server]
                self.dials += 1
                for source, sink in ((client, server), (server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self._copy, args=(source, sink, sink is client), daemon=True
                    ).start()

    def _copy(self, source, sink, is_narrow):
        due = 0.0
        with suppress(OSError):
            while data := source.recv(max(1, int(self.bytes_per_second / _PIECES_PER_SECOND))):
                due = max(due, time.monotonic() - _CREDIT_SECONDS, self._stalled_until)
                if is_narrow:
                    due += len(data) / self.bytes_per_second
                    self.carried_bytes += len(data)
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
