"""To a view, a reconnection is like a stall: it gets each spawn, change and event once."""

from collections import Counter

import pytest

import truetick as tt
from truetick.protocol.server.requests import Pause, Resume
from truetick.testing import Network, Rig

from tests.games import Churn


class Mob(tt.Entity):
    born = tt.Int()


class Score(tt.Entity):
    round = tt.Int(1)


class Waves(tt.Game):
    entities = (Mob, Score)
    tick_rate = 20

    def start(self, world):
        world.spawn(Score)

    def step(self, world, inputs):
        if world.tick % 7 == 0 and world.tick > 20:
            world.spawn(Mob, born=world.tick)
        world.despawn([mob for mob in world[Mob] if world.tick - mob.born > 50])
        if world.tick == 90:
            world.one(Score).round = 2


@pytest.mark.parametrize("spectate", [False, True])
@pytest.mark.parametrize("trouble", ["stall", "drop"])
def test_sprites_that_follow_spawned_and_despawned_stay_right(trouble, spectate):
    rig = Rig(Waves)
    ann = rig.join(network=Network(lag=0.1), fps=20, spectate=spectate)
    sprites = set()
    changes = []

    def draw(frame):
        for mob in frame.spawned(Mob):
            assert mob.id not in sprites
            sprites.add(mob.id)
        for mob in frame.despawned(Mob):
            sprites.remove(mob.id)
        changes.append(frame.changed(frame.world.one(Score), "round"))

    ann.on_frame = draw
    rig.run(4)
    getattr(ann, trouble)(1)
    rig.run(1.8)
    assert sprites == {mob.id for mob in ann.world[Mob]} != set()
    assert sum(changes) == 1


class Trigger(tt.Input):
    fire = tt.Press()


class Ship(tt.Entity, predicted="owner"):
    shots = tt.Int()


class Bang(tt.Event):
    number = tt.Int()


class Guns(tt.Game):
    input = Trigger
    entities = (Ship,)
    events = (Bang,)

    def join(self, world, player):
        world.spawn(Ship, owner=player)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            if controls.fire:
                ship = world.one(Ship, owner=player)
                ship.shots += 1
                world.emit(Bang(number=ship.shots))


def pause_for_a_while(rig, ann):
    rig._server.room.request(Pause())
    rig.run(0.5)
    rig._server.room.request(Resume())


TROUBLES = {
    "nothing": lambda rig, ann: None,
    "drop": lambda rig, ann: ann.drop(0.3),
    "pause": pause_for_a_while,
    "end": lambda rig, ann: rig.close(),
}


@pytest.mark.parametrize("wait", [0.125, 0.14, 0.155, 0.17])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_predicted_event_comes_once_whatever_becomes_of_the_prediction(trouble, wait):
    rig = Rig(Guns)
    ann = rig.join(network=Network(lag=0.15))
    taps = []
    ann.controls = lambda frame: Trigger(fire=bool(taps and taps.pop()))
    rig.run(1)
    taps.append(True)
    rig.run(wait)
    TROUBLES[trouble](rig, ann)
    rig.run(1)
    assert rig.world.one(Ship).shots == 1
    assert list(ann.events) == [Bang(number=1)]


class Bullet(tt.Entity, predicted="owner"):
    pass


class Mine(tt.Entity):
    pass


class Arsenal(Guns):
    entities = (Ship, Bullet, Mine)
    tick_rate = 20
    snapshot_rate = 10

    def control(self, world, inputs):
        super().control(world, inputs)
        for player, controls in inputs.items():
            if controls.fire:
                world.spawn(Bullet, owner=player)
                world.spawn(Mine, owner=player)


def fire(trouble, *, lag, fps, start=1.0, shots=1):
    """Returns what a view was told of those shots, which `trouble` makes."""
    rig = Rig(Arsenal)
    ann = rig.join(network=Network(lag=lag), fps=fps)
    taps = []
    news = Counter()

    def draw(frame):
        for kind in (Bullet, Mine):
            news["spawned"] += len(frame.spawned(kind))
            news["despawned"] += len(frame.despawned(kind))
        news["events"] += len(frame.events)

    ann.controls = lambda frame: Trigger(fire=bool(taps and taps.pop()))
    ann.on_frame = draw
    rig.run(start)
    taps += [True] * shots
    trouble(rig, ann)
    rig.run(1.2)
    assert rig.world.one(Ship).shots == shots
    return news


@pytest.mark.parametrize("shots", [1, 3])
@pytest.mark.parametrize("start", [1.0, 1.05, 1.15])
def test_a_press_that_reaches_the_server_late_is_shown_once(start, shots):
    news = fire(lambda rig, ann: ann.stall(0.8, down=False), lag=0.02, fps=7, start=start, shots=shots)
    assert news["events"] == shots
    assert (news["spawned"], news["despawned"]) == (2 * shots, 0)


def test_a_predicted_spawn_is_the_same_entity_after_a_reconnection():
    def drop_before_the_answer(rig, ann):
        rig.run(0.3)
        ann.drop(0.3)

    assert fire(drop_before_the_answer, lag=0.3, fps=20) == {"spawned": 2, "despawned": 0, "events": 1}


def test_a_predicted_event_comes_once_if_a_frame_falls_between_a_welcome_and_its_snapshot():
    def confirm_unseen_and_drop(rig, ann):
        rig.run(0.1)
        ann.hitch(10)
        rig.run(0.6)
        ann.drop(0.1)
        while not ann._machine.returns:
            rig.run(0.001)
        assert ann._machine._session.newest is None
        ann.hitch(0)

    assert fire(confirm_unseen_and_drop, lag=0.23, fps=20) == {"spawned": 2, "despawned": 0, "events": 1}


@pytest.mark.parametrize("trouble", ["stall", "drop"])
def test_a_spectator_gets_the_events_that_it_missed_in_order(trouble):
    rig = Rig(Churn, tick_rate=20)
    watcher = rig.join(network=Network(lag=0.2), fps=10, spectate=True)
    rig.run(1)
    getattr(watcher, trouble)(1.5)
    rig.run(3.2)
    assert watcher.world.tick > 70
    assert [bang.number for bang in watcher.events] == list(range(1, watcher.world.tick // 10 + 1))


def test_what_goes_out_of_sight_has_not_despawned_because_a_later_snapshot_says_so():
    class Fog(tt.Game):
        entities = (Mob,)
        tick_rate = 20

        def start(self, world):
            world.spawn(Mob)

        def step(self, world, inputs):
            if world.tick == 60:
                world.despawn(list(world[Mob]))

        def visible(self, world, player):
            return {Mob: world.tick != 58}

    rig = Rig(Fog)
    ann = rig.join(network=Network(lag=0.4, jitter=0.2), fps=40)  # So that it draws far behind.
    news = []

    def draw(frame):
        news.extend(name for name in ("left", "entered", "despawned") if getattr(frame, name)(Mob))

    ann.on_frame = draw
    rig.run(5)
    assert news == ["left", "entered", "despawned"]
