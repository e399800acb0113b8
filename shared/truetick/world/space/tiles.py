"""`move_box`: moves boxes through a grid of solid tiles, as a platformer or a maze needs."""

from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.points import Places, as_numbers, as_points, to_same_length, unchecked_pair
from truetick.world.space.sweep import sweep_many, sweep_one

TILES_AWAY_MAX = 2**20  # Much further out, rounding errors would outgrow the overlap that a sweep forgives.
_FAST_PATH_TILE_MAX = 1e90  # With a tile under this, that many tiles are still within COORDINATE_MAX.


class Moved(NamedTuple):
    """Where `move_box` left a box. For one box it holds numbers and bools, and for several, arrays."""

    x: Any
    y: Any
    hit_x: Any
    """Whether a wall stopped it from moving along x."""
    hit_y: Any
    """Whether a wall stopped it from moving along y. A box that was falling has landed."""


def move_box(
    solid: Column,
    tile: float,
    box: Places,
    size: tuple[Any, Any],
    by: tuple[Any, Any],
    *,
    wrap: bool | tuple[bool, bool] = False,
) -> Moved:
    """Work out where a box ends up if it tries to move `by` (dx, dy) among walls. The box is not changed.

    `solid[row, column]` is true for a wall, and `tile` is the side of one tile, in world units. `box` gives
    the top left corner of one box or of a whole table of them, and `size` is (width, height).

    The box moves along x and then along y, each time as far as the first wall, so it slides along walls and
    never jumps through one. It passes freely out of tiles that it overlaps already. Everything beyond the
    grid is a wall, unless `wrap` is true, or a pair of bools for x and y.

        moved = tt.space.move_box(LEVEL, 32, hero, (20, 30), (hero.vx * world.dt, hero.vy * world.dt))
        hero.x, hero.y = moved.x, moved.y
    """
    grid = np.asarray(solid)
    wrap_x, wrap_y = wrap if isinstance(wrap, tuple) else (wrap, wrap)
    if grid.ndim == 2 and grid.size:
        floats = _one_valid_box(tile, unchecked_pair(box), unchecked_pair(size), unchecked_pair(by))
        if floats is not None:
            side, x, y, width, height, dx, dy = floats
            x, hit_x = sweep_one(grid, side, (x, y), (width, height), dx, (wrap_x, wrap_y))
            y, hit_y = sweep_one(grid.T, side, (y, x), (height, width), dy, (wrap_y, wrap_x))
            return Moved(x, y, hit_x, hit_y)
    return _move_boxes(grid, tile, box, size, by, wrap_x, wrap_y)


def _one_valid_box(tile: Any, corner: Any, size: Any, by: Any) -> list[float] | None:
    """Return all seven numbers as floats, if they are Python's own and `_move_boxes` would accept them."""
    given = (tile, *corner, *size, *by)
    if not {*map(type, given)} <= {float, int}:
        return None
    if not (0 < tile < _FAST_PATH_TILE_MAX and size[0] >= 0 and size[1] >= 0):
        return None
    limit = TILES_AWAY_MAX * tile
    for value in given:
        if not -limit <= value <= limit:
            return None
    return list(map(float, given))


def _move_boxes(
    grid: Column,
    tile: float,
    box: Places,
    size: tuple[Any, Any],
    by: tuple[Any, Any],
    wrap_x: bool,
    wrap_y: bool,
) -> Moved:
    """The general case of `move_box`, which checks every argument and works on arrays."""
    side = as_numbers(tile, "tile", count=1, low=0).item()
    if grid.ndim != 2 or not grid.size or side == 0:
        raise GameError(
            f"move_box takes a grid[row, column] and a tile above 0, not {grid.shape} and {tile}."
        )
    corners, sizes, moves = to_same_length(
        as_points(box, "box"), as_points(size, "size", low=0), as_points(by, "by")
    )
    for values in (corners.x, corners.y, sizes.x, sizes.y, moves.x, moves.y):
        if np.abs(values).max(initial=0) > TILES_AWAY_MAX * side:
            raise GameError(f"move_box takes places, sizes and moves of at most {TILES_AWAY_MAX:,} tiles.")

    x, hit_x = sweep_many(grid, side, (corners.x, corners.y), (sizes.x, sizes.y), moves.x, (wrap_x, wrap_y))
    y, hit_y = sweep_many(grid.T, side, (corners.y, x), (sizes.y, sizes.x), moves.y, (wrap_y, wrap_x))
    if corners.single:
        return Moved(x.item(), y.item(), hit_x.item(), hit_y.item())
    return Moved(x, y, hit_x, hit_y)
