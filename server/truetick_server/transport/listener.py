"""The server's port. It accepts sockets itself, since asyncio tells of one only after its TLS handshake."""

import asyncio
import errno
import logging
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from truetick.windows import is_hang_up, keep_hang_ups_out_of_the_log, reason_of
from truetick_server.transport.websocket import CLOSE_SECONDS_MAX

log = logging.getLogger("truetick")

_BACKLOG = 1024
_RETRY_SECONDS = 1.0  # After the system has failed to give us a socket.
_LACKS_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)  # As on a machine with no IPv6.


class Accepted(NamedTuple):
    """What is to become of a new socket."""

    protocol: asyncio.Protocol
    on_failure: Callable[[], None]  # The socket has closed, and the protocol may never hear of it.


class Listener:
    """Making one takes the port, or raises OSError. Clients can connect from `start` until `stop`."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None, handshake_seconds: float) -> None:
        self._sockets = _bind_all(host, port)
        self.address: tuple[str, int] = self._sockets[0].getsockname()[:2]
        self._tls_options: dict[str, Any] = {}
        if tls:
            self._tls_options = {
                "ssl": tls,
                "ssl_handshake_timeout": handshake_seconds,
                "ssl_shutdown_timeout": CLOSE_SECONDS_MAX,
            }
        self._accepting: list[asyncio.Task[None]] = []
        self._opening: set[asyncio.Task[None]] = set()

    def start(self, on_socket: Callable[[str], Accepted | None]) -> None:
        """`on_socket` is given each new socket's address. If it returns None, that socket is closed."""
        self._on_socket = on_socket
        keep_hang_ups_out_of_the_log()
        for listening in self._sockets:
            listening.listen(_BACKLOG)
            self._accepting.append(asyncio.create_task(self._keep_accepting(listening)))

    async def _keep_accepting(self, listening: socket.socket) -> None:
        while True:
            try:
                client, address = await _accept(listening)
            except OSError as error:
                if is_hang_up(error):  # It gave up while it waited.
                    continue
                log.warning("cannot accept a connection: %s", reason_of(error))
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            opening = asyncio.create_task(self._open(client, str(address[0])))
            self._opening.add(opening)
            opening.add_done_callback(self._opening.discard)
            # One for each turn of the loop, so that a crowd holds up no tick, and so that the sockets that
            # are refused close as fast as they come.
            await asyncio.sleep(0)

    async def _open(self, client: socket.socket, address: str) -> None:
        accepted = self._on_socket(address)
        if accepted is None:
            client.close()
            return
        with suppress(OSError):  # macOS refuses this for a socket that is already reset.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop = asyncio.get_running_loop()
        try:
            await loop.connect_accepted_socket(lambda: accepted.protocol, client, **self._tls_options)
        except BaseException as error:
            accepted.on_failure()
            if not isinstance(error, OSError):  # That is a TLS handshake that failed, or took too long.
                raise

    def stop(self) -> None:
        """Accept no more. Follow it with `close`."""
        for task in self._accepting:
            task.cancel()

    async def close(self) -> None:
        """Free the port, and hang up on those that are still in their TLS handshake."""
        self.stop()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        for listening in self._sockets:
            listening.close()
        for task in self._opening:
            task.cancel()
        await asyncio.gather(*self._opening, return_exceptions=True)


async def _accept(listening: socket.socket) -> tuple[socket.socket, Any]:
    try:
        client, address = listening.accept()
    except BlockingIOError:  # Asking the loop costs a turn of it, so we do that only when nobody is waiting.
        return await asyncio.get_running_loop().sock_accept(listening)
    client.setblocking(False)
    return client, address


def _bind_all(host: str, port: int) -> list[socket.socket]:
    """One socket for each of the host's addresses that this machine can use."""
    found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    sockets = []
    errors = []
    for family, _, _, _, address in dict.fromkeys(found):
        try:
            sockets.append(_bind(family, address))
        except OSError as error:
            errors.append(error)
    for failure in errors:
        if not sockets or failure.errno not in _LACKS_FAMILY:
            for bound in sockets:
                bound.close()
            raise failure
    return sockets


def _bind(family: socket.AddressFamily, address: Any) -> socket.socket:
    bound = socket.socket(family, socket.SOCK_STREAM)
    try:
        if sys.platform != "win32":  # There it would let two servers have one port.
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        bound.setblocking(False)
        bound.bind(address)
    except OSError:
        bound.close()
        raise
    return bound
