"""The moments near a playhead, kept so that stepping and playing backwards need not run them again."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from truetick.errors import GameCrash, RecordingError
from truetick.replay.moment import Moment
from truetick.replay.moment_sources import MomentSource
from truetick.replay.recording import Recording

KEPT_BYTES_MAX = 2**28  # Over either limit: the earliest moments are dropped.
KEPT_MOMENTS_MAX = 4096
_KEPT_MOMENTS_MIN = 2  # A frame blends between two, however large they are.
_NEAR_SECONDS = 1  # With a keyframe further ahead than this, starting again from it is quicker.
_tick_of = attrgetter("tick")


class MomentCache:
    """A run of moments in order of tick, which a `Playback` reads from. It is never empty.

    A recording can only be read forwards from a keyframe. So the run grows at its end as the playhead moves
    on, and begins again at a keyframe when the playhead goes back past its start or jumps far ahead.
    """

    def __init__(
        self,
        recording: Recording,
        source: MomentSource,
        first_tick: int,
        kept_bytes_max: int = KEPT_BYTES_MAX,
    ) -> None:
        self.rules = source.rules  # Today's rules, if their view can draw these moments.
        self.schema = self.rules.schema if self.rules else recording._reader.schema
        self.tick_rate = recording.tick_rate
        self._source = source
        self._kept_bytes_max = kept_bytes_max
        self.crash: GameCrash | None = None  # Where today's rules raised, though the recording goes on.
        self._recording = recording
        self._kept: list[Moment] = []
        self._kept_bytes = 0
        self._upcoming: Iterator[Moment] = iter(())  # The moments after the last that is kept.
        self._restart(first_tick)

    def around(self, tick: int) -> tuple[Moment, Moment | None]:
        """Return the last moment up to that tick, and the one after it, if there is one.

        A tick before the first moment gets the first.
        """
        tick = max(tick, self._recording.first_tick)
        if (
            tick < self._kept[0].tick and self._source.start_before(tick) < self._kept[0].tick
        ) or self._is_far_ahead(tick):
            self._restart(tick)
        while self._kept[-1].tick <= tick:
            if not self._read_next():
                break
        place = max(1, bisect_right(self._kept, tick, key=_tick_of))
        after = self._kept[place] if place < len(self._kept) else None
        return self._kept[place - 1], after

    def between(self, after: int, through: int) -> list[Moment]:
        """Return the kept moments that may hold an event from that range of ticks.

        That includes the first moment past the range, since a snapshot has the events that led up to it.
        """
        start = bisect_right(self._kept, after, key=_tick_of)
        end = bisect_right(self._kept, through, key=_tick_of)
        return self._kept[start : end + 1]

    def _is_far_ahead(self, tick: int) -> bool:
        """Return whether the keyframe before that tick is well past the last moment that is kept."""
        keyframe_ticks = self._recording._reader.index.ticks
        if not keyframe_ticks:
            return False
        place = max(0, bisect_right(keyframe_ticks, tick) - 1)
        near_tick = self._kept[-1].tick + _NEAR_SECONDS * self._recording.tick_rate
        if keyframe_ticks[place] <= near_tick:  # The index is quick to ask, and settles it on most frames.
            return False
        return self._source.start_before(tick) > near_tick

    def _restart(self, tick: int) -> None:
        """Forget every moment, and begin again at the keyframe before that tick."""
        recording = self._recording
        self._upcoming = self._source.moments_from(self._source.start_before(tick))
        self._kept = []
        self._kept_bytes = 0
        self.crash = None
        if not self._read_next():
            raise self.crash or RecordingError(
                f"{recording.path} is damaged: it has no keyframe to start from"
            )

    def _read_next(self) -> bool:
        """Keep one more moment. Return False if there is none, because of the end or a crash."""
        try:
            moment = next(self._upcoming, None)
        except GameCrash as crash:
            self.crash = crash
            return False
        if moment is None:
            return False
        self._kept.append(moment)
        self._kept_bytes += _size_bytes(moment)
        while self._kept_bytes > self._kept_bytes_max or len(self._kept) > KEPT_MOMENTS_MAX:
            if len(self._kept) <= _KEPT_MOMENTS_MIN:
                break
            self._kept_bytes -= _size_bytes(self._kept.pop(0))
        return True


def _size_bytes(moment: Moment) -> int:
    return sum(column.nbytes for table in moment._snapshot.tables for column in table.rows.values())
