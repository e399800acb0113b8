"""`was=`: values go with a renamed field or class, in both directions, wherever old data meets new rules."""

import json
from dataclasses import replace

import pytest

import truetick as tt
from truetick.checking.job import Job
from truetick.errors import Malformed, TruetickError
from truetick.loading.rules import load_rules, load_rules_apart
from truetick.packing import unpack
from truetick.recording.format import Header
from truetick.recording.reader import Reader
from truetick.recording.resume import resume
from truetick.replay import Recording
from truetick.rules.schema import Schema
from truetick.simulation.carrying_over import carry_over_to_rules
from truetick.world.renaming import match_names
from truetick_server.recipe import Recipe
from truetick_server.storage.folder import Folder
from truetick_server.trial.playing import RoomTrial
from truetick_server.trial.rooms import open_rooms

from tests.games import game_with
from tests.server.deploys import leave_open, write_rules

RENAMES = (
    ("class Hero(tt.Entity)", "class Knight(tt.Entity, was='Hero')"),
    ("coins = tt.Int()", "gold = tt.Int(was='coins')"),
    ("class Earn(tt.Command)", "class Work(tt.Command, was='Earn')"),
    ("move = tt.Axis()", "walk = tt.Axis(was='move')"),
    ("[Hero]", "[Knight]"),
    ("[Earn]", "[Work]"),
    ("spawn(Hero", "spawn(Knight"),
    ("one(Hero, owner=player).coins", "one(Knight, owner=player).gold"),
)
# It comes first, so that a renamed field cannot be found by its position.
ADDITION = ("    gold =", "    gems = tt.Int(3)\n    gold =")


@pytest.fixture
def old(tmp_path):
    return write_rules(tmp_path / "old")


@pytest.fixture
def part(tmp_path, old):
    return leave_open(tmp_path / "recordings", old, "main")


def resumed(part, rules_file):
    with Reader.open(part) as reader:
        return resume(reader, load_rules_apart(str(rules_file)), {})


def column(simulation, name):
    return simulation.stores[0].rows()[name].tolist()


@pytest.mark.parametrize(
    ("old", "new", "matches"),
    [
        ({"a": ()}, {"b": ("a",)}, {"b": "a"}),
        ({"b": ("a",)}, {"a": ()}, {"a": "b"}),
        ({"b": ("a",)}, {"c": ("a",)}, {"c": "b"}),
        ({"a": (), "b": ()}, {"c": ("b", "a")}, {"c": "b"}),
        ({"a": (), "b": ()}, {"b": ("a",)}, {"b": "b"}),
        ({"b": ("a",)}, {"a": (), "b": ()}, {"b": "b"}),
        ({"c": ("b", "a")}, {"a": (), "b": ()}, {"a": "c"}),
        ({"a": ()}, {"b": ()}, {}),
    ],
)
def test_which_names_match(old, new, matches):
    assert match_names(old, new) == matches


def test_it_is_no_part_of_the_schema():
    def fingerprint(**was):
        kind = type("Ship", (tt.Entity,), {"hp": tt.Int(**was)}, **was)
        return Schema.of(game_with(entities=(kind,))).fingerprint()

    assert fingerprint(was="old") == fingerprint()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (lambda: {"a": tt.Int(was=3)}, "the old name in quotes"),
        (lambda: {"a": tt.Int(was="Ship.b")}, "the old name in quotes"),
        (lambda: {"a": tt.Int(was="b"), "b": tt.Int()}, "Ship.b still exists"),
        (lambda: {"a": tt.Int(was="owner")}, "Ship.owner still exists"),
        (lambda: {"a": tt.Int(was="c"), "b": tt.Int(was=("d", "c"))}, "both have was='c'"),
    ],
)
def test_an_old_name_that_is_no_name_or_could_mean_two_fields_is_refused(fields, message):
    with pytest.raises(tt.GameError, match=message):
        type("Ship", (tt.Entity,), fields())


def test_a_kind_cannot_take_the_name_of_one_that_remains_and_a_subclass_does_not_inherit_it():
    ship = type("Ship", (tt.Entity,), {})
    boat = type("Boat", (tt.Entity,), {}, was="Ship")
    with pytest.raises(tt.GameError, match="Ship still exists"):
        Schema.of(game_with(entities=(ship, boat)))
    assert len(Schema.of(game_with(entities=(boat, type("Raft", (boat,), {})))).entities) == 2


def test_a_rename_alone_still_verifies_and_clips(call, part, tmp_path):
    game = f"--game={write_rules(tmp_path / 'new', *RENAMES)}"
    assert call("verify", part, game)[0] == 0
    assert call("diff", part, game)[0] == 0
    assert call("clip", part, game, "--from=3", "--to=9", "-o", tmp_path / "clip.ttr")[0] == 0
    assert call("verify", tmp_path / "clip.ttr", game)[0] == 0


@pytest.mark.parametrize("more", [(), (ADDITION,)])
def test_diff_compares_a_field_with_what_it_was(call, part, tmp_path, more):
    new = write_rules(tmp_path / "new", *RENAMES, ("gold += 1", "gold += 2"), *more)
    facts = json.loads(call("diff", part, f"--game={new}", "--json")[1])
    assert facts["differences"] == [{"field": "Knight.gold", "id": 1, "old": 1, "new": 2}]


def test_a_replay_follows_renames_among_other_changes(part, tmp_path):
    with Recording(part, write_rules(tmp_path / "new", *RENAMES, ADDITION)) as recording:
        moment = recording.seek(5)
    assert [type(command).__name__ for _, command in moment.commands] == ["Work"]
    assert (moment.world["Knight"].gold.tolist(), moment.world["Knight"].gems.tolist()) == ([1], [3])


def test_a_room_resumes_and_reloads_under_the_new_names_and_back(part, old, tmp_path):
    new = write_rules(tmp_path / "new", *RENAMES, ADDITION)
    forward = resumed(part, new)
    assert (column(forward.simulation, "gold"), forward.dropped) == ([1], [])
    reloaded = carry_over_to_rules(load_rules_apart(str(old)), forward.simulation, {})
    assert column(reloaded, "coins") == [1]
    assert column(carry_over_to_rules(load_rules_apart(str(new)), reloaded, {}), "gold") == [1]


def test_rules_with_the_old_names_resume_a_recording_that_has_the_new(old, tmp_path):
    part = leave_open(tmp_path / "recordings", write_rules(tmp_path / "new", *RENAMES), "main")
    back = resumed(part, old)
    assert (column(back.simulation, "coins"), back.dropped) == ([1], [])


def test_a_renamed_field_cannot_change_its_type_in_a_resume(part, tmp_path):
    new = write_rules(tmp_path / "new", *RENAMES, ("gold = tt.Int", "gold = tt.Float"))
    with pytest.raises(TruetickError, match=r"Knight\.gold was of type Int"):
        resumed(part, new)


def test_a_trial_follows_renames_and_says_that_players_need_the_rules(part, tmp_path):
    rules = load_rules_apart(str(write_rules(tmp_path / "new", *RENAMES)))
    ((room, _),) = open_rooms(Folder(part.parent, "purse", read_only=True))
    trial = RoomTrial(Recipe(rules), Job.of(rules, 0, 1, 0, {}, part.parent), 60, lambda *_: None)
    verdict = trial.verdict(room)
    assert (verdict.outcome, verdict.untried_commands, verdict.players_need_rules) == ("ok", [], True)


def test_a_header_has_renames_only_if_there_are_some_and_they_are_checked(part):
    with Reader.open(part) as reader:
        header = reader.header
    assert "renames" not in unpack(header.encode())
    with pytest.raises(Malformed):
        Header.decode(unpack(replace(header, renames={"entities.Hero": (1,)}).encode()))


def test_rules_that_are_loaded_apart_do_not_replace_a_module_of_the_same_name(old, tmp_path):
    usual = load_rules(old)
    load_rules_apart(str(write_rules(tmp_path / "new")))
    assert load_rules(old).game is usual.game
    edited = load_rules_apart(str(write_rules(tmp_path / "new", *RENAMES)))
    assert edited.schema.entities[0].__name__ == "Knight"
