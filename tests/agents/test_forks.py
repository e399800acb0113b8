"""Runs that fork, reset and go on from a recording, and each player's view of one."""

import random

import numpy as np
import pytest

import truetick as tt
from truetick.games import arena, pong
from truetick.replay import Recording

from tests.games import Churn, Keys, Say, Thing


def digest(run):
    return run._simulation.digest()


def play(run, seed, ticks):
    dice = random.Random(seed)
    input_type = run._simulation.schema.input
    for _ in range(ticks):
        codes = tuple(dice.randint(low, high) for _, _, low, high in input_type._ranges)
        run.step({player: input_type._from_codes(codes) for player in run._held})
    return digest(run)


def started(game, **options):
    run = tt.Run(game, seed=2, **options)
    run.join()
    run.join()
    play(run, 1, 50)
    return run


@pytest.mark.parametrize("game", [pong.Pong, arena.Arena, Churn])
def test_a_fork_stays_equal_on_the_same_inputs_and_never_touches_its_parent(game):
    parent, untouched = started(game), started(game)
    same, other = parent.fork(), parent.fork()
    assert digest(same) == digest(parent)
    assert play(other, 3, 60) != play(same, 2, 60) == play(parent, 2, 60) == play(untouched, 2, 60)


def test_a_fork_has_what_was_waiting_for_the_next_tick():
    parent = started(Churn)
    parent.join("cy")
    parent.leave(1)
    parent.send(2, Say(text="hello"))
    fork = parent.fork()
    assert play(fork, 2, 3) == play(parent, 2, 3)
    assert list(fork.world.players) == [2, 3]


class Tally:
    def __init__(self, world):
        self.calls = 0


class Cached(Churn):
    def step(self, world, inputs):
        tally = world.cached(Tally)
        tally.calls += 1
        world[Thing].x = tally.calls


def test_a_fork_is_a_drop_in_both_runs_and_so_refused_while_recording(tmp_path, verified):
    parent = started(Cached)
    fork = parent.fork()
    assert play(fork, 2, 5) == play(parent, 2, 5)
    with (
        started(Cached, record=tmp_path / "a.ttr") as recorded,
        pytest.raises(tt.TruetickError, match="not replay"),
    ):
        recorded.fork()
    assert verified(tmp_path / "a.ttr", Cached) == 50


def test_a_reset_is_a_new_run_and_finishes_the_recording(tmp_path, verified):
    run = started(Churn, record=tmp_path / "a.ttr")
    run.reset(np.int64(7), record=tmp_path / "b.ttr")
    assert (digest(run), run.join()) == (digest(tt.Run(Churn, seed=7)), 1)
    run.step(ticks=4)
    run.reset()
    assert digest(run) == digest(tt.Run(Churn, seed=7))
    assert (verified(tmp_path / "a.ttr", Churn), verified(tmp_path / "b.ttr", Churn)) == (50, 4)


def test_a_run_goes_on_from_any_tick_of_a_recording(tmp_path):
    with started(Churn, record=tmp_path / "a.ttr") as run:
        run.step({1: Keys(move=1, fire=True)}, ticks=200)
    with Recording(tmp_path / "a.ttr", Churn) as recording:
        last = recording.seek(250).digest
    for tick in (51, 180, 200):
        again = tt.Run.from_recording(tmp_path / "a.ttr", game=Churn, tick=tick)
        again.step(ticks=250 - tick)
        assert digest(again) == last
    assert digest(tt.Run.from_recording(tmp_path / "a.ttr", game=Churn)) == last
    with pytest.raises(tt.TruetickError, match="up to 250, not 251"):
        tt.Run.from_recording(tmp_path / "a.ttr", game=Churn, tick=251)


class Spy(tt.Entity):
    plan = tt.Int(5, visible="owner")
    luck = tt.Int(7, visible="server")
    is_hiding = tt.Bool()


class Spies(tt.Game):
    input = Keys
    entities = (Spy,)

    def join(self, world, player):
        world.spawn(Spy, owner=player, plan=player, is_hiding=player == 3)

    def visible(self, world, player):
        return {Spy: ~world[Spy].is_hiding}


def test_a_player_sees_only_what_they_would_be_sent():
    run = tt.Run(Spies)
    for _ in range(3):
        run.join()
    with pytest.raises(tt.TruetickError, match=r"call step\(\) first"):
        run.visible_to(1)
    run.step()
    own, other = run.visible_to(1)[Spy]
    assert (own.plan, len(run.visible_to(3)[Spy])) == (1, 3)
    for look in (lambda: other.plan, lambda: own.luck, lambda: setattr(own, "plan", 2)):
        with pytest.raises(tt.GameError):
            look()
