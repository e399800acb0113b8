"""A game that a player can make fail in any way. For tests and benchmarks of rooms that fail alone."""

import os

import truetick as tt
from truetick.games.pong import Controls

STRIDE = 1


class Walker(tt.Entity):
    steps = tt.Int()


class Fail(tt.Command):
    how = tt.Text(20)


class Fragile(tt.Game):
    entities = (Walker,)
    input = Controls
    commands = (Fail,)
    max_players = 4

    def join(self, world, player):
        world.spawn(Walker, owner=player)

    def step(self, world, inputs):
        world[Walker].steps += STRIDE

    def command(self, world, player, command):
        if command.how == "raise":
            raise ValueError("as asked")
        while command.how == "hang":
            pass
        if command.how == "hang natively":
            sum(range(10**15))  # One call of C, which keeps the interpreter's lock.
        if command.how == "exit":
            os._exit(9)
