"""Games that are each broken in one way, on the line that is marked. `Innocent` only looks it."""

import datetime
import enum
import itertools
import logging
import math
import os
import random
import statistics
import time
import uuid
from math import sin

import numpy as np

import truetick as tt


class Keys(tt.Input):
    move = tt.Axis()


class Dot(tt.Entity, predicted="owner"):
    x = tt.Float(0.3)
    rank = tt.Int()
    name = tt.Text(40)
    fuel = tt.Float(visible="owner")
    luck = tt.Float(visible="server")


class Pick(tt.Command):
    slot = tt.Int()


class Side(enum.Enum):
    LEFT, RIGHT, UP = range(3)


class Base(tt.Game):
    input = Keys
    entities = (Dot,)
    tick_rate = 10
    wind = tt.Setting(0.1, visible="server")

    def start(self, world):
        world.spawn_many(Dot, 20, x=world.random.uniform(size=20))

    def join(self, world, player):
        world.spawn(Dot, owner=player, fuel=player)

    def step(self, world, inputs):
        self.spoil(world, world.all(Dot)[1], world[Dot])

    def spoil(self, world, dot, dots):
        pass


class Clock(Base):
    def spoil(self, world, dot, dots):
        started = time.perf_counter()
        dot.x = time.time() % 10  # Clock
        logging.debug("took %s", time.perf_counter() - started)


class Calendar(Base):
    def spoil(self, world, dot, dots):
        dot.rank = datetime.datetime.now().weekday() == 6  # Calendar


class PythonRandom(Base):
    def spoil(self, world, dot, dots):
        if world.tick == 1:
            dot.rank = random.choice([-1, 1])  # PythonRandom


class NumpyRandom(Base):
    def spoil(self, world, dot, dots):
        dots.x += np.random.normal(size=len(dots))  # NumpyRandom


class Uuid(Base):
    def spoil(self, world, dot, dots):
        dot.name = uuid.uuid4().hex  # Uuid


class Urandom(Base):
    def spoil(self, world, dot, dots):
        dot.rank = os.urandom(1)[0]  # Urandom


class SetOrder(Base):
    def spoil(self, world, dot, dots):
        for side in {Side.LEFT, Side.RIGHT}:  # SetOrder
            dot.rank = side.value


TOTAL = 0


class Global(Base):
    def spoil(self, world, dot, dots):
        global TOTAL
        TOTAL += 1  # Global
        dot.rank = TOTAL


class ClassAttribute(Base):
    seen = []  # noqa: RUF012

    def spoil(self, world, dot, dots):
        """It is empty on every keyframe, and a harmless cache changes first."""
        CACHE[world.tick] = 0
        if world.tick % 10 == 3:
            self.seen.append(world.tick)  # ClassAttribute
        elif world.tick % 10 == 5 and self.seen:
            dot.rank = self.seen.pop()


def counter():
    numbers = itertools.count()

    def following():
        return next(numbers)  # Closure

    return following


following = counter()


class Closure(Base):
    def spoil(self, world, dot, dots):
        dot.rank = following()


TABLE = [sin(angle) for angle in range(1, 9)]  # MathTable


class MathTable(Base):
    def spoil(self, world, dot, dots):
        dot.x = TABLE[world.tick % 8]


class Square(Base):
    def spoil(self, world, dot, dots):
        dot.x = 1 - dot.x**2  # Square


class NumpyMath(Base):
    def spoil(self, world, dot, dots):
        dots.x = np.exp(-dots.x)  # NumpyMath


class FloatSum(Base):
    def spoil(self, world, dot, dots):
        dot.x = dots.x.mean()  # FloatSum


class UnstableSort(Base):
    def spoil(self, world, dot, dots):
        dots.rank = (dots.x > 0.5).astype(int).argsort()  # UnstableSort


class Library(Base):
    """The line is out of sight, in another module's arithmetic."""

    def spoil(self, world, dot, dots):
        dot.rank = hash(tuple(map(statistics.NormalDist().pdf, world.random.uniform(size=500).tolist())))


class Process(Base):
    def spoil(self, world, dot, dots):
        dot.rank = os.getpid() * (world.tick > 4)


class ServerField(Base):
    def control(self, world, inputs):
        for player in inputs:
            dot = world.one(Dot, owner=player)
            dot.x += dot.luck  # ServerField


class HiddenSetting(Base):
    def control(self, world, inputs):
        world[Dot].x += self.wind  # HiddenSetting


class OthersSecrets(Base):
    def control(self, world, inputs):
        world[Dot].x += world[Dot].fuel.max()  # OthersSecrets


class Crash(Base):
    commands = (Pick,)

    def command(self, world, player, command):
        world.one(Dot, owner=player).rank = (5, 6, 7)[command.slot]  # Crash


CACHE = {}


class Innocent(Base):
    def control(self, world, inputs):
        dots = world[Dot]
        dots.x += inputs[dots.owner].move * dots.fuel * world.dt

    def spoil(self, world, dot, dots):
        started = time.perf_counter()
        random.seed(world.tick)
        dots.luck = random.random() + 2 ** -(world.tick % 30)
        dot.x = CACHE.setdefault(world.tick % 5, tt.math.sin(world.tick % 5)) + math.sqrt(2) + math.pow(2, 3)
        dot.name = min({"b", "a"}) + "".join(sorted({"x", "y"})) + str([n for n in {3, 1, 2}])  # noqa: C416
        dots.rank = dots.x.argsort(kind="stable") + dots.id.argsort() + dots.rank.sum() % 7
        dot.fuel = (
            np.sqrt((np.stack([dots.x, dots.x]) ** 2).sum(axis=0))[1] + random.Random(world.tick).random()
        )
        dot.luck = math.hypot(dot.x, 0.1) < 1000
        logging.debug("took %s", time.perf_counter() - started)


class MovedInStep(Base):
    def spoil(self, world, dot, dots):
        dots.x += 1
