"""Paints a line of text in parts, each from a font that has its characters."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pygame

from truetick_client.app.text import installed_fonts
from truetick_client.app.text.characters import is_emoji, visible_part
from truetick_client.app.text.lines import one_line
from truetick_client.app.text.runs import NO_SCRIPT, Run, runs_of

_PYGAMES_FONT = "FreeSans"  # It has a few Arabic letters, but cannot join them.
# It has these letters of Serbian, Kazakh and other languages only as the Russian letters that they resemble.
_WRONG_IN_PYGAMES_FONT = re.compile("[ЂЉЊЋЏђљњћџ\u048c-\u048f\u0492-\u04cc]")


class _Piece(NamedTuple):
    """A picture of a part of a line."""

    picture: pygame.Surface
    top: int  # How far it is below the top of an ordinary line. Tall letters make it negative.


def paint(own: pygame.Font, text: str, antialias: bool, color: pygame.Color) -> pygame.Surface:
    """Return a picture of any text. `own` is the game's font, which is used wherever it can be."""
    return _join(own, list(_pieces(own, text, antialias, color)))


def _pieces(own: pygame.Font, text: str, antialias: bool, color: pygame.Color) -> Iterator[_Piece]:
    """Yield a picture for each part of the text that has one font, from left to right."""
    # Fonts have "é" more often than they have an accent to put on "e".
    for run in runs_of(unicodedata.normalize("NFC", one_line(text))):
        parts = _split_by_font(own, run)
        for file, part in reversed(parts) if run.right_to_left else parts:
            # pygame refuses text that has no width, such as a lone accent. There is then nothing to draw.
            with suppress(pygame.error, OSError):
                yield _piece(own, file, part, run, antialias, color)


def _split_by_font(own: pygame.Font, run: Run) -> list[tuple[str | None, str]]:
    """Return the parts of a run, each with the file of its font. None stands for our own font."""
    if run.script != NO_SCRIPT:  # Letters join only if they are from one font.
        word = "".join(run.characters)
        if own.name != _PYGAMES_FONT and installed_fonts.has_all(own, visible_part(word)):
            return [(None, word)]
        file = installed_fonts.file_with(visible_part(word), bold=_is_bold(own), emoji=False)
        if file is not None:
            return [(file, word)]
    return [(file, "".join(part)) for file, part in groupby(run.characters, partial(_file_for, own))]


def _file_for(own: pygame.Font, text: str) -> str | None:
    """Return the installed font to draw the text with, or None if ours has it or no other does."""
    needed = visible_part(text)
    emoji = is_emoji(text)
    is_wrong = own.name == _PYGAMES_FONT and _WRONG_IN_PYGAMES_FONT.match(text)
    if not needed or (not emoji and not is_wrong and installed_fonts.has_all(own, needed)):
        return None
    return installed_fonts.file_with(needed, bold=_is_bold(own), emoji=emoji)


def _is_bold(font: pygame.Font) -> bool:
    return "bold" in font.style_name.lower()


def _piece(
    own: pygame.Font, file: str | None, text: str, run: Run, antialias: bool, color: pygame.Color
) -> _Piece:
    font = own
    if file is not None:
        font = installed_fonts.opened(file)
        if font.point_size != own.point_size:
            font.point_size = own.point_size
        if installed_fonts.has_one_size(file):
            picture = font.render(text, True, color)
            picture = pygame.transform.smoothscale_by(picture, own.get_height() / picture.height)
            return _Piece(picture, 0)
    _set_shaping(font, run.script, run.right_to_left)
    try:
        picture = font.render(text, antialias, color)
    finally:
        _set_shaping(font, NO_SCRIPT, False)
    # SDL moves the text down in its picture if a letter, such as Й, is taller than the font says.
    letter_tops = [metrics[3] for metrics in font.metrics(text) if metrics]
    return _Piece(picture, own.get_ascent() - max([font.get_ascent(), *letter_tops]))


def _join(own: pygame.Font, pieces: list[_Piece]) -> pygame.Surface:
    """Put the pieces side by side. The line grows for tall letters, but not for a tower of accents."""
    height = own.get_height()
    inks = [piece.picture.get_bounding_rect().move(0, piece.top) for piece in pieces]
    top = max(-height // 2, min([0, *(ink.top for ink in inks if ink)]))
    bottom = min(height + height // 2, max([height, *(ink.bottom for ink in inks if ink)]))
    line = pygame.Surface((sum(piece.picture.width for piece in pieces), bottom - top), pygame.SRCALPHA)
    left = 0
    for piece in pieces:
        line.blit(piece.picture, (left, piece.top - top))
        left += piece.picture.width
    return line


def _set_shaping(font: pygame.Font, script: str, right_to_left: bool) -> None:
    with suppress(pygame.error):  # An SDL_ttf that was built without HarfBuzz draws each letter by itself.
        font.set_script(script)
        font.set_direction(pygame.DIRECTION_RTL if right_to_left else pygame.DIRECTION_LTR)
