"""A game whose service does what each event tells it to."""

import enum
import time

import numpy as np

import truetick as tt


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Box(tt.Entity):
    total = tt.Int()
    sender = tt.Int(-1)
    naps = tt.Int()


class Say(tt.Command):
    """A player has the rules emit that many events."""

    what = tt.Text(40)
    times = tt.Int(1)


class Said(tt.Event, visible="server"):
    player = tt.Int()
    what = tt.Text(40)
    number = tt.Int()


class Add(tt.Command, sent_by="server"):
    amount = tt.Int(max=1000)


class Paint(tt.Command, sent_by="server"):
    colour = tt.Choice(Colour)
    wet = tt.Bool()
    width = tt.Float()
    node = tt.Text(20)
    extra = tt.Value()
    grid = tt.Array(2, np.int8)


class Do(tt.Command, sent_by="server"):
    what = tt.Text(20)


class Post(tt.Game):
    entities = (Box,)
    events = (Said,)
    commands = (Add, Say, Paint, Do)
    flavour = tt.Setting("plain")

    def start(self, world):
        world.spawn(Box)

    def leave(self, world, player):
        world.emit(Said(player=player, what="bye"))

    def command(self, world, player, command):
        box = world.one(Box)
        match command:
            case Say():
                for number in range(command.times):
                    world.emit(Said(player=player, what=command.what, number=number))
            case Add() if command.amount < 0:
                raise tt.Refuse("it only adds\x1b[2J")
            case Add():
                box.total = box.total * 10 % 10**9 + command.amount
                box.sender = player
            case Do(what="crash"):
                raise ValueError("as asked")
            case Do(what="end"):
                world.emit(Said(what="ended"))
                world.end()
            case Do(what="nap"):
                time.sleep(0.1)
                box.naps += 1
