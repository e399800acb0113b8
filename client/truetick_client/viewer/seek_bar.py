"""The strip that stands for the recording's ticks, with a mark wherever something happened."""

from array import array
from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pygame

from truetick.errors import RecordingError
from truetick.replay import Recording
from truetick.replay.marks import Mark, scan
from truetick.timing.clocks import Clock
from truetick.world.fields import Column
from truetick_client.viewer.style import ACCENT, DIM, REAL, TRACK, WHITE, TextPainter

HEIGHT = 18
MARKS_MAX = 1_000_000  # Of one sort. Over: the rest are not shown.
LATE_MARKS_MAX = 20  # A busy machine is a little late very often, so only the worst stretches are marked.
SCAN_NS_PER_FRAME = 4_000_000


class Stroke(NamedTuple):
    """How one sort of mark is drawn on the strip, in pixels."""

    color: str
    top: int
    width: int
    height: int


# Later sorts are drawn over earlier ones.
STROKES = {
    "event": Stroke("#5d6b92", top=13, width=1, height=5),
    "late": Stroke("#f69d50", top=0, width=1, height=6),
    "speed": Stroke("#6bd8d0", top=0, width=3, height=9),
    "load": Stroke("#f778ba", top=11, width=5, height=7),
    "leave": Stroke("#8f9bb8", top=4, width=3, height=10),
    "join": Stroke("#6cf56b", top=4, width=3, height=10),
    "damage": Stroke("#dcbdfb", top=0, width=3, height=HEIGHT),
    "bookmark": Stroke("#ffd23f", top=0, width=3, height=HEIGHT),
    "crash": Stroke("#ff5c7a", top=0, width=3, height=HEIGHT),
}


class SeekBar:
    """Maps ticks to pixels and back, and holds the recording's marks.

    The status bar calls `scan` on each frame. Each call reads for only a few milliseconds, so that a long
    recording opens at once and its marks appear as they are found.
    """

    def __init__(self, recording: Recording, ticks: tuple[int, int], box: pygame.Rect, clock: Clock) -> None:
        self.box = box
        self._clock = clock
        self._first, self._last = ticks
        self._marked_ticks = {sort: array("q") for sort in STROKES}
        self._late_stretches: list[Mark] = []  # The worst tick of each run of late ones.
        self._late_count = 0
        self._last_late_tick = -2
        self._unscanned: Iterator[Mark | None] | None = scan(recording._reader)
        self._strip = pygame.Surface(box.size)

    @property
    def scanning(self) -> bool:
        """Whether there may be marks that have not been found yet."""
        return self._unscanned is not None

    def tick_at(self, x: float) -> int:
        """Return the tick at a place on the screen. Beyond the strip's ends, it is out of range."""
        share = (x - self.box.left) / (self.box.width - 1)
        return self._first + round(share * (self._last - self._first))

    def _pixels_from_left(self, ticks: Column) -> Column:
        shares = (ticks - self._first) / max(1, self._last - self._first)
        pixels: Column = (shares * (self.box.width - 1)).astype(int)
        return pixels

    def _ticks_of(self, sort: str) -> Column:
        """Return the ticks on the strip that have that sort of mark."""
        ticks = np.array(self._marked_ticks[sort], np.int64)
        return ticks[(ticks >= self._first) & (ticks <= self._last)]

    def next_mark(self, tick: int, direction: int, sorts: Sequence[str]) -> Mark | None:
        """Return the nearest mark of those sorts after the tick, or before it if `direction` is −1."""
        candidates = []
        for sort in sorts:
            distances = (self._ticks_of(sort) - tick) * direction
            distances = distances[distances > 0]
            if len(distances):
                candidates.append((int(distances.min()), sort))
        if not candidates:
            return None
        distance, sort = min(candidates)
        return Mark(tick + distance * direction, sort)

    def scan(self) -> None:
        """Look for more marks for a short while, and put them on the strip."""
        if self._unscanned is None:
            return
        try:
            finished = self._take_marks(self._unscanned)
        except RecordingError:  # The user is told why when they play that far.
            finished = True
        if finished:
            self._unscanned = None
        self._render_strip()

    def _take_marks(self, marks: Iterator[Mark | None]) -> bool:
        """Take marks until this frame's time is used up. Return whether there are no more."""
        until_ns = self._clock.now_ns() + SCAN_NS_PER_FRAME
        for mark in marks:
            if mark is not None and mark.what == "late":
                self._note_late(mark)
            elif mark is not None and len(self._marked_ticks[mark.what]) < MARKS_MAX:
                tick = mark.tick
                if mark.what == "crash":
                    tick -= 1  # The tick that raised has no world to show.
                self._marked_ticks[mark.what].append(tick)
            if self._clock.now_ns() >= until_ns:
                return False
        return True

    def _note_late(self, mark: Mark) -> None:
        if not self._first <= mark.tick <= self._last:
            return
        self._late_count += 1
        stretches = self._late_stretches
        if stretches and mark.tick == self._last_late_tick + 1:
            stretches[-1] = max(stretches[-1], mark, key=attrgetter("value"))
        else:
            stretches[:] = nlargest(LATE_MARKS_MAX - 1, stretches, key=attrgetter("value"))
            stretches.append(mark)
        self._last_late_tick = mark.tick
        self._marked_ticks["late"] = array("q", [stretch.tick for stretch in stretches])

    def _render_strip(self) -> None:
        self._strip.fill(TRACK)
        for sort, stroke in STROKES.items():
            # Very many marks may fall on one pixel, which is drawn only once.
            marks_per_pixel = np.bincount(self._pixels_from_left(self._ticks_of(sort)))
            for x in np.flatnonzero(marks_per_pixel).tolist():
                left = max(0, x - stroke.width // 2)
                self._strip.fill(stroke.color, (left, stroke.top, stroke.width, stroke.height))

    def draw(self, screen: pygame.Surface, tick: int, real_ticks: tuple[float, float] | None) -> None:
        """Draw the strip, with the playhead on that tick, and a line over a player's real frames."""
        box = self.box
        played = int(self._pixels_from_left(np.array(tick)))
        screen.blit(self._strip, box)
        if real_ticks is not None:
            left, right = self._pixels_from_left(np.clip(real_ticks, self._first, self._last)).tolist()
            screen.fill(REAL, (box.left + left, box.top - 3, right - left + 1, 3))
        screen.fill(ACCENT, (box.left, box.bottom, played, 2))
        screen.fill(WHITE, (box.left + played - 1, box.top - 4, 2, box.height + 8))

    def draw_legend(
        self, screen: pygame.Surface, text: TextPainter, *, left: int, right: int, y: int
    ) -> None:
        """Name the sorts of mark that have been found, from the right, as far as there is space."""
        for sort, stroke in STROKES.items():
            name = sort
            if sort == "late" and self._late_count > len(self._late_stretches):
                name = f"the worst of {self._late_count:,} late ticks"
            if self._marked_ticks[sort] and right - text.label(name, DIM).width - 10 > left:
                label = text.write(screen, name, DIM, midright=(right, y))
                screen.fill(stroke.color, (label.left - 8, y - 5, 4, 10))
                right = label.left - 18
