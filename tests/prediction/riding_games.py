"""A lift that players get on and off, and measurements of how their screens draw that."""

from itertools import pairwise

import truetick as tt
from truetick.testing import Network, Rig

LIFT_SPEED = 120
WRAP = 400
NETWORK = Network(lag=0.15, jitter=0.02)


class Board(tt.Input):
    off = tt.Button()
    dx = tt.Axis()


def lift_game(lift="all", hook="control", *, wrap=None, hero="owner", rewind=False):
    """`lift` and `hero` say how those are predicted. `hook` is the one that moves the lift and its riders.

    A hero is on the lift unless its player holds `off`, and always has a torch in its hand.
    """

    class Lift(tt.Entity, predicted=lift):
        x = tt.Float(wrap=wrap)

    class Hero(tt.Entity, predicted=hero, rewind=rewind):
        x = tt.Float(wrap=wrap)
        lift = tt.Ref(Lift, drawn_relative=("x",))

    class Torch(tt.Entity, rewind=rewind):
        x = tt.Float(wrap=wrap)
        hand = tt.Ref(Hero, drawn_relative=("x",))

    class Ride(tt.Game):
        input = Board
        entities = (Torch, Hero, Lift)

        def start(self, world):
            world.spawn(Lift)

        def join(self, world, player):
            lift = world.one(Lift)
            hero = world.spawn(Hero, owner=player, x=lift.x, lift=lift)
            world.spawn(Torch, owner=player, x=hero.x, hand=hero)

        def control(self, world, inputs):
            for hero in world[Hero]:
                hero.x += inputs[hero.owner].dx * 60 * world.dt
                hero.lift = None if inputs[hero.owner].off else world.one(Lift)
            if hook == "control":
                self.carry(world)
            for torch in world[Torch]:
                torch.x = torch.hand.x

        def step(self, world, inputs):
            if hook == "step":
                self.carry(world)
                for torch in world[Torch]:
                    torch.x = torch.hand.x

        def carry(self, world):
            world.one(Lift).x += LIFT_SPEED * world.dt
            for hero in world[Hero]:
                if hero.lift:
                    hero.x += LIFT_SPEED * world.dt

    return Ride


def apart(one, other):
    """How far `one` is ahead of `other`, the short way round. No test has things half a wrap apart."""
    return (one - other + WRAP / 2) % WRAP - WRAP / 2


def two_players(game, fps=60, seed=0, **options):
    """A rig in which two players and a spectator have settled in, and the frames of each from now on."""
    rig = Rig(game, seed=seed, **options)
    clients = [rig.join(network=NETWORK, fps=fps, spectate=spectate) for spectate in (False, False, True)]
    rig.run(0.8)
    screens = [[] for _ in clients]
    for client, frames in zip(clients, screens, strict=True):
        client.on_frame = frames.append
    return rig, screens


def worst_slip(frames):
    """The furthest that any hero or torch was drawn from the lift."""
    torch, hero, lift = frames[0].world.kinds
    return max(
        abs(apart(thing.x, frame.world.one(lift).x))
        for frame in frames
        for thing in (*frame.world[hero], *frame.world[torch])
    )


def worst_jump(frames, kind):
    """The most that anything of that kind moved in one frame beyond standing still or keeping up with the
    lift, as a share of how far the lift goes in a frame."""
    worst = 0
    for before, frame in pairwise(frames):
        lift_step = LIFT_SPEED * frame.dt
        for thing in frame.world[kind]:
            step = apart(thing.x, before.world.get(kind, thing.id).x)
            worst = max(worst, -step / lift_step, step / lift_step - 1)
    return worst


def get_off_and_on(rig, controls=Board):
    """Player 1 steps off and on, and then does so again before the glide is over."""
    for off, seconds in ((True, 0.8), (False, 0.8), (True, 0.15), (False, 0.8)):
        rig.clients[0].controls = controls(off=off)
        rig.run(seconds)
