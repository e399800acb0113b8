"""Every name, call, flag and limit that the release had is still accepted. There may be more of each."""

import json

import pytest

from tests.release import surface
from tests.release.wire import DATA

EITHER = "POSITIONAL_OR_KEYWORD"
BY_PLACE = ("POSITIONAL_ONLY", EITHER)
BY_NAME = ("KEYWORD_ONLY", EITHER)
ANY_NUMBER = ("VAR_POSITIONAL", "VAR_KEYWORD")


def takes_every_call(then, now):
    """Whether each call that fitted the parameters `then` fits those of `now`, and means the same."""
    unmatched = list(now)
    for place, (name, kind, default) in enumerate(then):
        if kind in ANY_NUMBER:
            matches = [new for new in now if new[1] == kind]
        else:
            matches = now
            if kind in BY_PLACE:
                matches = [new for new in now[place : place + 1] if new[1] in BY_PLACE]
            if kind in BY_NAME:
                matches = [new for new in matches if new[0] == name and new[1] in BY_NAME]
        if not matches or default not in (None, matches[0][2]):
            return False
        unmatched.remove(matches[0])
    return all(kind in ANY_NUMBER or default is not None for _, kind, default in unmatched)


def still_holds(then, now):
    if "parameters" in then and "parameters" in now:
        return then["async"] == now["async"] and takes_every_call(then["parameters"], now["parameters"])
    return then.items() <= now.items()


def test_all_of_the_released_api_is_still_there(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    released = json.loads((DATA / "api.json").read_text())
    today = surface.describe(tmp_path)
    assert [name for name in released if name not in today] == []
    changed = [name for name in released if not still_holds(released[name], today[name])]
    assert {name: today[name] for name in changed} == {name: released[name] for name in changed}


def test_a_command_needs_nothing_that_it_did_not_need_in_the_release():
    released = json.loads((DATA / "api.json").read_text())
    today = surface.commands()
    old_commands = tuple(f"{name} " for name in today if name in released and name.count(" ") == 1)
    added = [name for name in today if name.startswith(old_commands) and name not in released]
    assert [name for name in added if today[name].get("required")] == []


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a=0, b=1, c=2, d=3, **more: None, True),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, b=5, *, c=2: None, False),
        (lambda a, b=1: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
    ],
)
def test_the_comparison_of_calls_can_fail(now, fits):
    assert still_holds(surface.call_of(lambda a, b=1, *, c=2: None), surface.call_of(now)) == fits


@pytest.mark.parametrize("spell", [str, lambda name: name.removesuffix("_max").replace("_", "-")])
def test_serve_takes_every_released_limit(spell, call):
    limits = json.loads((DATA / "limits.json").read_text())
    flags = [f"--limit={spell(name)}={value}" for name, value in limits.items()]
    status, _, err = call("serve", "pong", "--port=0", "--ticks=1", "--no-record", *flags)
    assert status == 0, err


def test_pytest_still_gets_the_rig_fixture(truetick_rig):
    assert truetick_rig("pong").world.tick == 0
