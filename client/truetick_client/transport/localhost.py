"""Dials `localhost` by IPv4 first, since that is where a server listens unless it is told otherwise.

The system would try IPv6 first, and Windows takes two seconds to say that nobody is listening there.
"""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from ssl import create_default_context
from typing import TypeVar

T = TypeVar("T")

LOCALHOST = "localhost"
_IPV4 = "127.0.0.1"
_IPV6 = "::1"


async def dial_localhost(dial: Callable[[str], Awaitable[T]]) -> T:
    """Call `dial` with each of this machine's own addresses, until one does not refuse."""
    try:
        return await dial(_IPV4)
    except ConnectionRefusedError:
        if not _has_ipv6():
            raise
    return await dial(_IPV6)


def connect_to_localhost(connection: HTTPConnection) -> None:
    """Give the connection its socket. A certificate is still checked against the name `localhost`."""
    try:
        opened = socket.create_connection((_IPV4, connection.port), connection.timeout)
    except ConnectionRefusedError:
        if not _has_ipv6():
            raise
        opened = socket.create_connection((_IPV6, connection.port), connection.timeout)
    if isinstance(connection, HTTPSConnection):
        opened = create_default_context().wrap_socket(opened, server_hostname=LOCALHOST)
    connection.sock = opened


def _has_ipv6() -> bool:
    with suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind((_IPV6, 0))
        return True
    return False
