"""A Timer as the rules see it: counting, columns, the past, and changes of rules and rate."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truetick as tt
from truetick.errors import Malformed
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.simulation.carrying_over import carry_over, carry_over_to_rules
from truetick.simulation.simulation import Simulation
from truetick.world.timer_field import TIMER_SECONDS_MAX, Clock

from tests.games import advance, game_with, simulate
from tests.test_docs import MAKING, python_in
from tests.timers.games import Gun, Mine, Range, Round


def running(game=Range, ticks=7, **setup):
    simulation = simulate(game, **setup)
    run(simulation, ticks)
    return simulation


def run(simulation, ticks):
    for _ in range(ticks):
        advance(simulation)


def ticks_until_out(simulation, entity, name="left"):
    start = simulation.tick
    while getattr(entity, name):
        advance(simulation)
    return simulation.tick - start


@pytest.mark.parametrize(
    ("rate", "seconds", "ticks"),
    [(60, 0.5, 30), (60, 0.1, 6), (60, 0.1 + 0.2, 18), (60, 7 / 60, 7), (60, 0.51, 31), (7, 0.001, 1)],
)
def test_it_reads_what_was_set_and_runs_out_on_the_exact_tick(rate, seconds, ticks):
    simulation = running(tick_rate=rate, snapshot_rate=1)
    timed = simulation.world.one(Round)
    timed.left = seconds
    assert timed.left == round(seconds, 3) or timed.left == seconds
    assert ticks_until_out(simulation, timed) == ticks
    run(simulation, 2)
    assert (timed.left, type(timed.left)) == (0, float)


def test_the_guides_cannon_waits_three_seconds_and_then_fires_every_30_ticks():
    (code,) = [block for block in python_in(MAKING / "fields.md") if "class Gunnery" in block]
    guide = {"__name__": __name__}
    exec(code, guide)
    game = tt.Run(guide["Gunnery"], tick_rate=60)
    player = game.join()
    fired = []
    for _ in range(280):
        game.step({player: guide["Trigger"](fire=True)})
        if game.world.one(guide["Cannon"]).shots > len(fired):
            fired.append(game.world.tick)
    assert fired == [181, 211, 241, 271]


@settings(max_examples=20)
@given(st.lists(st.floats(0, TIMER_SECONDS_MAX)), st.integers(0, 2**62), st.integers(1, 1000))
def test_a_clock_gives_a_column_what_it_gives_each_value(seconds, tick, rate):
    clock = Clock(tick, rate)
    ends = clock.end_column(np.array(seconds))
    assert ends.tolist() == list(map(clock.end_after, seconds))
    assert clock.end_column(clock.seconds_column(ends)).tolist() == ends.tolist()
    clock.tick += 3
    assert clock.seconds_column(ends).tolist() == list(map(clock.seconds_until, ends.tolist()))


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), 1e10, 10**400, "1", None, True])
def test_a_bad_value_raises_and_changes_nothing(bad):
    world = running(ticks=60).world
    with pytest.raises(tt.GameError, match=r"Round\.left takes"):
        world.one(Round).left = bad
    with pytest.raises(tt.GameError, match=r"Round\.left takes"):
        world[Round].left = [bad]
    with pytest.raises(tt.GameError, match=r"Round\.left takes"):
        world.spawn(Round, left=bad)
    with pytest.raises(tt.GameError, match=r"Round\.left takes"):
        world.spawn_many(Round, 2, left=[1, bad])
    assert world.one(Round).left == 99


def test_it_is_refused_outside_an_entity():
    for base in (tt.Event, tt.Command, tt.Input):
        with pytest.raises(tt.GameError, match=r"Bad\.wait: only an entity can have a Timer"):
            type("Bad", (base,), {"wait": tt.Timer()})
    with pytest.raises(tt.GameError, match="Timer"):
        tt.List(tt.Timer(), 3)


def test_columns_and_entities_agree_within_a_hook_and_after_it():
    def step(world, inputs):
        if world.tick != 3:
            return
        world.spawn_many(Mine, 4, fuse=np.array([1, 2, 3, 4]))
        first, second, third, _ = world.all(Mine)
        fuses = world[Mine].fuse
        fuses[0] = 9
        second.fuse = 8
        fuses[2] -= 5
        assert (first.fuse, fuses[1], third.fuse) == (9, 8, 0)
        fuses[3] = np.nan
        world.despawn(world[Mine].id[3])
        world.spawn(Mine, fuse=7)
        assert world[Mine].fuse.tolist() == [9, 8, 0, 7]
        with pytest.raises(ValueError, match="read-only"):
            fuses[0] = 1
        world[Mine].fuse -= 1
        world[Mine].fuse[-1] = 2

    simulation = running(game_with(Range, step=step), ticks=33)
    assert simulation.world[Mine].fuse.tolist() == [7.5, 6.5, 0, 1.5]
    run(simulation, 30)  # The column that was lent between ticks must not stop the clock.
    assert simulation.world[Mine].fuse.tolist() == [7, 6, 0, 1]


def test_a_column_fetched_between_ticks_does_not_hold_up_the_next_hook():
    seen = []
    game = tt.Run(
        game_with(Range, control=lambda world, inputs: seen.append(world.one(Round).left)), tick_rate=20
    )
    for _ in range(3):
        game.world[Round].left[0] -= 1
        game.step()
    assert seen == [98.95, 97.9, 96.85]


def test_a_nan_written_in_place_is_found_when_the_hook_ends():
    game = game_with(Range, step=lambda world, inputs: world[Round].left.fill(np.nan))
    with pytest.raises(tt.GameCrash) as crash:
        running(game)
    assert "Round.left takes a finite number" in str(crash.value.error)


def test_neither_time_nor_reading_nor_stopping_again_changes_what_is_stored():
    simulation = running()
    timed = simulation.world.one(Round)
    timed.left = 0.1
    stored = simulation.state.stores[Round].rows()["left"].tolist()
    for _ in range(10):
        advance(simulation)
        timed.left = max(0, timed.left)
        simulation.world[Round].left *= 1
    assert timed.left == 0
    assert simulation.state.stores[Round].rows()["left"].tolist() == stored


def test_a_despawned_entity_keeps_its_last_seconds():
    simulation = running(ticks=60)
    timed = simulation.world.one(Round)
    simulation.world.despawn(timed)
    run(simulation, 5)
    assert timed.left == 99


def test_visible_reads_seconds():
    def visible(world, player):
        return {Round: world[Round].left < 99.5}

    simulation = running(game_with(Range, visible=visible), ticks=29)
    advance(simulation, joins=((1, ""),))
    assert [len(rows) for rows in simulation.sight().of(1).values()] == [0]
    advance(simulation)
    assert [len(rows) for rows in simulation.sight().of(1).values()] == [1]


def test_seen_by_gives_others_timers_as_they_were_and_the_players_own_as_they_are():
    seen = {}

    def step(world, inputs):
        if world.tick == 61:
            world[Gun].reload[:] = 3
            past = world.seen_by(1)
            seen.update(round=past.one(Round).left, charges=past[Gun].charge, reloads=past[Gun].reload)
            seen.update(no_delay=world.seen_by(2).one(Round).left)

    simulation = simulate(game_with(Range, step=step))
    advance(simulation, joins=((1, ""), (2, "")), delays=((1, 16 * 7 + 8),))
    run(simulation, 60)
    assert seen["round"] == pytest.approx(100 - 53.5 / 60, abs=1e-9)
    assert seen["charges"].tolist() == [99, 99.125]
    assert seen["reloads"].tolist() == [3, 0]
    assert seen["no_delay"] == simulation.world.one(Round).left


def test_a_keyframe_restores_it_and_a_negative_end_is_refused():
    simulation = running(ticks=60)
    saved = unpack(pack(simulation.save()))
    restored = Simulation.restore(simulation.rules, simulation.setup, saved)
    assert (restored.world.one(Round).left, restored.digest()) == (99, simulation.digest())
    simulation.state.stores[Round].rows()["left"][0] = -1
    with pytest.raises(Malformed, match=r"Round\.left"):
        Simulation.restore(simulation.rules, simulation.setup, unpack(pack(simulation.save())))


@pytest.mark.parametrize(("rate", "ticks"), [(20, 10), (60, 30), (144, 72)])
def test_a_change_of_rate_carries_the_seconds_left(rate, ticks):
    old = running()
    advance(old, joins=((1, ""),), delays=((1, 16),))
    old.world.one(Round).left = 1
    run(old, 30)
    new = carry_over(old, {}, tick_rate=rate)
    assert (new.world.one(Round).left, new.world.one(Gun).reload) == (0.5, 0)
    assert new.world.seen_by(1).one(Round).left == pytest.approx(0.5, abs=0.1)
    assert ticks_until_out(new, new.world.one(Round)) == ticks


def test_another_setting_leaves_the_digest_alone():
    old = running(game_with(Range, size=tt.Setting(1)))
    old.world.one(Round).left = 0.01
    run(old, 3)
    assert carry_over(old, {"size": 2}).digest() == old.digest()


def test_a_reload_may_rename_a_timer_add_one_and_turn_a_float_into_one_or_back():
    def rules(**fields):
        return game_with(entities=(type("Oven", (tt.Entity,), fields),), tick_rate=60)

    old = running(rules(bake=tt.Timer(), cool=tt.Float(), rise=tt.Timer()))
    old.world.spawn(old.world.kinds[0], bake=2, cool=3, rise=4)
    run(old, 30)
    edited = rules(roast=tt.Timer(was="bake"), cool=tt.Timer(), rise=tt.Float(), new=tt.Timer())
    new = carry_over_to_rules(load_rules(edited), old, ())
    run(new, 30)
    oven = new.world.one(edited.entities[0])
    assert (oven.roast, oven.cool, oven.rise, oven.new) == (1, 2.5, 3.5, 0)
