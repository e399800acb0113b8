"""One thing that moves at a steady speed."""

import truetick as tt

SPEED = 300


class Mover(tt.Entity):
    x = tt.Float()


class Steady(tt.Game):
    entities = (Mover,)

    def start(self, world):
        world.spawn(Mover)

    def step(self, world, inputs):
        world.one(Mover).x += SPEED * world.dt
