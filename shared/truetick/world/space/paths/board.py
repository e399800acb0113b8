"""A tile map in the form that the searches use: one flat row of tiles, and the steps that each allows."""

import math
from typing import NamedTuple

import numpy as np

from truetick.world.fields import Column

# In the order in which they win a tie.
_STRAIGHT = ((1, 0), (-1, 0), (0, 1), (0, -1))
_DIAGONAL = ((1, 1), (-1, 1), (1, -1), (-1, -1))
# The square root of 2, to 28 binary places. Sums of it are exact, so no order of adding changes a distance.
DIAGONAL_LENGTH = 379_625_062 / 2**28


class Step(NamedTuple):
    """One direction in which a walker can leave a tile."""

    dx: int
    dy: int
    offset: int  # What it adds to a tile's number.
    length: float
    is_allowed: Column  # For each tile.


class Board:
    """A grid with a wall put round it, whose tiles are numbered row by row.

    A step is then the adding of an offset to a tile's number, and the wall keeps it within the arrays. Every
    step can also be taken backwards, so a search can start at the goals and work outwards.
    """

    def __init__(self, is_open: Column, is_goal: Column, *, diagonal: bool) -> None:
        self.width = is_open.shape[1] + 2
        self.is_open = _walled(is_open)
        self.size = len(self.is_open)
        self.goals = _walled(is_goal).nonzero()[0]
        self.steps = [self._step(dx, dy) for dx, dy in _STRAIGHT]
        if diagonal:
            # In a maze of narrow corridors none is ever allowed, and a quicker search will do.
            steps = [self._step(dx, dy) for dx, dy in _DIAGONAL]
            self.steps += [step for step in steps if step.is_allowed.any()]
        self.has_diagonals = len(self.steps) > len(_STRAIGHT)

    def _step(self, dx: int, dy: int) -> Step:
        offset = dx + dy * self.width
        is_allowed = self.is_open & _shifted(self.is_open, offset)
        if dx == 0 or dy == 0:
            return Step(dx, dy, offset, 1.0, is_allowed)
        is_allowed &= _shifted(self.is_open, dx) & _shifted(self.is_open, dy * self.width)
        return Step(dx, dy, offset, DIAGONAL_LENGTH, is_allowed)

    def starting_distances(self) -> Column:
        """What is known before a search: 0 at the goals, and infinity elsewhere."""
        distance = np.full(self.size, math.inf)
        distance[self.goals] = 0.0
        return distance

    def step_sets(self) -> Column:
        """For each tile, a byte in which bit `i` says whether it allows `steps[i]`."""
        sets = np.zeros(self.size, np.uint8)
        for index, step in enumerate(self.steps):
            sets += step.is_allowed.view(np.uint8) * np.uint8(1 << index)
        return sets

    def first_steps(self, distance: Column) -> tuple[Column, Column]:
        """For each tile, the `dx` and `dy` of the first of the steps that begin a shortest way."""
        dx = np.zeros(self.size, np.int8)
        dy = np.zeros(self.size, np.int8)
        is_undecided = distance < math.inf
        first = self.width + 1  # From here to `last`, no step leads out of the arrays.
        last = self.size - first
        lengths = {step.length for step in self.steps}
        distance_after = {length: distance[first:last] - length for length in lengths}
        for step in self.steps:
            is_chosen = is_undecided & step.is_allowed
            beside = distance[first + step.offset : last + step.offset]
            is_chosen[first:last] &= beside == distance_after[step.length]
            is_undecided ^= is_chosen
            dx += is_chosen.view(np.int8) * np.int8(step.dx)
            dy += is_chosen.view(np.int8) * np.int8(step.dy)
        return dx, dy

    def as_grid(self, values: Column, dtype: type) -> Column:
        """A value for each tile, as a new array in the shape of the grid that was given."""
        return values.reshape(-1, self.width)[1:-1, 1:-1].astype(dtype)


def _walled(grid: Column) -> Column:
    height, width = grid.shape
    walled = np.zeros((height + 2, width + 2), np.bool_)
    walled[1:-1, 1:-1] = grid
    return walled.ravel()


def _shifted(values: Column, offset: int) -> Column:
    """For each tile, the value of the tile at that offset. It wraps round, but only for tiles of the wall."""
    return np.concatenate((values[offset:], values[:offset]))
