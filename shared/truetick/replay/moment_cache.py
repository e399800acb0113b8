"""The moments near a playhead, kept so that stepping and playing backwards need not run them again."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from truetick.errors import GameCrash, RecordingError
from truetick.loading.rules import Rules
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.stored import stored_moments

KEPT_BYTES_MAX = 2**28  # Over either limit: the earliest moments are dropped.
KEPT_MOMENTS_MAX = 4096
_KEPT_MOMENTS_MIN = 2  # A frame blends between two, however large they are.
_NEAR_SECONDS = 1  # With a keyframe further ahead than this, starting again from it is quicker.
_tick_of = attrgetter("tick")


class MomentCache:
    """A run of moments in order of tick, which a `Playback` reads from. It is never empty.

    A recording can only be read forwards from a keyframe. So the run grows at its end as the playhead moves
    on, and begins again at a keyframe when the playhead goes back past its start or jumps far ahead.

    If the rules are the recording's own, it runs the ticks again, and has an `exact` moment for each.
    Otherwise it decodes the recording's snapshot stream, whose moments are fewer and have rounded values.
    A recording that has no such stream is run by whatever rules there are.
    """

    def __init__(self, recording: Recording) -> None:
        reader = recording._reader
        if recording._loaded is None and not reader.header.snapshots:
            raise RecordingError(f"{reader.name} has no snapshot stream: name its rules file with --game")
        self.exact = recording._same_rules or not reader.header.snapshots
        self.rules: Rules | None = None  # Today's rules, if their view can draw these moments.
        if self.exact or recording._same_fields:
            self.rules = recording._loaded
        self.schema = self.rules.schema if self.rules else reader.schema
        self.crash: GameCrash | None = None  # Where today's rules raised, though the recording goes on.
        self._recording = recording
        self._kept: list[Moment] = []
        self._kept_bytes = 0
        self._upcoming: Iterator[Moment] = iter(())  # The moments after the last that is kept.
        self._restart(recording.first_tick)

    def around(self, tick: int) -> tuple[Moment, Moment | None]:
        """Return the last moment up to that tick, and the one after it, if there is one.

        A tick before the first moment gets the first.
        """
        tick = max(tick, self._recording.first_tick)
        if tick < self._kept[0].tick or self._is_far_ahead(tick):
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
        keyframe_tick, _ = self._keyframe_before(tick)
        return keyframe_tick > near_tick

    def _keyframe_before(self, tick: int) -> tuple[int, int]:
        """Return the tick and offset of the last keyframe from which these moments can begin."""
        reader = self._recording._reader
        if self.exact:
            return reader.cold_keyframe_before(tick)
        return reader.keyframe_before(tick)

    def _restart(self, tick: int) -> None:
        """Forget every moment, and begin again at the keyframe before that tick."""
        recording = self._recording
        keyframe_tick, offset = self._keyframe_before(tick)
        if self.exact:
            steps = recording._steps(keyframe_tick, recording.last_tick, start=offset)
            self._upcoming = (recording._moment(step, digest) for step, digest in steps)
        else:
            self._upcoming = stored_moments(recording._reader, self.schema, offset)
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
        while self._kept_bytes > KEPT_BYTES_MAX or len(self._kept) > KEPT_MOMENTS_MAX:
            if len(self._kept) <= _KEPT_MOMENTS_MIN:
                break
            self._kept_bytes -= _size_bytes(self._kept.pop(0))
        return True


def _size_bytes(moment: Moment) -> int:
    return sum(column.nbytes for table in moment._snapshot.tables for column in table.rows.values())
