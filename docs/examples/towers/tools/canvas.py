"""A small painter for cartoon shapes. It draws large and shrinks the result, which smooths the edges."""

import math

import numpy as np
import pygame

ZOOM = 4
INK = pygame.Color("#241c33")


class Canvas:
    """A square picture, with (0, 0) at its centre. Each shape is lit from above and has a dark outline."""

    def __init__(self, side=96):
        self.side = side
        self.surface = pygame.Surface((side * ZOOM, side * ZOOM), pygame.SRCALPHA)
        self.surface.fill((*INK[:3], 0))

    def polygon(self, color, *points, outline=1.3):
        points = [((x + self.side / 2) * ZOOM, (y + self.side / 2) * ZOOM) for x, y in points]
        if outline:
            edge = pygame.Color(color).lerp(INK, 0.8)
            for start, end in zip(points, points[1:] + points[:1], strict=True):
                for along in np.linspace(start, end, int(math.dist(start, end)) + 2):
                    pygame.draw.circle(self.surface, edge, along, outline * ZOOM)
        shape = pygame.Surface(self.surface.size, pygame.SRCALPHA)
        box = pygame.draw.polygon(shape, color, points)
        if outline:
            light = pygame.Surface((2, 2))
            for corner, shade in {(0, 0): 255, (1, 0): 238, (0, 1): 212, (1, 1): 170}.items():
                light.set_at(corner, (shade, shade, min(255, shade + 18)))
            shape.blit(pygame.transform.smoothscale(light, box.size), box, None, pygame.BLEND_RGB_MULT)
        self.surface.blit(shape, (0, 0))

    def oval(self, color, x, y, radius_x, radius_y=None, outline=1.3):
        turns = np.linspace(0, math.tau, 40, endpoint=False)
        points = zip(x + radius_x * np.cos(turns), y + (radius_y or radius_x) * np.sin(turns), strict=True)
        self.polygon(color, *points, outline=outline)

    def box(self, color, left, top, right, bottom, outline=1.3):
        self.polygon(color, (left, top), (right, top), (right, bottom), (left, bottom), outline=outline)

    def drum(self, color, y, radius, height):
        """An upright cylinder that stands at `y`."""
        arc = [
            (radius * math.cos(turn), y + radius * 0.5 * math.sin(turn)) for turn in np.linspace(0, math.pi)
        ]
        self.polygon(color, *arc, (-radius, y - height), (radius, y - height))
        self.oval(pygame.Color(color).lerp("white", 0.3), 0, y - height, radius, radius * 0.5)

    def gem(self, color, x, y, width, height):
        top = (x, y - height)
        bottom = (x, y + height * 0.7)
        self.polygon(color, top, (x + width, y - height * 0.2), bottom, (x - width, y - height * 0.2))
        self.polygon(
            (255, 255, 255, 150), top, (x - width * 0.1, y), (x - width, y - height * 0.2), outline=0
        )
        self.polygon((20, 20, 90, 60), bottom, (x - width * 0.1, y), (x + width, y - height * 0.2), outline=0)

    def eyes(self, x, y, apart, size):
        for side in (-apart, apart):
            self.oval("white", x + side, y, size, size * 1.2, outline=0.6)
            self.oval(INK, x + side + size * 0.3, y + 0.3, size * 0.55, size * 0.7, outline=0)

    def shadow(self, y, radius):
        self.oval((16, 30, 30, 70), 1, y, radius, radius * 0.42, outline=0)

    def finish(self):
        return pygame.transform.smoothscale(self.surface, (self.side, self.side))
