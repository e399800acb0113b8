"""A font for text that players wrote, which may be in any script and hold anything."""

import pygame
from pygame.typing import ColorLike, FileLike

from truetick_client.app.text.installed_fonts import has_all
from truetick_client.app.text.lines import DRAWN_CHARACTERS_MAX
from truetick_client.app.text.painting import paint

PIXELS_KEPT_MAX = 2_000_000  # Of the lines that one font has drawn. Over: all are drawn again when needed.
LINES_KEPT_MAX = 512  # Over: the same.

_FIRST_ACCENT = "\u0300"  # Before this, each code point is a whole character that reads from left to right.


class Font:
    """Draws one line of any text, such as a player's name. Use it as you would a `pygame.Font`.

    Characters that the font's file lacks are taken from the fonts that are installed on the player's machine.
    Scripts such as Arabic are joined, and run from right to left. No text makes it raise.
    """

    def __init__(self, file: FileLike | None = None, size: int = 20) -> None:
        """`file` and `size` are as for `pygame.Font`. With no file, it is pygame's own font."""
        self._font = pygame.Font(file, size)
        self._lines: dict[tuple[str, bool, int], pygame.Surface] = {}
        self._pixels_kept = 0

    def render(
        self, text: str, antialias: bool, color: ColorLike, bgcolor: ColorLike | None = None
    ) -> pygame.Surface:
        """Return a new picture of the text. A line break is drawn as a space."""
        if self._is_plain(text):
            return self._font.render(text, antialias, color, bgcolor)
        line = self._line(text, antialias, pygame.Color(color))
        if bgcolor is None:
            return line.copy()
        picture = pygame.Surface(line.size)
        picture.fill(bgcolor)
        picture.blit(line)
        return picture

    def size(self, text: str) -> tuple[int, int]:
        """Return the width and height of the picture that `render` would make."""
        if self._is_plain(text):
            return self._font.size(text)
        return self._line(text, True, pygame.Color("white")).size

    def get_height(self) -> int:
        """Return the height of a line. One with tall letters from another font can be a little higher."""
        return self._font.get_height()

    def get_linesize(self) -> int:
        """Return the distance from one line of text to the next."""
        return self._font.get_linesize()

    def get_ascent(self) -> int:
        """Return the distance from the top of a line to where its letters stand."""
        return self._font.get_ascent()

    def _is_plain(self, text: str) -> bool:
        """Return whether pygame can draw the text as it is."""
        if not 0 < len(text) <= DRAWN_CHARACTERS_MAX or not text.isprintable():
            return False
        if not text.isascii() and (max(text) >= _FIRST_ACCENT or not has_all(self._font, text)):
            return False
        return self._font.size(text)[0] > 0

    def _line(self, text: str, antialias: bool, color: pygame.Color) -> pygame.Surface:
        text = text[:DRAWN_CHARACTERS_MAX]
        key = (text, antialias, int(color))
        if key not in self._lines:
            line = paint(self._font, text, antialias, color)
            pixels = line.width * line.height
            if len(self._lines) == LINES_KEPT_MAX or self._pixels_kept + pixels > PIXELS_KEPT_MAX:
                self._lines.clear()
                self._pixels_kept = 0
            self._lines[key] = line
            self._pixels_kept += pixels
        return self._lines[key]
