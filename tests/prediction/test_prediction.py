"""What `control` does on a client, and how that meets what the server did."""

import numpy as np
import pytest

import truetick as tt
from truetick.errors import GameCrash
from truetick.games import pong, swarm
from truetick.testing import Network, Rig

from tests.benchmarks.feel import BAD
from tests.games import game_with

LAGGY = Network(lag=0.15)


class Keys(tt.Input):
    move = tt.Axis()
    fire = tt.Press()


class Hero(tt.Entity, predicted="owner"):
    x = tt.Float(precision=1)
    ammo = tt.Int(99, visible="owner")
    luck = tt.Int(visible="server")


class Shot(tt.Entity, predicted="owner"):
    x = tt.Float()


class Flare(tt.Entity):
    x = tt.Float()


class Fired(tt.Event):
    x = tt.Float()


class Shooter(tt.Game):
    input = Keys
    entities = (Hero, Shot, Flare)
    events = (Fired,)

    def join(self, world, player):
        world.spawn(Hero, owner=player, x=1000.0 * player)

    def control(self, world, inputs):
        world[Shot].x += 10
        for player, keys in inputs.items():
            hero = world.one(Hero, owner=player)
            hero.x += keys.move * 1.2345
            if keys.fire:
                hero.ammo -= 1
                world.spawn(Shot, owner=player, x=hero.x)
                world.spawn(Flare, owner=player, x=hero.x)
                world.emit(Fired(x=hero.x))

    def step(self, world, inputs):
        world[Flare].x += 1


def joined(game=Shooter, network=LAGGY, **options):
    rig = Rig(game, **options)
    client, frames = rig.join(network=network), []
    rig.run(1)
    client.on_frame = frames.append
    return rig, client, frames


def fire_once(client):
    presses = iter([True])
    client.controls = lambda frame: Keys(fire=next(presses, False))


@pytest.mark.parametrize("late_by", [0, 0.15], ids=["in time", "late"])
def test_what_control_spawns_and_emits_shows_at_once_and_only_once(late_by):
    rig, client, frames = joined()
    client.stall(0.075 + late_by, down=False)
    fire_once(client)
    rig.run(1.5)
    assert frames[0].events == [Fired(x=1000)]
    assert frames[0].world.one(Hero).ammo == 98
    assert list(client.events) == [Fired(x=1000)]
    for kind in (Shot, Flare):
        assert [len(frame.world[kind]) for frame in frames] == [1] * len(frames)
        assert [len(frame.spawned(kind)) for frame in frames] == [1] + [0] * (len(frames) - 1)
        assert not any(frame.despawned(kind) for frame in frames)
        assert all(frame.previous(frame.world.one(kind)) for frame in frames[1:])
        assert frames[-1].world.one(kind).id == rig.world.one(kind).id != frames[0].world.one(kind).id
    shot, flare = (np.diff([frame.world.one(kind).x for frame in frames[1:]]) for kind in (Shot, Flare))
    assert np.abs(shot).max() < 11 if late_by else shot == pytest.approx(10, abs=0.5)
    assert 0 <= flare.min() <= flare.max() <= 1.05
    assert bool(client.vitals.corrections) == bool(late_by)


@pytest.mark.parametrize("fps", [7, 15, 144])
def test_spawns_and_events_are_matched_with_no_lag_and_at_any_frame_rate(fps):
    rig, client, frames = joined(network=Network())
    client.fps = fps
    client.controls = lambda frame: Keys(fire=len(frames) % 3 == 0 and rig.time < 2.5)
    rig.run(2)
    for kind in (Shot, Flare):
        assert sum(len(frame.spawned(kind)) for frame in frames) == len(rig.world[kind]) == len(client.events)
        assert not any(frame.despawned(kind) for frame in frames)


def test_another_players_similar_event_is_not_taken_for_the_predicted_one():
    rig, client, _ = joined(network=BAD)
    other = rig.join()
    rig.run(0.5)
    other.controls = lambda frame: Keys(fire=frame.world.tick % 4 == 0)
    client.controls = lambda frame: Keys(fire=frame.world.tick % 9 == 0, move=1)
    rig.run(2)
    other.controls = client.controls = None
    rig.run(1)
    for seen in (client, other):
        assert sorted(event.x for event in seen.events) == sorted(event.x for event in other.events)
        assert len(seen.events) == len(rig.world[Shot]) == len(seen.world[Shot])


def test_writes_to_what_is_not_predicted_are_never_drawn_and_others_read_as_neutral():
    seen = set()

    def control(world, inputs):
        if world._state.random is None:
            heroes = world[Hero]
            seen.add((*inputs, *inputs[heroes.owner].move.tolist()))
            world.one(Flare).x = heroes.x[heroes.owner == 2] = -1.0

    rig, client, frames = joined(game_with(Shooter, control=control, start=lambda world: world.spawn(Flare)))
    rig.join().controls = Keys(move=-1)
    client.controls = Keys(move=1)
    rig.run(0.5)
    rig.clients[1].hitch(9)
    seen.clear()
    rig.run(0.2)
    assert seen == {(1, 1, 0)}
    assert all(frame.world.one(Flare).x > 0 and frame.world[Hero].x.min() > 0 for frame in frames)


def test_what_control_picks_up_is_picked_up_once():
    def control(world, inputs):
        for coin in world[Flare] if world.tick >= 90 else ():
            world.despawn(coin)
            world.one(Hero).ammo += 1
            world.emit(Fired())

    rig, client, frames = joined(game_with(Shooter, control=control, start=lambda world: world.spawn(Flare)))
    rig.run(1)
    assert (len(client.events), max(frame.world.one(Hero).ammo for frame in frames)) == (1, 100)


@pytest.mark.parametrize("seconds", [0.3, 1, 3])
@pytest.mark.parametrize("what", ["server", "network"])
def test_a_shot_fired_during_a_stall_shows_once(what, seconds):
    rig, client, frames = joined(network=BAD)
    (rig.freeze if what == "server" else client.stall)(seconds)
    rig.run(0.05)
    fire_once(client)
    rig.run(seconds + 1)
    assert len(client.events) == 1
    assert [sum(len(frame.spawned(kind)) for frame in frames) for kind in (Shot, Flare)] == [1, 1]


class Tagged(tt.Event):
    shot = tt.Int()


def test_hundreds_of_spawns_and_an_event_that_names_one_each_find_their_match():
    def control(world, inputs):
        if inputs[1].fire:
            world.spawn_many(Flare, 300)
            world.emit(Tagged(shot=world.spawn_many(Shot, 300, owner=1)[0]))

    rig, client, frames = joined(game_with(Shooter, control=control, events=(Tagged,)))
    fire_once(client)
    rig.run(0.6)
    assert len(client.events) == 1
    assert [sum(len(frame.spawned(kind)) for frame in frames) for kind in (Shot, Flare)] == [300, 300]


@pytest.mark.parametrize("owners", [(1, 0), (0, 1)], ids=["lost", "gained"])
def test_an_entity_that_changes_owner_stays_on_screen_and_does_not_jump(owners):
    def step(world, inputs):
        world.one(Shot).owner = owners[world.tick >= 80]

    rig, _, frames = joined(game_with(Shooter, start=lambda world: world.spawn(Shot), step=step))
    rig.run(1)
    assert np.abs(np.diff([frame.world.one(Shot).x for frame in frames]) - 10).max() < 25


def test_what_the_server_refuses_snaps_back_and_is_not_taken_for_something_else():
    def control(world, inputs):
        if inputs[1].fire and world._state.random is None:
            world.teleport(world.one(Hero), x=0.0)
            world.spawn(Shot, owner=1)

    def step(world, inputs):
        if inputs[1].fire:
            world.spawn(Shot, owner=1, x=5000)

    rig, client, frames = joined(game_with(Shooter, control=control, step=step))
    fire_once(client)
    rig.run(0.6)
    assert {frame.world.one(Hero).x for frame in frames} == {0, 1000}
    assert {frame.world.one(Shot).x for frame in frames} == {0, 5000}


def test_a_correction_is_blended_out_and_ends_exactly():
    def step(world, inputs):
        if world.tick == 70:
            world.one(Hero).x += 100.123

    rig, client, frames = joined(game_with(Shooter, step=step))
    rig.run(1.5)
    steps = np.diff([frame.world.one(Hero).x for frame in frames])
    assert 0 <= steps.min() < steps.max() < 17
    assert frames[-1].world.one(Hero).x == rig.world.one(Hero).x == 1100.123
    assert client.vitals.corrections == 1


@pytest.mark.parametrize("hook", ["control", "step"])
def test_a_teleport_is_not_blended(hook):
    def jump(world, inputs):
        if world.tick == 90:
            world.teleport(world.one(Hero), x=0.0)

    rig, client, frames = joined(game_with(Shooter, **{hook: jump}))
    client.fps = 240
    rig.run(1)
    assert {frame.world.one(Hero).x for frame in frames} == {1000, 0}


def test_a_ball_that_everybody_predicts_is_drawn_in_the_present():
    rig = Rig("pong", seed=1)
    player, watcher = rig.join(network=LAGGY), rig.join(network=LAGGY, spectate=True)
    rig.run(1)
    true_x = rig.world.one(pong.Ball).x
    assert watcher.world.one(pong.Ball).x < true_x - 30
    assert true_x + 15 < player.world.one(pong.Ball).x < true_x + 45
    assert player.vitals.corrections == 0


def test_control_written_with_columns_predicts_too():
    rig, client, frames = joined("swarm", settings={"bodies": 5})
    other = rig.join()
    client.controls = other.controls = swarm.Controls(dx=0.3, dy=-0.2)
    rig.run(1)
    assert frames[1].changed(frames[1].world.one(swarm.Avatar, owner=1), "x")
    assert client.vitals.corrections == 0


def test_control_that_reads_what_a_client_cannot_see_is_told_so():
    with pytest.raises(GameCrash, match="control, while predicting") as caught:
        joined(game_with(Shooter, control=lambda world, inputs: world[Hero].luck))
    assert "Hero.luck is visible='server'" in caught.value.report()
