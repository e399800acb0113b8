"""A Timer on the wire, in prediction, and as a view reads it."""

import itertools

import numpy as np
import pytest

import truetick as tt
from truetick.protocol.server.requests import Pause, Resume
from truetick.testing import Network, Rig

from tests.games import game_with
from tests.timers.games import FUSE_SECONDS, RELOAD_SECONDS, Gun, Keys, Mine, Range, Round, Shell

FPS = 90


def watched(rig, **options):
    client = rig.join(fps=FPS, **options)
    frames = []
    client.on_frame = frames.append
    return client, frames


def assert_counts_down_smoothly(readings, most):
    """It starts again at least twice, and in between falls by a frame's time on every frame."""
    assert max(readings) <= most
    assert sum(after > before + 0.1 for before, after in itertools.pairwise(readings)) >= 2
    falls = [
        before - after
        for before, after in itertools.pairwise(readings)
        if 0.05 < after <= before < most - 0.02
    ]
    assert len(falls) > FPS / 2
    assert np.allclose(falls, 1 / FPS, rtol=0.1)


def test_a_cooldown_is_predicted_without_corrections_and_is_smooth_on_both_screens():
    rig = Rig(Range)
    ann, own_frames = watched(rig, network=Network(lag=0.15))
    bob, other_frames = watched(rig, network=Network(lag=0.15))
    rig.run(1.5)
    own_frames.clear()
    other_frames.clear()
    ann.controls = Keys(fire=True)
    rig.run(1.8)
    assert rig.world.one(Gun, owner=ann.player).x == -40
    assert ann.vitals.corrections == 0
    for frames in (own_frames, other_frames):
        readings = [frame.world.one(Gun, owner=ann.player).reload for frame in frames]
        assert_counts_down_smoothly(readings, RELOAD_SECONDS)
        for frame in frames:
            assert frame.world.one(Round).left == pytest.approx(100 - frame.time, abs=1e-4)
            assert frame.world[Round].left.tolist() == [frame.world.one(Round).left]

    # Her own gun answers at once, and the mine's fuse waits at its start until the drawn time gets there.
    assert RELOAD_SECONDS in [frame.world.one(Gun, owner=ann.player).reload for frame in own_frames[:8]]
    fuses = [frame.world.all(Mine)[0].fuse for frame in own_frames[8:FPS]]
    assert fuses[:10] == [FUSE_SECONDS] * 10
    assert all(0 <= before - after < 1.1 / FPS for before, after in itertools.pairwise(fuses))
    assert fuses[-1] < 1

    assert ann.world.one(Gun, owner=ann.player).charge == pytest.approx(rig.world.all(Gun)[0].charge, abs=0.2)
    with pytest.raises(tt.GameError, match="visible='owner'"):
        bob.world.one(Gun, owner=ann.player).charge  # noqa: B018
    with pytest.raises(tt.GameError, match="visible='owner'"):
        ann.world[Gun].charge  # noqa: B018
    with pytest.raises(tt.GameError, match="visible='server'"):
        ann.world.one(Gun, owner=ann.player).grudge  # noqa: B018
    with pytest.raises(tt.GameError, match="only reads"):
        ann.world.one(Round).left = 1


def test_an_input_that_lands_late_moves_the_cooldown_and_corrects_nothing():
    fired = {"server": [], "client": set()}

    def control(world, inputs):
        for gun in world[Gun]:
            if inputs[gun.owner].fire and not gun.reload:
                gun.reload = RELOAD_SECONDS
                world.spawn(Shell, owner=gun.owner, life=60)
                if world._state.random is None:
                    fired["client"].add(world.tick)
                else:
                    fired["server"].append(world.tick)

    rig = Rig(game_with(Range, control=control))
    ann, frames = watched(rig, network=Network(lag=0.1))
    rig.run(1)
    ann.stall(0.15, down=False)
    ann.controls = Keys(fire=True)
    rig.run(1.4)
    first, second, third = fired["server"]
    assert min(fired["client"]) < first - 2
    assert (second, third) == (first + 30, first + 60)
    assert {tick for tick in fired["client"] if tick > first} == {second, third}
    assert ann.vitals.corrections == 0
    assert sum(len(frame.spawned(Shell)) for frame in frames) == 3
    assert not any(frame.despawned(Shell) for frame in frames)


def test_a_timer_stands_still_in_a_pause():
    rig = Rig(Range)
    ann = rig.join(network=Network(lag=0.1))
    rig.run(1)
    rig._server.room.request(Pause())
    rig.run(0.5)
    left = rig.world.one(Round).left
    charge = rig.world.one(Gun).charge
    rig.run(1)
    assert (ann.world.one(Round).left, ann.world.one(Gun).charge) == (left, charge)
    rig._server.room.request(Resume())
    rig.run(1)
    assert rig.world.one(Round).left == pytest.approx(left - 1, abs=0.02)
    assert ann.world.one(Round).left == pytest.approx(left - 0.87, abs=0.06)


def snapshot_sizes(field, seconds):
    """The size of each snapshot that a player gets of 1,000 entities of theirs, which have that field."""
    kind = type("Egg", (tt.Entity,), {"x": tt.Float()} | ({"hatch": field} if field else {}))

    def join(world, player):
        world.spawn_many(kind, 1000, owner=player, **({"hatch": seconds} if field else {}))

    rig = Rig(game_with(entities=(kind,), join=join))
    client = rig.join(fps=10)
    rig.run(0.5)
    sizes = []
    receive = client._machine.receive

    def measure(data, now_ns):
        sizes.append(len(data))
        receive(data, now_ns)

    client._machine.receive = measure
    rig.run(0.5)
    if field:  # Some have run out meanwhile, and that costs nothing either.
        assert 20 < np.count_nonzero(client.world[kind].hatch == 0) < 200
    return sizes


def test_a_thousand_running_timers_add_no_bytes_to_a_snapshot():
    without = snapshot_sizes(None, None)
    assert len(without) >= 10
    assert snapshot_sizes(tt.Timer(), np.linspace(0.6, 5, 1000)) == without
