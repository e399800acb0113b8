"""Draws every file in pictures/. In each, the centre is the point on which the thing stands."""

from pathlib import Path

import pygame
from canvas import INK, Canvas

FOLDER = Path(__file__).parents[1] / "pictures"
STONE = "#cfd0dc"
WOOD = "#c98a4b"
ROBES = ("#4d9dff", "#ff6b6b", "#ffc83d", "#c58bff")


def hero(c, robe):
    c.shadow(12, 13)
    c.box(WOOD, 13, -16, 15, 12, outline=1)
    c.gem("#8ff5ff", 14, -19, 4, 7)
    c.polygon(robe, (-6, -6), (6, -6), (11, 10), (5, 13), (-5, 13), (-11, 10))
    c.oval("#ffd9b3", 12, 1, 3)
    c.oval("#ffd9b3", 0, -9, 9, 8)
    for x in (0, 5):
        c.oval(INK, x, -7, 1.2, 1.9, outline=0)
    c.oval(robe, 0, -15, 14, 4)
    c.polygon(robe, (-8, -16), (-5, -26), (-10, -33), (1, -29), (8, -16), (0, -14))
    c.polygon("#fff3c4", (-7.5, -18), (7, -18), (8, -15.5), (0, -14), (-8, -15.5), outline=0)


def slime(c):
    c.shadow(10, 14)
    c.oval("#f272c8", 0, 0, 14, 11.5)
    c.oval((255, 255, 255, 150), -6, -6, 4, 2.3, outline=0)
    c.eyes(4, -1, 4, 3)
    c.oval(INK, 4, 6, 2.5, 1.3, outline=0)


def imp(c):
    c.shadow(11, 10)
    c.polygon("#a8324a", (-4, -2), (-18, -14), (-16, -3), (-12, -4), (-11, 3))
    for x in (-4, 4):
        c.oval("#a8324a", x, 9, 3, 2.5)
        c.polygon("#fff3c4", (x - 2.5, -8), (x * 1.8, -18), (x + 2.5, -8), outline=1)
    c.oval("#ff7043", 0, -1, 10)
    c.eyes(3, -2, 3.4, 2.6)
    c.polygon("white", (0, 4), (7, 4), (4, 7), outline=0.6)


def ogre(c):
    c.shadow(16, 20)
    for x in (-8, 8):
        c.oval("#6f63b8", x, 14, 6, 4)
    c.oval("#9486e8", -17, 0, 5.5, 9)
    c.oval("#9486e8", 0, -2, 17, 16)
    c.oval("#c9c0ff", 2, 3, 10, 8, outline=0)
    c.polygon("#8a5a32", (-14, 8), (14, 8), (9, 15), (3, 12), (-2, 16), (-9, 13))
    c.polygon(WOOD, (17, 6), (19, -22), (24, -26), (29, -21), (20, 7))
    c.oval("#9486e8", 18, 1, 5.5)
    for x in (-5, 11):
        c.polygon("#fff3c4", (x - 3, -23), (x * 1.5 - 1.5, -34), (x + 3, -24), outline=1)
    c.oval("#9486e8", 3, -18, 11, 9.5)
    c.eyes(5, -20, 4, 2.6)
    c.box(INK, 0, -14, 11, -12.5, outline=0)
    for x in (1, 10):
        c.polygon("white", (x - 1.5, -12), (x, -17), (x + 1.5, -12), outline=0.5)


def wall(c):
    c.shadow(15, 24)
    for x, top in ((-15, -17), (15, -16), (-5, -21), (5, -19)):
        c.polygon(WOOD, (x - 5, 16), (x - 5, top + 7), (x, top), (x + 5, top + 7), (x + 5, 16))
    c.box("#8a5a32", -21, 3, 21, 7)


def base(c, color, level):
    c.shadow(14, 25)
    c.drum("#9a9bb0", 11, 20, 5)
    c.drum(color, 7, 16, 17)
    for x, y in ((-12, 2), (-3, 8), (6, 3), (-5, 1)):
        c.box((30, 20, 60, 50), x, y, x + 6, y + 3, outline=0)
    c.drum((color, "#f4f8ff", "#ffd43b")[level - 1], -9, 19, 4)
    c.oval(pygame.Color(color).lerp(INK, 0.55), 0, -13, 14, 6.5, outline=0.8)
    for star in range(level - 1):
        c.gem("#ffd43b", star * 10 - (level - 2) * 5, 12, 4, 6)


def bow(c):
    c.polygon("white", (5, -16), (-6, 0), (5, 16), (-4, 0), outline=0.6)
    c.box("#ffe0a8", -13, -3, 14, 3)
    c.polygon("#ff5d4a", (3, -18), (12, -10), (15, 0), (12, 10), (3, 18), (6, 8), (7, 0), (6, -8))
    c.polygon("white", (15, -4.5), (24, 0), (15, 4.5), outline=1)


def barrel(c):
    c.oval("#3f435a", -4, 0, 9)
    c.polygon("#4d526e", (-3, -7), (20, -5), (20, 5), (-3, 7))
    c.box("#ffb347", 18, -6.5, 23, 6.5)
    c.oval((255, 255, 255, 110), 2, -3.5, 9, 1.4, outline=0)


def crystal(c):
    c.shadow(16, 30)
    c.drum("#9a9bb0", 12, 27, 6)
    c.drum(STONE, 5, 19, 5)
    c.gem("#5ce1ff", -14, -7, 6, 13)
    c.gem("#5ce1ff", 14, -6, 6, 11)
    c.gem("#7ff0ff", 0, -16, 14, 29)


def gate(c):
    c.shadow(16, 28)
    c.oval("#77738f", 0, -6, 24, 27)
    c.oval("#7a2fb5", 1, -4, 16, 21)
    c.oval("#b65cf0", 1, -3, 11, 15, outline=0)
    c.oval("#2a1048", 2, -2, 7, 10, outline=0)
    for x, y in ((-19, 13), (20, 14), (-21, -6), (22, -6), (-14, -24), (15, -24), (0, -31)):
        c.oval("#8d89a6", x, y, 6.5, 5.5)


def wood(c):
    c.polygon(WOOD, (-8, -1), (5, -8), (9, -1), (-4, 7))
    c.oval("#ffe0a8", -6, 3, 4, 4.5, outline=1)
    c.oval(WOOD, -6, 3, 1.5, outline=0)


def stone(c):
    c.polygon(STONE, (-9, 3), (-5, -6), (3, -8), (9, -1), (7, 6), (-3, 7))
    c.polygon((255, 255, 255, 150), (-7, 1), (-4, -5), (3, -7), (2, -1), outline=0)


def arrow(c):
    c.box("#ffe0a8", -9, -0.7, 6, 0.7, outline=0.7)
    c.polygon("white", (5, -3), (11, 0), (5, 3), outline=0.7)


def heart(c):
    c.polygon(
        "#ff5d7a", (0, 9), (-9, 0), (-10, -5), (-6, -9), (-2, -8), (0, -5), (2, -8), (6, -9), (10, -5), (9, 0)
    )
    c.oval((255, 255, 255, 170), -5, -5, 2, outline=0)


def save(name, paint, *arguments):
    canvas = Canvas()
    paint(canvas, *arguments)
    pygame.image.save(canvas.finish(), FOLDER / f"{name}.png")


if __name__ == "__main__":
    for paint in (slime, imp, ogre, wall, crystal, gate, wood, stone, heart):
        save(paint.__name__, paint)
    for number, robe in enumerate(ROBES):
        save(f"hero_{number}", hero, robe)
    for level in (1, 2, 3):
        save(f"archer_{level}", base, "#f0b870", level)
        save(f"cannon_{level}", base, "#8b90ad", level)
        save(f"frost_{level}", base, "#a5d8ff", level)
    save("archer_top", bow)
    save("cannon_top", barrel)
    save("frost_top", Canvas.gem, "#d0f4ff", 0, -7, 9, 16)
    save("archer_shot", arrow)
    save("cannon_shot", Canvas.oval, "#4a4e63", 0, 0, 5)
    save("frost_shot", Canvas.gem, "#d0f4ff", 0, 0, 5, 6)
    save("gem", Canvas.gem, "#5cf0b0", 0, 1, 8, 10)
