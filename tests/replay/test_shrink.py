import pytest

import truetick as tt
from truetick.replay import Recording
from truetick.replay.shrink import save, shrink
from truetick.testing import Rig

from tests.games import Blank, Keys, Say, Thing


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
    assert [(action.offset, action.record_field, action.entry[3]) for action in shrunk.case.actions] == [
        (1, "commands", ("boom",))
    ]
    with Recording(tmp_path / "bug.ttr", Fuse) as bug, pytest.raises(RuntimeError, match="boom"):
        bug.run()

    class Mended(Fuse):
        def command(self, world, player, command):
            pass

    with Recording(tmp_path / "bug.ttr", Mended) as bug:
        bug.run()


def test_an_expression_shrinks_to_one_press_and_from_a_given_start_to_all_that_it_needs(tmp_path):
    with play(tmp_path / "run.ttr", Fuse) as recording:
        last, all_four = (shrink(recording, "Thing.hp < 0", first, unhurried) for first in (None, 0))
        save(recording, all_four, tmp_path / "bug.ttr")
        hurried = shrink(recording, "Thing.hp < 0", 0, lambda: lambda: 1.0)
    assert (last.case.ticks, last.case.players) == (1, [3])
    assert [action.entry for action in last.case.actions] == [(3, Keys(fire=True)._codes())]
    assert (all_four.case.start, all_four.case.ticks, all_four.case.players) == (0, 4, [3])
    assert (hurried.finished, len(hurried.case.players)) == (False, 4)
    with Recording(tmp_path / "bug.ttr", Fuse) as bug, pytest.raises(AssertionError, match="on tick 4"):
        bug.run(never="Thing.hp < 0")


def test_a_crash_that_needs_no_player_shrinks_to_its_own_tick(tmp_path):
    class Timer(Fuse):
        def step(self, world, inputs):
            assert world.tick != 100

    with play(tmp_path / "run.ttr", Timer) as recording:
        case = shrink(recording, None, None, unhurried).case
    assert (case.start, case.ticks, case.players, case.actions) == (99, 1, [], ())


def test_it_never_trades_the_failure_for_another(tmp_path):
    class Lonely(Fuse):
        def step(self, world, inputs):
            if len(world.players) == 1:
                raise RuntimeError("another bug")
            super().step(world, inputs)

    with play(tmp_path / "run.ttr", Lonely) as recording:
        assert len(shrink(recording, None, None, unhurried).case.players) == 2
