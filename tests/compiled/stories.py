"""python -m tests.compiled.stories SEEDS tells all that happens in some seeded games, a line for each thing.

The compiled module and plain Python must tell the very same.
"""

import enum
import math
import random
import sys

import numpy as np
from xxhash import xxh3_64_hexdigest

import truetick as tt
from truetick.compiled import IS_COMPILED
from truetick.protocol.messages import WELCOME
from truetick.testing import Network, Rig

from tests.agents.stepped import Stepped
from tests.compiled import frames

VALUES = [
    0,
    1,
    -1,
    7,
    2**53 + 1,
    2**63,
    -(2**63),
    0.0,
    -0.0,
    0.5,
    -1e-20,
    9.999,
    10.0,
    1e90,
    math.inf,
    math.nan,
]
VALUES += [True, False, None, "a", np.float32(2.5), np.int64(3), np.True_]


class Mood(enum.Enum):
    CALM = 1
    WILD = 2


class Speck(tt.Entity, predicted="owner", rewind=True):
    x = tt.Float()
    y = tt.Float(wrap=10)
    fuel = tt.Float(min=0, max=10, visible="owner")
    hp = tt.Int(min=-1)
    lit = tt.Bool()
    mood = tt.Choice(Mood)


class Sign(tt.Entity, predicted="all"):
    x = tt.Float()
    y = tt.Float()
    text = tt.Text(3)
    fuse = tt.Timer()
    near = tt.Ref(Speck)
    hp = tt.Int(visible="server")


class Controls(tt.Input):
    dx = tt.Axis()
    jump = tt.Press()


class Meddling(tt.Game):
    """Does things at random, right and wrong, and prints what comes of each."""

    input = Controls
    entities = (Speck, Sign)

    def join(self, world, player):
        world.spawn(Speck, owner=player)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            for speck in world.all(Speck, owner=player):
                speck.y += controls.dx * world.dt + controls.jump

    def step(self, world, inputs):
        dice = random.Random(world.random.integers(2**62))
        held = [*world[Speck], *world[Sign]]
        for _ in range(dice.choice([0, 0, 6])):
            try:
                print(world.tick, meddle(world, dice, held))
            except (tt.GameError, TypeError, ValueError, AttributeError, OverflowError) as error:
                print(world.tick, repr(error))


class Hiding(Meddling):
    def visible(self, world, player):
        return {kind: tt.space.within(world[kind], (player, 0), 4) for kind in (Speck, Sign)}


def meddle(world, dice, held):
    kind = dice.choice([Speck, Speck, Sign])
    entity = dice.choice(held) if held else world.spawn(kind)
    name, value = dice.choice([*kind._fields, "owner", "id", "alive", "hq"]), dice.choice(VALUES)
    return dice.choice(
        [
            lambda: (setattr(entity, name, value), entity),
            lambda: (setattr(entity, name, value), entity),
            lambda: getattr(entity, name),
            lambda: world.spawn(kind, **{name: value}),
            lambda: world.spawn(kind, x=dice.uniform(-3, 9), owner=dice.randrange(4)),
            lambda: (world.despawn(entity), entity),
            lambda: world.teleport(entity, **{name: value}),
            lambda: world.one(kind, owner=value),
            lambda: world.all(kind, owner=value),
            lambda: world.one(dice.choice([kind, Controls, None])),
            lambda: getattr(world[kind], name).tolist(),
            lambda: setattr(world[kind], "x", world[kind].x * -0.5),
            lambda: dice.choice([world.one, world.all, tt.math.hypot])(kind, 1, 2),
            lambda: dice.choice([world.one, world.all, tt.math.clamp])(kind=kind, player=1),
            lambda: world.tik,
            lambda: tt.math.clamp(value, -1, 0.5),
        ]
    )()


def tell_of_a_rig(game, seed):
    dice = random.Random(seed)
    rig = Rig(game, seed=seed)
    kind = rig._simulation.schema.input
    for _ in range(4):
        client = rig.join(network=Network(lag=0.1, jitter=0.03), fps=24)
        client.controls = lambda frame: kind._from_codes(
            tuple(dice.choice([0, dice.randint(low, high)]) for _, _, low, high in kind._ranges)
        )
        client.on_frame = lambda frame: print(
            [list(frame.world[one]) for one in frame.world.kinds], frame.events
        )
        if game == "pong" and len(rig.clients) == 2:
            break
    rig.run(2)
    print(rig._simulation.digest().hex())


def tell_of_lockstep(game, seed):
    """Agents step, skip a turn, drop and come back, and a spectator looks on."""
    dice = random.Random(seed)
    table = Stepped(game, 2, seed=seed, step_seconds_max=0.1)
    kind = table.simulation.schema.input
    remotes = [table.join(), table.join()]
    table.join(spectator=True)
    for _ in range(200):
        for remote in remotes:
            remote.offline = False
            if dice.random() < 0.95:
                codes = tuple(dice.choice([0, dice.randint(low, high)]) for _, _, low, high in kind._ranges)
                remote.machine.step(kind._from_codes(codes))
            if dice.random() < 0.02 and remote.line and table.simulation.tick:
                table.drop(remote)
        table.wait(dice.choice([0] * 9 + [0.2]))
        table.settle()
        for frame in filter(None, [remote.frame() for remote in remotes]):
            print(frame.world.tick, [list(frame.world[one]) for one in frame.world.kinds], frame.events)
    for remote in table.remotes:
        print(xxh3_64_hexdigest(b"".join(data for data in remote.heard if data[1] != WELCOME)))
    print(table.simulation.digest().hex(), table.events)


def main(seeds):
    print("compiled" if IS_COMPILED else "plain")
    for seed in seeds:
        for said in frames.story(seed):
            print(xxh3_64_hexdigest(said) if isinstance(said, bytes) else said)
        tell_of_a_rig((Meddling, Hiding, "pong", "arena")[seed % 4], seed)
        tell_of_lockstep(("pong", Hiding)[seed % 2], seed)


if __name__ == "__main__":
    main(range(*map(int, sys.argv[1:])))
