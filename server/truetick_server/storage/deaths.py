"""Judges whether a room is what killed its server, from the notes that dead processes leave.

That a room's code was running when a process died proves nothing, because a `kill -9` from outside can land
anywhere. But such a kill lands in a hook only as often as that hook is running, which for most is a
thousandth of the time. So a room is blamed once its deaths in a row are too unlikely to be chance.
"""

import math
import os
from collections.abc import Iterator
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple

from truetick.packing import compressor, pack
from truetick.recording import format
from truetick.recording.format import Chunk, ChunkKind, Header
from truetick_server.storage import running
from truetick_server.storage.folder import Folder
from truetick_server.storage.running import Sighting

CHANCE_MAX = 0.001  # That kills from outside would all land in those hooks. Over: it is not blamed yet.
DEATHS_MAX = 5  # In a row, in one room's ticks. At this many it is blamed, however likely that is by chance.


class Fault(NamedTuple):
    """What a room is blamed for."""

    tick: int
    text: str
    last_death: Sighting | None = None  # None if the room raised, and its process lived.


def verdict(room: str, seen: list[Sighting], tick_rate: int) -> Fault | None:
    """None if the room may run. `seen` has the deaths in every room, the oldest first."""
    own = [death for death in seen if death.room == room]
    for death in own:
        if death.hung:
            text = f"it hung on tick {death.tick}, and the process had to be ended"
            return Fault(death.tick, f"{text}, at {death.place}" if death.place else text, death)
    for first, second in combinations(own, 2):
        if first.tick == second.tick:  # A room is deterministic, and an outside kill is not.
            return Fault(first.tick, f"the process died twice in its tick {first.tick}", second)
    for row in _rows(own, seen):
        chances = [_chance_of(death, tick_rate) for death in row if death.hook]
        if len(row) == DEATHS_MAX or (len(chances) > 1 and math.prod(chances) <= CHANCE_MAX):
            times = "twice" if len(row) == 2 else f"{len(row)} times"
            places = " and ".join(f"in {death.hook or 'the engine'} on tick {death.tick}" for death in row)
            return Fault(row[0].tick, f"the process died {times} in a row, {places}", row[-1])
    return None


def _rows(own: list[Sighting], seen: list[Sighting]) -> Iterator[list[Sighting]]:
    """For each of a room's deaths that came straight after another, all that were in a row up to it."""
    row = own[:1]
    for earlier, later in pairwise(own):
        # Each process that takes a room gives it the next epoch, so a gap is a death that was not in it.
        # One in another room's hook breaks no row, or two guilty rooms could take turns for ever.
        between = {
            death.process for death in seen if death.hook and earlier.died_ns < death.died_ns < later.died_ns
        }
        if later.epoch - earlier.epoch <= 1 + len(between):
            row = [*row, later]
            yield row
        else:
            row = [later]


def _chance_of(death: Sighting, tick_rate: int) -> float:
    """That a kill from outside would land in that hook: the share of time that its earlier calls took."""
    if death.crashed:
        return 0
    seconds = max(1, death.tick - death.first_tick) / tick_rate
    return min(1, death.hook_ns / 1e9 / seconds)


def judge(folder: Folder, header: Header) -> Fault | None:
    """The verdict on the room whose latest part that is. Deaths in an earlier run of it are struck out."""
    seen = []
    for sighting in running.sightings(folder):
        if sighting.room == header.room and sighting.run != header.run:
            running.forget(folder, sighting)
        else:
            seen.append(sighting)
    return verdict(header.room, seen, header.setup.tick_rate)


def close_recording(part: Path, whole_bytes: int, death: Sighting, text: str) -> None:
    """End a part that its dead process left open, so that it tells why and no replay runs into the same.

    Past `whole_bytes` there is at most half a chunk, which would hide the end. Raises OSError.
    """
    error = f"{'Hung' if death.hung else 'Killed'}: {text}"
    body = {"reason": format.KILLED, "hook": death.hook or "the engine", "error": error, "hung": True}
    with part.open("r+b") as file:
        file.seek(whole_bytes)
        file.write(format.seal(Chunk(ChunkKind.END, death.tick, death.tick, pack(body)), compressor()))
        file.truncate()
        os.fsync(file.fileno())


def acquit(folder: Folder, room: str) -> None:
    """Strike out every death that names the room, because other rules are to try it."""
    for sighting in running.sightings(folder):
        if sighting.room == room:
            running.forget(folder, sighting)
