"""The viewer's colours, and how it draws text and panels."""

from collections.abc import Sequence
from typing import NamedTuple

import pygame

from truetick.text import printable
from truetick_client.app.text.font import Font
from truetick_client.app.text.lines import reads_right_to_left

Lines = Sequence[tuple[str, str]]  # Each is a name, and the value beside it.

BACKGROUND = "#10131c"
TRACK = "#252b3d"
EDGE = "#5a6482"
DIM = "#8f9bb8"
WHITE = "#f0f3fa"
ACCENT = "#6cb6ff"
WARNING = "#ffd23f"

LINE_HEIGHT = 18
PADDING = 10

_LABEL_CHARACTERS_MAX = 160  # Over: the rest are not drawn.
_LABELS_KEPT_MAX = 512  # Over: all are forgotten, and rendered again as they are needed.


class PanelColumn(NamedTuple):
    """Some of a panel's lines, and the pixels that their names and their values need."""

    lines: Lines
    names_width: int
    values_width: int


class TextPainter:
    """Draws the viewer's text, and keeps what it has rendered, since most is the same on the next frame.

    Each `place` is a keyword of `pygame.Rect`, such as `topleft=(10, 10)`.
    """

    def __init__(self) -> None:
        self._font = Font(None, 20)
        self._labels: dict[tuple[str, str], pygame.Surface] = {}

    def label(self, text: str, color: str = WHITE) -> pygame.Surface:
        """Return a picture of the text."""
        if (text, color) not in self._labels:
            if len(self._labels) == _LABELS_KEPT_MAX:
                self._labels.clear()
            shown = printable(text[:_LABEL_CHARACTERS_MAX])
            if reads_right_to_left(shown):
                shown = "\u200e" + shown  # A player's number stays on the left of their name.
            self._labels[text, color] = self._font.render(shown, True, color)
        return self._labels[text, color]

    def write(self, screen: pygame.Surface, text: str, color: str = WHITE, **place: object) -> pygame.Rect:
        """Draw the text, and return where it went."""
        label = self.label(text, color)
        box = label.get_rect(**place)
        screen.blit(label, box)
        return box

    def panel(self, screen: pygame.Surface, title: str, lines: Lines, **place: object) -> None:
        """Draw names beside values, under a title. Lines that do not fit go on in another column."""
        rows_that_fit = (screen.height - 4 * PADDING) // LINE_HEIGHT - 1
        rows = min(len(lines), max(1, rows_that_fit))
        columns = self._split_into_columns(lines, max(1, rows))

        title_width = self.label(title, ACCENT).width + PADDING
        columns_width = sum(column.names_width + column.values_width for column in columns)
        width = max(title_width, columns_width) + PADDING
        height = (rows + 1) * LINE_HEIGHT + 2 * PADDING - 4
        panel = pygame.Surface((width, height), pygame.SRCALPHA)
        pygame.draw.rect(panel, (10, 12, 20, 235), panel.get_rect(), border_radius=6)
        pygame.draw.rect(panel, EDGE, panel.get_rect(), 1, border_radius=6)

        self.write(panel, title, ACCENT, topleft=(PADDING, PADDING))
        left = PADDING
        for column in columns:
            for row, (name, value) in enumerate(column.lines, start=1):
                top = PADDING + row * LINE_HEIGHT
                self.write(panel, name, DIM, topleft=(left, top))
                self.write(panel, value, WHITE, topleft=(left + column.names_width, top))
            left += column.names_width + column.values_width
        screen.blit(panel, panel.get_rect(**place))

    def _split_into_columns(self, lines: Lines, rows: int) -> list[PanelColumn]:
        columns = []
        for start in range(0, len(lines), rows):
            column_lines = lines[start : start + rows]
            names_width = max(self.label(name, DIM).width for name, _ in column_lines)
            values_width = max(self.label(value, WHITE).width for _, value in column_lines)
            columns.append(PanelColumn(column_lines, names_width + PADDING, values_width + PADDING))
        return columns
