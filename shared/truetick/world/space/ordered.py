"""A table that cannot change, sorted by `x` once, so that each `within` looks at only a strip of it."""

from bisect import bisect_left
from typing import Any

import numpy as np

from truetick.world.fields import Column
from truetick.world.space.points import COORDINATE_MAX, Wrap, pair_of, periods, points, squares
from truetick.world.table import Table


class Ordered:
    def __init__(self, table: Table[Any]) -> None:
        places = points(table, "bodies")
        self._rows = places.x.argsort()  # Ties fall either way, and the answers are sorted.
        self._x, self._y, self._wrap = places.x[self._rows], places.y[self._rows], periods(None, table)
        self._cells: Any = self._x.data

    def within(self, x: float, y: float, distance: float) -> Column | None:
        """None if the strip would cross an edge that wraps."""
        reach = distance + (distance + abs(x)) * 1e-12 + 1e-150  # Past any rounding.
        if self._wrap[0] and not reach <= x <= self._wrap[0] * (1 - 1e-12) - reach:
            return None
        strip = slice(bisect_left(self._cells, x - reach), bisect_left(self._cells, x + reach))
        square = squares(x, y, self._x[strip], self._y[strip], self._wrap)
        rows: Column = self._rows[strip].compress(np.sqrt(square, out=square) <= distance)
        rows.sort()
        return rows


def quick_within(bodies: object, centre: Any, distance: Any, wrap: Wrap) -> Column | None:
    """None where it does not apply. The first question about a table is not worth sorting it for."""
    if type(bodies) is not Table or not (store := bodies._store).read_only or wrap is not None:
        return None
    if "within" not in store.memo:
        store.memo["within"] = None
        return None
    x, y = pair_of(centre)
    if not {type(x), type(y), type(distance)} <= {float, int}:
        return None
    if not (distance >= 0 and abs(x) + abs(y) + distance <= COORDINATE_MAX):
        return None
    ordered: Ordered = store.memo["within"] or Ordered(bodies)
    store.memo["within"] = ordered
    return ordered.within(float(x), float(y), float(distance))
