"""A game in which experience only changes hands, and each account numbers its results in a saved field.

So the store itself says which results it has taken: an account whose count is 7 has had numbers 1 to 7.
"""

import truetick as tt

START_XP = 1000
BEQUEST = 1
STRIDE = 1
WINDS = 24


class Progress(tt.Entity, saved=True):
    xp = tt.Int(START_XP)
    trades = tt.Int()
    results = tt.Int()


class Weather(tt.Entity):
    """Noise that does not compress, so that a recording soon needs another block of the disk."""

    wind = tt.Float()
    days = tt.Int()


class Give(tt.Command):
    pick = tt.Int(min=0)
    xp = tt.Int(min=1)


class Win(tt.Command):
    """A trade and a result. The result calls for a save at once, which a plain trade does not."""

    pick = tt.Int(min=0)


class Levy(tt.Command, sent_by="server"):
    player = tt.Int()


class Result(tt.Event, visible="server"):
    winner = tt.Int()
    number = tt.Int()


class Bazaar(tt.Game):
    entities = (Progress, Weather)
    commands = (Give, Win, Levy)
    events = (Result,)
    max_players = 12
    tick_rate = 30

    def start(self, world):
        for _ in range(WINDS):
            world.spawn(Weather)

    def leave(self, world, player):
        self.give(world, player, 0, BEQUEST)
        self.win(world, player)

    def command(self, world, player, command):
        match command:
            case Give():
                self.give(world, player, command.pick, command.xp)
            case Win():
                self.give(world, player, command.pick, 1)
                self.win(world, player)
            case Levy() if command.player in world.players:
                self.give(world, command.player, 0, 1)

    def step(self, world, inputs):
        world[Weather].wind = world.random.uniform(0, 1, WINDS)
        world[Weather].days += STRIDE

    def give(self, world, player, pick, xp):
        others = [other for other in world.players if other != player]
        giver = world.one(Progress, owner=player)
        if others and giver.xp >= xp:
            giver.xp -= xp
            giver.trades += 1
            world.one(Progress, owner=others[pick % len(others)]).xp += xp

    def win(self, world, player):
        progress = world.one(Progress, owner=player)
        progress.results += 1
        world.emit(Result(winner=player, number=progress.results))
