"""The search for a maze, in which nearly every tile is part of a corridor one tile wide.

A wave would creep through such a map a few tiles at a time. Instead, a walker sets out from every junction in
every direction, and numpy moves them all at once, until each meets another or comes to a dead end. That gives
the corridors' lengths. Dijkstra's search then runs in Python on the junctions alone, which are few. Last,
each tile that a walker passed takes its distance from the better end of its corridor.
"""

import math
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from truetick.world.fields import Column
from truetick.world.space.paths.board import Board

# The walk lasts as long as the longest corridor, so every so many tiles one counts as a junction, to cut it.
# The spacing is a prime that does not divide the board's width, so that it cuts columns as well as rows.
_CUT_SPACINGS = (61, 59, 67, 71)
# These stand in for a walker's number. As indexes, they reach two infinities that are put after the walkers.
_UNTRODDEN = -1
_WALL = -2


class _Walk(NamedTuple):
    """Where the walkers went."""

    walker_at: Column  # For each tile, who trod on it. A junction has one of those that set out from it.
    steps_at: Column  # For each tile, how many steps that walker had taken.
    last_tiles: Column  # For each walker, the tile that stopped it: another's, or after a dead end a wall.
    step_counts: Column  # For each walker, how many steps led to that tile.


class Corridors:
    """A board, seen as junctions and the corridors between them. Each goal counts as a junction."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._exit_counts = np.zeros(board.size, np.uint8)
        for step in board.steps:
            self._exit_counts += step.is_allowed.view(np.uint8)
        self._is_junction = self._exit_counts > 2
        spacing = next(prime for prime in _CUT_SPACINGS if board.width % prime)
        self._is_junction[::spacing] |= board.is_open[::spacing]
        self._is_junction[board.goals] = True
        self.junction_count = int(np.count_nonzero(self._is_junction))

    def distances(self) -> Column:
        board = self._board
        junctions = self._is_junction.nonzero()[0]
        is_allowed = np.column_stack([step.is_allowed[junctions] for step in board.steps])
        # For each walker, in order of origin: its junction, as an index of `junctions`, and its first step.
        origins, first_steps = np.divmod(is_allowed.ravel().nonzero()[0], len(board.steps))
        starts = junctions[origins]
        offsets = np.array([step.offset for step in board.steps])[first_steps]
        walk = self._walk(starts, starts + offsets)

        # From here on, only the walkers count whose corridor has a junction at its far end.
        through = (walk.walker_at[walk.last_tiles] != _WALL).nonzero()[0]
        last_tiles = walk.last_tiles[through]
        ends = origins[walk.walker_at[last_tiles]]
        # A tile that allows a diagonal step has three exits or more, so such a step is a corridor by itself.
        first_lengths = np.array([step.length for step in board.steps])[first_steps[through]]
        lengths = first_lengths + (walk.step_counts[through] - 1 + walk.steps_at[last_tiles])
        junction_distances = _dijkstra(
            goals=np.searchsorted(junctions, board.goals).tolist(),
            bounds=[0, *np.bincount(origins[through], minlength=len(junctions)).cumsum().tolist()],
            ends=ends.tolist(),
            lengths=lengths.tolist(),
        )

        # Each walker's origin has a distance by way of itself, and one by way of the corridor's far end.
        by_origin = np.append(junction_distances[origins], (math.inf, math.inf))
        by_end = np.full(len(by_origin), math.inf)
        by_end[through] = junction_distances[ends] + lengths
        distance: Column = by_origin[walk.walker_at]
        distance += walk.steps_at
        distance_by_end = by_end[walk.walker_at]
        distance_by_end -= walk.steps_at
        np.minimum(distance, distance_by_end, out=distance)
        distance[junctions] = junction_distances
        return distance

    def _walk(self, before: Column, tiles: Column) -> _Walk:
        """Move walkers, who have just stepped from `before` to `tiles`, until all have stopped."""
        board = self._board
        # In a corridor, the sum of a tile's neighbours less the one behind is the one ahead. At a dead end it
        # is tile 0, which is part of the wall.
        right, left, down, up = (step.is_allowed.view(np.int8) for step in board.steps[:4])
        neighbour_sums = np.arange(board.size, dtype=np.int32)
        neighbour_sums *= self._exit_counts
        neighbour_sums += (down - up) * np.int32(board.width)
        neighbour_sums += right - left

        walkers = np.arange(len(tiles))
        walker_at = np.add(board.is_open, _WALL, dtype=np.intp)  # That makes each open tile _UNTRODDEN.
        walker_at[before] = walkers
        walk = _Walk(walker_at, np.zeros(board.size, np.int32), tiles.copy(), np.ones_like(walkers))
        steps = 1
        while len(tiles):
            walk.last_tiles[walkers] = tiles
            walk.step_counts[walkers] = steps
            going = (walker_at[tiles] == _UNTRODDEN).nonzero()[0]
            walkers = walkers[going]
            tiles = tiles[going]
            # Two walkers may reach one tile together. Either can have it, since both see the same corridor.
            walker_at[tiles] = walkers
            walk.steps_at[tiles] = steps
            ahead = neighbour_sums[tiles] - before[going]
            before = tiles
            tiles = ahead
            steps += 1
        return walk


def _dijkstra(goals: list[int], bounds: list[int], ends: list[int], lengths: list[float]) -> Column:
    """Each junction's distance. Junction `i` has the corridors from `bounds[i]` up to `bounds[i + 1]`."""
    distances = [math.inf] * (len(bounds) - 1)
    for goal in goals:
        distances[goal] = 0.0
    queue = [(0.0, goal) for goal in goals]
    while queue:
        here, junction = heappop(queue)
        if here > distances[junction]:
            continue  # A shorter way was found after this one was queued.
        corridor = bounds[junction]
        last = bounds[junction + 1]
        while corridor < last:  # This is quicker than making a range, for so few.
            there = here + lengths[corridor]
            end = ends[corridor]
            if there < distances[end]:
                distances[end] = there
                heappush(queue, (there, end))
            corridor += 1
    return np.array(distances, np.float64)
