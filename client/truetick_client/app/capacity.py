"""Works out how many rooms one core holds, from what a server says of itself while bots play on it."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from truetick import shapes, text
from truetick.errors import Malformed, TruetickError
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import request

READING_SECONDS = 1
# With fewer rooms, waking up for each tick is much of what the server does, and more rooms would share that.
ROOMS_FOR_A_FAIR_FIGURE = 10


class _NoClock(Exception):
    """Game time says nothing of real time on this server."""


class Reading(NamedTuple):
    """The `load` of a server's `/stats`."""

    rooms: int  # That have players.
    played_seconds: float  # The game time that those have run, all together.
    busy_seconds: float
    empty_rooms: int = 0
    empty_seconds: float = 0  # What their ticks have taken.


@dataclass
class Capacity:
    """Adds up how much game time the server has run, and for how much of its CPU's time."""

    rooms: int = 0
    empty_rooms: int = 0
    played_seconds: float = 0
    busy_seconds: float = 0
    obstacle: str = "the bots must play for three seconds or more"  # Why there is no figure, if so.

    def add(self, before: Reading, after: Reading) -> None:
        """Count the time between two readings, unless a room has come or gone."""
        if before.rooms != after.rooms or after.played_seconds <= before.played_seconds:
            return
        if before.empty_rooms != after.empty_rooms or after.empty_seconds < before.empty_seconds:
            return
        if after.rooms != self.rooms:
            self.played_seconds = 0
            self.busy_seconds = 0
        self.rooms = after.rooms
        self.played_seconds += after.played_seconds - before.played_seconds
        empty_seconds = after.empty_seconds - before.empty_seconds
        self.busy_seconds += max(0, after.busy_seconds - before.busy_seconds - empty_seconds)
        self.empty_rooms = after.empty_rooms

    @property
    def rooms_per_core(self) -> float | None:
        if not self.busy_seconds:
            return None
        return round(self.played_seconds / self.busy_seconds, 1)

    def sentence(self) -> str:
        held = self.rooms_per_core
        if held is None:
            return f"no figure for how many rooms one core holds: {self.obstacle}"
        if held < 1:
            return "one core of the server cannot keep up with even one such room"
        rooms = text.count(math.floor(held), "such room")
        said = f"one core of the server holds about {rooms}, going by {text.count(self.rooms, 'room')}"
        if self.empty_rooms > self.rooms:
            said += f". It may hold more: {self.empty_rooms} empty rooms were open too, and took some time"
        elif self.rooms < ROOMS_FOR_A_FAIR_FIGURE <= held:
            said += (
                ". It may hold more: ten rooms or more give a fair figure. --any-room fills one after another"
            )
        return said


async def measure(target: Target, capacity: Capacity, are_all_in: Callable[[], bool]) -> None:
    """Take readings until this is cancelled, or the server gives none."""
    before = None
    while True:
        await asyncio.sleep(READING_SECONDS)
        if not are_all_in():
            continue
        try:
            after = await asyncio.to_thread(_read, target)
        except TruetickError as error:
            capacity.obstacle = f"its /stats cannot be read: {error}"
            return
        except _NoClock:
            capacity.obstacle = "the server is in lockstep"
            return
        except Malformed:
            capacity.obstacle = "the server does not tell its load, as an older one does not"
            return
        if before is not None:
            capacity.add(before, after)
        before = after


def _read(target: Target) -> Reading:
    stats = shapes.mapping(request(target, "GET", "/stats?ticks=1"), "the stats", "load")
    if stats.get("timer") == "lockstep":
        raise _NoClock
    load = shapes.mapping(stats["load"], "the load", *Reading._fields)
    return Reading(
        shapes.integer(load["rooms"], "rooms"),
        shapes.number(load["played_seconds"], "played_seconds", 0, shapes.COUNT_MAX),
        shapes.number(load["busy_seconds"], "busy_seconds", 0, shapes.COUNT_MAX),
        shapes.integer(load["empty_rooms"], "empty_rooms"),
        shapes.number(load["empty_seconds"], "empty_seconds", 0, shapes.COUNT_MAX),
    )
