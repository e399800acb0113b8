"""Limits how many connections each address has open, and how fast it makes new ones."""

from collections import Counter
from http import HTTPStatus

from truetick.protocol.server.limits import Limits
from truetick_server.denied import Denied
from truetick_server.networks import allowance

ADDRESSES_REMEMBERED_MAX = 20_000  # Over: the rate of the one that was seen longest ago is forgotten.


class AddressLimits:
    """Refuses a connection whose address has too many open, or is connecting too often.

    A server has one, which it calls on the event loop's thread with what `networks_of` gives.

    The rate takes one number for each address: the time at which its connections so far would have been
    done, had they come at the allowed rate. Each connection moves that time on by one interval. It may run
    ahead of the clock far enough for an address to open all of its connections at once, and no further.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: Counter[str] = Counter()
        self._caught_up_ns: dict[str, int] = {}  # In order, from the address that was seen longest ago.

    def enter(self, networks: tuple[str, ...], now_ns: int) -> None:
        """Count a new connection, or raise Denied. Call `leave` when one that was counted closes."""
        limits = self._limits
        for network in networks:
            open_max = allowance(network, limits.connections_per_address_max, limits.connections_max)
            if self._open[network] >= open_max:
                reason = f"this address has {open_max} connections already"
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_full", reason)
            if not self._count_against_rate(network, open_max, now_ns):
                reason = "this address is connecting too often"
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_hasty", reason)
        self._open.update(networks)

    def leave(self, networks: tuple[str, ...]) -> None:
        for network in networks:
            self._open[network] -= 1
            if self._open[network] == 0:
                del self._open[network]

    def _count_against_rate(self, key: str, open_max: int, now_ns: int) -> bool:
        """Return whether the rate allows one more connection. One that it does not allow costs nothing."""
        shares = open_max / self._limits.connections_per_address_max
        interval_ns = int(1e9 / (self._limits.connects_per_second_max * shares))
        burst_ns = open_max * interval_ns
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
