import json
import random
import shutil
from pathlib import Path

import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.shrink import lead_up, save, shrink
from truetick.replay.shrink.lead_up import LateStart
from truetick.replay.shrink.new_process import PASSES, outcome_of
from truetick.testing import Rig

from tests.games import Blank, Keys, Say, Thing
from tests.replay.planted import duplicate


class Fuse(Blank):
    """A word lights a fuse, and 40 ticks later the game raises."""

    def join(self, world, player):
        world.spawn(Thing, owner=player)

    def command(self, world, player, command):
        if command.text == "boom":
            world.one(Thing, owner=player).secret = world.tick + 40

    def step(self, world, inputs):
        things = world[Thing]
        things.x += inputs[things.owner].move
        things.hp -= inputs[things.owner].fire * 3
        if (things.secret == world.tick).any():
            raise RuntimeError("boom")


def play(path, game, seconds=3):
    rig = Rig(game, tick_rate=20, record=path)
    for number in range(4):
        rig.join(fps=20).controls = lambda frame, n=number: Keys(
            move=frame.time % 1, aim=frame.time, fire=n == 2 and frame.world.tick % 9 == 0
        )
    rig.run(1)
    rig.clients[0].send(Say(text="hello"))
    rig.run(seconds)
    rig.clients[1].send(Say(text="boom"))
    with pytest.raises(tt.GameCrash):
        rig.run(5)
    return Recording(path, game)


def unhurried():
    return lambda: 0.0


@pytest.mark.slow
def test_it_keeps_a_cause_that_came_long_before_so_that_mending_the_cause_passes(tmp_path):
    with play(tmp_path / "run.ttr", Fuse) as recording:
        shrunk = shrink(recording, None, None, unhurried)
        save(recording, shrunk, tmp_path / "bug.ttr")
    assert (shrunk.case.ticks, shrunk.case.players) == (41, [2])
    assert [(action.offset, action.record_field) for action in shrunk.case.actions] == [
        (1, "joins"),
        (1, "commands"),
    ]
    with Recording(tmp_path / "bug.ttr", Fuse) as bug, pytest.raises(RuntimeError, match="boom"):
        bug.run()

    class Mended(Fuse):
        def command(self, world, player, command):
            pass

    with Recording(tmp_path / "bug.ttr", Mended) as bug:
        bug.run()


def test_an_expression_shrinks_from_a_new_game_even_if_time_runs_out(tmp_path):
    with play(tmp_path / "run.ttr", Fuse) as recording:
        shrunk = shrink(recording, "Thing.hp < 0", None, unhurried)
        save(recording, shrunk, tmp_path / "bug.ttr")
        hurried = shrink(recording, "Thing.hp < 0", None, lambda: lambda: 1.0)
    assert (shrunk.case.start, shrunk.case.ticks, shrunk.case.players) == (0, 4, [3])
    assert [action.entry for action in shrunk.case.actions[1:]] == [(3, Keys(fire=True)._codes())]
    assert (hurried.finished, hurried.case.start, len(hurried.case.players)) == (False, 0, 4)
    with Recording(tmp_path / "bug.ttr", Fuse) as bug, pytest.raises(AssertionError, match="on tick 4"):
        bug.run(never="Thing.hp < 0")


class Timer(Blank):
    def step(self, world, inputs):
        assert world.tick != 30


def record_timer(path):
    run = tt.Run(Timer, record=path)
    player = run.join()
    for tick in range(29):
        run.step({player: Keys(move=tick % 2)})
    with pytest.raises(tt.GameCrash):
        run.step()
    return Recording(path, Timer)


def test_a_crash_that_needs_no_player_keeps_only_its_ticks(tmp_path):
    with record_timer(tmp_path / "run.ttr") as recording:
        case = shrink(recording, None, None, unhurried).case
        chosen = shrink(recording, None, 25, unhurried)
    assert (case.start, case.ticks, case.players, case.actions) == (0, 30, [], ())
    assert (chosen.case.start, chosen.case.ticks, chosen.late_start) == (25, 5, LateStart.CHOSEN)


def test_with_too_many_actions_it_starts_later_and_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(lead_up, "ACTIONS_MAX", 10)
    with record_timer(tmp_path / "run.ttr") as recording:
        result = shrink(recording, None, None, unhurried)
    assert (result.case.last_tick, result.late_start) == (30, LateStart.TOO_LONG)
    assert 5 < result.case.ticks <= 12


def test_it_never_has_a_player_join_a_game_that_is_closed(tmp_path):
    class Door(Blank):
        def command(self, world, player, command):
            world.open = not world.open

        def join(self, world, player):
            assert world.open, "a server would not have let this player in"
            world.spawn(Thing, owner=player)

    class Latch(Door):
        def command(self, world, player, command):
            super().command(world, player, command)
            world[Thing].lit = True

        def join(self, world, player):
            world.spawn(Thing, owner=player, hp=-world[Thing].lit.sum())

    with tt.Run(Latch, record=tmp_path / "run.ttr") as run:
        first = run.join()
        for _ in range(2):
            run.send(first, Say())
            run.step()
        run.join()
        run.step()
    with Recording(tmp_path / "run.ttr", Latch) as recording:
        save(recording, shrink(recording, "Thing.hp < 0", None, unhurried), tmp_path / "bug.ttr")
    with Recording(tmp_path / "bug.ttr", Door) as bug:
        bug.run(never="Thing.hp < 0")


def test_it_never_trades_the_failure_for_another(tmp_path):
    class Lonely(Fuse):
        def step(self, world, inputs):
            if len(world.players) == 1:
                raise RuntimeError("another bug")
            super().step(world, inputs)

    with play(tmp_path / "run.ttr", Lonely) as recording:
        assert len(shrink(recording, None, None, unhurried).case.players) == 2


@pytest.fixture
def shrink_duplicate(call, tmp_path):
    """Records a gem that is dropped on tick 71 and banked on tick 631. Gives a way to shrink that."""
    rules = shutil.copy(duplicate.__file__, tmp_path)
    with tt.Run(duplicate.Duplicate, record="run.ttr") as run:
        duplicate.play(run, random.Random(1))

    def run_shrink(*options, file="run.ttr", since=None):
        if since is not None:
            assert call("clip", "run.ttr", f"--game={rules}", f"--from={since}", "-o", file)[0] == 0
        return call("shrink", file, f"--game={rules}", f"--find={duplicate.FIND}", *options)

    return run_shrink


@pytest.mark.slow
def test_a_later_part_that_holds_the_cause_becomes_a_new_game(shrink_duplicate):
    status, out, err = shrink_duplicate("--json", file="part.ttr", since=50)
    facts = json.loads(out)
    assert (status, facts["first_tick"], facts["keeps_cause"], "warning" in err) == (0, 0, True, False)
    assert outcome_of(Path("test_bug.py"), "test_bug").startswith("AssertionError: on tick")
    rules = Path("duplicate.py")
    rules.write_text(rules.read_text().replace("# FIX: ", ""))
    assert outcome_of(Path("test_bug.py"), "test_bug") == PASSES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "where", "reason"),
    [
        (["--from=600"], {}, "--from asked for that"),
        ([], {"file": "part.ttr", "since": 600}, "the recording begins there"),
    ],
)
def test_the_command_and_the_test_say_that_the_cause_may_be_missing(shrink_duplicate, options, where, reason):
    status, out, err = shrink_duplicate(*options, **where)
    assert (status, "may fail even after your fix" in out) == (0, True)
    for text in (err, " ".join(Path("test_bug.py").read_text().split())):
        assert "the cause may be missing" in text
        assert f"tick 600, and not from a new game, because {reason}" in text


@pytest.mark.slow
def test_a_test_that_fails_in_another_way_in_a_new_process_is_not_kept(shrink_duplicate):
    rules = Path("duplicate.py")
    rules.write_text(rules.read_text() + "\nimport sys\nassert 'pytest' in sys.modules\n")
    status, _, err = shrink_duplicate("--from=630")
    assert (status, list(Path().glob("*bug*"))) == (2, [])
    assert "should fail with [AssertionError: on tick 631" in err
