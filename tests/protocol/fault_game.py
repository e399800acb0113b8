"""The game that the fault simulation plays. It keeps a true account, for each view's to be compared with."""

from collections import defaultdict

import numpy as np

import truetick as tt

from tests.games import Bang, Churn, Say, Thing

SHOT_TICKS = 50  # For how long a bullet or a mine lives.
ROUND_TICKS = 13


class Trigger(tt.Input):
    move = tt.Axis()
    fire = tt.Press()
    serial = tt.Int(min=0, max=1000)  # The player numbers each shot, so that a view can tell them apart.


class Ship(tt.Entity, predicted="owner"):
    x = tt.Float()
    shots = tt.Int()


class Bullet(tt.Entity, predicted="owner"):
    """Its owner's client spawns it ahead of the server, and moves it."""

    x = tt.Float()
    serial = tt.Int()
    born = tt.Int()


class Mine(tt.Entity):
    """Its owner's client spawns it ahead of the server, but does not predict it."""

    x = tt.Float()
    serial = tt.Int()
    born = tt.Int()


class Mob(tt.Entity):
    born = tt.Int()
    dies = tt.Int()


class Score(tt.Entity):
    round = tt.Int()


class Terrain(tt.Entity):
    cells = tt.Array(("terrain_bytes",), np.uint8)


class Rock(tt.Entity):
    x = tt.Float()


class Shot(tt.Event):
    player = tt.Int()
    serial = tt.Int()


class Chime(tt.Event):
    tick = tt.Int()


class Truth:
    """What really happened on the server."""

    def __init__(self):
        self.commands = defaultdict(list)  # By player.
        self.events = []  # The tick, the event, and the player that it is for or None.
        self.snapshot_ticks = set()  # Only in a game that hides.

    def first_snapshot_from(self, tick):
        return min(one for one in self.snapshot_ticks if one >= tick)

    def last_snapshot_before(self, tick):
        return max(one for one in self.snapshot_ticks if one < tick)


def is_in_sight(mob_id, player, tick):
    """For a game that hides. Each second, another third of the mobs is out of sight."""
    return (mob_id + player) % 3 != tick // 20 % 3


def mobs_in_sight(world, player):
    return is_in_sight(world[Mob].id, player, world.tick)


def fault_game(truth, *, hides, churns, rapid_fire):
    """With `hides`, mobs go in and out of sight. With `churns`, fields of every type change at random.

    With `rapid_fire` the ship numbers the shots, since presses that arrive together share their other fields.
    """

    def serial_of(ship, controls):
        return ship.shots if rapid_fire else controls.serial

    class Skirmish(tt.Game):
        input = Trigger
        entities = (Ship, Bullet, Mine, Mob, Score, Terrain, Rock, *[Thing] * churns)
        events = (Bang, Shot, Chime)
        commands = (Say,)
        spectators = True
        side = tt.Setting(3)
        terrain_bytes = tt.Setting(1)
        rocks = tt.Setting(0)

        def start(self, world):
            noise = np.random.default_rng(0)  # So that no compression makes the world small.
            world.spawn(Score)
            world.spawn(Terrain, cells=noise.integers(256, size=self.terrain_bytes, dtype=np.uint8))
            world.spawn_many(Rock, self.rocks, x=noise.uniform(-1e4, 1e4, self.rocks))

        def join(self, world, player):
            world.spawn(Ship, owner=player)
            if churns:
                Churn.join(self, world, player)

        def command(self, world, player, command):
            truth.commands[player].append(command.text)

        def control(self, world, inputs):
            for player, controls in inputs.items():
                if controls.move:
                    world.one(Ship, owner=player).x += controls.move
                if controls.fire:
                    ship = world.one(Ship, owner=player)
                    ship.shots += 1
                    serial = serial_of(ship, controls)
                    world.spawn(Bullet, owner=player, x=ship.x, serial=serial, born=world.tick)
                    world.spawn(Mine, owner=player, x=ship.x, serial=serial, born=world.tick)
                    world.emit(Shot(player=player, serial=serial))

        def step(self, world, inputs):
            tick = world.tick
            for player, controls in inputs.items():
                if controls.fire:  # It is noted here because `control` also runs on the clients.
                    serial = serial_of(world.one(Ship, owner=player), controls)
                    truth.events.append((tick, Shot(player=player, serial=serial), None))
            if tick % 5 == 0:
                world.spawn(Mob, born=tick, dies=tick + 5 * int(world.random.integers(1, 14)))
                world.despawn([mob for mob in world[Mob] if mob.dies == tick])
                for kind in (Bullet, Mine):
                    world.despawn([shot for shot in world[kind] if tick - shot.born >= SHOT_TICKS])
            if tick % ROUND_TICKS == 0:
                world.one(Score).round += 1
            if tick % 4 == 0:
                listener = (None, 1, 2)[tick % 3]
                world.emit(Chime(tick=tick), to=listener)
                truth.events.append((tick, Chime(tick=tick), listener))
            if churns:
                Churn.step(self, world, inputs)
                if tick % 10 == 0:
                    truth.events.append((tick, Bang(number=tick // 10), None))

    class Foggy(Skirmish):
        def visible(self, world, player):
            truth.snapshot_ticks.add(world.tick)
            return {Mob: mobs_in_sight(world, player)}

    return Foggy if hides else Skirmish
