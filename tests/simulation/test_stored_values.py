"""Saved values go to JSON and come back exactly, under the same rules or changed ones."""

import copy
import enum
import json
from decimal import Decimal

import numpy as np
import pytest

import truetick as tt
from truetick.packing import pack
from truetick.rules.schema import Schema
from truetick.simulation.save_collector import SaveCollector
from truetick.simulation.stored_values import (
    UnfitSave,
    loads_for,
    message_from,
    message_values,
    stored_from,
    stored_from_loads,
    written_over,
)

from tests.games import advance, simulate


class Rank(enum.IntEnum):
    PAGE = 0
    KNIGHT = 1


class Hero(tt.Entity, saved=True):
    x = tt.Float()
    heading = tt.Angle()
    xp = tt.Int(min=-(2**63), max=2**63 - 1)
    brave = tt.Bool()
    motto = tt.Text(8)
    rank = tt.Choice(Rank)
    bag = tt.Value(())
    huge = tt.Array(2, np.uint64)
    wide = tt.Array(2, np.float64)
    narrow = tt.Array((1, "side"), np.float32)
    flags = tt.Array(2, bool)


class Quest(tt.Game):
    entities = (Hero,)
    side = tt.Setting(2)


SCHEMA = Schema.of(Quest)
SETTINGS = {"side": 2}
AWKWARD = {
    "x": 1e300,
    "heading": 5e-324,
    "xp": -(2**63),
    "brave": True,
    "motto": "a\0'é😀",
    "rank": Rank.KNIGHT,
    "bag": (1, 1.0, True, None, 1e16, 1e-7, b"\xff\0", "\0", "text", ((), (0.1,))),
    "huge": np.array([2**64 - 1, 1], np.uint64),
    "wide": [1e300, 0.1],
    "narrow": [[0.1, 3e38]],
    "flags": [True, False],
}


def through_a_database(stored):
    """As PostgreSQL's jsonb would give it back: that cannot hold NUL, and writes large floats as integers."""
    text = json.dumps(stored, allow_nan=False, sort_keys=True)
    assert "\\u0000" not in text
    return json.loads(
        text, parse_float=lambda number: int(Decimal(number)) if "e+" in number else float(number)
    )


def test_every_type_of_field_comes_back_exactly():
    first = simulate(Quest)
    advance(first, joins=((1, "ann"),))
    for name, value in AWKWARD.items():
        setattr(first.world.one(Hero), name, value)
    stored = SaveCollector(first).take().changed[1]
    assert stored["Hero"]["rank"] == "KNIGHT"
    assert stored == stored_from(SCHEMA, SETTINGS, {Hero: AWKWARD})

    second = simulate(Quest)
    advance(second, joins=((1, "ann"),), loads=loads_for(SCHEMA, SETTINGS, 1, through_a_database(stored)))
    assert pack(second.save()) == pack(first.save())


def test_everybodys_values_at_once_are_those_of_each_player():
    simulation = simulate(Quest)
    advance(simulation, joins=((1, "ann"), (2, "bob"), (3, "cy")))
    for name, value in AWKWARD.items():
        setattr(simulation.world.one(Hero, owner=3), name, value)
    simulation.remove(2)
    one_by_one = {player: simulation.saved_values(player) for player in (1, 3)}
    assert pack(simulation.all_saved_values()) == pack(one_by_one)


def test_nothing_stored_loads_as_the_defaults():
    simulation = simulate(Quest)
    advance(simulation, joins=((1, "ann"),))
    assert pack(loads_for(SCHEMA, SETTINGS, 1, {})) == pack(simulation.saved_values(1))


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("xp", 1.5, "1.5"),
        ("xp", "5", "'5'"),
        ("xp", None, "None"),
        ("x", float("nan"), "nan"),
        ("motto", "far too long", "far too long"),
        ("motto", {"text": "not base64"}, "not base64"),
        ("rank", "KING", "KING"),
        ("rank", 1, "1"),
        ("bag", {"sword": 1}, "sword"),
        ("bag", json.loads("[" * 100 + "]" * 100), "levels"),
        ("huge", [1, 2, 3], "(3,)"),
        ("huge", [-1, 2], "-1"),
        ("huge", [0.5, 2], "0.5"),
        ("huge", ["1", 2], "'1'"),
        ("huge", [[1], 2], "[1]"),
        ("wide", [10**400, 0], "float64"),
        ("narrow", [[1e300, 0]], "inf"),
        ("flags", [2, 0], "2"),
    ],
)
def test_a_value_that_the_rules_cannot_hold_is_named(name, value, shown):
    with pytest.raises(UnfitSave, match=rf"the stored Hero\.{name} does not fit") as refusal:
        loads_for(SCHEMA, SETTINGS, 1, {"Hero": {name: value}})
    assert shown in str(refusal.value)


@pytest.mark.parametrize("stored", [[], {"Hero": 5}, {"$was": 5}, {"Hero": {"$was": {"xp": "exp"}}}])
def test_a_document_of_the_wrong_shape_is_refused(stored):
    with pytest.raises(UnfitSave, match="must"):
        loads_for(SCHEMA, SETTINGS, 1, stored)


def visit(stored, kind_name, fields, kind_was=None):
    """Play under rules that save those fields, add 1 to each, and return what is stored afterwards."""
    kind = type(kind_name, (tt.Entity,), fields, saved=True, was=kind_was)
    schema = Schema.of(type("Version", (tt.Game,), {"entities": (kind,)}))
    ((player, index, values),) = loads_for(schema, {}, 1, stored)
    played = stored_from_loads(schema, {}, [(player, index, tuple(value + 1 for value in values))])
    before = copy.deepcopy(stored)
    written = written_over(schema, stored, played)
    assert stored == before
    return through_a_database(written)


def test_a_new_field_takes_its_default_and_what_the_rules_lack_is_kept():
    stored = {"Hero": {"xp": 5, "luck": 2}, "Pet": {"age": 3}}
    stored = visit(stored, "Hero", {"xp": tt.Int(), "hp": tt.Int(100)})
    assert stored == {"Hero": {"xp": 6, "luck": 2, "hp": 101}, "Pet": {"age": 3}}


def test_a_rename_is_followed_forward_and_back_and_the_value_is_never_in_two_places():
    stored = {"Hero": {"exp": 5, "luck": 2}}
    for xp in (6, 8):
        stored = visit(stored, "Knight", {"xp": tt.Int(was="exp")}, kind_was="Hero")
        assert stored == {
            "Knight": {"xp": xp, "luck": 2, "$was": {"xp": ["exp"]}},
            "$was": {"Knight": ["Hero"]},
        }
        stored = visit(stored, "Hero", {"exp": tt.Int()})
        assert stored == {"Hero": {"exp": xp + 1, "luck": 2}}


@pytest.mark.parametrize(("field_was", "kind_was"), [((), None), ("exp", None), ((), "Knight")])
@pytest.mark.parametrize(
    "stored",
    [
        {},
        {"Hero": {"xp": 5}},
        {"Hero": {"xp": 5, "luck": 2}},
        {"Hero": {"xp": 5}, "Pet": {"age": 3}},
        {"Hero": {"xp": 5, "$was": {"xp": ["points"]}}},
    ],
)
def test_skipping_the_matching_of_names_changes_nothing(stored, field_was, kind_was, monkeypatch):
    quick = visit(stored, "Hero", {"xp": tt.Int(was=field_was)}, kind_was)
    monkeypatch.setattr("truetick.simulation.stored_values._has_the_same_names", lambda *_: False)
    assert quick == visit(stored, "Hero", {"xp": tt.Int(was=field_was)}, kind_was)


def test_an_event_comes_back_by_name_under_changed_rules():
    class Won(tt.Event, visible="server"):
        rank = tt.Choice(Rank)
        scores = tt.Array(2, np.int8)
        gone = tt.Int()

    class Result(tt.Event, visible="server", was="Won"):
        title = tt.Choice(Rank, was="rank")
        added = tt.Int(4)

    won = Won(rank=Rank.KNIGHT, scores=[1, -2])
    values = through_a_database(message_values(won))
    assert message_from([Won], "Won", values) == won
    assert message_from([Result], "Won", values) == Result(title=Rank.KNIGHT)
    with pytest.raises(UnfitSave, match="today's rules have no 'Lost'"):
        message_from([Won], "Lost", values)


def test_a_renamed_member_is_found_by_its_alias_and_stored_by_its_new_name():
    class Job(enum.Enum):
        KNIGHT = 0
        WITCH = 1
        MAGE = WITCH

    class Worker(tt.Entity, saved=True):
        job = tt.Choice(Job)

    class Guild(tt.Game):
        entities = (Worker,)

    schema = Schema.of(Guild)
    loads = loads_for(schema, {}, 1, {"Worker": {"job": "MAGE"}})
    assert stored_from_loads(schema, {}, loads) == {"Worker": {"job": "WITCH"}}
