"""Slides boxes along one axis of a grid of tiles, until they meet a solid one.

A box's leading edge enters the grid's columns one after another. In each, we look at the tiles in the rows
that the box covers, and stop the box flush against the first column that has a solid one. No column is
skipped, so a box cannot jump through a wall, however fast it goes.

The code speaks of moving along x. To move along y, the caller transposes the grid and swaps each pair.

`sweep_many` takes arrays. `sweep_one` takes one box in plain Python, which is twenty times as quick as
arrays of one. The two must give the same bits.
"""

from math import ceil, floor

import numpy as np

from truetick.world.fields import Column

# In tiles. Rounding can leave a box very slightly inside the wall that stopped it. An overlap as small as
# this counts as touching, since a box passes freely through any tile that it really overlaps.
_SKIN = 2.0**-24
# In tiles. A box with no width is given this much, or it could rest inside the tile that stopped it.
_WIDTH_MIN = 4 * _SKIN


def sweep_one(
    grid: Column,
    tile: float,
    corner: tuple[float, float],
    size: tuple[float, float],
    dx: float,
    wrap: tuple[bool, bool],
) -> tuple[float, bool]:
    """Move one box by `dx`. Return its new x, and whether it was stopped."""
    row_count, column_count = grid.shape
    x, y = corner
    wraps_x, wraps_y = wrap
    width = max(size[0], _WIDTH_MIN * tile)
    new_x = x + dx

    top, bottom = _tiles_under_one(y, size[1], tile)
    old_left, old_right = _tiles_under_one(x, width, tile)
    new_left, new_right = _tiles_under_one(new_x, width, tile)
    if dx > 0:
        step = 1
        first_column = old_right + 1
        last_column = new_right
    else:
        step = -1
        first_column = old_left - 1
        last_column = new_left
    entered = range(first_column, last_column + step, step)
    is_off_the_side = not wraps_y and (top < 0 or bottom >= row_count)

    hit = False
    # After one more column than the grid has, the box has met the edge or been all the way round.
    for column in entered[: column_count + 1]:
        if is_off_the_side or not (wraps_x or 0 <= column < column_count):
            hit = True
        else:
            rows = range(top, bottom + 1)[:row_count]
            hit = any(grid[row % row_count, column % column_count] for row in rows)
        if hit:
            wall_left = column * tile
            wall_right = (column + 1) * tile
            new_x = wall_left - width if dx > 0 else wall_right
            break

    if wraps_x:
        period = column_count * tile
        new_x = new_x % period % period  # Twice, because a tiny negative x comes to `period` the first time.
    return new_x, hit


def _tiles_under_one(start: float, length: float, tile: float) -> tuple[int, int]:
    """Return the first and last tile that a span overlaps. A span with no length is in one tile."""
    first = floor(start / tile + _SKIN)
    last = ceil((start + length) / tile - _SKIN) - 1
    return first, max(last, first)


def sweep_many(
    grid: Column,
    tile: float,
    corner: tuple[Column, Column],
    size: tuple[Column, Column],
    dx: Column,
    wrap: tuple[bool, bool],
) -> tuple[Column, Column]:
    """Do what `sweep_one` does for arrays of boxes. Each round, all that still move enter one more column."""
    row_count, column_count = grid.shape
    x, y = corner
    wraps_x, wraps_y = wrap
    width = np.maximum(size[0], _WIDTH_MIN * tile)
    new_x = x + dx

    top, bottom = _tiles_under_many(y, size[1], tile)
    old_left, old_right = _tiles_under_many(x, width, tile)
    new_left, new_right = _tiles_under_many(new_x, width, tile)
    rightward = dx > 0
    step = np.where(rightward, 1, -1)
    column = np.where(rightward, old_right, old_left)  # Where each box's leading edge has got to.
    last_column = np.where(rightward, new_right, new_left)

    hit = np.zeros(len(dx), bool)
    moving = ((last_column - column) * step > 0).nonzero()[0]
    for _ in range(column_count + 1):
        if not len(moving):
            break
        column[moving] += step[moving]
        entered = column[moving]
        tops = top[moving]
        bottoms = bottom[moving]
        blocked = np.zeros(len(moving), bool)
        if not wraps_x:
            blocked |= (entered < 0) | (entered >= column_count)
        if not wraps_y:
            blocked |= (tops < 0) | (bottoms >= row_count)
        tallest = (bottoms - tops).max() + 1
        for offset in range(min(row_count, tallest)):
            rows = np.minimum(tops + offset, bottoms)  # A shorter box just looks at its bottom row again.
            blocked |= grid[rows % row_count, entered % column_count] != 0
        hit[moving[blocked]] = True
        moving = moving[~blocked & (entered != last_column[moving])]

    against_wall = np.where(rightward, column * tile - width, (column + 1) * tile)
    new_x = np.where(hit, against_wall, new_x)
    if wraps_x:
        period = column_count * tile
        new_x = new_x % period % period
    return new_x, hit


def _tiles_under_many(start: Column, length: Column, tile: float) -> tuple[Column, Column]:
    """Do what `_tiles_under_one` does, for arrays."""
    first = np.floor(start / tile + _SKIN).astype(np.int64)
    last = np.ceil((start + length) / tile - _SKIN).astype(np.int64) - 1
    return first, np.maximum(last, first)
