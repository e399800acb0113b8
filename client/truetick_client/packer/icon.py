"""Makes the icon of a Windows program from the game's `icon.png`."""

import io
import struct
from pathlib import Path

import pygame

from truetick.loading.rules import Rules
from truetick_client.launcher.look import ICON_PICTURE, load_picture, resized

_SIDE = 256  # The largest that an icon can have. Windows makes the smaller sizes from it.
_HEADER = struct.Struct("<HHH BBBBHHII")  # Of an .ico file, with the entry for its one picture.


def write_windows_icon(rules: Rules, path: Path) -> None:
    """Write nothing if the game has no icon. An .ico file is a short header and then a PNG."""
    picture = load_picture(rules, ICON_PICTURE)
    if picture is None:
        return
    square = pygame.Surface((_SIDE, _SIDE), pygame.SRCALPHA)
    place = picture.get_rect().fit(square.get_rect())
    square.blit(resized(picture, place.size), place)
    png = io.BytesIO()
    pygame.image.save(square, png, "icon.png")
    data = png.getvalue()
    # One icon, whose sides are written as 0 for 256, with no palette, one plane and 32 bits for a pixel.
    path.write_bytes(_HEADER.pack(0, 1, 1, 0, 0, 0, 0, 1, 32, len(data), _HEADER.size) + data)
