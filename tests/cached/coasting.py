"""A game whose cache has hidden state, as a physics library's has."""

import truetick as tt

TICK_RATE = 10
DROP_TICKS = 30 * TICK_RATE


class Controls(tt.Input):
    push = tt.Axis()


class Puck(tt.Entity):
    x = tt.Float()
    speed = tt.Float()


class Solver:
    """Its age is in no field, and shows in the last digits of every later world."""

    def __init__(self, world):
        self.x = world.one(Puck).x
        self.speed = world.one(Puck).speed
        self.age = 0

    def step(self, push, dt):
        self.age += 1
        self.x += self.speed * dt
        self.speed = self.speed * 0.99 + push + self.age / 1e6


class Coasting(tt.Game):
    input = Controls
    entities = (Puck,)
    tick_rate = TICK_RATE
    build = Solver

    def start(self, world):
        world.spawn(Puck)

    def step(self, world, inputs):
        solver = world.cached(self.build)
        solver.step(tt.math.sum([inputs[player].push for player in world.players]), world.dt)
        world.one(Puck).x = solver.x
        world.one(Puck).speed = solver.speed
