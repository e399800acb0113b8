import enum
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt
from truetick.packing import pack, unpack

from tests.games import Bang, Blank, Team, Thing, simulate


@pytest.fixture
def world():
    return simulate(Blank).world


BAD = [
    ("x", math.nan),
    ("x", -math.inf),
    ("x", 10**400),
    ("x", "1"),
    ("hp", 1.5),
    ("hp", 2**63),
    ("hp", math.nan),
    ("lit", 2),
    ("label", "far too long"),
    ("label", "\ud800"),
    ("team", "red"),
    ("grid", 256),
    ("grid", np.zeros((3, 3, 3))),
    ("path", {"a": 1}),
    ("path", (math.nan,)),
    ("path", "x" * 20_000),
    ("owner", -1),
]


@pytest.mark.parametrize(("name", "value"), BAD, ids=lambda value: str(value)[:12])
def test_a_bad_value_is_refused_by_name_however_it_is_written(world, name, value):
    thing = world.spawn(Thing)
    before = repr(thing)
    for write in (
        lambda: setattr(thing, name, value),
        lambda: setattr(world[Thing], name, value),
        lambda: world.spawn(Thing, **{name: value}),
        lambda: world.spawn_many(Thing, 2, **{name: value}),
    ):
        with pytest.raises(tt.GameError, match=f"Thing.{name}"):
            write()
    assert [repr(entity) for entity in world[Thing]] == [before]


def test_fields_read_back_as_python_values(world):
    thing = world.spawn(Thing, x=np.float32(1.5), hp=np.int8(3), lit=np.True_, path=[np.int64(1), np.ones(1)])
    values = (thing.x, thing.hp, thing.lit, thing.label, thing.team, thing.path)
    assert values == (1.5, 3, True, "", Team.RED, (1, (1.0,)))
    assert [type(value) for value in values] == [float, int, bool, str, Team, tuple]
    assert (thing.grid.shape, thing.grid.dtype) == ((2, 3), np.uint8)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_wrapping_stays_in_range_and_is_the_same_for_rows_and_columns(value):
    world = simulate(Blank).world
    one = world.spawn(Thing, lap=value, heading=value)
    world.spawn_many(Thing, 1, lap=np.array([value]), heading=np.array([value]))
    assert 0 <= one.lap < 100
    assert 0 <= one.heading < math.tau
    assert world[Thing].lap.tolist() == [one.lap] * 2
    assert world[Thing].heading.tolist() == [one.heading] * 2


def test_negative_zero_never_gets_in(world):
    thing = world.spawn(Thing)
    thing.x = -0.0
    world.spawn_many(Thing, 1, x=np.array([-0.0]))
    assert not np.signbit(world[Thing].x).any()


plain = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text() | st.binary()


@given(st.recursive(plain | st.floats(allow_nan=False, allow_infinity=False), st.lists, max_leaves=7))
def test_a_value_is_stored_as_msgpack_would_return_it(value):
    stored = tt.Value().clean(value)
    assert repr(unpack(pack(stored))) == repr(stored)


def test_a_choice_column_takes_what_numpy_makes_of_an_int_enum():
    class Mode(enum.IntEnum):
        OFF, ON = 5, 9

    column = tt.Choice(Mode).clean_column(np.where([True, False], Mode.ON, Mode.OFF))
    assert [mode.name for mode in column] == ["ON", "OFF"]


def test_an_array_is_sized_by_a_setting_object():
    size = tt.Setting(4)

    class Map(tt.Entity):
        tiles = tt.Array((size, 2), bool)

    class Tiled(tt.Game):
        entities, width = (Map,), size

    assert simulate(Tiled, settings={"width": "7"}).world.spawn(Map).tiles.shape == (7, 2)
    with pytest.raises(tt.GameError, match=r"Map\.tiles has the shape"):
        simulate(Tiled, settings={"width": 0})


def test_events_are_immutable_and_checked():
    assert Bang(number=1) == Bang(number=1) != Bang(number=2)
    with pytest.raises(tt.GameError, match="Did you mean 'number'"):
        Bang(numbr=1)
    with pytest.raises(tt.GameError, match="cannot be changed"):
        Bang().number = 2
