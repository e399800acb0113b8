"""Whatever a game keeps on `self` or in a global, there is a verdict, and a trial that fails is no pass."""

import pytest

import truetick as tt
from truetick.checking import restoring
from truetick.checking.check import run_check
from truetick.checking.predicting import predict
from truetick.checking.restoring import restore
from truetick.checking.runs import TrialBug
from truetick.loading.rules import load_rules_apart

from tests.checking.planted import RUNNERS, line_of, played, write

ODD = """import collections.abc, enum, itertools, threading, weakref
import numpy as np
import truetick as tt

class Touchy:
    __slots__ = "only"
    def __getattribute__(self, name): raise KeyError(name)

class Endless(collections.abc.Mapping):
    def __getitem__(self, key): return key
    def __iter__(self): return itertools.count()
    def __len__(self): raise OverflowError

class Shy(enum.Enum):
    ONE = 1
    def __repr__(self): raise RuntimeError

class Nameless:
    __module__ = None

def odd_things():
    tangle = []
    tangle += [tangle] * 200
    return [
        weakref.WeakKeyDictionary(), weakref.WeakValueDictionary(), weakref.WeakSet(), threading.local(),
        weakref.proxy(Nameless()), Touchy(), Endless(), Shy.ONE, Nameless(), tangle, 10**5000,
        np.array([None, {}]), memoryview(b""),
    ]

THINGS = odd_things()
DOOMED = [Nameless()]
DEAD = weakref.proxy(DOOMED[0])

class Holder:
    dead = DEAD
    touchy = Touchy()

class Ball(tt.Entity):
    x = tt.Float()

class Odd(tt.Game):
    entities = (Ball,)
    tick_rate = 5

    def __init__(self):
        self.state = [0]
        self.things = odd_things()
        self.weak = weakref.WeakKeyDictionary()

    def __len__(self):
        return 0

    def start(self, world):
        world.spawn(Ball)
        DOOMED.clear()

    def step(self, world, inputs):
        self.state[0] += 1
        world.one(Ball).x = self.state[0]
"""


def test_odd_objects_do_not_hide_the_state_beside_them(tmp_path):
    finding, _ = restore(played(write(tmp_path, "odd", ODD), seconds=4))
    assert (finding.culprit, line_of(finding)) == ("the attribute `self.state`", "self.state[0] += 1")


@pytest.mark.parametrize(("value", "expected"), [("self.state[0]", 1), ("world.tick", 0)])
def test_verify_gives_a_verdict_on_odd_objects(value, expected, call, tmp_path):
    path = write(tmp_path, "odd", ODD.replace("x = self.state[0]", f"x = {value}"))
    with tt.Run(load_rules_apart(str(path)).game, record="odd.ttr") as run:
        run.step(ticks=20)
    status, out, err = call("verify", "odd.ttr", "--game", path)
    assert status == expected, out + err


def test_a_bug_in_a_trial_is_not_taken_for_the_games(tmp_path, monkeypatch):
    runs = played(write(tmp_path, "runners", RUNNERS), seconds=1)
    monkeypatch.setattr(restoring, "Outside", None)
    with pytest.raises(TrialBug, match="a bug in truetick: TypeError"):
        list(restore(runs))


@pytest.mark.parametrize("trial", [restore, predict])
def test_a_trial_in_which_the_game_raises_fails(trial, tmp_path, monkeypatch):
    step = "    def in_step(self, world, runner):\n        assert 'BROKEN' not in __import__('os').environ\n"
    runs = played(write(tmp_path, "runners", RUNNERS + step), seconds=2)
    monkeypatch.setenv("BROKEN", "1")
    assert [(finding.cause, finding.fails) for finding in trial(runs)] == [("stopped", True)]


@pytest.mark.slow
def test_a_trial_that_is_cut_short_gives_no_verdict(call, tmp_path):
    """Only the "disturb" trial adds this builtin."""
    step = "    def in_step(self, world, runner):\n        assert '__truetick_probe__' not in __builtins__\n"
    status, out, _ = call("check", write(tmp_path, "runners", RUNNERS + step), "--seconds=2")
    assert (status, out.splitlines()[-1]) == (2, "no verdict: a trial could not finish")
    assert "the trial of clocks, sets and math was cut short by AssertionError in step" in out


@pytest.mark.slow
def test_a_pymunk_space_on_self_is_never_ok(tmp_path):
    source = """import pymunk, truetick as tt
class Ball(tt.Entity):
    y = tt.Float()
class Falling(tt.Game):
    entities, tick_rate = (Ball,), 10
    def __init__(self):
        self.space, self.body = pymunk.Space(), pymunk.Body(1, 1)
        self.space.gravity = (0, 9)
        self.space.add(self.body, pymunk.Circle(self.body, 1))
    def start(self, world):
        world.spawn(Ball)
    def step(self, world, inputs):
        self.space.step(world.dt)
        world.one(Ball).y = self.body.position.y
"""
    report = run_check(write(tmp_path, "falling", source), 0, 4, 0, {}, tmp_path)
    assert (report.ok, report.is_unjudged, report.findings[0].field) == (False, False, "Ball.y")
