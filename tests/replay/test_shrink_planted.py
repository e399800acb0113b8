"""For each planted bug, what `shrink` leaves is small, fails before the right fix, and passes after it."""

import importlib
import random
import re
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.shrink import save, shrink

SEED = 3

# What each raises, and the most ticks, players and actions that it may shrink to. A join is an action.
PLANTED = {
    "duplicate": (AssertionError, 2, 1, 3),
    "stale_ref": (AttributeError, 3, 1, 4),
    "wrong_timer": (AssertionError, 302, 1, 2),
    "leaking_counter": (AssertionError, 30, 1, 2),
    "kept_seat": (IndexError, 3, 3, 4),
    "negative_order": (AssertionError, 400, 1, 2),
    "two_carriers": (AssertionError, 200, 2, 8),
    "cursed_loot": (AssertionError, 40, 2, 5),
    "late_exception": (IndexError, 910, 1, 4),
    "long_brawl": (AssertionError, 200, 4, 12),
}


def mended(source):
    return re.sub(r"^( *).*# FIX: ", r"\1", source, flags=re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_it_fails_until_the_cause_is_mended(name, tmp_path, monkeypatch):
    error, ticks_max, players_max, actions_max = PLANTED[name]
    planted = importlib.import_module(f"tests.replay.planted.{name}")
    with suppress(tt.GameCrash), tt.Run(planted.__name__, seed=SEED, record=tmp_path / "run.ttr") as run:
        planted.play(run, random.Random(SEED))
    with Recording(tmp_path / "run.ttr", planted.__name__) as recording:
        result = shrink(recording, planted.FIND, None, lambda: lambda: 0.0)
        save(recording, result, tmp_path / "bug.ttr")
    case = result.case
    assert (case.start, result.late_start) == (0, None)
    assert case.ticks <= ticks_max
    assert len(case.players) <= players_max
    assert len(case.actions) <= actions_max

    with Recording(tmp_path / "bug.ttr", planted.__name__) as bug, pytest.raises(error):
        bug.run(to=case.last_tick, never=planted.FIND)
    monkeypatch.setattr(sys, "path", list(sys.path))
    rules = tmp_path / f"mended_{name}.py"
    rules.write_text(mended(Path(planted.__file__).read_text()))
    with Recording(tmp_path / "bug.ttr", rules) as bug:
        bug.run(to=case.last_tick, never=planted.FIND)
