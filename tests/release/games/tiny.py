"""A small game that ends, kicks or raises on command. Its text is digested into the test data."""

import truetick as tt


class Keys(tt.Input):
    move = tt.Axis()


class Dot(tt.Entity):
    x = tt.Float()


class Beat(tt.Event):
    tick = tt.Int()


class Say(tt.Command):
    text = tt.Text(12)


class Tiny(tt.Game):
    input = Keys
    entities = (Dot,)
    events = (Beat,)
    commands = (Say,)
    max_players = 2
    tick_rate = 20
    snapshot_rate = 10

    def join(self, world, player):
        world.spawn(Dot, owner=player)

    def command(self, world, player, command):
        if command.text == "end":
            world.end()
        elif command.text == "kick me":
            world.kick(player, "as you wish")
        elif command.text == "shut":
            world.open = False
        elif command.text == "raise":
            raise ValueError("as you wish")
        elif command.text == "no":
            raise tt.Refuse("not that")
        else:
            world.one(Dot, owner=player).x += 100

    def step(self, world, inputs):
        for dot in world[Dot]:
            dot.x += inputs[dot.owner].move
        if world.tick % 4 == 0:
            world.emit(Beat(tick=world.tick))
