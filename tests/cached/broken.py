"""Variants of the coasting game that fail, or that misuse the cache."""

import math

from tests.cached.coasting import Coasting, Puck, Solver


class Brittle(Coasting):
    """It fails on a push, but only with a solver that is old."""

    def step(self, world, inputs):
        super().step(world, inputs)
        if world.cached(Solver).age > 100 and any(inputs[player].push < 0 for player in world.players):
            raise ValueError("worn out")


class Fragile(Coasting):
    """It fails on a push, whatever is cached."""

    def step(self, world, inputs):
        super().step(world, inputs)
        if any(inputs[player].push < 0 for player in world.players):
            raise ValueError("pulled")


def solver_at_the_origin(world):
    solver = Solver(world)
    solver.x = 0
    return solver


def solver_at_rest(world):
    solver = Solver(world)
    solver.speed = 0
    return solver


class ForgetsThePlace(Coasting):
    build = staticmethod(solver_at_the_origin)


class ForgetsTheSpeed(Coasting):
    build = staticmethod(solver_at_rest)


def no_bodies(world):
    return {}


class AddsOnlyOnJoining(Coasting):
    def join(self, world, player):
        world.cached(no_bodies)[player] = 0

    def step(self, world, inputs):
        for player in world.players:
            world.cached(no_bodies)[player] += 1  # AddsOnlyOnJoining


class MovesOnlyWhatJoined(Coasting):
    def join(self, world, player):
        world.cached(no_bodies)[player] = 0

    def step(self, world, inputs):
        if world.cached(no_bodies):
            world.one(Puck).x += 1


class InexactLibrary(Coasting):
    def step(self, world, inputs):
        super().step(world, inputs)
        # The check cannot see into code from `eval`, just as it cannot see into a library.
        digits = eval("hash(tuple(exp(n / 9999) for n in range(9999))) % 1000", {"exp": math.exp})
        world.one(Puck).x += digits / 1e9
