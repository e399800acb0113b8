"""Reads the ticks around the playhead, a few on each frame, for the plot and the list of events."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from truetick.errors import TruetickError
from truetick.replay import Moment, Recording
from truetick.replay.moment_cache import MomentCache
from truetick.replay.playback import Playback
from truetick.replay.tables import plain
from truetick_client.viewer.inspector import ChosenEntity

REACH_SECONDS = 5  # To each side of the playhead.
HAPPENINGS_PER_TICK_MAX = 50  # Over: the rest are not listed.
_TICKS_KEPT_MAX = 20_000  # Over: all are forgotten, and read again as they are needed.
_CACHE_BYTES_MAX = 2**24


class Surroundings:
    """What happened on each tick near the playhead, and the value that the chosen field had."""

    def __init__(self, recording: Recording, playback: Playback) -> None:
        self.values: dict[int, float | str] = {}
        self._happenings: dict[int, list[str]] = {}
        self._recording = recording
        self._playback = playback
        self._cache = MomentCache(recording, playback.source, playback.first, _CACHE_BYTES_MAX)
        self._subject: tuple[ChosenEntity | None, str | None] = (None, None)
        self._read: set[int] = set()

    @property
    def ticks(self) -> range:
        reach_ticks = REACH_SECONDS * self._recording.tick_rate
        tick = self._playback.tick
        return range(
            max(self._playback.first, tick - reach_ticks), min(self._playback.last, tick + reach_ticks) + 1
        )

    def happenings(self) -> list[tuple[int, str]]:
        """Each event, command, join and leave nearby, with its tick."""
        return [(tick, text) for tick in self.ticks for text in self._happenings.get(tick, ())]

    def steps(self, entity: ChosenEntity | None, field: str | None) -> Iterator[None]:
        """Read one more tick for each step. There is none once all that are near have been read."""
        subject = (entity, field) if field else (None, None)
        if len(self._read) > _TICKS_KEPT_MAX:
            self._happenings = {}
        if subject != self._subject or len(self._read) > _TICKS_KEPT_MAX:
            self._subject = subject
            self._read = set()
            self.values = {}
        for tick in self.ticks:
            if tick not in self._read:
                self._read.add(tick)
                try:
                    moment, _ = self._cache.around(tick)
                except TruetickError:  # The user is told why when they play that far.
                    continue
                if moment.tick == tick:
                    self._note(moment)
                yield

    def _note(self, moment: Moment) -> None:
        by_tick: dict[int, list[str]] = {}
        for record in moment._records:
            by_tick.setdefault(record.tick, []).extend(f"player {player} leaves" for player in record.leaves)
            by_tick[record.tick] += [f"player {player} joins: {name}" for player, name in record.joins]
        for tick, player, command in moment._timed_commands():
            sender = f"player {player}" if player else "the server"
            by_tick.setdefault(tick, []).append(f"{sender} sends {command!r}")
        for tick, event, _ in moment._events[:HAPPENINGS_PER_TICK_MAX]:
            by_tick.setdefault(tick, []).append(repr(event))
        self._happenings |= {
            tick: texts[:HAPPENINGS_PER_TICK_MAX] for tick, texts in by_tick.items() if texts
        }

        chosen, field = self._subject
        entity = chosen and moment.world.get(chosen.kind, chosen.id)
        if entity is not None and field is not None:
            self.values[moment.tick] = plotted_value(getattr(entity, field))


def plotted_value(value: Any) -> float | str:
    """A number is itself, a grid its sum, and a list or dict its length. Anything else is plotted by name."""
    if isinstance(value, np.ndarray):
        return float(value.sum())
    value = plain(value)
    if isinstance(value, list | dict):
        return float(len(value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return str(value)
