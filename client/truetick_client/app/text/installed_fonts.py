"""Finds a font on this machine for characters that a game's own font lacks."""

import unicodedata
import warnings
from contextlib import suppress
from functools import cache, lru_cache

import pygame

FONTS_OPEN_MAX = 64  # Over: the one that was opened first is closed, and opened again when it is needed.
CHOICES_KEPT_MAX = 8192  # Over: the one that was used longest ago is made again when it is needed.
_FONTS_NAMED_FOR_A_SCRIPT_MAX = 4  # Over: the rest are not tried.

# A machine may have thousands of fonts, and trying them all would freeze the game. These are the ones with
# many scripts that each system comes with, the best first, by the names that pygame gives them.
_EMOJI_FONTS = "segoeuiemoji applecoloremoji notocoloremoji notoemoji"
_WINDOWS_FONTS = (
    "segoeui microsoftyahei yugothicmedium yugothic msgothic malgungothic microsoftjhenghei simsun nirmalaui "
    "leelawadeeui ebrima gadugi microsofthimalaya mvboli segoeuisymbol segoeuihistoric tahoma"
)
_MACOS_FONTS = (
    "helvetica geezapro hiraginosansgb applesdgothicneo thonburi kohinoor arialunicode applesymbols"
)
_LINUX_FONTS = (
    "dejavusans notosans notosanscjkjp notosanscjksc sourcehansans wenquanyimicrohei wenquanyizenhei "
    "nanumgothic ipagothic droidsansfallback notosanssymbols notosanssymbols2 freesans freeserif "
    "symbola unifont"
)
_IN_NO_FONT = "\uffff"  # Unicode promises never to use it.

_open_fonts: dict[str, pygame.Font] = {}  # By file. All sizes share one, so that few files are open.


def has_all(font: pygame.Font, text: str) -> bool:
    """Return whether the font has a picture for each code point of the text."""
    # pygame has no call for this. It measures and draws a missing character as the font's empty box.
    box_metrics = font.metrics(_IN_NO_FONT)[0]
    for code_point, metrics in zip(text, font.metrics(text), strict=False):
        if metrics is None:
            return False
        if metrics == box_metrics:
            is_accent = unicodedata.category(code_point).startswith("M")  # Its box is drawn somewhere else.
            if is_accent or _pixels(font, code_point) == _pixels(font, _IN_NO_FONT):
                return False
    return True


def _pixels(font: pygame.Font, code_point: str) -> bytes | None:
    try:
        return pygame.image.tobytes(font.render(code_point, True, "white"), "RGBA")
    except pygame.error:  # It has no width.
        return None


@lru_cache(maxsize=FONTS_OPEN_MAX)
def has_one_size(file: str) -> bool:
    """Return whether a font is made of pictures that SDL cannot resize, as most fonts of emoji are."""
    return pygame.Font(file, 100).get_height() == pygame.Font(file, 200).get_height()


@lru_cache(maxsize=CHOICES_KEPT_MAX)
def file_with(text: str, *, bold: bool, emoji: bool) -> str | None:
    """Return the file of an installed font that has all of the text, or None."""
    general = f"{_WINDOWS_FONTS} {_MACOS_FONTS} {_LINUX_FONTS}".split()
    if emoji:
        names = _EMOJI_FONTS.split() + general
    else:
        names = _named_for_script(text[:1]) + general + _EMOJI_FONTS.split()
    for name in names:
        for file in _files_of(name, bold):
            with suppress(pygame.error, OSError):  # The file may be damaged.
                if has_all(opened(file), text):
                    return file
    return None


def opened(file: str) -> pygame.Font:
    """Return the font in a file. Others use it too, so set its size, script and direction each time."""
    if file in _open_fonts:
        with suppress(pygame.error):  # It raises if `pygame.font.quit` has been called since it was opened.
            _open_fonts[file].get_height()
            return _open_fonts[file]
    elif len(_open_fonts) == FONTS_OPEN_MAX:
        del _open_fonts[next(iter(_open_fonts))]
    _open_fonts[file] = pygame.Font(file)
    return _open_fonts[file]


def _named_for_script(code_point: str) -> list[str]:
    """Return such fonts as "notosanstamil" and "tamilmn" for TAMIL LETTER KA."""
    script = code_point.isalpha() and unicodedata.name(code_point, "").partition(" ")[0].lower()
    if not script:
        return []
    names = [
        name for name in _installed() if name.startswith((script, f"notosans{script}", f"lohit{script}"))
    ]
    return names[:_FONTS_NAMED_FOR_A_SCRIPT_MAX]


def _files_of(name: str, bold: bool) -> list[str]:
    """Return a family's file of this weight, and then that of the other, which may have more characters."""
    if name not in _installed():
        return []
    files = (pygame.font.match_font(name, bold=weight) for weight in (bold, not bold))
    return [file for file in dict.fromkeys(files) if file]


@cache
def _installed() -> dict[str, None]:
    """Return the names of the installed fonts, in order. The first call takes some tens of milliseconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pygame warns on a machine that has no way to list its fonts.
        return dict.fromkeys(sorted(pygame.font.get_fonts()))
