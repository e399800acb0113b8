"""`flow_field`: how far each tile of a grid is from the nearest goal, and which way to step from it."""

from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.fields import Column
from truetick.world.space.paths.board import Board
from truetick.world.space.paths.corridors import Corridors
from truetick.world.space.paths.waves import slanting_distances, straight_distances

TILES_MAX = 2**22  # Over: GameError. Up to here, every distance is a sum that a float holds exactly.
MAZE_TILES_PER_JUNCTION = 5  # With at least this many open tiles for each junction, a map is a maze.


class FlowField(NamedTuple):
    """What `flow_field` found. Each is an array of the grid's shape, and is read as `[row, column]`."""

    distance: Column
    """How many tiles' lengths the way to the nearest goal is. It is infinity in a wall, or with no way."""
    dx: Column
    """The next step along x, in columns: −1, 0 or 1."""
    dy: Column
    """The next step along y, in rows. Both are 0 at a goal, and wherever `distance` is infinity."""


def flow_field(solid: Any, goals: Any, *, diagonal: bool = False) -> FlowField:
    """Find the shortest way from every tile to the nearest goal, so that any number of walkers can share it.

    `solid[row, column]` is true for a wall, as in `move_box`. `goals` are tiles, with x for the column and y
    for the row: one tuple `(x, y)` of numbers or arrays, a list of such tuples, or a grid of bools. A goal
    may be solid, as a castle is, and is then walked into all the same.

    Steps go left, right, up and down. With `diagonal`, they also go slantwise, but never past the corner of
    a wall. Where ways are equally short, the first of right, left, down and up is taken, before any diagonal.

        flow = tt.space.flow_field(SOLID, (12, 3))
        column, row = column + flow.dx[row, column], row + flow.dy[row, column]
    """
    walls = _as_walls(solid)
    is_goal = _as_goals(goals, walls.shape)
    board = Board(~walls | is_goal, is_goal, diagonal=diagonal)
    distance = _distances(board)
    dx, dy = board.first_steps(distance)
    # The steps are as wide as an Int, so that multiplying one by a speed cannot overflow.
    return FlowField(
        board.as_grid(distance, np.float64), board.as_grid(dx, np.int64), board.as_grid(dy, np.int64)
    )


def _distances(board: Board) -> Column:
    """Search in the way that is quickest for this board. All three ways give the same bits."""
    corridors = Corridors(board)
    if corridors.junction_count * MAZE_TILES_PER_JUNCTION <= np.count_nonzero(board.is_open):
        return corridors.distances()
    if board.has_diagonals:
        return slanting_distances(board)
    return straight_distances(board)


def _as_array(values: Any) -> Column | None:
    """The values as an array, or None unless they are numbers or bools in rows of one length."""
    try:
        array: Column = np.asarray(values)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None


def _as_walls(solid: Any) -> Column:
    grid = _as_array(solid)
    if grid is None or grid.ndim != 2 or not grid.size:
        raise GameError(f"flow_field takes a grid of bools, solid[row, column], not {brief(solid)}.")
    if grid.size > TILES_MAX:
        raise GameError(f"flow_field takes at most {TILES_MAX:,} tiles, not {grid.size:,}.")
    return grid.astype(np.bool_, copy=False)


def _as_goals(goals: Any, shape: tuple[int, ...]) -> Column:
    """Check the goals, in any of their forms, and return them as a grid of bools."""
    if isinstance(goals, tuple) and goals:
        tiles = _tiles_of_tuple(goals)
    else:
        tiles = _as_array(goals)
        if tiles is not None and tiles.dtype == np.bool_ and tiles.ndim == 2:
            if tiles.shape != shape:
                raise GameError(f"flow_field has goals of the shape {tiles.shape}, but a grid of {shape}.")
            return tiles
    is_goal = np.zeros(shape, np.bool_)
    if tiles is not None and tiles.size == 0:
        return is_goal
    if tiles is None or tiles.ndim != 2 or tiles.shape[1] != 2:
        raise GameError(
            f"flow_field takes as goals (x, y), a list of those, or a grid of bools, not {brief(goals)}."
        )
    height, width = shape
    x, y = tiles.T
    is_tile = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (x == np.floor(x)) & (y == np.floor(y))
    if not is_tile.all():
        wrong = tuple(tiles[~is_tile][0].tolist())
        raise GameError(
            f"flow_field has the goal {wrong}, which is not a tile. A goal is (x, y) in whole tiles, "
            f"here from (0, 0) to ({width - 1}, {height - 1})."
        )
    is_goal[y.astype(np.intp), x.astype(np.intp)] = True
    return is_goal


def _tiles_of_tuple(goals: tuple[Any, ...]) -> Column | None:
    """A row of x and y for each goal of a tuple (x, y), or None if it is no such tuple."""
    if any(isinstance(item, tuple | list) for item in goals):
        # Nothing says whether ((1, 2), (3, 4)) is two tiles, or their x and then their y.
        raise GameError(f"flow_field takes several goals as a list, [(x, y), (x, y)], not {brief(goals)}.")
    if len(goals) != 2:
        return None
    try:
        x, y = np.broadcast_arrays(*goals)
    except ValueError:
        return None
    if x.dtype.kind not in "iuf" or y.dtype.kind not in "iuf" or x.ndim > 1:
        return None
    return np.column_stack((x, y))
