"""Limits how many connections each address has open, and how fast it makes new ones."""

from collections import Counter
from http import HTTPStatus

from truetick.protocol.server.limits import Limits
from truetick_server.denied import Denied
from truetick_server.networks import allowance

ADDRESSES_REMEMBERED_MAX = 20_000  # Over: the rate of the one that was seen longest ago is forgotten.


class RateByAddress:
    """Limits how often each address may do one thing.

    It takes one number for each address: the time at which all that it has done so far would have been done,
    had it come at the allowed rate. Each try moves that time on by one interval. It may run ahead of the
    clock by one burst, and no further.
    """

    def __init__(self) -> None:
        self._caught_up_ns: dict[str, int] = {}  # In order, from the address that was seen longest ago.

    def count(self, network: str, interval_ns: int, burst: int, now_ns: int) -> bool:
        """Return whether the rate allows one more. One that it does not allow costs nothing."""
        # Taking the address out and putting it back moves it to the end of the order.
        caught_up_ns = max(self._caught_up_ns.pop(network, 0), now_ns)
        is_allowed = caught_up_ns + interval_ns - now_ns <= burst * interval_ns
        if is_allowed:
            caught_up_ns += interval_ns
        self._caught_up_ns[network] = caught_up_ns
        if len(self._caught_up_ns) > ADDRESSES_REMEMBERED_MAX:
            oldest = next(iter(self._caught_up_ns))
            del self._caught_up_ns[oldest]
        return is_allowed

    def give_back(self, network: str, interval_ns: int) -> None:
        """Undo one `count`."""
        if network in self._caught_up_ns:
            self._caught_up_ns[network] -= interval_ns


class AddressLimits:
    """Refuses a connection whose address has too many open, or is connecting too often.

    A server has one, which it calls on the event loop's thread with what `networks_of` gives. The rate lets
    an address open all of its connections at once.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open: Counter[str] = Counter()
        self._connects = RateByAddress()
        self._asks_for_id = RateByAddress()

    def enter(self, networks: tuple[str, ...], now_ns: int) -> None:
        """Count a new connection, or raise Denied. Call `leave` when one that was counted closes."""
        for network in networks:
            open_max, interval_ns = self._allowance(network)
            if self._open[network] >= open_max:
                reason = f"this address has {open_max} connections already"
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_full", reason)
            if not self._connects.count(network, interval_ns, open_max, now_ns):
                reason = "this address is connecting too often"
                raise Denied(HTTPStatus.TOO_MANY_REQUESTS, "address_hasty", reason)
        self._open.update(networks)

    def leave(self, networks: tuple[str, ...]) -> None:
        for network in networks:
            self._open[network] -= 1
            if self._open[network] == 0:
                del self._open[network]

    def excuse(self, networks: tuple[str, ...], now_ns: int) -> None:
        """A connection has only asked for the server's id, and its client is about to dial again.

        It counts against a rate of its own while that has room, so that a player costs one connection.
        """
        for network in networks:
            open_max, interval_ns = self._allowance(network)
            if self._asks_for_id.count(network, interval_ns, open_max, now_ns):
                self._connects.give_back(network, interval_ns)

    def _allowance(self, network: str) -> tuple[int, int]:
        """How many it may have open, and the nanoseconds between two new ones."""
        limits = self._limits
        open_max = allowance(network, limits.connections_per_address_max, limits.connections_max)
        shares = open_max / limits.connections_per_address_max
        return open_max, int(1e9 / (limits.connects_per_second_max * shares))
