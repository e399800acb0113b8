"""Narrows all pairs of points down to those in neighbouring cells. Empty space costs little."""

import math
from collections.abc import Callable

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.points import Periods, Points

CANDIDATES_MAX = 10_000_000  # About three for each pair that is really in reach.
_CELLS_MAX = 2**29  # Each way from the origin. Points beyond share the outermost cells.
_TABLED_CELLS_PER_POINT = 8  # Up to here a table of every cell is quicker than searching.
_SLACK = 1 + 1e-6  # So that rounding never puts two points in reach two cells apart.


class Crowded(GameError):
    """Too many points are in reach of each other."""


def candidates(
    ours: Points,
    theirs: Points,
    reach: float,
    wrap: Periods,
    most: float = math.inf,
    *,
    forward: bool = False,
) -> tuple[Column, Column]:
    """Rows of each, among which is every pair in reach, once. They come in no particular order.

    With `forward` the two groups are one, and each pair comes one way round only.
    """
    if not len(ours) or not len(theirs):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    our_cells, their_cells, rows = [], [], np.arange(len(theirs))
    for axis, (we, they, period) in enumerate(((ours.x, theirs.x, wrap[0]), (ours.y, theirs.y, wrap[1]))):
        size, laps = _cell_size(they, reach, period)
        our_cells.append(_cells(we, size, laps, period))
        their_cells.append(_cells(they, size, laps, period)[rows])
        if laps > 1:  # The cells at each edge also stand beyond the other.
            low, high = ((their_cells[axis] == edge).nonzero()[0] for edge in (0, laps - 1))
            again = np.concatenate([np.arange(len(rows)), low, high])
            their_cells, count, rows = [cells[again] for cells in their_cells], len(rows), rows[again]
            their_cells[axis][count:] = np.repeat([laps, -1], [len(low), len(high)])
    (our_x, our_y), (their_x, their_y) = our_cells, their_cells
    left, top = min(our_x.min(), their_x.min()) - 1, min(our_y.min(), their_y.min()) - 1
    width, height = max(our_x.max(), their_x.max()) + 2 - left, max(our_y.max(), their_y.max()) + 2 - top
    our_keys, their_keys = (our_y - top) * width + (our_x - left), (their_y - top) * width + (their_x - left)
    their_order = their_keys.argsort()
    # Cells side by side are one stretch of the sorted keys.
    their_keys = their_keys[their_order]
    place_of: Callable[[Column], Column]
    if width * height <= _TABLED_CELLS_PER_POINT * (len(ours) + len(theirs)):
        place_of = np.bincount(their_keys + 1, minlength=width * height + 1).cumsum().take
    else:
        place_of = their_keys.searchsorted
    if forward:  # The rest of a point's own cell, the next cell, and the three below.
        own = (their_order < len(ours)).nonzero()[0]
        our_order, our_keys = their_order[own], their_keys[own]
        starts = np.concatenate([own + 1, place_of(our_keys + (width - 1))])
        counts = place_of((our_keys + np.array([[2], [width + 2]])).ravel())
    else:
        our_order = our_keys.argsort()
        lefts = (our_keys[our_order] + np.array([[-width - 1], [-1], [width - 1]])).ravel()
        starts, counts = place_of(lefts), place_of(lefts + 3)
    counts -= starts
    some = (counts != 0).nonzero()[0]
    starts, counts = starts[some], counts[some]
    ends = counts.cumsum()
    if (total := counts.sum()) > min(most, CANDIDATES_MAX):
        raise Crowded(
            f"Over {CANDIDATES_MAX:,} pairs are within or near {reach:g} of each other, which is too many."
        )
    places = np.arange(total) + np.repeat(starts - (ends - counts), counts)
    return np.repeat(our_order.take(some, mode="wrap"), counts), rows[their_order][places]


def _cell_size(values: Column, reach: float, period: float | None) -> tuple[float, int]:
    """Also how many cells make a lap, or 0 if the axis does not wrap."""
    if period is None:
        # However short the reach, most points must be short of the outermost cells.
        sample = np.sort(np.abs(values[:: len(values) // 16 + 1]))
        return max(reach * _SLACK, sample[len(sample) // 2].item() / 2**22, 1e-100), 0
    laps = int(period / max(reach * _SLACK, period / _CELLS_MAX))
    return (period / laps, laps) if laps >= 3 else (period, 1)


def _cells(values: Column, size: float, laps: int, period: float | None) -> Column:
    if period is not None:
        return np.floor(values % period / size).astype(np.int64) % laps
    cells: Column = np.floor(values / size).clip(-_CELLS_MAX, _CELLS_MAX).astype(np.int64)
    return cells
