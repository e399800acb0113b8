"""A game that feeds `flow_field` into its world, on maps that call for each of its searches."""

import numpy as np

import truetick as tt

SIDE = 70


class Ways(tt.Entity):
    """A column for each of distance, dx and dy, and a row for each search."""

    sums = tt.Array((4, 3), np.int64, visible="server")


def checksum(values):
    """A number that every bit of these has a say in, and so has its place."""
    words = values.ravel().view(np.uint64)
    mixed = (words ^ (words >> np.uint64(29))) * np.arange(1, 2 * len(words), 2, dtype=np.uint64)
    return int(mixed.sum()) % (2**61 - 1)


class Labyrinth(tt.Game):
    entities = (Ways,)
    tick_rate = 10
    snapshot_rate = 1

    def start(self, world):
        world.spawn(Ways)

    def step(self, world, inputs):
        dice = world.random
        field = dice.chance(0.2, size=(SIDE, SIDE))
        maze = dice.chance(0.01, size=(SIDE, SIDE))
        maze[1::2] = dice.chance(0.95, size=(SIDE // 2, SIDE))
        goals = tuple(dice.integers(SIDE, size=(2, 2)))
        world.one(Ways).sums = [
            [checksum(values) for values in tt.space.flow_field(solid, goals, diagonal=diagonal)]
            for solid in (field, maze)
            for diagonal in (False, True)
        ]
