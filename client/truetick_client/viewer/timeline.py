"""The strip to scrub on. Its marks are found a little at a time, so that a long recording opens at once."""

from array import array
from collections.abc import Iterator

import numpy as np
import pygame

from truetick.errors import RecordingError
from truetick.replay import Recording
from truetick.replay.marks import Mark, scan
from truetick.timing.clocks import Clock
from truetick.world.fields import Column
from truetick_client.viewer.style import ACCENT, DIM, TRACK, WHITE, Pen

MARKS_MAX = 1_000_000  # Of one sort. Over: the rest are not shown.
SCAN_NS_PER_FRAME = 4_000_000
# Each sort's colour, and the top and height of its stroke.
SORTS = {
    "event": ("#5d6b92", 13, 5),
    "late": ("#f69d50", 0, 6),
    "speed": ("#6bd8d0", 0, 9),
    "leave": ("#8f9bb8", 4, 10),
    "join": ("#6cf56b", 4, 10),
    "damage": ("#dcbdfb", 0, 18),
    "bookmark": ("#ffd23f", 0, 18),
    "crash": ("#ff5c7a", 0, 18),
}
LANDMARKS = ("leave", "join", "damage", "bookmark", "crash")
HEIGHT = 18


class Timeline:
    def __init__(self, recording: Recording, ticks: tuple[int, int], box: pygame.Rect, clock: Clock) -> None:
        self.box, self._clock = box, clock
        self._first, self._last = ticks
        self._marks = {sort: array("q") for sort in SORTS}
        self._scan: Iterator[Mark | None] | None = scan(recording._reader)
        self._strip = pygame.Surface(box.size)

    @property
    def scanning(self) -> bool:
        return self._scan is not None

    def tick_at(self, x: float) -> int:
        return self._first + round((x - self.box.left) / (self.box.width - 1) * (self._last - self._first))

    def _offsets(self, ticks: Column) -> Column:
        offsets: Column = (ticks - self._first) / max(1, self._last - self._first) * (self.box.width - 1)
        return offsets

    def _ticks(self, sort: str) -> Column:
        ticks = np.array(self._marks[sort], np.int64)
        return ticks[(ticks >= self._first) & (ticks <= self._last)]

    def next_mark(self, tick: int, way: int, sorts: tuple[str, ...]) -> tuple[int, str] | None:
        """The nearest in that direction."""
        beyond = ((sort, (self._ticks(sort) - tick) * way) for sort in sorts)
        nearest = min(
            ((int(far[far > 0].min()), sort) for sort, far in beyond if (far > 0).any()), default=None
        )
        return nearest and (tick + nearest[0] * way, nearest[1])

    def scan(self) -> None:
        if self._scan is None:
            return
        until_ns = self._clock.now_ns() + SCAN_NS_PER_FRAME
        try:
            for mark in self._scan:
                if mark and len(self._marks[mark.what]) < MARKS_MAX:
                    self._marks[mark.what].append(mark.tick - (mark.what == "crash"))
                if self._clock.now_ns() >= until_ns:
                    break
            else:
                self._scan = None
        except RecordingError:  # Playing that far will say why.
            self._scan = None
        self._strip.fill(TRACK)
        for sort, (color, top, height) in SORTS.items():
            width = 1 if sort in ("event", "late") else 3
            for x in np.flatnonzero(np.bincount(self._offsets(self._ticks(sort)).astype(int))).tolist():
                self._strip.fill(color, (max(0, x - width // 2), top, width, height))

    def draw(self, screen: pygame.Surface, tick: int) -> None:
        screen.blit(self._strip, self.box)
        x = self.box.left + int(self._offsets(np.array(tick)))
        screen.fill(ACCENT, (self.box.left, self.box.bottom, x - self.box.left, 2))
        screen.fill(WHITE, (x - 1, self.box.top - 4, 2, self.box.height + 8))

    def draw_legend(self, screen: pygame.Surface, pen: Pen, right: int, middle: int, left: int) -> None:
        for sort, (color, _, _) in SORTS.items():
            if self._marks[sort] and right - pen.label(sort, DIM).width - 10 > left:
                right = pen.write(screen, sort, DIM, midright=(right, middle)).left
                screen.fill(color, (right - 8, middle - 5, 4, 10))
                right -= 18
