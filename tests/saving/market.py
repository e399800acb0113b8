"""A game in which experience only changes hands, and each change is told in a server event."""

import truetick as tt

START_XP = 100  # Not 0, so that defaults which get in by mistake show in the total.


class Keys(tt.Input):
    move = tt.Axis()


class Progress(tt.Entity, saved=True):
    xp = tt.Int(START_XP)


class Give(tt.Command):
    player = tt.Int()
    xp = tt.Int(min=1)


class Fumble(tt.Command):
    """Raises with a trade half done."""


class Finish(tt.Command):
    """Gives a last gift, and ends the game."""


class Order(tt.Command, sent_by="server"):
    """Has one player give to another."""

    giver = tt.Int()
    taker = tt.Int()


class Gave(tt.Event, visible="server"):
    giver = tt.Int()
    taker = tt.Int()
    xp = tt.Int()


class Market(tt.Game):
    input = Keys
    entities = (Progress,)
    commands = (Give, Fumble, Finish, Order)
    events = (Gave,)
    max_players = 4
    tick_rate = 20
    bequest = tt.Setting(1)

    def leave(self, world, player):
        self.give(world, player, self.heir(world, player), self.bequest)

    def command(self, world, player, command):
        match command:
            case Give():
                self.give(world, player, command.player, command.xp)
            case Order():
                self.give(world, command.giver, command.taker, 1)
            case Fumble():
                world.one(Progress, owner=player).xp -= 7
                raise ValueError("butterfingers")
            case Finish():
                self.give(world, player, self.heir(world, player), 1)
                world.end()

    def heir(self, world, player):
        return next((other for other in world.players if other != player), 0)

    def give(self, world, giver, taker, xp):
        if taker in world.players and 0 < xp <= world.one(Progress, owner=giver).xp:
            world.one(Progress, owner=giver).xp -= xp
            world.one(Progress, owner=taker).xp += xp
            world.emit(Gave(giver=giver, taker=taker, xp=xp))
