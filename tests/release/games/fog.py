"""Hides the entities that are far from a player. Its text is digested into the test data."""

import truetick as tt


class Keys(tt.Input):
    move = tt.Axis()


class Scout(tt.Entity):
    x = tt.Float()
    steps = tt.Int(visible="owner")
    said = tt.Text(12)


class Moth(tt.Entity):
    x = tt.Float()


class Flutter(tt.Event):
    moth = tt.Int()


class Say(tt.Command):
    text = tt.Text(12)


class Fog(tt.Game):
    input = Keys
    entities = (Scout, Moth)
    events = (Flutter,)
    commands = (Say,)
    tick_rate = 20
    snapshot_rate = 10

    def start(self, world):
        world.spawn_many(Moth, 4, x=[0.0, 8.0, 16.0, 24.0])

    def join(self, world, player):
        world.spawn(Scout, owner=player, x=(player - 1) * 14)

    def command(self, world, player, command):
        world.one(Scout, owner=player).said = command.text

    def step(self, world, inputs):
        for scout in world[Scout]:
            scout.x += inputs[scout.owner].move
            if inputs[scout.owner].move:
                scout.steps += 1
        world[Moth].x += 0.25
        moths = world.all(Moth)
        if world.tick % 5 == 0:
            world.emit(Flutter(moth=moths[0].id), about=moths[0])
            world.despawn(moths[0])
            world.spawn(Moth, x=world.random.uniform(0, 20))
        if world.tick % 7 == 0:
            world.teleport(moths[1], x=moths[1].x - 2)

    def visible(self, world, player):
        here = world.one(Scout, owner=player).x
        return {kind: abs(world[kind].x - here) < 6 for kind in (Scout, Moth)}
