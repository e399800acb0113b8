"""The searches that spread from the goals as a wave does, by one tile's length in each round.

The tiles that the wave has just reached are its frontier. A round in numpy takes about as long as 40 tiles do
in Python, however few tiles it has. So each round is done in numpy if the frontier is wide, as it is in a
field, and in Python if it is narrow, as in a passage.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from truetick.world.fields import Column
from truetick.world.space.paths.board import Board

WIDE_TILES = 40  # A frontier with at least this many goes to numpy.
_END_OF_ROUND = 0  # Tile 0 is part of the wall, so its number is free to mean this.
_UNKNOWN = -1  # Of the step by which the wave arrived at a tile.

_Move = tuple[int, float, int]  # A step's offset, length and index.


def straight_distances(board: Board) -> Column:
    """Breadth-first search, for a board whose steps all have the length 1."""
    offsets = np.array([[step.offset] for step in board.steps])
    distance = board.starting_distances()
    scratch = np.empty(board.size, np.intp)
    is_unreached = board.is_open.copy()
    is_unreached[board.goals] = False
    unreached = is_unreached.tolist()  # Python reads a list much faster than an array.

    behind = frontier = board.goals
    rounds = 0
    while len(frontier):
        if len(frontier) >= WIDE_TILES:
            rounds += 1
            behind = frontier
            beside = (frontier + offsets).ravel()
            frontier = _each_once(beside[is_unreached[beside]], scratch)
            is_unreached[frontier] = False
            distance[frontier] = rounds
            continue
        # The list has missed numpy's rounds. Only the last two matter, since no earlier tile is a step away.
        for tile in (*behind.tolist(), *frontier.tolist()):
            unreached[tile] = False
        queue, next_frontier = _narrow_rounds(frontier.tolist(), unreached, board.width)
        tiles = np.fromiter(queue, np.intp, len(queue))
        round_of_tile = rounds + (tiles == _END_OF_ROUND).cumsum()
        is_unreached[tiles] = False
        distance[tiles] = round_of_tile
        distance[_END_OF_ROUND] = math.inf
        rounds = int(round_of_tile[-1])
        frontier = tiles[next_frontier:]
    return distance


def _narrow_rounds(frontier: list[int], unreached: list[bool], width: int) -> tuple[list[int], int]:
    """Spread the wave until its frontier is wide or empty.

    Return the tiles of each round, with _END_OF_ROUND between the rounds, and where the last one begins.
    """
    queue = [*frontier, _END_OF_ROUND]
    round_start = len(queue)
    for tile in queue:  # It grows during the loop.
        if tile:
            # The four steps are written out, because a loop over them is slower.
            if unreached[other := tile + 1]:
                unreached[other] = False
                queue.append(other)
            if unreached[other := tile - 1]:
                unreached[other] = False
                queue.append(other)
            if unreached[other := tile + width]:
                unreached[other] = False
                queue.append(other)
            if unreached[other := tile - width]:
                unreached[other] = False
                queue.append(other)
        elif 0 < len(queue) - round_start < WIDE_TILES:
            queue.append(_END_OF_ROUND)
            round_start = len(queue)
        else:
            break
    return queue, round_start


def slanting_distances(board: Board) -> Column:
    """Dijkstra's search, for a board that has diagonal steps.

    No step is shorter than 1. So in round `n`, all the tiles of the frontier that are nearer than `n` have
    their final distances, and can be stepped from in any order. The others wait for a later round.
    """
    step_sets = board.step_sets()
    offsets = np.array([step.offset for step in board.steps])
    # For each set of steps that the board has: a row of lengths for numpy, and for Python the steps that are
    # worth trying after each way of arriving. A tile's arrival is an index of `board.steps`, or _UNKNOWN.
    lengths = np.full((256, len(board.steps)), math.inf)
    moves: list[list[list[_Move]]] = [[] for _ in range(256)]
    directions = tuple((step.dx, step.dy) for step in board.steps)
    all_moves = [(step.offset, step.length, index) for index, step in enumerate(board.steps)]
    for step_set in np.bincount(step_sets).nonzero()[0].tolist():
        worth_trying = _worth_trying(directions, step_set)
        moves[step_set] = [[all_moves[index] for index in indexes] for indexes in worth_trying]
        for _, length, index in moves[step_set][_UNKNOWN]:
            lengths[step_set, index] = length
    step_set_of = step_sets.tobytes()
    arrival_at = [_UNKNOWN] * board.size
    distance = board.starting_distances()
    distance_of: Any = distance.data  # A memoryview, which Python reads faster than an array.
    scratch = np.empty(board.size, np.intp)
    unreached = math.inf

    frontier = board.goals
    limit = 0.0
    while len(frontier):
        if len(frontier) >= WIDE_TILES:
            limit += 1.0
            is_final = distance[frontier] < limit
            final = frontier[is_final]
            beside = (final[:, np.newaxis] + offsets).ravel()
            offered = (distance[final][:, np.newaxis] + lengths.take(step_sets[final], axis=0)).ravel()
            known = distance[beside]
            better = (offered < known).nonzero()[0]
            improved = beside[better]
            np.minimum.at(distance, improved, offered[better])
            new_tiles = _each_once(improved[known[better] == unreached], scratch)
            frontier = np.concatenate((frontier[~is_final], new_tiles))
            continue
        tiles = frontier.tolist()
        for tile in tiles:
            arrival_at[tile] = _UNKNOWN  # A round in numpy may have found another way to it.
        while 0 < len(tiles) < WIDE_TILES:
            limit += 1.0
            waiting = []
            for tile in tiles:
                here = distance_of[tile]
                if here >= limit:
                    waiting.append(tile)
                    continue
                for offset, length, index in moves[step_set_of[tile]][arrival_at[tile]]:
                    other = tile + offset
                    there = distance_of[other]
                    if here + length < there:
                        distance_of[other] = here + length
                        arrival_at[other] = index
                        if there == unreached:
                            waiting.append(other)
            tiles = waiting
        frontier = np.array(tiles, np.intp)
    return distance


@lru_cache(maxsize=1024)
def _worth_trying(directions: tuple[tuple[int, int], ...], step_set: int) -> list[list[int]]:
    """For each way of arriving at a tile, and last for _UNKNOWN, which of its steps need to be tried.

    This is the pruning of jump point search. Most of a tile's neighbours are at least as near to the tile
    before it by another way, so only those ahead are left, and those that a corner was hiding.
    """
    allowed = {direction: index for index, direction in enumerate(directions) if step_set >> index & 1}
    table = []
    for dx, dy in directions:
        if dx and dy:
            wanted = [(dx, dy), (dx, 0), (0, dy)]
        else:
            wanted = [(dx, dy)]
            for side_x, side_y in ((dy, dx), (-dy, -dx)):
                if (side_x - dx, side_y - dy) not in allowed:
                    wanted += [(side_x, side_y), (side_x + dx, side_y + dy)]
        table.append([allowed[direction] for direction in wanted if direction in allowed])
    return [*table, list(allowed.values())]


def _each_once(tiles: Column, scratch: Column) -> Column:
    """The tiles without their repeats. It is quicker than `np.unique`, which sorts."""
    places = np.arange(len(tiles))
    scratch[tiles] = places  # Of the places at which a tile is listed, only one can stay written.
    once: Column = tiles[scratch[tiles] == places]
    return once
