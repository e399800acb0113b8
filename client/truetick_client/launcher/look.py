"""A game's look on its title screen: its name, its pictures, and the colours that follow from those."""

import logging
import math
import random
import re
import zlib
from pathlib import Path

import pygame

from truetick.loading.rules import Rules

log = logging.getLogger("truetick")

TITLE_PICTURE = "title.png"
ICON_PICTURE = "icon.png"

_MOTES = 36
_SAMPLE_SIZE = (16, 16)
_COLORFUL_MIN = 8  # A picture with no pixel as colourful as this, out of 100, is grey.


def game_title(rules: Rules) -> str:
    """Return the name of the game's class in words: "Tower Defence" for `TowerDefence`."""
    name = rules.game.__name__.removesuffix("Game")
    if name in ("", "My"):
        name = rules.identity.name
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|_", " ", name)
    return " ".join(word[:1].upper() + word[1:] for word in spaced.split())


class Look:
    """The colours, the icon and the backdrop. Make one when pygame's display is open.

    All the colours share one hue. It is that of the game's pictures, or if it has none, one that follows from
    its name.
    """

    def __init__(self, rules: Rules) -> None:
        self.title = game_title(rules)
        self.icon = load_picture(rules, ICON_PICTURE)
        self._picture = load_picture(rules, TITLE_PICTURE)
        hue = _hue_of(self._picture) or _hue_of(self.icon) or zlib.crc32(self.title.encode()) % 360
        self._hue = hue
        self.accent = pygame.Color.from_hsla(hue, 85, 72, 100)
        self.on_accent = pygame.Color.from_hsla(hue, 50, 8, 100)
        self.panel = pygame.Color.from_hsla(hue, 30, 8, 90)
        self.row = pygame.Color.from_hsla(hue, 22, 17, 100)
        self.well = pygame.Color.from_hsla(hue, 30, 5, 100)
        self.text = pygame.Color.from_hsla(hue, 30, 95, 100)
        self.dim_text = pygame.Color.from_hsla(hue, 14, 68, 100)
        self.failure = pygame.Color("#ffb0a8")
        self._backdrop = pygame.Surface((0, 0))

    def draw_backdrop(self, screen: pygame.Surface, seconds: float) -> None:
        if self._backdrop.size != screen.size:
            self._backdrop = self._make_backdrop(screen.size).convert()
        screen.blit(self._backdrop, (0, 0))
        if self._picture is None:
            self._draw_motes(screen, seconds)

    def _make_backdrop(self, size: tuple[int, int]) -> pygame.Surface:
        corners = pygame.Surface((2, 2), depth=32)
        corners.set_at((0, 0), pygame.Color.from_hsla(self._hue, 45, 7, 100))
        corners.set_at((1, 0), pygame.Color.from_hsla((self._hue + 330) % 360, 45, 11, 100))
        corners.set_at((0, 1), pygame.Color.from_hsla((self._hue + 30) % 360, 50, 20, 100))
        corners.set_at((1, 1), pygame.Color.from_hsla(self._hue, 50, 27, 100))
        backdrop = pygame.transform.smoothscale(corners, size)
        if self._picture is not None:
            # The largest part of the picture that has the screen's shape.
            part = backdrop.get_rect().fit(self._picture.get_rect()).clip(self._picture.get_rect())
            backdrop.blit(resized(self._picture.subsurface(part), size), (0, 0))
        return backdrop

    def _draw_motes(self, screen: pygame.Surface, seconds: float) -> None:
        """Specks of light that drift upwards."""
        dice = random.Random(0)
        for _ in range(_MOTES):
            nearness = dice.uniform(0.2, 1)
            x = dice.random() + 0.01 * math.sin(seconds * nearness + dice.uniform(0, math.tau))
            y = (dice.random() - seconds * nearness * 0.02) % 1
            place = (int(x * screen.width), int(y * screen.height))
            behind = self._backdrop.get_at((pygame.math.clamp(place[0], 0, screen.width - 1), place[1]))
            color = behind.lerp(self.accent, 0.5 * nearness * math.sin(y * math.pi))
            pygame.draw.aacircle(screen, color, place, 1 + nearness * screen.height / 200)


def resized(picture: pygame.Surface, size: tuple[int, int]) -> pygame.Surface:
    """A picture that must grow to twice its size or more is taken to be pixel art, and is kept sharp."""
    if size[0] >= 2 * picture.width:
        return pygame.transform.scale(picture, size)
    return pygame.transform.smoothscale(picture, size)


def load_picture(rules: Rules, file_name: str) -> pygame.Surface | None:
    """Return the picture of that name beside the rules, with 32 bits for a pixel. It needs no window."""
    if not rules.files:
        return None
    path: Path = rules.files[0].with_name(file_name)
    if not path.is_file():
        return None
    try:
        loaded = pygame.image.load(path)
    except (OSError, pygame.error) as error:
        log.warning("the title screen does without %s: %s", path, error)
        return None
    picture = pygame.Surface(loaded.size, pygame.SRCALPHA)
    picture.blit(loaded)
    return picture


def _hue_of(picture: pygame.Surface | None) -> float | None:
    """The hue of the picture's most colourful part."""
    if picture is None:
        return None
    sample = pygame.transform.smoothscale(picture, _SAMPLE_SIZE)
    pixels = [sample.get_at((x, y)) for x in range(sample.width) for y in range(sample.height)]
    best = max(pixels, key=_colorfulness)
    if _colorfulness(best) < _COLORFUL_MIN:
        return None
    return best.hsva[0] or 360


def _colorfulness(color: pygame.Color) -> float:
    _, saturation, value, alpha = color.hsva
    return saturation * value * alpha / 100**2
