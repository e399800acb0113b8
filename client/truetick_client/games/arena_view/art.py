"""The arena's pictures. All are drawn by code the first time that they are needed, and then kept.

Shapes are drawn larger than they are shown and then scaled down, which smooths their edges.
"""

import math
import random
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pygame

from truetick.games.arena import HEIGHT, PICKUP_RADIUS, WIDTH, Power
from truetick_client import Font

Color = pygame.Color
Place = Sequence[float] | pygame.Vector2

SIZE = (1280, 720)
WHITE = Color("#f2f6ff")
DIM = Color("#8593b3")
INK = Color("#070a14")
SHIELD = Color("#8fd8ff")
DANGER = Color("#ff5c7a")
EDGE = Color("#4f7cff")
POWER_COLORS = {Power.REPAIR: Color("#5cf29a"), Power.SHIELD: SHIELD, Power.SPREAD: Color("#ffc457")}
_PILOT_COLORS = [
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
_GRID_SPACING = 100
_GLOW_LEVELS = 8  # A glow has only this many strengths, so that few pictures need to be kept.
_SHIP_TURN_DEGREES = 3  # A ship is drawn only at multiples of this angle, for the same reason.


def pilot_color(number: int) -> Color:
    return Color(f"#{_PILOT_COLORS[number % len(_PILOT_COLORS)]}")


def blit_centered(screen: pygame.Surface, picture: pygame.Surface, middle: Place, flags: int = 0) -> None:
    box = picture.get_rect(center=(round(middle[0]), round(middle[1])))
    screen.blit(picture, box, special_flags=flags)


def add_glow(
    screen: pygame.Surface, color: Color, radius: int, middle: Place, strength: float = 0.55
) -> None:
    """Brighten the screen with a soft spot of light. At a `strength` of 1, its middle adds all of `color`."""
    level = int(strength * _GLOW_LEVELS + 0.5)
    picture = _glow(int(color), radius, level)
    screen.blit(picture, (middle[0] - radius, middle[1] - radius), None, pygame.BLEND_RGB_ADD)


@lru_cache(maxsize=2048)
def _glow(color: int, radius: int, level: int) -> pygame.Surface:
    """Return a spot that fades to black. The colour is an int because a `Color` cannot be a cache's key."""
    axis = np.linspace(-1, 1, 2 * radius)
    distance_from_middle = np.hypot(axis[:, None], axis)
    brightness = np.clip(1 - distance_from_middle, 0, 1) ** 2 * level / _GLOW_LEVELS
    pixels = (brightness[..., None] * Color(color)[:3]).clip(0, 255).astype(np.uint8)
    return pygame.surfarray.make_surface(pixels).convert()


def _canvas(side: int, edge_color: Color) -> pygame.Surface:
    """Return a clear square. Scaling blends a shape's edge with the clear pixels, so they get its colour."""
    picture = pygame.Surface((side, side), pygame.SRCALPHA)
    picture.fill((*edge_color[:3], 0))
    return picture


def ship(color: Color, aim: float) -> pygame.Surface:
    degrees = round(math.degrees(aim) / _SHIP_TURN_DEGREES) * _SHIP_TURN_DEGREES
    return _turned_ship(tuple(color), degrees)


@lru_cache(maxsize=2048)
def _turned_ship(rgb: tuple[int, ...], degrees: int) -> pygame.Surface:
    return pygame.transform.rotozoom(_ship(rgb), -degrees, 0.5)


@lru_cache(maxsize=32)
def _ship(rgb: tuple[int, ...]) -> pygame.Surface:
    """Return a ship at twice its size, pointing right."""
    color = Color(rgb)
    picture = _canvas(100, color)
    hull = [(96, 50), (46, 30), (14, 14), (24, 40), (16, 50), (24, 60), (14, 86), (46, 70)]
    pygame.draw.polygon(picture, color.lerp(INK, 0.6), hull)
    pygame.draw.polygon(picture, color.lerp(INK, 0.15), [(96, 50), (34, 38), (24, 50), (34, 62)])
    pygame.draw.polygon(picture, color.lerp(WHITE, 0.35), hull, 4)
    pygame.draw.ellipse(picture, WHITE, (48, 44, 22, 12))
    return picture


@lru_cache(maxsize=128)
def rock(seed: int, radius: int) -> pygame.Surface:
    """Return a rock: a flat top, with a ring of facets round it that are lit from the upper left.

    It is nearly round, because it collides as a circle. The same seed always gives the same shape.
    """
    rng = random.Random(seed)
    side = 4 * radius + 24
    picture = _canvas(side, EDGE)
    middle = pygame.Vector2(side / 2)

    # Each ray from the middle gives one corner of the outline, and one of the top.
    corners = 9 + radius // 14
    rays = []
    for n in range(corners):
        degrees = (n + rng.uniform(-0.25, 0.25)) * 360 / corners
        rays.append(pygame.Vector2(2 * radius, 0).rotate(degrees))
    outer = [middle + ray * rng.uniform(0.98, 1.04) for ray in rays]
    inner = [middle + ray.rotate(8) * rng.uniform(0.45, 0.7) - (radius / 6, radius / 6) for ray in rays]

    for n, ray in enumerate(rays):
        facing_the_light = (1 - ray.normalize().dot((0.7, 0.7))) / 2
        brightness = facing_the_light * rng.uniform(0.75, 1)
        facet = [outer[n - 1], outer[n], inner[n], inner[n - 1]]
        pygame.draw.polygon(picture, Color("#111830").lerp("#3a4c82", brightness), facet)
    pygame.draw.polygon(picture, "#27345c", inner)
    pygame.draw.polygon(picture, "#5d76c4", outer, 4)
    return pygame.transform.smoothscale_by(picture, 0.5).convert_alpha()


@lru_cache(maxsize=len(Power))
def pickup(power: Power) -> pygame.Surface:
    """Return a disc with the power's sign on it: a cross, a shield, or three lines of fire."""
    color = POWER_COLORS[power]
    picture = _canvas(128, color)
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
    side = 2 * PICKUP_RADIUS + 4
    return pygame.transform.smoothscale(picture, (side, side))


@lru_cache(maxsize=8)
def font(size: int) -> Font:
    return Font(None, size)


@lru_cache(maxsize=512)
def _text(words: str, size: int, color: tuple[int, ...]) -> pygame.Surface:
    return font(size).render(words, True, color)


def write(
    screen: pygame.Surface, words: str, size: int, color: Color, **anchor: tuple[float, float]
) -> pygame.Rect:
    """Draw text at an anchor such as `topleft=(10, 10)`, and return where it went."""
    picture = _text(words, size, tuple(color))
    return screen.blit(picture, picture.get_rect(**anchor))


def panel(screen: pygame.Surface, rect: pygame.Rect) -> None:
    """Draw a dark, see-through box to put text on."""
    screen.blit(_panel(rect.size), rect)


@lru_cache(maxsize=32)
def _panel(size: tuple[int, int]) -> pygame.Surface:
    picture = pygame.Surface(size, pygame.SRCALPHA)
    pygame.draw.rect(picture, (8, 12, 26, 205), picture.get_rect(), border_radius=8)
    pygame.draw.rect(picture, (70, 92, 160, 130), picture.get_rect(), 1, border_radius=8)
    return picture


class Backdrop:
    """What is behind everything: a far sky of clouds and stars, and the floor's grid and walls."""

    def __init__(self) -> None:
        # Fonts and converted pictures belong to one window, and this may be a new one.
        for cache in (font, _glow, rock):
            cache.cache_clear()
        rng = random.Random(4)
        self._sky = pygame.Surface((SIZE[0] + WIDTH // 4, SIZE[1] + HEIGHT // 3)).convert()
        self._sky.fill(INK)
        width, height = self._sky.size
        for tint in ("#1d2a78", "#40185e", "#0f4056", "#1d2a78", "#4a1745", "#122f66", "#2a1c6b"):
            spot = _glow(int(Color(tint)), radius=120, level=4)
            cloud = pygame.transform.smoothscale_by(spot, rng.uniform(3.5, 5.5))
            place = (rng.uniform(0, width), rng.uniform(0, height))
            blit_centered(self._sky, cloud, place, pygame.BLEND_RGB_ADD)
        for _ in range(520):
            brightness = rng.random() ** 3  # Most stars are faint.
            place = (rng.uniform(0, width), rng.uniform(0, height))
            add_glow(self._sky, Color("#cfdcff"), 2 + round(brightness * 2), place, 0.9 + brightness)

    def draw(self, screen: pygame.Surface, corner: pygame.Vector2) -> None:
        """`corner` is the point of the world that is at the screen's top left."""
        # The sky moves at a quarter of the camera's speed, which makes it look far away.
        screen.blit(self._sky, -(corner + pygame.Vector2(400)) / 4)

        floor = pygame.Rect(-round(corner.x), -round(corner.y), WIDTH, HEIGHT)
        lines = [(x, floor.top, 1, HEIGHT) for x in range(floor.left, floor.right, _GRID_SPACING)]
        lines += [(floor.left, y, WIDTH, 1) for y in range(floor.top, floor.bottom, _GRID_SPACING)]
        for line in lines:
            screen.fill((9, 13, 26), screen.get_rect().clip(line), pygame.BLEND_RGB_ADD)

        # The wall is three outlines, each fainter than the one inside it.
        for spread, faintness in ((8, 0.85), (5, 0.65), (2, 0.0)):
            pygame.draw.rect(screen, EDGE.lerp(INK, faintness), floor.inflate(2 * spread, 2 * spread), 3)
