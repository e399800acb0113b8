"""Draws the grids of any game as coloured cells, for the generic view."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pygame

from truetick.text import printable
from truetick.world.array_field import Array
from truetick.world.entity import Entity
from truetick.world.fields import Column
from truetick.world.world import World
from truetick_client.app.text.font import Font

GRIDS_MAX = 6  # Over: the rest are not drawn.
_ZERO_COLOR = "#232a36"
_TITLE_HEIGHT = 20
_GAP = 12


def grid_fields(kind: type[Entity]) -> list[str]:
    """Return the kind's Arrays that have one or two axes, and that every client may see."""
    return [
        name
        for name, field in kind._fields.items()
        if isinstance(field, Array) and field.visible == "all" and len(field.sizes) <= 2
    ]


def draw_grids(
    screen: pygame.Surface, area: pygame.Rect, world: World, font: Font, colors: Sequence[str]
) -> None:
    """Draw the world's first few grids side by side, each with its row 0 at the top."""
    grids = list(islice(_grids_of(world), GRIDS_MAX))
    for index, (title, grid) in enumerate(grids):
        width = area.width // len(grids)
        box = pygame.Rect(area.left + index * width, area.top, width, area.height).inflate(-_GAP, -_GAP)
        cells_box = pygame.Rect(box.left, box.top + _TITLE_HEIGHT, box.width, box.height - _TITLE_HEIGHT)
        # A grid may have more cells than there are pixels to show them.
        stride = max(math.ceil(grid.shape[0] / cells_box.height), math.ceil(grid.shape[1] / cells_box.width))
        cells = pygame.surfarray.make_surface(_colors_of(grid[::stride, ::stride], colors).swapaxes(0, 1))
        fitted = cells.get_rect().fit(cells_box).move_to(top=cells_box.top)
        screen.blit(pygame.transform.scale(cells, fitted.size), fitted)
        screen.blit(font.render(printable(title), True, "gray70"), (fitted.left, box.top), (0, 0, *box.size))


def _grids_of(world: World) -> Iterator[tuple[str, Column]]:
    for kind in world.kinds:
        for name in grid_fields(kind):
            for entity_id, grid in zip(world[kind].id.tolist(), getattr(world[kind], name), strict=True):
                yield f"{kind.__name__}.{name} of {entity_id}", np.atleast_2d(grid)


def _colors_of(grid: Column, colors: Sequence[str]) -> Column:
    """Floats go from dark to light. A whole number is often a sort of tile, so each has its own colour."""
    palette = np.array([pygame.Color(color)[:3] for color in (_ZERO_COLOR, *colors)])
    pixels: Column
    if grid.dtype.kind == "f":
        halves = grid.astype(float) / 2  # So that the difference of any two is finite.
        shares = (halves - halves.min()) / (np.ptp(halves) or 1)
        pixels = palette[0] + shares[..., np.newaxis] * (255 - palette[0])
    else:
        numbers = grid.astype(np.int64)
        pixels = palette[np.where(numbers == 0, 0, 1 + (numbers - 1) % len(colors))]
    return pixels.astype(np.uint8)
