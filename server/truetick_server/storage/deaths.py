"""Judges whether a room is what killed its server, from the notes that dead processes leave.

That a room's code was running when a process died proves nothing, because a `kill -9` from outside can land
in any tick. But a room is deterministic, so one that kills its process does so again in the same way: on the
same tick, or as long after the same command or join, which its client repeats. An outside kill does not.
"""

from itertools import combinations
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from truetick.recording.format import Header
from truetick.simulation.record import TickRecord
from truetick_server.storage import running
from truetick_server.storage.folder import Folder
from truetick_server.storage.running import Sighting

# For deaths that have nothing else in common, as when a held key causes them. At this many in a row, within
# this much game time, the room is blamed all the same.
DEATHS_MAX = 5
DEATHS_WITHIN_SECONDS = 10


class Fault(NamedTuple):
    """What a room is blamed for."""

    tick: int
    text: str


def causes_in(record: TickRecord) -> list[int]:
    """A digest of each command and join. Each is numbered, so only a repeat after a resume has the same."""
    causes = [*record.commands, *record.joins]
    return [xxh3_64_intdigest(ascii(cause).encode()) for cause in causes[: running.CAUSES_MAX]]


def verdict(seen: list[Sighting], tick_rate: int) -> Fault | None:
    """None if the room may run. `seen` is of one room under one version of its rules, the oldest first."""
    for sighting in seen:
        if sighting.hung:
            return Fault(sighting.tick, f"it hung on tick {sighting.tick}, and the process had to be ended")
    for first, second in combinations(seen, 2):
        if first.tick == second.tick:
            return Fault(first.tick, f"the process died twice in its tick {first.tick}")
        is_as_long_after = first.tick - first.causes_tick == second.tick - second.causes_tick
        if first.causes & second.causes and is_as_long_after:
            ticks_text = f"on ticks {first.tick} and {second.tick}"
            return Fault(first.tick, f"the process died twice after one command or join, {ticks_text}")
    # Each process that takes a room gives it the next epoch, so a gap is a death that was not in this room.
    ticks = {sighting.epoch: sighting.tick for sighting in seen}
    for epoch, earliest in ticks.items():
        if all(epoch + later in ticks for later in range(DEATHS_MAX)):
            latest = ticks[epoch + DEATHS_MAX - 1]
            if latest - earliest <= DEATHS_WITHIN_SECONDS * tick_rate:
                text = f"{DEATHS_MAX} processes in a row died in its ticks {earliest} to {latest}"
                return Fault(earliest, text)
    return None


def judge(folder: Folder, header: Header, keyframe_tick: int) -> Fault | None:
    """The verdict on the room whose latest part that is. Deaths that it has long outlived are struck out."""
    tick_rate = header.setup.tick_rate
    seen = []
    for sighting in running.sightings(folder):
        if sighting.room != header.room:
            continue
        is_of_this_run = sighting.run == header.run
        if is_of_this_run and sighting.tick >= keyframe_tick - DEATHS_WITHIN_SECONDS * tick_rate:
            seen.append(sighting)
        else:
            running.forget(folder, sighting)
    return verdict(seen, tick_rate)


def acquit(folder: Folder, room: str) -> None:
    """Strike out every death that names the room, because other rules are to try it."""
    for sighting in running.sightings(folder):
        if sighting.room == room:
            running.forget(folder, sighting)
