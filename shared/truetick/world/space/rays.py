"""The first circle or box that each ray meets. A ray that starts inside one meets it at distance 0."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.world.blend import shortest
from truetick.world.fields import Column
from truetick.world.math.plain import normalize
from truetick.world.space.points import (
    Found,
    Places,
    Points,
    Wrap,
    batches,
    found,
    least,
    lined_up,
    numbers,
    periods,
    points,
)

LAPS_MAX = 4  # Of a wrapped world, for a ray and for a shape.

# Given each shape's place from each ray's start, and the rays' unit directions: how far to each, or infinity.
Meeting = Callable[[Column, Column, Column, Column], Column]


def ray_circles(
    start: Places,
    direction: tuple[Any, Any],
    circles: Places,
    radius: float | Column,
    *,
    reach: float = math.inf,
    skip: int | Column = -1,
    wrap: Wrap = None,
) -> Found:
    """`skip` is a row that a ray passes through, such as its shooter's. The lowest row wins a tie."""
    centres = points(circles, "circles")
    radii = numbers(radius, "radius", len(centres), 0)

    def meet(x: Column, y: Column, dx: Column, dy: Column) -> Column:
        along, aside = x * dx + y * dy, x * dy - y * dx
        chord = radii * radii - aside * aside
        ahead = np.where((along > 0) & (chord >= 0), np.maximum(along - np.sqrt(np.abs(chord)), 0), math.inf)
        return np.where(x * x + y * y <= radii * radii, 0, ahead)

    return _cast(
        start, direction, centres, meet, radii.max(initial=0), reach, skip, periods(wrap, circles, start)
    )


def ray_boxes(
    start: Places,
    direction: tuple[Any, Any],
    boxes: Places,
    size: tuple[Any, Any],
    *,
    reach: float = math.inf,
    skip: int | Column = -1,
    wrap: Wrap = None,
) -> Found:
    """Like `ray_circles`. A box's x and y are its least, as in a pygame.Rect."""
    corners, sides = lined_up(points(boxes, "boxes"), points(size, "size", 0))

    def meet(x: Column, y: Column, dx: Column, dy: Column) -> Column:
        (enter_x, leave_x), (enter_y, leave_y) = _slab(x, x + sides.x, dx), _slab(y, y + sides.y, dy)
        enter = np.maximum(np.maximum(enter_x, enter_y), 0)
        return np.where(enter <= np.minimum(leave_x, leave_y), enter, math.inf)

    largest = max(sides.x.max(initial=0), sides.y.max(initial=0))
    return _cast(start, direction, corners, meet, largest, reach, skip, periods(wrap, boxes, start))


def _slab(low: Column, high: Column, way: Column) -> tuple[Column, Column]:
    """How far along a ray it is between two lines, from and to."""
    still, between = way == 0, np.where((low <= 0) & (high >= 0), math.inf, -math.inf)
    with np.errstate(over="ignore"):
        one, other = low / (way + still), high / (way + still)
    return np.where(still, -between, np.minimum(one, other)), np.where(still, between, np.maximum(one, other))


def _cast(
    start: Places,
    direction: tuple[Any, Any],
    shapes: Points,
    meet: Meeting,
    largest: float,
    reach: float,
    skip: int | Column,
    wrap: tuple[float | None, float | None],
) -> Found:
    starts, ways = lined_up(points(start, "start"), points(direction, "direction"))
    longer = np.maximum(np.abs(ways.x), np.abs(ways.y))
    dx, dy = normalize(ways.x / (longer + (longer == 0)), ways.y / (longer + (longer == 0)))
    if not reach >= 0:
        raise GameError(f"reach takes a number from 0, not {reach!r}.")
    shifts = list(product(*(_shifts(period, reach, largest) for period in wrap)))
    skipped = numbers(skip, "skip", len(starts))
    rows, distances = np.empty(len(starts), np.int64), np.empty(len(starts))
    for batch in batches(len(starts), len(shapes)):
        x, y = (
            shortest(shapes.x - starts.x[batch, None], wrap[0]),
            shortest(shapes.y - starts.y[batch, None], wrap[1]),
        )
        far = np.full(x.shape, math.inf)
        for across, down in shifts:
            far = np.minimum(far, meet(x + across, y + down, dx[batch, None], dy[batch, None]))
        far[(far > reach) | (np.arange(len(shapes)) == skipped[batch, None])] = math.inf
        rows[batch], distances[batch] = least(far)
    return found(rows, distances + 0.0, starts.single)


def _shifts(period: float | None, reach: float, largest: float) -> list[float]:
    """Where else, along one axis, a ray may meet each shape."""
    if period is None:
        return [0.0]
    if max(reach, largest) > LAPS_MAX * period:
        raise GameError(
            f"In a world that wraps, a ray needs a reach=. It and each shape span {LAPS_MAX} laps at most."
        )
    laps = math.floor((reach + largest) / period + 0.5)
    return [lap * period for lap in range(-laps, laps + 1)]
