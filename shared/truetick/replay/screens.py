"""What each player's screen really showed, for the ticks on which a bookmark brought that."""

import math
from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from truetick.errors import RecordingError
from truetick.protocol.client.journal import SPAN_SECONDS
from truetick.recording.reader import UploadPlace
from truetick.replay.mispredictions import Misprediction, MispredictionFinder
from truetick.replay.moment_cache import MomentCache
from truetick.replay.moment_sources import AsItHappened
from truetick.replay.recording import Recording
from truetick.replay.redrawing import CannotRedraw, Span, redraw
from truetick.replay.tables import brief_value
from truetick.text import count

SCREENS_KEPT_MAX = 4  # Over: the one that was drawn longest ago is forgotten.
_REACH_BACK_SECONDS = SPAN_SECONDS + 5  # A span begins at a checkpoint, so it is a little longer.
_REACH_AHEAD_SECONDS = (
    3  # A bookmark is on the tick that was drawn, and the player's inputs are ahead of that.
)
_BURSTS_DESCRIBED_MAX = 4
_BURST_GAP_SECONDS = 0.5
_ROUNDING_TICKS = 1e-6


class Screen(NamedTuple):
    """One bookmark's frames, and where their predictions went wrong."""

    span: Span
    mispredictions: list[Misprediction]
    tick_rate: int

    def covers(self, tick: float) -> bool:
        frames = self.span.frames
        return bool(frames) and frames[0].tick <= tick <= frames[-1].tick + 1

    def index_at(self, tick: float) -> int:
        """Which of the frames was on the screen then."""
        return max(0, bisect_right(self.span.frames, tick + _ROUNDING_TICKS, key=attrgetter("tick")) - 1)

    def bursts(self) -> list[list[Misprediction]]:
        """Those of one field and one cause go together, for as long as they follow closely on each other.

        The bursts that a player would mind come first: those that moved something, of them the ones that
        the rules caused, and of them the longest.
        """
        bursts: list[list[Misprediction]] = []
        latest: dict[tuple[bool, bool, str], list[Misprediction]] = {}
        for wrong in self.mispredictions:
            sort = (wrong.was_corrected, wrong.input_was_late, wrong.label)
            if sort not in latest or wrong.tick - latest[sort][-1].tick > _BURST_GAP_SECONDS * self.tick_rate:
                latest[sort] = []
                bursts.append(latest[sort])
            latest[sort].append(wrong)
        return sorted(bursts, key=lambda one: (not one[0].was_corrected, one[0].input_was_late, -len(one)))

    def first_misprediction(self) -> Misprediction | None:
        """Return the start of the worst burst."""
        bursts = self.bursts()
        return bursts[0][0] if bursts else None


def describe_misprediction(wrong: Misprediction) -> str:
    cause = "an input reached the server late" if wrong.input_was_late else "the inputs were the same"
    return (
        f"{wrong.label} of {wrong.id} on tick {wrong.tick}: the client predicted "
        f"{brief_value(wrong.predicted)} and the server had {brief_value(wrong.true)}; {cause}"
    )


def describe_screen(screen: Screen | str) -> list[str]:
    """Sum up what `Screens.of` gave, in a few lines."""
    if isinstance(screen, str):
        return [screen]
    span = screen.span
    if not span.frames:
        return [f"the bookmark on tick {span.place.tick} came with no frames"]
    ticks = f"ticks {math.ceil(span.frames[0].tick)} to {math.ceil(span.frames[-1].tick)}"
    corrections = count(span.frames[-1].corrections, "correction")
    late_inputs = count(len(span.late_inputs), "late input")
    lines = [f"{ticks} have their real frames, with {corrections} and {late_inputs}"]
    for burst in screen.bursts()[:_BURSTS_DESCRIBED_MAX]:
        lines.append(f"  wrong {count(len(burst), 'time')}, first {describe_misprediction(burst[0])}")
    return lines


class Screens:
    """Draws a recording's uploads again as they are asked for, and keeps the last few."""

    def __init__(self, recording: Recording) -> None:
        self.problem: str | None = None  # Why the last call of `at` gave none, though the file has frames.
        self._recording = recording
        self._kept: dict[UploadPlace, Screen | str] = {}

    def at(self, player: int, tick: float) -> Screen | None:
        """Return the screen that covers that tick, if the player has one."""
        self.problem = None
        tick_rate = self._recording.tick_rate
        near = [
            place
            for place in self._recording._reader.uploads
            if place.player == player
            and -_REACH_AHEAD_SECONDS <= (place.tick - tick) / tick_rate <= _REACH_BACK_SECONDS
        ]
        for place in near[:SCREENS_KEPT_MAX]:
            screen = self.of(place)
            if isinstance(screen, str):
                self.problem = screen
            elif screen.covers(tick):
                self.problem = None
                return screen
        return None

    def of(self, place: UploadPlace) -> Screen | str:
        """Return that upload's screen, or why it cannot be had."""
        if place not in self._kept:
            if len(self._kept) == SCREENS_KEPT_MAX:
                del self._kept[next(iter(self._kept))]
            try:
                self._kept[place] = self._draw(place)
            except (CannotRedraw, RecordingError) as error:
                self._kept[place] = str(error)
        return self._kept[place]

    def _draw(self, place: UploadPlace) -> Screen:
        recording = self._recording
        source = AsItHappened(recording)
        if source.rules is None:
            return Screen(redraw(recording._reader, place, None), [], recording.tick_rate)
        first_tick = max(recording.first_tick, place.tick - _REACH_BACK_SECONDS * recording.tick_rate)
        finder = MispredictionFinder(MomentCache(recording, source, first_tick), recording.last_tick)
        span = redraw(recording._reader, place, source.rules, finder.on_step)
        first_drawn = span.frames[0].tick if span.frames else place.tick
        return Screen(
            span, [wrong for wrong in finder.found() if wrong.tick >= first_drawn], recording.tick_rate
        )
