"""A still map of 1 MB that cannot be compressed, and one thing that moves."""

import numpy as np

import truetick as tt


class Land(tt.Entity):
    cells = tt.Array((1024, 1024), dtype=np.uint8)


class Walker(tt.Entity):
    x = tt.Float()


class LargeMap(tt.Game):
    entities = (Land, Walker)
    tick_rate = 20

    def start(self, world):
        world.spawn(Land).cells[:] = np.random.default_rng(1).integers(0, 256, (1024, 1024))
        world.spawn(Walker)

    def step(self, world, inputs):
        world.one(Walker).x += 1
