"""For each planted bug, the test that `shrink` writes fails before the right fix, and passes after it."""

import importlib
import json
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import truetick as tt
from truetick.replay.shrink.new_process import PASSES, outcome_of

# The most ticks, players and inputs that each may shrink to.
SIZES_MAX = {
    "duplicate": (2, 1, 2),
    "stale_ref": (3, 1, 3),
    "wrong_timer": (302, 1, 1),
    "leaking_counter": (30, 1, 1),
    "kept_seat": (3, 3, 0),
    "negative_order": (400, 1, 1),
    "two_carriers": (120, 2, 6),
    "cursed_loot": (40, 1, 2),
    "late_exception": (910, 1, 3),
    "long_brawl": (100, 3, 10),
}


def mended(source):
    return re.sub(r"^( *).*# FIX: ", r"\1", source, flags=re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES_MAX)
def test_the_test_fails_until_the_cause_is_mended(name, call, tmp_path):
    planted = importlib.import_module(f"tests.replay.planted.{name}")
    rules = Path(shutil.copy(planted.__file__, tmp_path))
    with suppress(tt.GameCrash), tt.Run(planted.__name__, seed=1, record="run.ttr") as run:
        planted.play(run, random.Random(1))
    find = [f"--find={planted.FIND}"] if planted.FIND else []
    status, out, err = call("shrink", "run.ttr", f"--game={rules}", "--seconds=600", "--json", *find)
    assert status == 0, err
    facts = json.loads(out)
    print(facts, Path("test_bug.py").read_text())
    assert (facts["first_tick"], facts["finished"], facts["keeps_cause"]) == (0, True, True)
    for key, most in zip(("ticks", "players", "inputs"), SIZES_MAX[name], strict=True):
        assert facts[key] <= most, facts

    assert f"on tick {facts['ticks']}" in outcome_of(Path("test_bug.py"), "test_bug")
    rules.write_text(mended(rules.read_text()))
    assert outcome_of(Path("test_bug.py"), "test_bug") == PASSES
