"""The arena's pictures. All are drawn by code, once, and kept."""

import math
import random
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pygame

from truetick.games.arena import HEIGHT, PICKUP_RADIUS, WIDTH, Power

Color = pygame.Color
Place = Sequence[float] | pygame.Vector2

SIZE = (1280, 720)
WHITE, DIM, INK, SHIELD = Color("#f2f6ff"), Color("#8593b3"), Color("#070a14"), Color("#8fd8ff")
EDGE = Color("#4f7cff")
POWER_COLORS = {Power.REPAIR: Color("#5cf29a"), Power.SHIELD: SHIELD, Power.SPREAD: Color("#ffc457")}
_PILOTS = [
    "35d6ff",
    "ff5c7a",
    "ffd23f",
    "6cf56b",
    "c58bff",
    "ff9447",
    "ff7be5",
    "3ff2c8",
    "7d9bff",
    "d7f75b",
    "ffb3a1",
    "e8eeff",
]
_GRID = 100


def pilot_color(number: int) -> Color:
    return Color(f"#{_PILOTS[number % len(_PILOTS)]}")


def stamp(screen: pygame.Surface, picture: pygame.Surface, middle: Place, flags: int = 0) -> None:
    screen.blit(picture, picture.get_rect(center=(round(middle[0]), round(middle[1]))), special_flags=flags)


def shine(screen: pygame.Surface, color: Color, radius: int, middle: Place, strength: float = 0.55) -> None:
    picture = glow(int(color), radius, int(strength * 8 + 0.5))
    screen.blit(picture, (middle[0] - radius, middle[1] - radius), None, pygame.BLEND_RGB_ADD)


@lru_cache(maxsize=2048)
def glow(color: int, radius: int, eighths: int) -> pygame.Surface:
    """A soft spot of light, to be added to what is under it."""
    axis = np.linspace(-1, 1, 2 * radius)
    light = np.clip(1 - np.hypot(axis[:, None], axis), 0, 1) ** 2 * eighths / 8
    return pygame.surfarray.make_surface(
        (light[..., None] * Color(color)[:3]).clip(0, 255).astype(np.uint8)
    ).convert()


def ship(color: Color, aim: float) -> pygame.Surface:
    return _turned_ship(tuple(color), round(math.degrees(aim) / 3) * 3)


@lru_cache(maxsize=2048)
def _turned_ship(rgb: tuple[int, ...], degrees: int) -> pygame.Surface:
    return pygame.transform.rotozoom(_ship(rgb), -degrees, 0.5)


@lru_cache(maxsize=32)
def _ship(rgb: tuple[int, ...]) -> pygame.Surface:
    """At twice its size, pointing right."""
    color, picture = Color(rgb), pygame.Surface((100, 100), pygame.SRCALPHA)
    picture.fill((*rgb[:3], 0))
    hull = [(96, 50), (46, 30), (14, 14), (24, 40), (16, 50), (24, 60), (14, 86), (46, 70)]
    pygame.draw.polygon(picture, color.lerp(INK, 0.6), hull)
    pygame.draw.polygon(picture, color.lerp(INK, 0.15), [(96, 50), (34, 38), (24, 50), (34, 62)])
    pygame.draw.polygon(picture, color.lerp(WHITE, 0.35), hull, 4)
    pygame.draw.ellipse(picture, WHITE, (48, 44, 22, 12))
    return picture


@lru_cache(maxsize=128)
def rock(seed: int, radius: int) -> pygame.Surface:
    """Facets lit from the upper left. It is nearly round, because that is how it collides."""
    dice, side = random.Random(seed), 4 * radius + 24
    picture, middle = pygame.Surface((side, side), pygame.SRCALPHA), pygame.Vector2(side / 2)
    picture.fill((*EDGE[:3], 0))
    count = 9 + radius // 14
    rays = [
        pygame.Vector2(2 * radius, 0).rotate((n + dice.uniform(-0.25, 0.25)) * 360 / count)
        for n in range(count)
    ]
    outer = [middle + ray * dice.uniform(0.98, 1.04) for ray in rays]
    inner = [middle + ray.rotate(8) * dice.uniform(0.45, 0.7) - (radius / 6, radius / 6) for ray in rays]
    for n, ray in enumerate(rays):
        lit = (1 - ray.normalize().dot((0.7, 0.7))) / 2 * dice.uniform(0.75, 1)
        facet = [outer[n - 1], outer[n], inner[n], inner[n - 1]]
        pygame.draw.polygon(picture, Color("#111830").lerp("#3a4c82", lit), facet)
    pygame.draw.polygon(picture, "#27345c", inner)
    pygame.draw.polygon(picture, "#5d76c4", outer, 4)
    return pygame.transform.smoothscale_by(picture, 0.5).convert_alpha()


@lru_cache(maxsize=len(Power))
def pickup(power: Power) -> pygame.Surface:
    color, picture = POWER_COLORS[power], pygame.Surface((128, 128), pygame.SRCALPHA)
    picture.fill((*color[:3], 0))
    pygame.draw.circle(picture, color.lerp(INK, 0.8), (64, 64), 62)
    pygame.draw.circle(picture, color, (64, 64), 62, 8)
    if power is Power.REPAIR:
        pygame.draw.rect(picture, color, (54, 30, 20, 68))
        pygame.draw.rect(picture, color, (30, 54, 68, 20))
    elif power is Power.SHIELD:
        pygame.draw.polygon(picture, color, [(64, 28), (94, 40), (90, 76), (64, 102), (38, 76), (34, 40)])
    else:
        for tip in ((32, 42), (64, 26), (96, 42)):
            pygame.draw.line(picture, color, (64, 100), tip, 12)
    return pygame.transform.smoothscale(picture, (2 * PICKUP_RADIUS + 4,) * 2)


@lru_cache(maxsize=8)
def font(size: int) -> pygame.Font:
    return pygame.font.Font(None, size)


@lru_cache(maxsize=512)
def _lettering(words: str, size: int, color: tuple[int, ...]) -> pygame.Surface:
    return font(size).render("".join(c if c.isprintable() else " " for c in words) or " ", True, color)


def write(
    screen: pygame.Surface, words: str, size: int, color: Color, **anchor: tuple[float, float]
) -> pygame.Rect:
    picture = _lettering(words, size, tuple(color))
    return screen.blit(picture, picture.get_rect(**anchor))


def panel(screen: pygame.Surface, rect: pygame.Rect) -> None:
    screen.blit(_panel(rect.size), rect)


@lru_cache(maxsize=32)
def _panel(size: tuple[int, int]) -> pygame.Surface:
    picture = pygame.Surface(size, pygame.SRCALPHA)
    pygame.draw.rect(picture, (8, 12, 26, 205), picture.get_rect(), border_radius=8)
    pygame.draw.rect(picture, (70, 92, 160, 130), picture.get_rect(), 1, border_radius=8)
    return picture


class Backdrop:
    """A far nebula that drifts slowly, and the floor's grid and walls."""

    def __init__(self) -> None:
        for cache in (font, glow, rock):  # What they hold belongs to one window.
            cache.cache_clear()
        dice = random.Random(4)
        self._sky = pygame.Surface((SIZE[0] + WIDTH // 4, SIZE[1] + HEIGHT // 3)).convert()
        self._sky.fill(INK)
        width, height = self._sky.size
        for tint in ("#1d2a78", "#40185e", "#0f4056", "#1d2a78", "#4a1745", "#122f66", "#2a1c6b"):
            cloud = pygame.transform.smoothscale_by(glow(int(Color(tint)), 120, 4), dice.uniform(3.5, 5.5))
            stamp(self._sky, cloud, (dice.uniform(0, width), dice.uniform(0, height)), pygame.BLEND_RGB_ADD)
        for _ in range(520):
            light = dice.random() ** 3
            place = (dice.uniform(0, width), dice.uniform(0, height))
            shine(self._sky, Color("#cfdcff"), 2 + round(light * 2), place, 0.9 + light)

    def draw(self, screen: pygame.Surface, corner: pygame.Vector2) -> None:
        screen.blit(self._sky, -(corner + pygame.Vector2(400)) / 4)
        floor = pygame.Rect(-round(corner.x), -round(corner.y), WIDTH, HEIGHT)
        lines = [(x, floor.top, 1, HEIGHT) for x in range(floor.left, floor.right, _GRID)]
        lines += [(floor.left, y, WIDTH, 1) for y in range(floor.top, floor.bottom, _GRID)]
        for line in lines:
            screen.fill((9, 13, 26), screen.get_rect().clip(line), pygame.BLEND_RGB_ADD)
        for spread, share in ((8, 0.85), (5, 0.65), (2, 0.0)):
            pygame.draw.rect(screen, EDGE.lerp(INK, share), floor.inflate(2 * spread, 2 * spread), 3)
