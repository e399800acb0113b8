"""What `world.teleport` does with the values that it is given."""

import math

import pytest

import truetick as tt

from tests.games import game_with


class Ship(tt.Entity):
    x = tt.Float()
    heading = tt.Angle()
    cargo = tt.List(tt.Int(), 2)
    fuse = tt.Timer()
    leader = tt.Ref("Ship")
    hull = tt.Array(2)


@pytest.fixture
def world():
    return tt.Run(game_with(entities=(Ship,))).world


@pytest.mark.parametrize(
    "bad",
    [{"heading": "up"}, {"cargo": [1, 2, 3]}, {"fuse": None}, {"leader": 1}, {"hull": [1, 2, 3]}, {"z": 1}],
)
def test_a_refused_value_leaves_the_entity_where_it_was(world, bad):
    ship = world.spawn(Ship)
    with pytest.raises(tt.GameError):
        world.teleport(ship, x=5, **bad)
    assert (ship.x, ship._store.jumped, ship._store.ended) == (0, set(), [])


def test_it_takes_what_an_assignment_takes(world):
    ship = world.spawn(Ship)
    world.teleport(ship, heading=-1, cargo=iter([1, 2]), fuse=0.5, leader=ship, hull=3)
    assert (ship.heading, ship.cargo, ship.fuse) == (math.tau - 1, [1, 2], 0.5)
    assert (ship.leader, ship.hull.tolist()) == (ship, [3, 3])
