"""The moments of a recording that somebody may want to jump to. Finding them needs no rules."""

from collections.abc import Iterator
from typing import NamedTuple

from truetick.recording.format import BOOKMARK, LATE, SPEED, ChunkKind
from truetick.recording.reader import Damage, End, Note, Reader, Tick
from truetick.simulation.simulation import tells_of_events


class Mark(NamedTuple):
    """Something that happened on one tick of a recording, as the viewer shows it on its timeline."""

    tick: int
    what: str  # "join", "leave", "load", "event", "late", "bookmark", "speed", "damage" or "crash".
    value: int = 0  # The player; for "late" microseconds; for "speed" a percentage, where 0 is paused.


def scan(reader: Reader) -> Iterator[Mark | None]:
    """The marks in file order. A tick with no events gives None, so a caller can pause to draw a frame."""
    tick = 0
    for item in reader.items([ChunkKind.SNAPSHOTS, ChunkKind.KEYFRAME]):
        if isinstance(item, Tick):
            tick = item.record.tick
            for player in dict.fromkeys(player for player, _, _ in item.record.loads):
                yield Mark(tick, "load", player)
            for player in item.record.leaves:
                yield Mark(tick, "leave", player)
            for player, _ in item.record.joins:
                yield Mark(tick, "join", player)
            if item.digest and tells_of_events(item.digest):
                yield Mark(tick, "event")
            else:
                yield None
        elif isinstance(item, Note) and item.what in (LATE, BOOKMARK, SPEED):
            yield Mark(item.tick, item.what, item.value)
        elif isinstance(item, Damage) and not item.is_tail:
            yield Mark(tick, "damage")
        elif isinstance(item, End) and item.error is not None:
            yield Mark(item.tick, "crash")
