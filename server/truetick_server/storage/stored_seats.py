"""Reads whose the seats are in rooms that no process is running, such as one that is parked or moving."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from truetick.errors import TruetickError
from truetick.protocol.server.owners import Owners, ShortMarks
from truetick.recording.owners import last_owners
from truetick.recording.reader import Reader

WAIT_SECONDS_MAX = 1  # For the disk. Over: the player is matched as if those rooms had no seats.

ListRooms = Callable[[], Collection[str]]  # Gives the names of the rooms to be read.
PartOf = Callable[[str], Path | None]  # Gives a room's latest part, if it has one.


class StoredSeats:
    """Gets the marks of rooms' seats from their recordings, and reads a recording again only if it grows."""

    def __init__(self) -> None:
        self._known: dict[tuple[Path, int], ShortMarks] = {}  # By a part and its size.
        self._reading: asyncio.Task[dict[str, ShortMarks]] | None = None

    async def read(self, list_rooms: ListRooms, part_of: PartOf) -> dict[str, ShortMarks]:
        """By room. The two functions run in a worker thread.

        Those who ask at the same time share one reading, so that a slow disk ties up only one thread.
        """
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self._read, list_rooms, part_of))
        done, _ = await asyncio.wait([self._reading], timeout=WAIT_SECONDS_MAX)
        return done.pop().result() if done else {}

    def _read(self, list_rooms: ListRooms, part_of: PartOf) -> dict[str, ShortMarks]:
        """What cannot be read is passed over. Whoever tries to resume the room logs the cause."""
        try:
            names = list_rooms()
        except OSError:
            return {}
        seats = {}
        known = {}
        for name in names:
            with suppress(OSError):
                part = part_of(name)
                if part is None:
                    continue
                version = (part, part.stat().st_size)
                known[version] = self._known[version] if version in self._known else _marks_in(part)
                seats[name] = known[version]
        self._known = known
        return seats


def _marks_in(part: Path) -> ShortMarks:
    try:
        with Reader.open(part) as reader:
            marks = last_owners(reader)
    except TruetickError:
        return {}
    return Owners(marks=marks).in_short(marks)
