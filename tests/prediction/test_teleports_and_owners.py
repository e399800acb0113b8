"""A teleport never glides, however near it is to a change of owner."""

import itertools

import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Network, Rig

TELEPORT_TICK = 31


def serve(predicted, hook, owners, gap):
    """The ball goes from x = 1000 to 0, and `gap` ticks later from the first of `owners` to the second."""

    class Ball(tt.Entity, predicted=predicted):
        x = tt.Float(1000)
        y = tt.Float()

    class Serve(tt.Game):
        entities = (Ball,)
        tick_rate = 30
        snapshot_rate = 10

        def start(self, world):
            world.spawn(Ball)

        def control(self, world, inputs):
            world.one(Ball).y += 1
            if hook == "control":
                self.play(world)

        def step(self, world, inputs):
            if world.tick == 8:
                world.one(Ball).owner = owners[0]
            if hook == "step":
                self.play(world)

        def play(self, world):
            if world.tick == TELEPORT_TICK:
                world.teleport(world.one(Ball), x=0)
            if world.tick == TELEPORT_TICK + gap:
                world.one(Ball).owner = owners[1]

    return Serve, Ball


def places(frames, kind):
    """Each place that the ball was drawn in, in order."""
    return [x for x, _ in itertools.groupby(round(frame.world.one(kind).x, 6) for frame in frames)]


def assert_jumps_once(folder, predicted, hook, owners, gap):
    game, ball = serve(predicted, hook, owners, gap)
    rig = Rig(game, record=folder / "run.ttr")
    screens = []
    for spectate in (False, False, True):
        screens.append([])
        rig.join(network=Network(lag=0.1), fps=40, spectate=spectate).on_frame = screens[-1].append
    rig.run(2)
    rig.close()
    for frames in screens:
        assert places(frames, ball) == [1000, 0]
    with Recording(folder / "run.ttr", game) as recording:
        for player in (None, 1, 2):
            playback = Playback(recording, 15, 55)
            playback.player = player
            shown = places([playback.advance(0.025) for _ in range(50)], ball)
            assert set(shown) == {1000, 0}


@pytest.mark.parametrize("gap", [-5, 0, 2])
@pytest.mark.parametrize("hook", ["step", "control"])
def test_a_ball_that_passes_between_players_jumps_once(tmp_path, hook, gap):
    assert_jumps_once(tmp_path, "owner", hook, (1, 2), gap)


@pytest.mark.slow
@pytest.mark.parametrize("gap", range(-9, 10, 2))
@pytest.mark.parametrize("hook", ["step", "control"])
@pytest.mark.parametrize(
    ("predicted", "owners"), [("owner", (0, 1)), ("owner", (1, 0)), ("all", (1, 2)), (None, (1, 2))]
)
def test_it_jumps_once_in_any_order_and_whoever_predicts_it(tmp_path, predicted, owners, hook, gap):
    assert_jumps_once(tmp_path, predicted, hook, owners, gap)
