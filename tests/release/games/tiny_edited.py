"""What `tiny` is reloaded as, with one more field. Its text is digested into the test data."""

import truetick as tt


class Keys(tt.Input):
    move = tt.Axis()


class Dot(tt.Entity):
    x = tt.Float()
    age = tt.Int()


class Beat(tt.Event):
    tick = tt.Int()


class Say(tt.Command):
    text = tt.Text(12)


class Tiny(tt.Game):
    input = Keys
    entities = (Dot,)
    events = (Beat,)
    commands = (Say,)
    tick_rate = 20
    snapshot_rate = 10

    def join(self, world, player):
        world.spawn(Dot, owner=player)

    def command(self, world, player, command):
        world.one(Dot, owner=player).x -= 100

    def step(self, world, inputs):
        for dot in world[Dot]:
            dot.x += inputs[dot.owner].move * 2
            dot.age += 1
