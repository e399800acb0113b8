"""What all the queries share: checking the places that a game gives, and measuring between them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.blend import shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column
from truetick.world.math.arguments import real
from truetick.world.table import Table

COORDINATE_MAX = 1e100  # So that the square of any distance is finite.
NO_ROW = -1  # The row of a `Found` when nothing was found.
_BATCH_PAIRS_MAX = 2**16  # How many distances a query works out at once, which bounds its memory.

# What a game may give as places, and as `wrap=`.
Places: TypeAlias = Table[Any] | Entity | tuple[Any, Any]
Wrap: TypeAlias = float | tuple[float | None, float | None] | None
# The length at which x wraps and the length at which y does, each None if that axis does not.
Periods: TypeAlias = tuple[float | None, float | None]


class Found(NamedTuple):
    """What `nearest` or a ray found. For one place or ray it holds two numbers, and for several, two arrays.

    Test `row >= 0` before using it as an index, because Python reads −1 as the last row.
    """

    row: Any
    """Its position in the table or the arrays that were searched, or −1 if there was nothing."""
    distance: Any
    """How far away it is, or infinity if there was nothing."""


@dataclass(frozen=True)
class Points:
    """Places that `as_points` has checked: two float64 arrays of one length, within ±COORDINATE_MAX."""

    x: Column
    y: Column
    single: bool  # The game gave one point and not an array, so it expects numbers back and not arrays.

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Column) -> "Points":
        return Points(self.x[rows], self.y[rows], single=False)


# Checking arguments. `what` is the argument's name, for error messages.


def as_numbers(values: Any, what: str, count: int | None = None, low: float = -COORDINATE_MAX) -> Column:
    """Return one number or several as a flat float64 array, having checked that none is under `low`.

    Given a `count`, the array has that length, and a single number is repeated to fill it.
    """
    array: Column = np.atleast_1d(real(values))
    if array.ndim != 1 or (count is not None and len(array) not in (1, count)):
        wanted = "a row of them" if count is None else f"one for each of {count}"
        raise GameError(f"{what} takes one number or {wanted}, not the shape {array.shape}.")
    if len(array) and not (low <= array.min() and array.max() <= COORDINATE_MAX):
        in_range = (array >= low) & (array <= COORDINATE_MAX)
        wrong = array[~in_range][0].item()
        raise GameError(f"{what} takes numbers from {low:g} to {COORDINATE_MAX:g}, not {wrong!r}.")
    if count is None:
        return array
    return np.broadcast_to(array, count)


def as_points(places: Any, what: str, low: float = -COORDINATE_MAX) -> Points:
    """Check a tuple (x, y), or anything that has `x` and `y`, and return it as Points."""
    # A table or entity is not tested with `hasattr`, so that one with no `x` raises its own, clearer error.
    if isinstance(places, Table | Entity) or (hasattr(places, "x") and hasattr(places, "y")):
        places = (places.x, places.y)
    if not isinstance(places, tuple) or len(places) != 2:
        raise GameError(f"{what} takes a table, an entity, or a tuple (x, y), not {brief(places)}.")
    x, y = places
    if np.ndim(x):
        count = np.size(x)
        single = False
    else:
        count = np.size(y)
        single = np.ndim(y) == 0
    return Points(as_numbers(x, what, count, low), as_numbers(y, what, count, low), single)


def unchecked_pair(place: Any) -> tuple[Any, ...]:
    """Return an entity's `x` and `y`, or a pair as it is, for a fast path. Anything else gives two Nones."""
    if issubclass(type(place), Entity):
        return place.x, place.y
    if type(place) is tuple and len(place) == 2:
        return place
    return None, None


def to_same_length(*groups: Points) -> list[Points]:
    """Return the groups with one length. A single point is repeated, and arrays must already agree."""
    counts = {len(group) for group in groups if not group.single}
    if len(counts) > 1:
        raise GameError(f"These arrays go together, but have the lengths {sorted(counts)}.")
    all_single = not counts
    count = max(counts, default=1)
    return [
        Points(np.broadcast_to(group.x, count), np.broadcast_to(group.y, count), all_single)
        for group in groups
    ]


def as_periods(wrap: Wrap, *places: object) -> Periods:
    """Return how each axis wraps: as `wrap` says, or else as the first table or entity in `places` does."""
    if wrap is None:
        for given in places:
            if isinstance(given, Table | Entity):
                fields = given._store.fields
                return getattr(fields.get("x"), "wrap", None), getattr(fields.get("y"), "wrap", None)
    sizes = wrap if isinstance(wrap, tuple) else (wrap, wrap)
    if len(sizes) != 2 or not all(size is None or 0 < real(size) < COORDINATE_MAX for size in sizes):
        raise GameError(
            f"wrap takes a size above 0, or (width, height) with None for no wrap, not {brief(wrap)}."
        )
    width, height = sizes
    if width is not None:
        width = float(width)
    if height is not None:
        height = float(height)
    return width, height


# Measuring


def squared_distances(x: Any, y: Any, other_x: Any, other_y: Any, periods: Periods) -> Column:
    """Return the squares of the distances between points, going the short way round.

    The neighbour queries all measure with this, so that they agree to the last bit on what is in reach.
    """
    dx = shortest(other_x - x, periods[0])
    dy = shortest(other_y - y, periods[1])
    squares: Column = dx * dx + dy * dy
    return squares


def batches(count: int, others: int) -> list[slice]:
    """Cut `count` points into slices that are small enough to measure against all the `others` at once."""
    size = max(1, _BATCH_PAIRS_MAX // max(1, others))
    return [slice(start, start + size) for start in range(0, count, size)]


def closest(distances: Column) -> tuple[Column, Column]:
    """Given `distances[point, body]`, return each point's closest body, and the distance to it.

    The first body wins a tie. A point that has no body at a finite distance gets NO_ROW.
    """
    point_count, body_count = distances.shape
    if body_count == 0:
        return np.full(point_count, NO_ROW, np.int64), np.full(point_count, math.inf)
    bodies = distances.argmin(axis=1).astype(np.int64)
    least = distances[np.arange(point_count), bodies]
    return np.where(least < math.inf, bodies, NO_ROW), least


def as_found(rows: Column, distances: Column, single: bool) -> Found:
    """Return the answer as the game expects it: numbers if it asked about one point, and else arrays."""
    if single:
        return Found(rows.item(), distances.item())
    return Found(rows, distances)
