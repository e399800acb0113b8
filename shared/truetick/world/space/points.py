"""What every query takes: a table that has `x` and `y`, one such entity, or a pair of numbers or arrays."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.blend import shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column
from truetick.world.math.numbers import real
from truetick.world.table import Table

COORDINATE_MAX = 1e100  # So that a square is finite.

Places: TypeAlias = Table[Any] | Entity | tuple[Any, Any]
Wrap: TypeAlias = float | tuple[float | None, float | None] | None
Periods: TypeAlias = tuple[float | None, float | None]


class Found(NamedTuple):
    """A row and its distance, or −1 and infinity. For an array of questions, arrays of them."""

    row: Any
    distance: Any


@dataclass(frozen=True)
class Points:
    x: Column
    y: Column
    single: bool  # It was given as one point, and wants one answer.

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Any) -> "Points":
        return Points(self.x[rows], self.y[rows], False)


def numbers(values: Any, what: str, count: int | None = None, low: float = -COORDINATE_MAX) -> Column:
    """One value for each of `count`, if that is given."""
    array: Column = np.atleast_1d(real(values))
    if array.ndim != 1 or (count is not None and len(array) not in (1, count)):
        wanted = "a row of them" if count is None else f"one for each of {count}"
        raise GameError(f"{what} takes one number or {wanted}, not the shape {array.shape}.")
    if len(array) and not (low <= array.min() and array.max() <= COORDINATE_MAX):
        wrong = array[~((array >= low) & (array <= COORDINATE_MAX))][0].item()
        raise GameError(f"{what} takes numbers from {low:g} to {COORDINATE_MAX:g}, not {wrong!r}.")
    return array if count is None else np.broadcast_to(array, count)


def points(places: Any, what: str, low: float = -COORDINATE_MAX) -> Points:
    if isinstance(places, Table | Entity) or (hasattr(places, "x") and hasattr(places, "y")):
        places = (places.x, places.y)
    if not isinstance(places, tuple) or len(places) != 2:
        raise GameError(f"{what} takes a table, an entity, or a tuple (x, y), not {brief(places)}.")
    single = not np.ndim(places[0]) and not np.ndim(places[1])
    count = np.size(places[0] if np.ndim(places[0]) else places[1])
    return Points(numbers(places[0], what, count, low), numbers(places[1], what, count, low), single)


def pair_of(place: Any) -> tuple[Any, ...]:
    """An entity's `x` and `y`, or a pair as it is, unchecked. Anything else gives Nones."""
    if issubclass(type(place), Entity):
        return place.x, place.y
    return place if type(place) is tuple and len(place) == 2 else (None, None)


def lined_up(*groups: Points) -> list[Points]:
    """A single point is repeated for each of the others."""
    counts = {len(group) for group in groups if not group.single}
    if len(counts) > 1:
        raise GameError(f"These arrays go together, but have the lengths {sorted(counts)}.")
    count = max(counts, default=1)
    return [Points(np.broadcast_to(g.x, count), np.broadcast_to(g.y, count), not counts) for g in groups]


def periods(wrap: Wrap, *places: object) -> Periods:
    """`wrap`, or else that of the `x` and `y` fields of the first table or entity."""
    if wrap is None:
        for given in places:
            if isinstance(given, Table | Entity):
                x, y = (getattr(given._store.fields.get(name), "wrap", None) for name in "xy")
                return x, y
    both = wrap if isinstance(wrap, tuple) else (wrap, wrap)
    if len(both) != 2 or not all(one is None or 0 < real(one) < COORDINATE_MAX for one in both):
        raise GameError(
            f"wrap takes a size above 0, or (width, height) with None for no wrap, not {brief(wrap)}."
        )
    return (both[0] and float(both[0]), both[1] and float(both[1]))


def squares(x: Any, y: Any, other_x: Any, other_y: Any, wrap: Periods) -> Column:
    """Distances squared, the short way round. Every query measures with this."""
    across, down = shortest(other_x - x, wrap[0]), shortest(other_y - y, wrap[1])
    square: Column = across * across + down * down
    return square


def least(distances: Column) -> tuple[Column, Column]:
    """For each row of a matrix, the first column with its least value, and that value."""
    if not distances.shape[1]:
        return np.full(len(distances), -1, np.int64), np.full(len(distances), math.inf)
    columns = distances.argmin(axis=1).astype(np.int64)
    values = distances[np.arange(len(distances)), columns]
    return np.where(values < math.inf, columns, -1), values


def batches(count: int, others: int) -> list[slice]:
    """Stretches of `count` that are small enough to hold against all the others at once."""
    size = max(1, 2**16 // max(1, others))
    return [slice(start, start + size) for start in range(0, count, size)]


def found(rows: Column, distances: Column, single: bool) -> Found:
    return Found(rows.item(), distances.item()) if single else Found(rows, distances)
