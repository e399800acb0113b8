"""A fast path for `within`, for a table that is asked about many times while it cannot change.

The `visible` hook often asks the same table once for each player. Sorting the table by `x` once lets each
later question look at only the strip from x − distance to x + distance. The answers are just those that
looking at every body would give.
"""

from bisect import bisect_left
from typing import Any

import numpy as np

from truetick.compiled import twinned
from truetick.world.fields import Column
from truetick.world.space.points import (
    COORDINATE_MAX,
    Wrap,
    as_periods,
    as_points,
    squared_distances,
    unchecked_pair,
)
from truetick.world.table import Table

# The strip is widened by these, so that it holds every body that rounding could bring within the distance.
_RELATIVE_MARGIN = 1e-12
_ABSOLUTE_MARGIN = 1e-150  # The square of a distance much smaller than this rounds to zero.

_CACHE_KEY = "within"


class SortedTable:
    """The places of a read-only table, in order of `x`. Its store keeps it for as long as the store lives."""

    def __init__(self, table: Table[Any]) -> None:
        points = as_points(table, "bodies")
        # The order of equal values may differ between machines. That is safe because each answer is sorted.
        self._rows = points.x.argsort()
        self._x = points.x[self._rows]
        self._y = points.y[self._rows]
        self._periods = as_periods(None, table)
        self._x_values: Any = self._x.data  # For one value, `bisect` on a memoryview is quicker than numpy.

    def within(self, x: float, y: float, distance: float) -> Column | None:
        """Return the rows within that distance, ascending, or None if the strip crosses a wrapping edge."""
        reach = distance + (distance + abs(x)) * _RELATIVE_MARGIN + _ABSOLUTE_MARGIN
        width = self._periods[0]
        if width is not None and not reach <= x <= width * (1 - _RELATIVE_MARGIN) - reach:
            return None
        return self._in_strip(x, y, distance, reach)

    @twinned()
    def _in_strip(self, x: float, y: float, distance: float, reach: float) -> Column:
        strip = slice(bisect_left(self._x_values, x - reach), bisect_left(self._x_values, x + reach))
        squares = squared_distances(x, y, self._x[strip], self._y[strip], self._periods)
        distances = np.sqrt(squares, out=squares)
        rows: Column = self._rows[strip].compress(distances <= distance)
        rows.sort()
        return rows


def within_if_sorted(bodies: object, centre: Any, distance: Any, wrap: Wrap) -> Column | None:
    """Answer `within` from a sorted table, or return None where the general code has to.

    That includes any argument that is wrong, so that the general code alone reports mistakes.
    """
    if type(bodies) is not Table or wrap is not None:
        return None
    store = bodies._store
    if not store.read_only:
        return None
    cache = store.query_cache
    if _CACHE_KEY not in cache:
        # One question is not worth sorting the table for, so just note that there has been one.
        cache[_CACHE_KEY] = None
        return None

    x, y = unchecked_pair(centre)
    if not {type(x), type(y), type(distance)} <= {float, int}:
        return None
    if not (distance >= 0 and abs(x) + abs(y) + distance <= COORDINATE_MAX):
        return None
    table: SortedTable | None = cache[_CACHE_KEY]
    if table is None:
        table = SortedTable(bodies)
        cache[_CACHE_KEY] = table
    return table.within(float(x), float(y), float(distance))
