"""What is drawn, and when, on the virtual clock."""

import numpy as np
import pytest

import truetick as tt
from truetick.testing import Rig

from tests.benchmarks.steady import SPEED, Mover, Steady
from tests.games import Bang, Blank, Thing, game_with


def watch(client, read):
    """Collects the drawn tick and `read(frame)` for each frame."""
    frames = []
    client.on_frame = lambda frame: frames.append(
        (frame.time * client._machine.game.welcome.tick_rate, read(frame))
    )
    return frames


@pytest.mark.parametrize(
    ("fps", "tick_rate", "snapshot_rate"),
    [
        (15, 60, 20),
        (30, 60, 20),
        (60, 60, 20),
        (144, 60, 20),
        (1000, 60, 20),
        (60, 120, 120),
        (60, 60, 25),
        (60, 1, 1),
    ],
)
def test_a_steady_mover_is_drawn_at_its_true_speed(fps, tick_rate, snapshot_rate):
    rig = Rig(Steady, tick_rate=tick_rate, snapshot_rate=snapshot_rate)
    client = rig.join(fps=fps)
    rig.run(0.3 + 3 / snapshot_rate)
    frames = watch(client, lambda frame: frame.world.one(Mover).x)
    rig.run(2)
    speeds = np.diff([x for _, x in frames]) * fps
    assert len(speeds) >= 2 * fps - 2
    assert np.abs(speeds / SPEED - 1).max() < 0.01


@pytest.mark.parametrize("first_tick", [10, 40_000, 2**16 - 30, 2**24 - 30, 10**7, 2**32 - 30])
def test_an_old_server_moves_as_soon_and_as_smoothly_as_a_new_one(first_tick):
    rig = Rig(Steady, _first_tick=first_tick)
    client = rig.join()
    rig.run(0.15)
    frames = watch(client, lambda frame: frame.world.one(Mover).x)
    rig.run(1)
    assert np.diff([x for _, x in frames]) == pytest.approx(SPEED / 60, rel=0.01)
    assert client.world.tick > first_tick + 60


def test_spawns_despawns_and_events_happen_when_the_view_reaches_their_tick():
    lives = {"short": (32, 34), "long": (43, 63)}

    def step(world, inputs):
        world[Thing].x += 10
        for label, (born, dies) in lives.items():
            if world.tick == born:
                world.spawn(Thing, label=label, x=10 * born)
                world.emit(Bang(number=born))
            if world.tick == dies:
                world.despawn(world[Thing].id[world[Thing].label == label])

    rig = Rig(game_with(step=step), snapshot_rate=10)
    frames = watch(rig.join(fps=240), lambda frame: frame)
    rig.run(1.5)
    for tick, frame in frames:
        expected = [label for label, (born, dies) in lives.items() if born <= frame.world.tick < dies]
        assert frame.world[Thing].label.tolist() == expected
        assert frame.world[Thing].x.tolist() == pytest.approx([10 * tick] * len(expected))
    assert [(frame.world.tick, event.number) for _, frame in frames for event in frame.events] == [
        (32, 32),
        (43, 43),
    ]
    assert [(f.world.tick, thing.label) for _, f in frames for thing in f.spawned(Thing)] == [
        (32, "short"),
        (43, "long"),
    ]
    assert [(f.world.tick, thing.label) for _, f in frames for thing in f.despawned(Thing)] == [
        (34, "short"),
        (63, "long"),
    ]


@pytest.mark.parametrize("when", [60, 61, 62])
def test_nothing_is_drawn_between_the_two_ends_of_a_teleport(when):
    def step(world, inputs):
        if world.tick == when:
            world.teleport(world.one(Thing), x=1000.0)

    rig = Rig(game_with(start=lambda world: world.spawn(Thing), step=step))
    frames = watch(rig.join(fps=240), lambda frame: (frame.world.tick, frame.world.one(Thing).x))
    rig.run(1.3)
    assert {(tick >= when, x) for _, (tick, x) in frames} == {(False, 0), (True, 1000)}


class Spinner(Blank):
    def start(self, world):
        world.spawn(Thing)

    def step(self, world, inputs):
        thing = world.one(Thing)
        thing.lap -= 5
        thing.heading += 0.3
        thing.hp = world.tick // 30


def test_wrapped_fields_blend_the_short_way_and_others_switch():
    rig = Rig(Spinner)

    def read(frame):
        thing = frame.world.one(Thing)
        return thing.lap, thing.heading, thing.hp, frame.changed(thing, "hp")

    frames = watch(rig.join(fps=144), read)
    rig.run(1.4)
    for tick, (lap, heading, hp, _) in frames:
        assert 0 <= lap < 100
        assert (lap + 5 * tick + 50) % 100 == pytest.approx(50, abs=0.1)
        assert (heading - 0.3 * tick + 1) % (2 * np.pi) == pytest.approx(1, abs=0.001)
        assert hp == (tick + 1e-6) // 30
    assert sum(changed for _, (*_, changed) in frames) == 2


def test_the_last_state_of_a_game_that_ends_is_drawn():
    def step(world, inputs):
        if world.tick == 31:
            world.spawn(Thing, label="winner")
            world.emit(Bang())
            world.end()

    rig = Rig(game_with(step=step))
    client = rig.join()
    rig.run(1)
    assert (client.world.one(Thing).label, list(client.events), client.closed) == (
        "winner",
        [Bang()],
        "the game has ended",
    )


def test_controls_of_the_wrong_class_are_named():
    rig = Rig(Blank)
    rig.join().controls = tt.Input()
    with pytest.raises(tt.GameError, match="an instance of the game's input, made with Keys"):
        rig.run(0.2)
