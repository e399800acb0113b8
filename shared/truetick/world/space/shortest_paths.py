"""The search behind `flow_field`."""

import heapq
import math

import numpy as np

from truetick.world.fields import Column

Step = tuple[int, int]

# In the order in which they win a tie.
STRAIGHT_STEPS: tuple[Step, ...] = ((1, 0), (-1, 0), (0, 1), (0, -1))
DIAGONAL_STEPS: tuple[Step, ...] = ((1, 1), (-1, 1), (1, -1), (-1, -1))
# The square root of 2, to 28 binary places. Sums of it are exact, so no order of adding changes a distance.
DIAGONAL_LENGTH = 379_625_062 / 2**28


class Maze:
    """A grid with a wall round it, flattened so that a step is the adding of an offset."""

    def __init__(self, is_open: Column, steps: tuple[Step, ...]) -> None:
        self._width = is_open.shape[1] + 2
        self._steps = steps
        flat = np.pad(is_open, 1).ravel()
        self._offsets = [dx + dy * self._width for dx, dy in steps]
        self._lengths = [DIAGONAL_LENGTH if dx and dy else 1.0 for dx, dy in steps]
        self._allowed = [
            flat & np.roll(flat, -dx) & np.roll(flat, -dy * self._width) & np.roll(flat, -offset)
            for (dx, dy), offset in zip(steps, self._offsets, strict=True)
        ]

    def as_grid(self, flat: Column) -> Column:
        return flat.reshape(-1, self._width)[1:-1, 1:-1].copy()

    def distances(self, is_goal: Column) -> Column:
        goals = np.pad(is_goal, 1).ravel()
        distance = np.where(goals, 0.0, math.inf).tolist()
        heap = [(0.0, tile) for tile in goals.nonzero()[0].tolist()]
        moves = list(zip([one.tolist() for one in self._allowed], self._offsets, self._lengths, strict=True))
        while heap:
            far, tile = heapq.heappop(heap)
            for allowed, offset, length in moves:
                if allowed[tile] and far + length < distance[tile + offset]:
                    distance[tile + offset] = far + length
                    heapq.heappush(heap, (far + length, tile + offset))
        return np.array(distance)

    def first_steps(self, distance: Column) -> tuple[Column, Column]:
        dx = np.zeros(len(distance), np.int64)
        dy = np.zeros(len(distance), np.int64)
        for index in reversed(range(len(self._steps))):
            is_best = np.roll(distance, -self._offsets[index]) + self._lengths[index] == distance
            is_best &= self._allowed[index] & (distance < math.inf)
            dx[is_best], dy[is_best] = self._steps[index]
        return self.as_grid(dx), self.as_grid(dy)
