"""The viewer's colours, and how it draws text."""

import re
import textwrap

import pygame

from truetick.text import printable
from truetick_client.app.text.font import Font
from truetick_client.app.text.lines import reads_right_to_left

BACKGROUND = "#10131c"
PANEL = "#171b28"
TRACK = "#252b3d"
EDGE = "#5a6482"
DIM = "#8f9bb8"
WHITE = "#f0f3fa"
ACCENT = "#6cb6ff"
WARNING = "#ffd23f"
WRONG = "#ff7b8e"
REAL = "#6cf56b"

LINE_HEIGHT = 18
PADDING = 10

_LABEL_CHARACTERS_MAX = 240  # Over: the rest are not drawn.
_CHARACTER_PIXELS = 7.5  # A little more than the average.
_LABELS_KEPT_MAX = 512  # Over: all are forgotten, and rendered again as they are needed.


def with_short_floats(text: str) -> str:
    """Cut the floats in a repr to six digits, since a panel is narrow."""
    return re.sub(r"(?<![\w.])\d+\.\d{7,}(?![\w.])", lambda found: f"{float(found[0]):.6g}", text)


class TextPainter:
    """Draws the viewer's text, and keeps what it has rendered, since most is the same on the next frame.

    Each `place` is a keyword of `pygame.Rect`, such as `topleft=(10, 10)`.
    """

    def __init__(self) -> None:
        self.font = Font(None, 20)
        self._labels: dict[tuple[str, str], pygame.Surface] = {}

    def label(self, text: str, color: str = WHITE) -> pygame.Surface:
        """Return a picture of the text."""
        if (text, color) not in self._labels:
            if len(self._labels) == _LABELS_KEPT_MAX:
                self._labels.clear()
            shown = printable(text[:_LABEL_CHARACTERS_MAX])
            if reads_right_to_left(shown):
                shown = "\u200e" + shown  # A player's number stays on the left of their name.
            self._labels[text, color] = self.font.render(shown, True, color)
        return self._labels[text, color]

    def write(self, screen: pygame.Surface, text: str, color: str = WHITE, **place: object) -> pygame.Rect:
        """Draw the text, and return where it went."""
        label = self.label(text, color)
        box = label.get_rect(**place)
        screen.blit(label, box)
        return box

    def wrap(self, text: str, width: int) -> list[str]:
        """Break text into lines that are about that many pixels wide at most."""
        return textwrap.wrap(text, max(1, int(width / _CHARACTER_PIXELS))) or [""]
