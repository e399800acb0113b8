"""Keeps any one address to its share of this process's rooms and seats."""

from collections import Counter
from typing import NamedTuple

from truetick.protocol.server.limits import Limits
from truetick.timing.clocks import Clock
from truetick_server.hosting.rooms import Rooms
from truetick_server.networks import allowance

OPENING_SECONDS_MAX = 30  # Over: a room that was asked for, and has not opened, no longer counts.


class _Request(NamedTuple):
    """Who last asked for a room."""

    networks: tuple[str, ...]
    at_ns: int


class Shares:
    """Says whether an address, given as its `networks_of`, may have one more seat.

    A room counts against each address that has a seat in it, connected or held. One that is empty, or still
    opening, counts against whoever asked for it last. Seats are counted afresh each time, so there is no
    tally that could drift.
    """

    def __init__(self, rooms: Rooms, limits: Limits, clock: Clock) -> None:
        self._rooms = rooms
        self._limits = limits
        self._clock = clock
        self._requests: dict[str, _Request] = {}  # By room.

    def why_no_seat(self, networks: tuple[str, ...], name: str) -> str:
        """The reason that it may not have a new seat in that room, or "" if it may."""
        limits = self._limits
        for network in networks:
            seats = self._seats_of(network)
            seats_max = allowance(network, limits.seats_per_address_max, limits.connections_max)
            if seats.total() >= seats_max:
                return f"this address has all the seats that it may: seats_per_address_max allows {seats_max}"
            rooms_max = allowance(network, limits.rooms_per_address_max, limits.rooms_max)
            if name not in seats and len(seats) >= rooms_max:
                return (
                    f"this address is in all the rooms that it may: rooms_per_address_max allows {rooms_max}"
                )
        return ""

    def _seats_of(self, network: str) -> Counter[str]:
        """For each room that counts against it, how many seats it has there, which may be none."""
        self._forget_old_requests()
        seats = Counter({name: 0 for name, request in self._requests.items() if network in request.networks})
        for name, room in self._rooms.items():
            holders = room.machine.seat_networks()
            count = sum(network in networks for networks in holders)
            if count:
                seats[name] = count
            elif holders:
                seats.pop(name, None)
        return seats

    def _forget_old_requests(self) -> None:
        oldest_ns = self._clock.now_ns() - OPENING_SECONDS_MAX * 10**9
        for name in self._requests.keys() - self._rooms.keys():
            if self._requests[name].at_ns < oldest_ns:
                del self._requests[name]

    def note_request(self, networks: tuple[str, ...], name: str) -> None:
        """Call it before opening the room, or a crowd of requests could all pass while the first waits."""
        if networks:
            self._requests[name] = _Request(networks, self._clock.now_ns())

    def forget(self, name: str) -> None:
        """That room has closed, or will not open here."""
        if name not in self._rooms:
            self._requests.pop(name, None)
