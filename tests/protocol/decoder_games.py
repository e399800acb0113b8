"""Games that between them use all of a snapshot, and the script by which a rig plays them."""

import enum
import math

import numpy as np

import truetick as tt
from truetick.games import arena
from truetick.testing import Network, Rig

MOTHS = 24
LAGGY = Network(lag=0.06, jitter=0.01)
STALL_SECONDS = 1.6  # Long enough for the server to skip snapshots, and then send a sync.


class Suit(enum.Enum):
    CLUBS = "c"
    HEARTS = "h"
    SPADES = "s"


class Keys(tt.Input):
    move = tt.Axis()
    fire = tt.Button()


class Hero(tt.Entity, predicted="owner"):
    hand = tt.Value((), visible="owner")
    x = tt.Float(precision=0.1)
    motto = tt.Text(12)
    secret = tt.Float(visible="server")
    heading = tt.Angle(precision=0.01)
    fuel = tt.Float(visible="owner")
    suit = tt.Choice(Suit)
    trump = tt.Choice(Suit, visible="owner")
    lean = tt.Axis()
    firing = tt.Button()
    notes = tt.Text(12, visible="owner")
    bag = tt.Array((2, "side"), np.int16, visible="owner")
    lucky = tt.Bool(visible="owner")
    shots = tt.Int(visible="owner")
    stun = tt.Timer()
    ride = tt.Ref("Comet", drawn_relative=("x",))
    mark = tt.Ref("Grain", visible="owner")
    luck = tt.Timer(visible="owner")
    played = tt.List(tt.Choice(Suit), 3, drop_oldest=True)
    tricks = tt.Dict(tt.Choice(Suit), tt.Float(), 3, visible="owner")


class Shot(tt.Entity, predicted="owner"):
    x = tt.Float(precision=1 / 8)
    life = tt.Int()
    label = tt.Value()
    power = tt.Int(visible="owner")


class Comet(tt.Entity, predicted="all"):
    x = tt.Float(wrap=100)
    swing = tt.Float(min=-50, max=50)
    spin = tt.Angle()
    tail = tt.Float(visible="owner")


class Board(tt.Entity):
    cells = tt.Array((2, "side"), np.uint8)
    lit = tt.Bool()
    plan = tt.Array("depth", np.int32, visible="server")
    lap = tt.Float(precision=0.3, wrap=10)
    heat = tt.Array(3, np.float32)
    level = tt.Float(precision=0.25, min=-0.9, max=0.9)
    flags = tt.Array((2, 2), bool)
    huge = tt.Int()
    half = tt.Array(2, np.float16)
    wide = tt.Array(1, np.uint64)
    memo = tt.Value()
    marks = tt.Dict(tt.Value(), tt.Text(4), 5)
    tapped = tt.Press()


class Grain(tt.Entity):
    x = tt.Float()
    speed = tt.Float(visible="server")


class Token(tt.Entity):
    pass


class NeverSpawned(tt.Entity):
    x = tt.Float()


class Bang(tt.Event):
    pass


class News(tt.Event):
    count = tt.Int()
    share = tt.Float()
    loud = tt.Bool()
    text = tt.Text(12)
    suit = tt.Choice(Suit)
    way = tt.Angle()
    grid = tt.Array((2, 2), np.int16)
    extra = tt.Value()
    who = tt.Ref(Hero)
    ways = tt.List(tt.Angle(), 2, default=[1, -1])


class EveryField(tt.Game):
    """Has every type of field under every visibility, at rates that space its snapshots unevenly."""

    input = Keys
    entities = (Hero, Shot, Comet, Board, Grain, Token, NeverSpawned)
    events = (Bang, News)
    tick_rate = 30
    snapshot_rate = 8
    side = tt.Setting(3)
    depth = tt.Setting(4, visible="server")

    def start(self, world):
        world.spawn(Comet)
        world.spawn_many(Board, 2)
        world.spawn(Token)
        world.spawn_many(Grain, 60, x=np.arange(60) * 31.7, speed=np.arange(60) / 7 - 4)

    def join(self, world, player):
        world.spawn(Hero, owner=player, fuel=player / 3, hand=(player, "ace"), secret=7)
        world.one(Comet).owner = player

    def leave(self, world, player):
        world.one(Comet).owner = 0

    def control(self, world, inputs):
        for comet in world[Comet]:
            comet.x += 7.3
            comet.swing = 50 * tt.math.sin(world.tick / 5)
            comet.spin -= 0.4
        for shot in world[Shot]:
            shot.x += 2.01
            shot.life -= 1
            if shot.life == 0:
                world.despawn(shot)
        for hero in world[Hero]:
            keys = inputs[hero.owner]
            hero.x += keys.move / 3
            hero.heading += 0.21
            hero.lean = keys.move
            hero.firing = keys.fire
            if keys.fire and world.tick % 3 == 0:
                hero.shots += 1
                hero.fuel -= 0.1
                label = (None, "pow", hero.shots)[hero.shots % 3]
                world.spawn(Shot, owner=hero.owner, life=1 + hero.shots % 9, label=label, power=hero.shots)
                world.emit(Bang())

    def step(self, world, inputs):
        self.change_heroes(world)
        self.change_board(world, world.all(Board)[world.tick // 40 % 2])
        if world.tick % 90 < 50:
            world[Grain].x += world[Grain].speed
        if world.tick % 17 == 0:
            world.despawn(world.random.choice(world.all(Grain)))
            world.spawn(Grain, x=world.random.uniform(-1e6, 1e6), speed=1.5)
        if world.tick % 23 == 0:
            world.teleport(world.one(Comet), x=1.0, tail=world.tick / 7)

    def change_heroes(self, world):
        for hero in world[Hero]:
            if (world.tick + hero.owner) % 11 == 0:
                hero.suit = world.random.choice(list(Suit))
                hero.trump = world.random.choice(list(Suit))
                hero.motto = "ünï" * world.random.integers(3)
                hero.notes = f"at {world.tick}"
                hero.bag[1, world.random.integers(self.side)] = world.random.integers(-999, 999)
                hero.lucky = not hero.lucky
                hero.stun = world.random.choice((0, 0.123, 10**9))
                hero.luck += 0.4
                hero.ride = world.one(Comet) if hero.lucky else None
                hero.mark = world.all(Grain)[world.tick % 7]
                hero.played.append(hero.suit)
                hero.tricks[hero.trump] += 0.1
                news = News(
                    count=-world.tick, share=0.1, loud=True, text="é", suit=hero.trump, way=-1, who=hero
                )
                world.emit(news, to=hero.owner)
            if world.tick % 29 == 0:
                world.teleport(hero, x=world.random.uniform(-500, 500))

    def change_board(self, world, board):
        board.lap += 1.3
        board.level = tt.math.clamp(tt.math.sin(world.tick / 9) * 1.5, -0.9, 0.9)
        if world.tick % 7 == 0:
            board.lit = not board.lit
            board.tapped = not board.lit
            board.marks[-world.tick % 5, None] = str(world.tick % 100)
            board.cells[1, world.random.integers(self.side)] = world.random.integers(256)
            board.huge = world.random.choice([2**63 - 1, -(2**63), 0, 12345678901234567])
            board.memo = world.random.choice([None, 1, 1.0, True, b"\x00\xff", ("a", (2.5, None))])
            world.emit(News(grid=[[1, -2], [300, world.tick]], extra=(None, b"\x00", (2.5, True))))
        if world.tick % 13 == 0:
            board.heat[world.random.integers(3)] = world.random.uniform(-1, 1)
            board.flags[0, 1] = not board.flags[0, 1]
            board.half[1] = world.tick / 8
            board.wide[0] = 2**64 - world.tick
        if world.tick % 31 in (0, 1):
            world.teleport(board, lap=world.random.uniform(0, 10))


class Scout(tt.Entity):
    x = tt.Float()
    steps = tt.Int(visible="owner")
    said = tt.Text(12)


class Moth(tt.Entity):
    x = tt.Float(wrap=60)


class Spark(tt.Entity):
    x = tt.Float()
    life = tt.Int()


class Flutter(tt.Event):
    moth = tt.Int()


class Fog(tt.Game):
    """Shows each player the zone that they are in. Now and then, everybody sees all the moths."""

    input = Keys
    entities = (Scout, Moth, Spark)
    events = (Flutter,)
    tick_rate = 30
    snapshot_rate = 10

    def start(self, world):
        world.spawn_many(Moth, MOTHS, x=np.arange(MOTHS) * 2.5)

    def join(self, world, player):
        world.spawn(Scout, owner=player, x=player * 11 % 60)

    def step(self, world, inputs):
        for scout in world[Scout]:
            scout.x = (scout.x + inputs[scout.owner].move / 2) % 60
            scout.steps += 1
            if (world.tick + scout.owner) % 20 == 0:
                scout.said = f"at {world.tick}"
                world.teleport(scout, x=(scout.x + 1) % 60)
        world[Moth].x += 0.25
        if world.tick % 5 == 0:
            moth = world.random.choice(world.all(Moth))
            world.emit(Flutter(moth=moth.id), about=moth)
            world.despawn(moth)
            world.spawn(Moth, x=world.random.uniform(0, 60))
        if world.tick % 4 == 0:
            moth = world.random.choice(world.all(Moth))
            world.teleport(moth, x=moth.x - 2)
        for spark in world[Spark]:
            spark.life -= 1
            if spark.life == 0:
                world.despawn(spark)
        if world.tick % 7 == 0:
            world.spawn(Spark, x=world.tick / 3, life=world.random.integers(1, 6))

    def audience(self, world, player):
        return int(world.one(Scout, owner=player).x // 15)

    def visible(self, world, player):
        zone = self.audience(world, player)
        moths = True
        if world.tick % 100 < 80:
            moths = abs(world[Moth].x - (zone * 15 + 7.5)) < 12
        return {Scout: world[Scout].x // 15 == zone, Moth: moths}


def hunt(frame):
    """Fly at the nearest other ship, firing."""
    own = frame.world.all(arena.Ship, owner=frame.player)
    others = [ship for ship in frame.world[arena.Ship] if ship.owner != frame.player and ship.hp > 0]
    if not own or not others:
        return arena.Controls()
    prey = min(others, key=lambda ship: math.hypot(ship.x - own[0].x, ship.y - own[0].y))
    aim = math.atan2(prey.y - own[0].y, prey.x - own[0].x)
    now_and_then = frame.world.tick % 50 == 0
    return arena.Controls(
        dx=math.cos(aim + 0.4),
        dy=math.sin(aim + 0.4),
        aim=aim,
        fire=True,
        beam=now_and_then,
        dash=now_and_then,
    )


def wander(frame):
    """Move to and fro, firing most of the time."""
    phase = frame.time + frame.player
    return Keys(move=math.sin(phase / 2), fire=phase % 3 < 2)


def play(rig, controls, seconds, chat=None):
    """Have players join, drop and leave around player 2, who stalls halfway through."""
    players = []

    def join(name):
        players.append(rig.join(name, network=LAGGY, fps=10))
        players[-1].controls = controls

    join("ann")
    rig.run(0.4)
    for name in ("bo", "Çelik", "", "eve"):
        join(name)
        rig.run(0.2)
    rig.run(seconds / 4)
    if chat:
        players[1].send(chat("hello"))
        players[1].send(chat("too soon"))
        players[2].send(chat("grüß dich"))
    players[3].drop(1)
    rig.run(seconds / 4)
    players[1].stall(STALL_SECONDS)
    if chat:
        players[0].send(chat("where is bo?"))
    rig.run(seconds / 4)
    players[0].disconnect()
    join("fay")
    rig.run(seconds / 4)
    rig.close()
    rig.run(0.2)


def play_arena(seconds):
    rig = Rig("arena", seed=1)

    def hunt_weakened(frame):
        """Weaken each new ship and put it near the others, so that even a short game has kills."""
        for ship in rig.world[arena.Ship]:
            if ship.shielded:
                ship.shielded = False
                ship.hp = 1
                ship.x = 800 + 60 * ship.owner
                ship.y = 700
        return hunt(frame)

    play(rig, hunt_weakened, seconds, chat=lambda text: arena.Say(text=text))


def play_every_field():
    play(Rig(EveryField, seed=2), wander, 4)


def play_fog():
    play(Rig(Fog, seed=3), wander, 4)
