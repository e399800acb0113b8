"""Reads whose the seats are in rooms that no process is running, such as one that is parked or moving."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from truetick.errors import TruetickError
from truetick.protocol.server.owners import Owners, ShortMarks
from truetick.recording.owners import last_owners
from truetick.recording.reader import Reader
from truetick_server.storage.folder import Folder

WAIT_SECONDS_MAX = 1  # For the disk. Over: the player is matched as if those rooms had no seats.


class StoredSeats:
    """Gets the marks of rooms' seats from their recordings, and reads a recording again only if it grows."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._known: dict[tuple[Path, int], ShortMarks] = {}  # By a part and its size.
        self._reading: asyncio.Task[dict[str, ShortMarks]] | None = None

    async def read(self, find_pointers: Callable[[], Mapping[str, Path]]) -> dict[str, ShortMarks]:
        """By room. `find_pointers` runs in a worker thread, and gives the pointer of each room to be read.

        Those who ask at the same time share one reading, so that a slow disk ties up only one thread.
        """
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(asyncio.to_thread(self._read, find_pointers))
        done, _ = await asyncio.wait([self._reading], timeout=WAIT_SECONDS_MAX)
        return done.pop().result() if done else {}

    def _read(self, find_pointers: Callable[[], Mapping[str, Path]]) -> dict[str, ShortMarks]:
        """What cannot be read is passed over. Whoever tries to resume the room logs the cause."""
        try:
            pointers = find_pointers()
        except OSError:
            return {}
        seats = {}
        known = {}
        for name, pointer in pointers.items():
            with suppress(OSError):
                part = self._folder.named_by(pointer)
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
