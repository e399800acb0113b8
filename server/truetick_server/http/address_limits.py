"""Limits how many connections each address has open, and how fast it makes new ones."""

import ipaddress
from collections import Counter
from http import HTTPStatus

from truetick.protocol.server.limits import Limits
from truetick_server.denied import Denied

ADDRESSES_REMEMBERED_MAX = 20_000  # Over: the rate of the one that was seen longest ago is forgotten.
_IPV6_HOST_BITS = 64


def address_key(address: str) -> str | None:
    """The key under which an address is counted, or None for this machine, which has no limits.

    One IPv6 subscriber can use any address in a /64 network, so all of those share a key.
    """
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(ip, ipaddress.IPv6Address) and not ip.is_loopback:
        if ip.ipv4_mapped is None:
            network = int(ip) >> _IPV6_HOST_BITS
            return f"{network:x}::/64"
        ip = ip.ipv4_mapped
    if ip.is_loopback:
        return None
    return str(ip)


class AddressLimits:
    """Refuses a connection whose address has too many open, or is connecting too often.

    A server has one, which it calls on the event loop's thread with keys from `address_key`.

    The rate takes one number for each address: the time at which its connections so far would have been
    done, had they come at the allowed rate. Each connection moves that time on by one interval. It may run
    ahead of the clock far enough for an address to open all of its connections at once, and no further.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: Counter[str] = Counter()
        self._caught_up_ns: dict[str, int] = {}  # In order, from the address that was seen longest ago.

    def enter(self, key: str, now_ns: int) -> None:
        """Count a new connection, or raise Denied. Call `leave` when one that was counted closes."""
        open_max = self._limits.connections_per_address_max
        if self._open[key] >= open_max:
            reason = f"this address has {open_max} connections already"
            raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_full", reason)
        if not self._count_against_rate(key, now_ns):
            reason = "this address is connecting too often"
            raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_hasty", reason)
        self._open[key] += 1

    def leave(self, key: str) -> None:
        self._open[key] -= 1
        if self._open[key] == 0:
            del self._open[key]

    def _count_against_rate(self, key: str, now_ns: int) -> bool:
        """Return whether the rate allows one more connection. One that it does not allow costs nothing."""
        interval_ns = int(1e9 / self._limits.connects_per_second_max)
        burst_ns = self._limits.connections_per_address_max * interval_ns
        # Taking the address out and putting it back moves it to the end of the order.
        caught_up_ns = max(self._caught_up_ns.pop(key, 0), now_ns)
        is_allowed = caught_up_ns + interval_ns - now_ns <= burst_ns
        if is_allowed:
            caught_up_ns += interval_ns
        self._caught_up_ns[key] = caught_up_ns
        if len(self._caught_up_ns) > ADDRESSES_REMEMBERED_MAX:
            oldest = next(iter(self._caught_up_ns))
            del self._caught_up_ns[oldest]
        return is_allowed
