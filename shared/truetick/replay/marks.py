"""The moments of a recording that somebody may want to jump to. Finding them needs no rules."""

from collections.abc import Iterator
from typing import NamedTuple

from truetick.recording.format import BOOKMARK, LATE, SPEED, Kind
from truetick.recording.reader import Damage, End, Note, Reader, Tick
from truetick.simulation.simulation import tells_of_events


class Mark(NamedTuple):
    tick: int
    what: str  # "join", "leave", "event", "late", "bookmark", "speed", "damage" or "crash".
    value: int = 0  # The player; for "late" microseconds; for "speed" a percentage, where 0 is paused.


def scan(reader: Reader) -> Iterator[Mark | None]:
    """In file order, with None after each other item, so that a caller may stop to draw a frame."""
    tick = 0
    for item in reader.items([Kind.SNAPSHOTS, Kind.KEYFRAME]):
        if isinstance(item, Tick):
            record = item.record
            tick = record.tick
            yield from (Mark(tick, "leave", player) for player in record.leaves)
            yield from (Mark(tick, "join", player) for player, _ in record.joins)
            yield Mark(tick, "event") if item.digest and tells_of_events(item.digest) else None
        elif isinstance(item, Note) and item.what in (LATE, BOOKMARK, SPEED):
            yield Mark(*item)
        elif isinstance(item, Damage) and not item.is_tail:
            yield Mark(tick, "damage")
        elif isinstance(item, End) and item.error is not None:
            yield Mark(item.tick, "crash")
