"""An exception long after its cause: a seed that is sown off the field's edge raises when it is ripe."""

import numpy as np

import truetick as tt

WIDTH = 8


class Controls(tt.Input):
    right = tt.Press()
    left = tt.Press()
    sow = tt.Press()


class Farmer(tt.Entity):
    column = tt.Int(4)


class Seed(tt.Entity):
    column = tt.Int()
    ripe_tick = tt.Int()


class Field(tt.Entity):
    crops = tt.Array((WIDTH,), np.int32)


class LateException(tt.Game):
    input = Controls
    entities = (Farmer, Seed, Field)

    def start(self, world):
        world.spawn(Field)

    def join(self, world, player):
        world.spawn(Farmer, owner=player)

    def step(self, world, inputs):
        for farmer in world[Farmer]:
            controls = inputs[farmer.owner]
            last = WIDTH  # FIX: last = WIDTH - 1
            farmer.column = max(0, min(last, farmer.column + controls.right - controls.left))
            if controls.sow:
                world.spawn(Seed, column=farmer.column, ripe_tick=world.tick + 900)
        seeds = world[Seed]
        for seed_id in seeds.id[seeds.ripe_tick == world.tick]:
            seed = world.get(Seed, seed_id)
            world.one(Field).crops[seed.column] += 1
            world.despawn(seed)


FIND = None


def play(run, dice):
    players = [run.join() for _ in range(2)]
    for _ in range(400):
        controls = {player: Controls(**{dice.choice(["right", "left", "sow"]): True}) for player in players}
        run.step(controls, ticks=12)
