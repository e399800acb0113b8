import pytest

import truetick as tt
from truetick.replay import Recording

from tests.games import Keys, Say, Thing, game_with


class Hands(tt.Input):
    hold = tt.Axis()
    tap = tt.Press()


def test_a_run_with_comings_goings_commands_and_a_kick_verifies(tmp_path, verified):
    def command(world, player, said):
        if world.tick > 9:
            raise tt.Refuse("too late")
        world.kick(player)

    def step(world, inputs):
        for player, hands in inputs.items():
            world.one(Thing, owner=player).hp += hands.hold * 10 + hands.tap

    game = game_with(join=lambda w, p: w.spawn(Thing, owner=p, hp=0), command=command, step=step)
    game = type("Counting", (game,), {"input": Hands})
    with tt.Run(game, record=tmp_path / "run.ttr") as run:
        ann, bob, cy = run.join("ann"), run.join(), run.join()
        run.step({ann: Hands(hold=1, tap=True)}, ticks=3)
        assert run.world[Thing].hp.tolist() == [31, 0, 0]
        run.leave(bob)
        run.send(cy, Say())
        run.step(ticks=7)
        run.send(ann, Say())
        run.step()
        assert (list(run.world.players), run.refusals) == ([ann], [(ann, Say(), "too late")])
    assert verified(tmp_path / "run.ttr", game) == 11
    with Recording(tmp_path / "run.ttr", game) as recording:
        assert recording.seek(11).world.one(Thing).hp == 111


def test_a_run_makes_its_folder_and_writes_over_nothing(tmp_path):
    tt.Run(game_with(), record=(path := tmp_path / "runs" / "one.ttr")).close()
    before = path.read_bytes()
    with pytest.raises(tt.TruetickError, match="exists already: delete it"):
        tt.Run(game_with(), record=path)
    assert path.read_bytes() == before


def test_a_run_stops_where_the_game_ends_or_raises(tmp_path):
    ending = tt.Run(game_with(step=lambda world, inputs: world.tick == 4 and world.end()))
    ending.step(ticks=100)
    assert (ending.ended, ending.world.tick) == (True, 4)
    game = game_with(step=lambda world, inputs: 1 / (world.tick - 3))
    with pytest.raises(tt.GameCrash, match="on tick 3"), tt.Run(game, record=tmp_path / "a.ttr") as raising:
        raising.step(ticks=9)
    for over in (ending, raising):
        with pytest.raises(tt.TruetickError, match=r"ended|raised"):
            over.step()
    with Recording(tmp_path / "a.ttr", game) as recording, pytest.raises(ZeroDivisionError):
        recording.run()


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda run: run.step(Keys()), "takes a dict"),
        (lambda run: run.step({9: Keys()}), "no player 9"),
        (lambda run: run.step(ticks=-1), "whole number"),
        (lambda run: run.send(run.join(), "hello"), "not among"),
        (lambda run: run.leave(run.join()), "call step"),
        (lambda run: [run.join() for _ in range(65)], "full"),
    ],
)
def test_a_slip_is_named(slip, cause):
    with pytest.raises(tt.TruetickError, match=cause):
        slip(tt.Run(game_with()))
