"""Games and helpers that several tests share."""

import enum

import numpy as np

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.rules.setup import Setup
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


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
    slot = tt.Int(min=1, max=9)


class Thing(tt.Entity):
    """Has every type of field."""

    x = tt.Float()
    lap = tt.Float(precision=1 / 8, wrap=100)
    heading = tt.Angle()
    hp = tt.Int(10)
    lit = tt.Bool()
    label = tt.Text(8)
    team = tt.Choice(Team)
    grid = tt.Array((2, "side"), np.uint8)
    path = tt.Value(())
    hand = tt.Value((), visible="owner")
    fuel = tt.Float(visible="owner")
    secret = tt.Int(visible="server")


class Bang(tt.Event):
    number = tt.Int()


class Say(tt.Command):
    text = tt.Text(20)


class Blank(tt.Game):
    input = Keys
    entities = (Thing,)
    events = (Bang,)
    commands = (Say,)
    side = tt.Setting(3)
    cheat = tt.Setting("hunter2", visible="server")


class Churn(Blank):
    """Spawns, changes, teleports and despawns at random, and emits numbered events."""

    def join(self, world, player):
        world.spawn(Thing, owner=player, hand=[player, "ace"], fuel=player / 3, label=f"p{player}")

    def command(self, world, player, command):
        if command.text == "no":
            raise tt.Refuse("not that")
        world.one(Thing, owner=player).path = (command.text,)

    def step(self, world, inputs):
        dice, things = world.random, world[Thing]
        things.x += dice.uniform(-1, 2, size=len(things)) + inputs[things.owner].move
        things.lap += 7.3
        things.heading -= 0.4
        for thing in things:
            roll = dice.integers(40)
            if roll == 0 and not thing.owner:
                world.despawn(thing)
            elif roll == 1:
                world.teleport(thing, x=dice.uniform(-1e6, 1e6))
            elif roll == 2:
                thing.grid[1, dice.integers(self.side)] = dice.integers(256)
                thing.team, thing.lit = dice.choice(list(Team)), dice.chance(0.5)
            elif roll == 3:
                thing.hp, thing.secret, thing.fuel = thing.hp - 1, dice.integers(2**60), thing.fuel + 0.1
                thing.hand = (*thing.hand[-2:], world.tick)
        if dice.chance(0.2):
            world.spawn_many(Thing, dice.integers(3), label="ünï", path=(1, (2.5, None)))
        if world.tick % 10 == 0:
            world.emit(Bang(number=world.tick // 10))


def game_with(base=Blank, **members):
    """A game with these hooks. Each is written without `self`."""
    methods = {name: staticmethod(value) if callable(value) else value for name, value in members.items()}
    return type("Custom", (base,), methods)


def simulate(game, seed=0, **setup):
    rules = load_rules(game)
    return Simulation.start(rules, Setup.of(rules.game, seed=seed, **setup))


def advance(simulation, **record):
    simulation.advance(TickRecord(simulation.tick + 1, **record))


def assert_agrees(seen, truth, viewer):
    """A client's newest snapshot is the server's world, rounded, and less what is hidden."""
    for kind, update in zip(truth.kinds, seen.tables, strict=True):
        rows = truth._state.stores[kind].rows()
        for name, field in kind._columns.items():
            if field.visible == "server":
                assert name not in update.rows
                continue
            own = rows["owner"] == (viewer or -1) if field.visible == "owner" else slice(None)
            ours, theirs = update.rows[name][own], rows[name][own]
            if isinstance(field, tt.Float):
                gap = np.abs(ours - theirs)
                gap = np.minimum(gap, field.wrap - gap) if field.wrap else gap
                assert (gap <= field.precision / 2 + 1e-9).all(), field.label
            else:
                assert ours.tolist() == theirs.tolist(), field.label
    assert seen.players == dict(truth.players)
