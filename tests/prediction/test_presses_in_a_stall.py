"""Presses that a stall held up reach the server together, and run there one on each tick."""

import pytest

import truetick as tt
from truetick.testing import Network, Rig


class Trigger(tt.Input):
    fire = tt.Press()


class Gun(tt.Entity, predicted="owner"):
    shots = tt.Int()


class Shot(tt.Event):
    number = tt.Int()


class Range(tt.Game):
    input = Trigger
    entities = (Gun,)
    events = (Shot,)
    tick_rate = 20
    snapshot_rate = 10

    def join(self, world, player):
        world.spawn(Gun, owner=player)

    def control(self, world, inputs):
        for player, controls in inputs.items():
            if controls.fire:
                gun = world.one(Gun, owner=player)
                gun.shots += 1
                world.emit(Shot(number=gun.shots))


@pytest.mark.parametrize("seconds", [0.6, 0.9, 1.5, 3])
def test_the_event_of_each_shows_once(seconds):
    rig = Rig(Range)
    ann = rig.join(network=Network(lag=0.08), fps=20)
    rig.run(1)
    ann.stall(seconds)
    presses = iter([True, False] * 5)
    ann.controls = lambda frame: Trigger(fire=next(presses, False))
    rig.run(seconds + 1.5)
    assert [shot.number for shot in ann.events] == [1, 2, 3, 4, 5]
