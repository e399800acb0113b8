"""Counts each address's connections, and how fast it makes them."""

import ipaddress
from collections import Counter
from http import HTTPStatus

from truetick.protocol.server.limits import Limits
from truetick_server.http.access import Denied

ADDRESSES_REMEMBERED_MAX = 20_000  # Over: the one that was seen longest ago starts afresh.


def visitor(address: str) -> str | None:
    """Whom to count it against: an IPv6 subscriber has a whole /64. None for this machine."""
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(ip, ipaddress.IPv6Address) and not ip.is_loopback:
        if ip.ipv4_mapped is None:
            return f"{int(ip) >> 64:x}::/64"
        ip = ip.ipv4_mapped
    return None if ip.is_loopback else str(ip)


class Doorman:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: Counter[str] = Counter()
        self._paid_until_ns: dict[
            str, int
        ] = {}  # Each connection pushes it on, and it may run a burst ahead.

    def enter(self, who: str, now_ns: int) -> None:
        """Unless it raises, call `leave` later."""
        most, each_ns = (
            self._limits.connections_per_address_max,
            int(1e9 / self._limits.connects_per_second_max),
        )
        if self._open[who] >= most:
            raise Denied(
                HTTPStatus.TOO_MANY_REQUESTS, "address_full", f"this address has {most} connections already"
            )
        paid_ns = max(self._paid_until_ns.pop(who, 0), now_ns)
        hasty = paid_ns + each_ns - now_ns > most * each_ns
        self._paid_until_ns[who] = paid_ns + each_ns * (not hasty)
        if len(self._paid_until_ns) > ADDRESSES_REMEMBERED_MAX:
            del self._paid_until_ns[next(iter(self._paid_until_ns))]
        if hasty:
            raise Denied(
                HTTPStatus.TOO_MANY_REQUESTS, "address_hasty", "this address is connecting too often"
            )
        self._open[who] += 1

    def leave(self, who: str) -> None:
        self._open[who] -= 1
        if not self._open[who]:
            del self._open[who]
