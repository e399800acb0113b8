"""`ray_circles` and `ray_boxes`: the first shape that each ray hits.

Every ray is tested against every shape, as a matrix with a row for each ray and a column for each shape.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from truetick.errors import GameError
from truetick.world.blend import shortest
from truetick.world.fields import Column
from truetick.world.math.basic import normalize
from truetick.world.space.points import (
    Found,
    Periods,
    Places,
    Points,
    Wrap,
    as_found,
    as_numbers,
    as_periods,
    as_points,
    batches,
    closest,
    to_same_length,
)

LAPS_MAX = 4  # How many times a ray, or a shape, may go round a world that wraps.

# Takes the x and y of each shape, measured from each ray's start, and the x and y of each ray's direction,
# which has length 1. Returns how far each ray goes before it hits each shape, or infinity if it misses.
HitTest: TypeAlias = Callable[[Column, Column, Column, Column], Column]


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
    """Find the first circle that a ray hits. Give arrays as `start` or `direction` to cast many rays.

    `direction` is a vector (dx, dy) of any length, and `radius` is one number or one for each circle. `reach`
    is how far the ray goes, and must be given in a world that wraps. `skip` is a row that the ray passes
    through, such as its shooter's.

    Returns a `Found`, whose `row` is −1 for a miss. A ray that starts inside a circle hits it at distance 0,
    and the lowest row wins a tie.
    """
    centres = as_points(circles, "circles")
    radii = as_numbers(radius, "radius", count=len(centres), low=0)

    def hit_test(x: Column, y: Column, dx: Column, dy: Column) -> Column:
        # The ray passes closest to a centre after going `along`, and is then `aside` from it. By Pythagoras,
        # it entered the circle half a chord before that point.
        along = x * dx + y * dy
        aside = x * dy - y * dx
        half_chord_squared = radii * radii - aside * aside
        hits = (along > 0) & (half_chord_squared >= 0)
        entry = np.maximum(along - np.sqrt(np.abs(half_chord_squared)), 0)
        starts_inside = x * x + y * y <= radii * radii
        return np.where(starts_inside, 0, np.where(hits, entry, math.inf))

    largest = radii.max(initial=0)
    return _cast(start, direction, centres, hit_test, largest, reach, skip, as_periods(wrap, circles, start))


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
    """Find the first box that a ray hits. It works as `ray_circles` does.

    A box's x and y are its top left corner, as in a pygame.Rect. `size` is (width, height), each of which is
    one number or one for each box.
    """
    corners, sizes = to_same_length(as_points(boxes, "boxes"), as_points(size, "size", low=0))

    def hit_test(x: Column, y: Column, dx: Column, dy: Column) -> Column:
        # The slab method: a ray is inside a box while it is both between the left and right edges, and
        # between the top and bottom ones.
        enter_x, leave_x = _slab(x, x + sizes.x, dx)
        enter_y, leave_y = _slab(y, y + sizes.y, dy)
        enter = np.maximum(np.maximum(enter_x, enter_y), 0)
        leave = np.minimum(leave_x, leave_y)
        return np.where(enter <= leave, enter, math.inf)

    largest = max(sizes.x.max(initial=0), sizes.y.max(initial=0))
    return _cast(start, direction, corners, hit_test, largest, reach, skip, as_periods(wrap, boxes, start))


def _slab(low: Column, high: Column, direction: Column) -> tuple[Column, Column]:
    """On one axis, return how far a ray from 0 goes to enter, and to leave, the span `low` to `high`."""
    is_parallel = direction == 0
    divisor = np.where(is_parallel, 1.0, direction)
    with np.errstate(over="ignore"):
        to_low = low / divisor
        to_high = high / divisor
    # A ray that does not move on this axis is in the span either for ever or never.
    parallel_leave = np.where((low <= 0) & (high >= 0), math.inf, -math.inf)
    enter = np.where(is_parallel, -parallel_leave, np.minimum(to_low, to_high))
    leave = np.where(is_parallel, parallel_leave, np.maximum(to_low, to_high))
    return enter, leave


def _cast(
    start: Places,
    direction: tuple[Any, Any],
    shapes: Points,
    hit_test: HitTest,
    largest: float,
    reach: float,
    skip: int | Column,
    periods: Periods,
) -> Found:
    """Run `hit_test` on every ray and shape, and keep each ray's nearest hit. No shape exceeds `largest`."""
    starts, directions = to_same_length(as_points(start, "start"), as_points(direction, "direction"))
    # Scale each direction up to about 1 first, since the square of a tiny one would round to zero.
    scale = np.maximum(np.abs(directions.x), np.abs(directions.y))
    scale[scale == 0] = 1.0
    all_dx, all_dy = normalize(directions.x / scale, directions.y / scale)
    if not reach >= 0:
        raise GameError(f"reach takes a number from 0, not {reach!r}.")
    shifts_x = _lap_shifts(periods[0], reach, largest)
    shifts_y = _lap_shifts(periods[1], reach, largest)
    skipped_rows = as_numbers(skip, "skip", count=len(starts))

    rows = np.empty(len(starts), np.int64)
    distances = np.empty(len(starts))
    for batch in batches(len(starts), len(shapes)):
        x = shortest(shapes.x - starts.x[batch, np.newaxis], periods[0])
        y = shortest(shapes.y - starts.y[batch, np.newaxis], periods[1])
        dx = all_dx[batch, np.newaxis]
        dy = all_dy[batch, np.newaxis]
        to_shapes = np.full(x.shape, math.inf)
        for shift_x, shift_y in product(shifts_x, shifts_y):
            to_shapes = np.minimum(to_shapes, hit_test(x + shift_x, y + shift_y, dx, dy))
        is_skipped = np.arange(len(shapes)) == skipped_rows[batch, np.newaxis]
        to_shapes[(to_shapes > reach) | is_skipped] = math.inf
        rows[batch], distances[batch] = closest(to_shapes)
    return as_found(rows, distances + 0.0, starts.single)  # Adding 0.0 turns −0.0 into 0.0.


def _lap_shifts(period: float | None, reach: float, largest: float) -> list[float]:
    """Return the offsets, along one axis, of the copies of a shape that a ray could hit.

    To a ray, a world that wraps looks like an endless row of copies of itself, one period apart.
    """
    if period is None:
        return [0.0]
    if max(reach, largest) > LAPS_MAX * period:
        raise GameError(
            f"In a world that wraps, a ray needs a reach=. It and each shape span {LAPS_MAX} laps at most."
        )
    # The nearest copy of a shape is within half a period of the ray's start.
    laps = math.floor((reach + largest) / period + 0.5)
    return [lap * period for lap in range(-laps, laps + 1)]
