"""Moves boxes through a grid of solid tiles, with no tunnelling at any speed."""

from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.one_box import SKIN, sweep_one
from truetick.world.space.points import Places, lined_up, numbers, pair_of, points

TILES_AWAY_MAX = 2**20


class Moved(NamedTuple):
    x: Any
    y: Any
    hit_x: Any  # Whether it was stopped on that axis.
    hit_y: Any


def move_box(
    solid: Column,
    tile: float,
    box: Places,
    size: tuple[Any, Any],
    by: tuple[Any, Any],
    *,
    wrap: bool | tuple[bool, bool] = False,
) -> Moved:
    """Move along x and then along y, each as far as the first solid tile.

    `solid[row, column]` is true for a wall, and all beyond the grid is one unless it wraps. A box's x and y
    are its least. It passes freely out of tiles that it overlaps already.
    """
    grid, (wrap_x, wrap_y) = np.asarray(solid), wrap if isinstance(wrap, tuple) else (wrap, wrap)
    if grid.ndim == 2 and grid.size and (plain := _plain(tile, pair_of(box), pair_of(size), pair_of(by))):
        side, left, top, width, height, across, down = plain
        left, stopped_x = sweep_one(grid, side, (left, top), (width, height), across, (wrap_x, wrap_y))
        top, stopped_y = sweep_one(grid.T, side, (top, left), (height, width), down, (wrap_y, wrap_x))
        return Moved(left, top, stopped_x, stopped_y)
    side = numbers(tile, "tile", 1, 0).item()
    if grid.ndim != 2 or not grid.size or not side:
        raise GameError(
            f"move_box takes a grid[row, column] and a tile above 0, not {grid.shape} and {tile}."
        )
    corners, sides, ways = lined_up(points(box, "box"), points(size, "size", 0), points(by, "by"))
    if any(
        np.abs(values).max(initial=0) > TILES_AWAY_MAX * side
        for g in (corners, sides, ways)
        for values in (g.x, g.y)
    ):
        raise GameError(f"move_box takes places, sizes and moves of at most {TILES_AWAY_MAX:,} tiles.")
    x, hit_x = _sweep(grid, side, (corners.x, corners.y), (sides.x, sides.y), ways.x, (wrap_x, wrap_y))
    y, hit_y = _sweep(grid.T, side, (corners.y, x), (sides.y, sides.x), ways.y, (wrap_y, wrap_x))
    moved = (x, y, hit_x, hit_y)
    return Moved(*((values.item() for values in moved) if corners.single else moved))


def _plain(tile: Any, box: Any, size: Any, by: Any) -> list[float] | None:
    """As floats, if all are Python's own numbers and none would be refused."""
    given = (tile, *box, *size, *by)
    if not {*map(type, given)} <= {float, int} or not (0 < tile < 1e90 and size[0] >= 0 and size[1] >= 0):
        return None
    limit = TILES_AWAY_MAX * tile
    return list(map(float, given)) if all(-limit <= value <= limit for value in given) else None


def _span(start: Column, length: Column, tile: float) -> tuple[Column, Column]:
    """The first and last tile that it overlaps. What has no length is in one tile."""
    first = np.floor(start / tile + SKIN).astype(np.int64)
    return first, np.maximum(np.ceil((start + length) / tile - SKIN).astype(np.int64) - 1, first)


def _sweep(
    grid: Column,
    tile: float,
    corner: tuple[Column, Column],
    size: tuple[Column, Column],
    by: Column,
    wrap: tuple[bool, bool],
) -> tuple[Column, Column]:
    """Along the grid's columns. Each pair is for that axis, and then the other."""
    (rows, columns), forward, end = grid.shape, by > 0, corner[0] + by
    length = np.maximum(size[0], 4 * SKIN * tile)  # Or a point could rest inside the tile that stopped it.
    top, bottom = _span(corner[1], size[1], tile)
    column, last = (np.where(forward, *_span(at, length, tile)[::-1]) for at in (corner[0], end))
    way, hit = np.where(forward, 1, -1), np.zeros(len(by), bool)
    moving = ((last - column) * way > 0).nonzero()[0]
    for _ in range(columns + 1):  # By then it has met the edge, or been all the way round.
        if not len(moving):
            break
        column[moving] += way[moving]
        at = column[moving]
        blocked = np.zeros(len(at), bool) if wrap[0] else (at < 0) | (at >= columns)
        if not wrap[1]:
            blocked |= (top[moving] < 0) | (bottom[moving] >= rows)
        for down in range(min(rows, (bottom - top)[moving].max() + 1)):
            blocked |= grid[np.minimum(top[moving] + down, bottom[moving]) % rows, at % columns] != 0
        hit[moving[blocked]] = True
        moving = moving[~blocked & (at != last[moving])]
    end = np.where(hit, np.where(forward, column * tile - length, (column + 1) * tile), end)
    return (end % (columns * tile) % (columns * tile) if wrap[0] else end), hit
