"""A rider is drawn on its carrier on every screen, whichever of the two is predicted."""

import numpy as np
import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.testing import Rig

from tests.prediction.riding_games import (
    LIFT_SPEED,
    NETWORK,
    WRAP,
    Board,
    apart,
    get_off_and_on,
    lift_game,
    two_players,
    worst_jump,
    worst_slip,
)

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("lift", "hook", "hero", "fps"),
    [
        ("all", "control", "owner", 30),
        pytest.param(None, "control", "owner", 60, marks=slow),
        pytest.param(None, "step", "owner", 60, marks=slow),
        pytest.param("all", "step", "owner", 30, marks=slow),
        pytest.param("all", "control", None, 144, marks=slow),
    ],
)
def test_riders_stay_on_the_lift_and_get_on_and_off_without_a_jump(lift, hook, hero, fps):
    game = lift_game(lift, hook, wrap=WRAP, hero=hero)
    torch, hero, _ = game.entities
    rig, screens = two_players(game, fps)
    rig.run(0.5)
    assert max(map(worst_slip, screens)) < 0.01
    get_off_and_on(rig)  # Meanwhile the lift wraps.
    truth = apart(rig.world.one(hero, owner=1).x, rig.world.one(hero, owner=2).x)
    assert truth < -100
    for frames in screens:
        assert worst_jump(frames, hero) < 1
        world = frames[-1].world
        assert apart(world.one(hero, owner=1).x, world.one(hero, owner=1).lift.x) == pytest.approx(
            truth, abs=0.02
        )
        assert all(abs(apart(held.x, held.hand.x)) < 0.02 for frame in frames for held in frame.world[torch])


def places(world):
    """Where a picture has the lift, player 1's torch, and player 2's hero."""
    torch, hero, lift = world.kinds
    return world.one(lift).x, world.one(torch, owner=1).x, world.one(hero, owner=2).x


@slow
@pytest.mark.parametrize("lift", ["all", None])
def test_seen_by_has_riders_where_the_shooter_drew_them(lift, tmp_path):
    class Shoot(Board):
        fire = tt.Press()

    class Range(lift_game(lift, rewind=True)):
        input = Shoot

        def step(self, world, inputs):
            if inputs[2].fire:
                seen.append(places(world.seen_by(2)))
                world.one(self.entities[0], owner=2).x = seen[-1][1]  # So that a replay must agree.

    def fire_now_and_then(frame):
        if len(screens[1]) % 6:
            return Shoot()
        aimed.append(places(frame.world))
        return Shoot(fire=True)

    aimed = []
    seen = []
    rig, screens = two_players(Range, record=tmp_path / "run.ttr")
    rig.run(0.5)
    rig.clients[1].controls = fire_now_and_then
    rig.run(0.5)
    steady = len(seen)
    get_off_and_on(rig, Shoot)
    rig.close()
    lift_errors, *rider_errors = (np.array(seen) - aimed[: len(seen)]).T
    # What is predicted is in the present, which is about a frame on from where it was drawn.
    assert np.abs(lift_errors).max() < (2 * LIFT_SPEED / 60 if lift else 0.1)
    for errors in rider_errors:
        assert np.abs(errors - lift_errors)[:steady].max() < 0.1
        assert (np.abs(errors) < np.abs(lift_errors) + 0.5).all()

    with Recording(tmp_path / "run.ttr", Range) as recording:
        assert recording.seek(rig.world.tick).matches


@slow
@pytest.mark.parametrize("lift", ["all", None])
def test_the_viewer_has_riders_where_the_player_drew_them(lift, tmp_path):
    game = lift_game(lift)
    rig, screens = two_players(game, record=tmp_path / "run.ttr")
    rig.run(0.7)
    get_off_and_on(rig)
    rig.run(0.3)
    rig.close()
    with Recording(tmp_path / "run.ttr", game) as recording:
        for player in (None, 1, 2):
            playback = Playback(recording, 60, rig.world.tick)
            playback.player = player
            frames = [playback.advance(1 / 50) for _ in range(160)]
            assert worst_slip(frames[:20]) < 0.01
            assert worst_jump(frames, game.entities[1]) < 1
            assert places(frames[-1].world)[1] - places(frames[-1].world)[0] == pytest.approx(
                places(screens[1][-1].world)[1] - places(screens[1][-1].world)[0], abs=0.02
            )


class Thing(tt.Entity, predicted="owner"):
    x = tt.Float()
    on = tt.Ref("Thing", drawn_relative=("x",))


class Spark(tt.Entity):
    x = tt.Float()
    on = tt.Ref(Thing, drawn_relative=("x",))


def convoy(script, on_control=lambda world, inputs: None):
    """Four things go along 10 apart, and the first is the player's. Return their frames as `script` acts."""

    class Convoy(tt.Game):
        input = Board
        entities = (Thing, Spark)

        def start(self, world):
            world.spawn_many(Thing, 4, x=[0, 10, 20, 30], owner=[1, 0, 0, 0])

        def control(self, world, inputs):
            world[Thing].x += LIFT_SPEED * world.dt
            world[Spark].x += LIFT_SPEED * world.dt
            on_control(world, inputs)

    rig = Rig(Convoy)
    client = rig.join(network=NETWORK, fps=30)
    frames = []
    script(rig, *rig.world.all(Thing), lambda: setattr(client, "on_frame", frames.append))
    return frames


def gaps(frame):
    xs = frame.world[Thing].x
    return (xs - xs[0]).round(1).tolist()


def test_a_circle_of_riders_is_drawn_as_if_they_rode_nothing():
    def script(is_circle):
        def run(rig, first, second, third, fourth, watch):
            if is_circle:
                first.on, second.on, third.on, fourth.on = second, first, third, second
            watch()
            rig.run(0.7)

        return run

    with_circle, without = (convoy(script(is_circle)) for is_circle in (True, False))
    assert list(map(gaps, with_circle)) == list(map(gaps, without))
    assert gaps(without[-1])[1] < 0


def test_a_chain_holds_together_while_its_links_change_owner():
    def script(rig, first, second, third, fourth, watch):
        second.on, third.on, fourth.on = first, second, third
        rig.run(0.6)
        watch()
        for thing, owner in ((third, 1), (first, 0), (third, 0), (first, 1)):
            thing.owner = owner
            rig.run(0.3)

    frames = convoy(script)
    assert {tuple(gaps(frame)) for frame in frames} == {(0, 10, 20, 30)}


def test_a_rider_glides_when_its_carrier_is_despawned():
    def script(rig, first, second, third, fourth, watch):
        second.on = first
        rig.run(0.6)
        watch()
        rig.world.despawn(first)
        rig.run(0.8)

    frames = convoy(script)
    assert worst_jump(frames, Thing) < 1
    assert gaps(frames[-1]) == [0, 10, 20]


def test_a_rider_that_teleports_off_lands_on_the_spot():
    def on_control(world, inputs):
        if world.tick == 50:
            _, second, third, _ = world.all(Thing)
            world.teleport(second, x=third.x + 500, on=None)

    def script(rig, first, second, third, fourth, watch):
        second.on = first
        rig.run(0.6)
        watch()
        rig.run(0.7)

    from_third = {round(gaps(frame)[1] - gaps(frame)[2]) for frame in convoy(script, on_control)}
    assert {gap for gap in from_third if gap > 100} == {500}


def test_what_control_spawns_on_a_carrier_stays_there_as_the_server_takes_it_over():
    def on_control(world, inputs):
        if world.tick == 50:
            first = world.all(Thing)[0]
            world.spawn(Spark, x=first.x + 3, on=first)

    def script(rig, first, second, third, fourth, watch):
        watch()
        rig.run(1.3)

    sparks = [spark for frame in convoy(script, on_control) for spark in frame.world[Spark]]
    assert len({spark.id for spark in sparks}) == 2
    assert {round(spark.x - spark.on.x, 1) for spark in sparks} == {3}


def test_a_push_on_a_predicted_rider_is_smoothed():
    def script(rig, first, second, third, fourth, watch):
        first.on = second
        rig.run(0.6)
        watch()
        first.x -= 12
        rig.run(0.6)

    offsets = [gaps(frame)[1] for frame in convoy(script)]
    assert (offsets[0], offsets[-1]) == (10, 22)
    assert np.abs(np.diff(offsets)).max() < 3
