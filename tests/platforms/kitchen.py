"""A game that feeds every function of tt.math, tt.space and world.random into its world."""

import numpy as np

import truetick as tt
from truetick import math, space

BODIES = 150


class Body(tt.Entity):
    x = tt.Float(wrap=100, visible="server")
    y = tt.Float(visible="server")


class Results(tt.Entity):
    """A field for each family, so that `verify` says which one differs."""

    arrays = tt.Array((14, 8), visible="server")
    scalars = tt.Value(visible="server")
    chance = tt.Value(visible="server")
    places = tt.Value(visible="server")


def everything(unit, wide):
    return [
        *(function(wide) for function in (math.sin, math.cos, math.tan, math.atan)),
        *(function(unit) for function in (math.asin, math.acos)),
        math.atan2(unit, wide),
        math.exp(unit * 700),
        math.log(abs(wide)),
        math.pow(abs(wide), unit * 9) + math.pow(unit, 7),
        math.hypot(*math.rotate(unit, wide, wide)),
        math.normalize(unit, wide)[0],
        math.angle_diff(wide, unit) + math.wrap_diff(wide, unit, 3),
        math.lerp(unit, wide, math.clamp(unit, 0, 1)) + math.sqrt(abs(unit)),
    ]


def bits(values):
    """Eight numbers that every bit of these has a say in."""
    return np.bitwise_xor.reduce((values + 0.0).view(np.int64).reshape(-1, 8)) % 2**52


class Kitchen(tt.Game):
    entities = (Body, Results)
    tick_rate = 10
    snapshot_rate = 1

    def start(self, world):
        world.spawn(Results)
        world.spawn_many(Body, BODIES)

    def step(self, world, inputs):
        dice, results, bodies = world.random, world.one(Results), world[Body]
        unit, wide = dice.uniform(-1, 1, size=512), dice.normal(0, 50, size=512)
        results.arrays = [bits(values) for values in everything(unit, wide)]
        results.scalars = (*everything(dice.uniform(-1, 1), dice.normal(0, 50)), math.sum(wide.tolist()))
        results.chance = (
            math.mean(dice.normal(size=10_000)),
            dice.shuffle(list(range(9))),
            dice.choice("abc", 5, weights=[0.1, 0.7, 0.2]),
            dice.integers(-(2**62), 2**62, size=3).tolist(),
            dice.chance(0.5),
        )
        radius, ways = dice.uniform(0, 3, size=BODIES), tuple(dice.normal(0, 20, size=(2, BODIES)))
        solid = dice.chance(0.05, size=(20, 20))
        bodies.x, bodies.y, _, _ = space.move_box(solid, 5, bodies, (radius, 1), ways, wrap=True)
        found = (
            *space.pairs(bodies, radius=radius),
            *space.pairs_between(bodies, ways, 4),
            space.within(bodies, (1, 50), 20),
            *space.nearest(bodies),
            *space.ray_circles((3, 4), ways, bodies, radius, reach=90),
            *space.ray_boxes((3, 4), ways, bodies, (radius, 2), reach=90),
        )
        results.places = [math.sum(np.minimum(values, 1000) * np.arange(len(values))) for values in found]
