"""Uses every type of field, input, event and command. Its text is digested into the test data."""

import enum

import numpy as np

import truetick as tt


class Team(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Keys(tt.Input):
    move = tt.Axis()
    boost = tt.Button()
    fire = tt.Press()
    aim = tt.Angle()
    team = tt.Choice(Team)
    zoom = tt.Float(min=-10, max=10)
    dial = tt.Float(wrap=12)
    slot = tt.Int(min=1, max=9)


class Hero(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float()
    heading = tt.Angle()
    team = tt.Choice(Team)
    said = tt.Text(12)
    held = tt.Value(())
    lag = tt.Int()
    fuel = tt.Float(visible="owner")
    hand = tt.Value((), visible="owner")
    secret = tt.Int(visible="server")


class Shot(tt.Entity, predicted="owner"):
    x = tt.Float(precision=1 / 8)
    age = tt.Int()


class Comet(tt.Entity, predicted="all"):
    x = tt.Float(wrap=100)


class Board(tt.Entity):
    lit = tt.Bool()
    lap = tt.Float(precision=1 / 8, wrap=10)
    cells = tt.Array((2, "side"), np.uint8)


class Bang(tt.Event):
    x = tt.Float()


class News(tt.Event):
    tick = tt.Int()
    loud = tt.Bool()
    text = tt.Text(12)
    team = tt.Choice(Team)
    way = tt.Angle()
    pair = tt.Array(2, np.int16)
    extra = tt.Value()


class Say(tt.Command):
    text = tt.Text(12)


class Order(tt.Command):
    count = tt.Int()
    share = tt.Float()
    urgent = tt.Bool()
    team = tt.Choice(Team)
    way = tt.Angle()
    pair = tt.Array(2, np.int16)
    extra = tt.Value()


class Everything(tt.Game):
    input = Keys
    entities = (Hero, Shot, Comet, Board)
    events = (Bang, News)
    commands = (Say, Order)
    tick_rate = 20
    snapshot_rate = 10
    side = tt.Setting(3)
    cheat = tt.Setting("hunter2", visible="server")

    def start(self, world):
        world.spawn(Comet)
        world.spawn(Board)

    def join(self, world, player):
        world.spawn(Hero, owner=player, fuel=player / 3, hand=(player, "ace"), secret=7)

    def command(self, world, player, command):
        if isinstance(command, Order):
            extra = (command.count, command.share, command.extra)
            news = News(
                loud=command.urgent, team=command.team, way=command.way, pair=command.pair, extra=extra
            )
            world.emit(news, to=player)
        elif command.text == "no":
            raise tt.Refuse("not that")
        else:
            world.one(Hero, owner=player).said = command.text

    def control(self, world, inputs):
        for comet in world[Comet]:
            comet.x += 7.3
        for shot in world[Shot]:
            shot.x += 2
            shot.age += 1
            if shot.age == 5:
                world.despawn(shot)
        for hero in world[Hero]:
            keys = inputs[hero.owner]
            hero.x += keys.move / 3
            hero.heading = keys.aim
            if keys.boost:
                hero.fuel -= 0.1
            if keys.fire:
                world.spawn(Shot, owner=hero.owner, x=hero.x)
                world.emit(Bang(x=hero.x))

    def step(self, world, inputs):
        board = world.one(Board)
        board.lap += 1.3
        for hero in world[Hero]:
            keys = inputs[hero.owner]
            hero.team = keys.team
            hero.held = (keys.zoom, keys.dial, keys.slot)
            hero.lag = world.tick - world.seen_by(hero.owner).tick
        if world.tick % 7 == 0:
            board.lit = not board.lit
            board.cells[1, world.random.integers(self.side)] = world.random.integers(256)
            world.emit(News(tick=world.tick, text="ünï", extra=(None, b"\x00", (2.5, True))))
        if world.tick % 13 == 0:
            world.teleport(board, lap=world.random.uniform(0, 10))
