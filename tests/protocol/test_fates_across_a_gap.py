"""In a game that hides entities, a view learns why each came or went, even while it got no snapshots."""

import pytest

import truetick as tt
from truetick.protocol.from_client import HelloMessage
from truetick.protocol.server import fates
from truetick.testing import Network, Rig


class Mob(tt.Entity):
    name = tt.Text(20)
    shown = tt.Int()


class Scream(tt.Event):
    name = tt.Text(20)


class Fog(tt.Game):
    """Things happen just after the trouble begins, when the server has not noticed it, and again later."""

    entities = (Mob,)
    events = (Scream,)
    tick_rate = 10
    spectators = True

    def start(self, world):
        for when in ("early", "late"):
            world.spawn(Mob, name=f"{when} victim", shown=1)
            world.spawn(Mob, name=f"{when} runaway", shown=1)

    def step(self, world, inputs):
        mobs = {mob.name: mob for mob in world[Mob]}
        for when, tick in (("early", 12), ("late", 31)):
            if world.tick == tick:
                world.spawn(Mob, name=f"{when} baby", shown=1)
                world.spawn(Mob, name=f"{when} stranger")
                world.emit(Scream(name=f"{when} victim"), about=mobs[f"{when} victim"])
                world.despawn(mobs[f"{when} victim"])
                mobs[f"{when} runaway"].shown = 0
            if world.tick == tick + 2:
                mobs[f"{when} stranger"].shown = 1
                world.emit(Scream(name=f"{when} runaway"), about=mobs[f"{when} runaway"])
                world.despawn(mobs[f"{when} runaway"])

    def visible(self, world, player):
        return {Mob: world[Mob].shown == 1}


TROUBLES = {
    "nothing": lambda ann: None,
    "leap": lambda ann: ann.stall(2.8),
    "drop": lambda ann: ann.drop(2.8),
    "unnoticed drop": lambda ann: ann.drop(2.8, noticed=False),
}


def news_after(trouble, *, spectate=False):
    rig = Rig(Fog)
    ann = rig.join(network=Network(lag=0.05), fps=10, spectate=spectate)
    news = []

    def draw(frame):
        for how in ("spawned", "entered", "despawned", "left"):
            news.extend(f"{mob.name} {how}" for mob in getattr(frame, how)(Mob))
        news.extend(f"{scream.name} screamed" for scream in frame.events)

    ann.on_frame = draw
    rig.run(1 - rig.time)
    TROUBLES[trouble](ann)
    rig.run(7)
    return sorted(news)


@pytest.mark.parametrize("spectate", [False, True])
@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_view_is_told_what_happened_in_its_sight_and_no_more(trouble, spectate):
    story = ["baby spawned", "runaway left", "stranger entered", "victim despawned", "victim screamed"]
    expected = [f"{when} {line}" for when in ("early", "late") for line in story]
    assert news_after(trouble, spectate=spectate) == expected


def test_over_the_limit_the_oldest_have_only_entered_or_left(monkeypatch):
    monkeypatch.setattr(fates, "FATES_REMEMBERED_MAX", 3)
    expected = {"early baby entered", "early victim left", "late baby spawned", "late victim despawned"}
    assert expected <= set(news_after("drop"))


def test_a_client_that_takes_no_leaps_gets_a_plain_sync(monkeypatch):
    def hello_without_leaps(name, **later_keys):
        return HelloMessage(name)

    monkeypatch.setattr("truetick.protocol.client.machine.HelloMessage", hello_without_leaps)
    assert {"late baby entered", "late victim left"} <= set(news_after("drop"))
