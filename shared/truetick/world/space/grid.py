"""Narrows all pairs of points down to the few that might be in reach of each other.

Lay a grid over the world, with cells at least as wide as the reach. Two points in reach of each other are
then in the same cell or in adjacent ones, so each point need only be paired with those in the 3 × 3 block of
cells around it. This is often called a broad phase, or spatial hashing.

The grid is never built, so empty space costs little. Each cell has a key, which counts cells row by row, and
the points are sorted by their cell's key. Three cells side by side have consecutive keys, so their points
are one run of the sorted order. A point's block is three such runs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.points import Periods, Points

CANDIDATES_MAX = 10_000_000  # There are about three candidates for each pair that is really in reach.

# The grid has this many cells each way from the origin, so that a key fits in 64 bits. Points that lie
# beyond share the outermost cells.
_CELLS_MAX = 2**29
# However short the reach, cells are made large enough that a typical point is at most this many from the
# origin. Otherwise most points could end up together in the outermost cells.
_TYPICAL_CELLS_MAX = 2**22
_TYPICAL_SAMPLE_SIZE = 16  # How many points are looked at to judge what is typical.
_CELL_SIZE_MIN = 1e-100  # So that a reach of 0 does not lead to dividing by zero.
_CELL_MARGIN = 1 + 1e-6  # So that rounding never puts two points that are in reach two cells apart.
_TABLED_CELLS_PER_POINT = 8  # Up to here, a table of every cell is quicker than a binary search.


class Crowded(GameError):
    """Too many points are in reach of each other."""


class _CellKeys(NamedTuple):
    """The key of each point's cell. Adding 1 to a key goes one cell right, and adding `width` one down."""

    ours: Column
    theirs: Column  # One for each of their points, in order, and then one for each ghost.
    their_rows: Column  # The point that each of those keys belongs to.
    their_count: int  # How many points they have, without the ghosts.
    width: int
    height: int


def candidates(
    ours: Points,
    theirs: Points,
    reach: float,
    periods: Periods,
    limit: float = math.inf,
    *,
    same_group: bool = False,
) -> tuple[Column, Column]:
    """Return pairs, as rows of `ours` and rows of `theirs`, among which each pair in reach comes once.

    They come in no particular order. `same_group` says that `ours` and `theirs` are the same points: then
    no point is paired with itself, and each pair comes one way round only. Raises Crowded if there would be
    more pairs than `limit`, or than CANDIDATES_MAX.
    """
    if not len(ours) or not len(theirs):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    keys = _cell_keys(ours, theirs, reach, periods)
    their_order = keys.theirs.argsort()
    our_order, run_starts, run_lengths = _runs_around(keys, their_order, same_group)
    total = run_lengths.sum()
    if total > min(limit, CANDIDATES_MAX):
        raise Crowded(
            f"Over {CANDIDATES_MAX:,} pairs are within or near {reach:g} of each other, which is too many."
        )

    # Spell the runs out, end to end. Runs from 5 and from 20, of lengths 3 and 2, give 5, 6, 7, 20, 21.
    runs = (run_lengths != 0).nonzero()[0]
    run_starts = run_starts[runs]
    run_lengths = run_lengths[runs]
    pairs_before = run_lengths.cumsum() - run_lengths
    sorted_places = np.arange(total) + np.repeat(run_starts - pairs_before, run_lengths)
    our_rows = np.repeat(our_order.take(runs, mode="wrap"), run_lengths)
    return our_rows, keys.their_rows[their_order][sorted_places]


def _runs_around(keys: _CellKeys, their_order: Column, same_group: bool) -> tuple[Column, Column, Column]:
    """Find the runs of their sorted points that each of our points must be paired with.

    Return our rows in some order, and each run's start and length. The runs are listed in rounds: a first
    run for each of our points in that order, then a second for each, and so on.
    """
    width = keys.width
    cell_count = width * keys.height
    sorted_keys = keys.theirs[their_order]

    # `cell_start(key)` is where that cell's points start in the sorted order: the count of smaller keys.
    cell_start: Callable[[Column], Column]
    if cell_count <= _TABLED_CELLS_PER_POINT * (len(keys.ours) + keys.their_count):
        cell_start = np.bincount(sorted_keys + 1, minlength=cell_count + 1).cumsum().take
    else:
        cell_start = sorted_keys.searchsorted

    if same_group:
        # A point looks only at what sorts after it, since the points before it will find it themselves. Its
        # first run is the rest of its own cell and the next cell. Its second is the three cells below.
        not_ghosts = (their_order < len(keys.ours)).nonzero()[0]
        our_order = their_order[not_ghosts]
        our_keys = sorted_keys[not_ghosts]
        run_starts = np.concatenate([not_ghosts + 1, cell_start(our_keys + (width - 1))])
        run_ends = cell_start(np.concatenate([our_keys + 2, our_keys + (width + 2)]))
    else:
        our_order = keys.ours.argsort()  # Looking keys up in order is kinder to the processor's cache.
        to_left_cells = np.array([[-width - 1], [-1], [width - 1]])  # Above, level and below.
        left_cells = (keys.ours[our_order] + to_left_cells).ravel()
        run_starts = cell_start(left_cells)
        run_ends = cell_start(left_cells + 3)

    return our_order, run_starts, run_ends - run_starts


def _cell_keys(ours: Points, theirs: Points, reach: float, periods: Periods) -> _CellKeys:
    """Choose the grid, and find each point's cell in it."""
    our_x, their_x, cells_per_lap_x = _cells_along(ours.x, theirs.x, reach, periods[0])
    our_y, their_y, cells_per_lap_y = _cells_along(ours.y, theirs.y, reach, periods[1])

    their_rows = np.arange(len(theirs))
    if cells_per_lap_x > 1:
        their_x, originals = _with_ghosts(their_x, cells_per_lap_x)
        their_y = their_y[originals]
        their_rows = their_rows[originals]
    if cells_per_lap_y > 1:
        their_y, originals = _with_ghosts(their_y, cells_per_lap_y)
        their_x = their_x[originals]
        their_rows = their_rows[originals]

    # Leave a border of empty cells, so that no point's block spills from one row of cells into the next.
    left = min(our_x.min(), their_x.min()) - 1
    right = max(our_x.max(), their_x.max()) + 1
    top = min(our_y.min(), their_y.min()) - 1
    bottom = max(our_y.max(), their_y.max()) + 1
    width = right - left + 1
    height = bottom - top + 1
    our_keys = (our_y - top) * width + (our_x - left)
    their_keys = (their_y - top) * width + (their_x - left)
    return _CellKeys(our_keys, their_keys, their_rows, len(theirs), width, height)


def _cells_along(
    ours: Column, theirs: Column, reach: float, period: float | None
) -> tuple[Column, Column, int]:
    """Cut one axis into cells. Return our points' cells, theirs, and the cells in a lap (0 with no wrap)."""
    size = reach * _CELL_MARGIN
    if period is None:
        sample = np.sort(np.abs(theirs[:: len(theirs) // _TYPICAL_SAMPLE_SIZE + 1]))
        typical = sample[len(sample) // 2].item()
        size = max(size, typical / _TYPICAL_CELLS_MAX, _CELL_SIZE_MIN)
        our_cells = np.floor(ours / size).clip(-_CELLS_MAX, _CELLS_MAX).astype(np.int64)
        their_cells = np.floor(theirs / size).clip(-_CELLS_MAX, _CELLS_MAX).astype(np.int64)
        return our_cells, their_cells, 0

    cells_per_lap = int(period / max(size, period / _CELLS_MAX))
    if cells_per_lap < 3:
        # A block of three cells would wrap onto itself and find points twice, so use one cell for them all.
        cells_per_lap = 1
    size = period / cells_per_lap
    our_cells = np.floor(ours % period / size).astype(np.int64) % cells_per_lap
    their_cells = np.floor(theirs % period / size).astype(np.int64) % cells_per_lap
    return our_cells, their_cells, cells_per_lap


def _with_ghosts(cells: Column, cells_per_lap: int) -> tuple[Column, Column]:
    """Copy the points at each edge of an axis that wraps to a cell just beyond the other edge.

    Those copies are ghosts, and they let a search ignore the wrap. Return the cells with the ghosts' cells
    appended, and for each entry the index of the point that it stands for.
    """
    in_first = (cells == 0).nonzero()[0]
    in_last = (cells == cells_per_lap - 1).nonzero()[0]
    originals = np.concatenate([np.arange(len(cells)), in_first, in_last])
    ghost_cells = np.repeat([cells_per_lap, -1], [len(in_first), len(in_last)])
    return np.concatenate([cells, ghost_cells]), originals
