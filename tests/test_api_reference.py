"""The reference has a true entry for all that is public, and the test of that can fail."""

import re

import pytest

import truetick as tt

from tests import api_reference


def test_every_export_and_each_of_its_members_has_a_true_entry():
    assert api_reference.faults(api_reference.text()) == []


def with_row_replaced(name, row):
    """The API pages, with another row in place of the entry for that name."""
    pattern = rf"^\| `(class \w+\()?{re.escape(name)}[`(,].*$"
    pages, count = re.subn(pattern, row, api_reference.text(), flags=re.MULTILINE)
    assert count == 1
    return pages


@pytest.mark.parametrize(
    "name",
    [
        "tt.Bool",
        "tt.math.sin",
        "truetick_client.connect",
        "World.spawn",
        "World.random.uniform",
        "Client.send",  # It is inherited.
        "RigClient.closed",  # It is only assigned on an instance.
        "Frame.dt",  # It is only annotated, and World has one too.
        "Moment.tick",  # World, Mark and GameCrash have one too.
        "Setting.name",  # Many calls have a parameter of this name.
    ],
)
def test_a_missing_entry_is_found_even_if_the_name_is_mentioned(name):
    pages = with_row_replaced(name, f"See `{name}`.")
    assert api_reference.faults(pages) == [f"{name} has no entry"]


@pytest.mark.parametrize("name", ["tt.Vector", "World.respawn", "Table.tick", "Universe.tick"])
def test_an_entry_for_what_does_not_exist_is_found(name):
    pages = api_reference.text() + f"| `{name}` | Something |\n"
    assert api_reference.faults(pages) == [f"{name} has an entry, but does not exist"]


@pytest.mark.parametrize(
    ("name", "code", "fault"),
    [
        ("World.kick", "World.kick(player)", "takes (player, reason), but its entry has (player)"),
        ("World.kick", "World.kick", "takes (player, reason), but its entry has ()"),
        ("World.get", "World.get(id, kind)", "takes (kind, id), but its entry has (id, kind)"),
        ("World.end", "World.end(reason)", "takes (), but its entry has (reason)"),
        ("tt.math.exp", "tt.math.exp(x)", "takes (value), but its entry has (x)"),
        ("tt.Bool", "tt.Bool(default=False)", "takes (default, visible, was), but its entry has (default)"),
        (
            "tt.Entity",
            "class Kind(tt.Entity, rewind)",
            "takes (predicted, rewind, was, saved), but its entry has (rewind)",
        ),
    ],
)
def test_an_entry_with_the_wrong_parameters_is_found(name, code, fault):
    pages = with_row_replaced(name, f"| `{code}` | Something |")
    assert api_reference.faults(pages) == [f"{name} {fault}"]


def test_an_entry_with_no_description_is_found():
    pages = with_row_replaced("World.dt", "| `World.dt` | |")
    assert api_reference.faults(pages) == ["World.dt has no description"]


def test_a_second_entry_is_found():
    pages = api_reference.text() + "| `World.dt` | Something else |\n"
    assert api_reference.faults(pages) == ["World.dt has two entries"]


def test_a_member_that_is_added_to_the_code_is_found(monkeypatch):
    monkeypatch.setattr(tt.Run, "tick", property(lambda run: run.world.tick), raising=False)
    assert api_reference.faults(api_reference.text()) == ["Run.tick has no entry"]
