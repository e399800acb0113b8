"""The moments near a playhead, kept so that stepping and playing backwards need not run them again."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from truetick.errors import GameCrash, RecordingError
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.stored import stored_moments

KEPT_BYTES_MAX = 2**28
KEPT_MOMENTS_MAX = 4096
_NEAR_SECONDS = 1  # With a keyframe further ahead than this, starting again from it is quicker.
_tick = attrgetter("tick")


class Reel:
    """Runs the ticks again if the rules are the recording's own, and otherwise plays its snapshot stream."""

    def __init__(self, recording: Recording) -> None:
        reader, rules = recording._reader, recording._loaded
        if rules is None and not reader.header.snapshots:
            raise RecordingError(f"{reader.name} has no snapshot stream: name its rules file with --game")
        self.exact = recording._same_rules or not reader.header.snapshots
        self.rules = rules if self.exact or recording._same_fields else None  # Those whose view can draw it.
        self.schema = self.rules.schema if self.rules else reader.schema
        self.crash: GameCrash | None = None  # Where today's rules raised, though the recording goes on.
        self._recording = recording
        self._kept: list[Moment] = []
        self._kept_bytes = 0
        self._source: Iterator[Moment] = iter(())
        self._restart(recording.first_tick)

    def around(self, tick: int) -> tuple[Moment, Moment | None]:
        """The last moment up to that tick, and the one after it. Before the first, the first."""
        recording, tick = self._recording, max(tick, self._recording.first_tick)
        ticks = recording._reader.index.ticks
        keyframe = ticks[max(0, bisect_right(ticks, tick) - 1)] if ticks else 0
        if tick < self._kept[0].tick or keyframe > self._kept[-1].tick + _NEAR_SECONDS * recording.tick_rate:
            self._restart(tick)
        while self._kept[-1].tick <= tick and self._pull():
            pass
        place = max(1, bisect_right(self._kept, tick, key=_tick))
        return self._kept[place - 1], self._kept[place] if place < len(self._kept) else None

    def between(self, after: int, through: int) -> list[Moment]:
        """Those of the kept moments that may hold something which happened in that range."""
        low, high = (bisect_right(self._kept, tick, key=_tick) for tick in (after, through))
        return self._kept[low : high + 1]

    def _restart(self, tick: int) -> None:
        recording = self._recording
        first, offset = recording._reader.keyframe_before(tick)
        if self.exact:
            steps = recording._steps(first, recording.last_tick, start=offset)
            self._source = (recording._moment(*step) for step in steps)
        else:
            self._source = stored_moments(recording._reader, self.schema, offset)
        self._kept, self._kept_bytes, self.crash = [], 0, None
        if not self._pull():
            raise self.crash or RecordingError(
                f"{recording.path} is damaged: it has no keyframe to start from"
            )

    def _pull(self) -> bool:
        try:
            moment = next(self._source, None)
        except GameCrash as crash:
            self.crash, moment = crash, None
        if moment is None:
            return False
        self._kept.append(moment)
        self._kept_bytes += _size_bytes(moment)
        while len(self._kept) > 2 and (
            self._kept_bytes > KEPT_BYTES_MAX or len(self._kept) > KEPT_MOMENTS_MAX
        ):
            self._kept_bytes -= _size_bytes(self._kept.pop(0))
        return True


def _size_bytes(moment: Moment) -> int:
    return sum(column.nbytes for update in moment._snapshot.tables for column in update.rows.values())
