"""Draws map/tiles.png: two rows of water, two of earth, one of grass and one of scenery."""

import random
from pathlib import Path

import numpy as np
import pygame
from canvas import ZOOM, Canvas

TILE = 48
COLUMNS = 8

# A patch is painted in bands, from its edge inward. Each band has the depth at which it begins, and a colour.
WATER = (
    (0.10, "#5c9e4a"),
    (0.15, "#e3d39a"),
    (0.27, "#e9fbff"),
    (0.32, "#6fcbe8"),
    (0.55, "#52b4e0"),
    (0.85, "#47a5da"),
)
EARTH = ((0.36, "#74ad4e"), (0.44, "#b5a065"), (0.52, "#cdb67a"))


def patch(corners, bands):
    """The bits of `corners` say which the patch covers: top left, top right, bottom left, bottom right."""
    x, y = np.meshgrid(*[np.linspace(0, 1, TILE * ZOOM)] * 2, indexing="ij")
    ripple = np.sin(np.pi * (4 * x + 2 * y)) * np.cos(
        np.pi * (2 * x - 4 * y)
    )  # It repeats from tile to tile.
    weights = ((1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y)
    depth = 0.025 * ripple + sum(weight for bit, weight in enumerate(weights) if corners >> bit & 1)
    canvas = Canvas(TILE)
    canvas.surface.fill((*pygame.Color(bands[0][1])[:3], 0))
    for start, color in bands:
        pygame.surfarray.pixels3d(canvas.surface)[depth > start] = pygame.Color(color)[:3]
        pygame.surfarray.pixels_alpha(canvas.surface)[depth > start] = 255
    return canvas.finish()


def grass(number):
    """Even numbers are a shade lighter than odd ones, and the last two have flowers."""
    chance = random.Random(number)
    c = Canvas(TILE)
    c.surface.fill("#7dbb57" if number % 2 else "#83c15b")
    for _ in range(number // 2 + 1):
        x, y = chance.uniform(-17, 17), chance.uniform(-15, 19)
        for lean in (-3, 0, 3):
            c.polygon("#66a548", (x + lean / 2 - 1, y), (x + lean, y - 5), (x + lean / 2 + 1, y), outline=0)
        if number >= 6:
            c.oval(chance.choice(("#fff8e8", "#ffd6ec", "#fff09a")), x, y - 6, 2.4, outline=0)
            c.oval("#f0a830", x, y - 6, 0.9, outline=0)
    return c.finish()


def oak(c, color):
    c.shadow(15, 19)
    c.box("#8a5a32", -4, 6, 4, 18)
    for x, y, radius in ((-11, 1, 11), (11, 1, 11), (0, 3, 11), (0, -9, 13)):
        c.oval(color, x, y, radius)
    c.oval((255, 255, 200, 60), -4, -14, 6, 4, outline=0)


def pine(c, color):
    c.shadow(16, 18)
    c.box("#8a5a32", -3, 10, 3, 20)
    for y, width in ((13, 20), (3, 16), (-7, 11)):
        c.polygon(color, (0, y - 15.5), (width, y), (width / 2, y + 2.5), (-width / 2, y + 2.5), (-width, y))


def rock(c, color):
    c.shadow(12, 21)
    c.polygon(color, (-19, 10), (-14, -8), (-2, -16), (12, -9), (17, 9), (2, 15))
    c.polygon((255, 255, 255, 80), (-13, -7), (-2, -15), (11, -9), (0, -1), outline=0)
    c.polygon(color, (7, 16), (10, 6), (18, 5), (21, 14), (15, 18))


def tent(c, color):
    c.shadow(14, 22)
    c.polygon(color, (-21, 15), (0, -19), (21, 15), (0, 18))
    c.polygon("#4a2f3f", (-7, 17), (0, -3), (7, 17), outline=0.6)


SCENERY = (
    (oak, "#4fae54"),
    (oak, "#6fbf4a"),
    (oak, "#f0a04a"),
    (pine, "#359a68"),
    (pine, "#2f8a5c"),
    (rock, "#b4b4c6"),
    (rock, "#a39fae"),
    (tent, "#fff0d0"),
)

if __name__ == "__main__":
    tiles = [patch(corners, bands) for bands in (WATER, EARTH) for corners in range(16)]
    tiles += [grass(number) for number in range(COLUMNS)]
    for paint, color in SCENERY:
        canvas = Canvas(TILE)
        paint(canvas, color)
        tiles.append(canvas.finish())
    sheet = pygame.Surface((COLUMNS * TILE, len(tiles) // COLUMNS * TILE), pygame.SRCALPHA)
    for number, tile in enumerate(tiles):
        sheet.blit(tile, (number % COLUMNS * TILE, number // COLUMNS * TILE))
    pygame.image.save(sheet, Path(__file__).parents[1] / "map" / "tiles.png")
