"""A panel that shows rows of text, which can be scrolled and clicked."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pygame

from truetick_client.viewer.style import (
    ACCENT,
    DIM,
    EDGE,
    LINE_HEIGHT,
    PADDING,
    PANEL,
    TRACK,
    WHITE,
    TextPainter,
)

_TITLE_HEIGHT = LINE_HEIGHT + 6
_WHEEL_ROWS = 3
_SCROLL_BAR_WIDTH = 4


class Row(NamedTuple):
    """A name with a value beside it. A row with no name has the panel's whole width for its value."""

    name: str | None
    value: str = ""
    color: str = WHITE
    on_click: Callable[[], object] | None = None
    is_chosen: bool = False


class Rows(NamedTuple):
    """Rows that are made only when they are shown, since there may be a million."""

    length: int
    at: Callable[[int], Row]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Rows":
        return cls(len(rows), rows.__getitem__)

    @classmethod
    def joined(cls, parts: Iterable["Rows"]) -> "Rows":
        kept = list(parts)

        def at(index: int) -> Row:
            for part in kept:
                if index < part.length:
                    return part.at(index)
                index -= part.length
            raise IndexError(index)

        return cls(sum(part.length for part in kept), at)


class ListPanel:
    """Remembers how far it is scrolled, and the rows that it last showed."""

    def __init__(self, box: pygame.Rect, text: TextPainter, names_width: int) -> None:
        self.box = box
        self.title = ""
        self.shown: list[Row] = []
        self.values_width = box.width - names_width - 2 * PADDING
        self._text = text
        self._names_width = names_width
        self._first = 0
        self._length = 0
        self._followed: object = None

    @property
    def _room(self) -> int:
        """How many rows fit."""
        return max(1, (self.box.height - _TITLE_HEIGHT) // LINE_HEIGHT)

    def follow(self, subject: object, index: int) -> None:
        """Bring that row into sight, but only when the subject is new, so that the user can scroll away."""
        if subject != self._followed:
            self._followed = subject
            self._first = min(max(self._first, index - self._room + 1), index)

    def scroll(self, notches_up: int) -> None:
        self._first -= notches_up * _WHEEL_ROWS

    def click(self, place: tuple[int, int]) -> None:
        x, y = place
        if x >= self.box.right - 3 * _SCROLL_BAR_WIDTH and self._length > self._room:
            self._first = round((y - self.box.top) / self.box.height * self._length - self._room / 2)
            return
        index = (y - self.box.top - _TITLE_HEIGHT) // LINE_HEIGHT
        if 0 <= index < len(self.shown):
            on_click = self.shown[index].on_click
            if on_click:
                on_click()

    def row_box(self, index: int) -> pygame.Rect:
        """Where one of the `shown` rows is."""
        top = self.box.top + _TITLE_HEIGHT + index * LINE_HEIGHT
        return pygame.Rect(self.box.left, top, self.box.width, LINE_HEIGHT)

    def draw(self, screen: pygame.Surface, title: str, rows: Rows) -> None:
        self.title = title
        self._length = rows.length
        self._first = max(0, min(self._first, rows.length - self._room))
        self.shown = [
            rows.at(index) for index in range(self._first, min(rows.length, self._first + self._room))
        ]

        box = self.box
        screen.fill(PANEL, box)
        screen.set_clip(box)
        self._text.write(screen, title, ACCENT, topleft=(box.left + PADDING, box.top + 5))
        for index, row in enumerate(self.shown):
            self._draw_row(screen, row, self.row_box(index))
        if rows.length > self._room:
            top = box.top + box.height * self._first // rows.length
            height = max(8, box.height * self._room // rows.length)
            screen.fill(EDGE, (box.right - _SCROLL_BAR_WIDTH, top, _SCROLL_BAR_WIDTH, height))
        screen.set_clip(None)

    def _draw_row(self, screen: pygame.Surface, row: Row, box: pygame.Rect) -> None:
        if row.is_chosen:
            screen.fill(TRACK, box)
        left = box.left + PADDING
        if row.name is not None:
            name_box = self._text.write(screen, row.name, DIM, midleft=(left, box.centery))
            left = max(left + self._names_width, name_box.right + PADDING)
        self._text.write(screen, row.value, row.color, midleft=(left, box.centery))
