import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt
from truetick.errors import GameCrash
from truetick.packing import pack, unpack
from truetick.simulation.simulation import Simulation, digest_labels

from tests.games import Bang, Blank, Churn, Keys, Team, Thing, advance, game_with, simulate


def test_hooks_run_in_order_and_a_leavers_entities_go():
    calls = []

    def noting(name):
        return lambda world, *rest: calls.append((name, len(world[Thing])))

    hooks = {name: noting(name) for name in ("start", "leave", "join", "command", "control", "step")}
    simulation = simulate(game_with(**hooks))
    advance(simulation, joins=((1, "a"),))
    simulation.world.spawn(Thing, owner=1)
    del calls[1:]
    advance(simulation, leaves=(1,), joins=((2, "b"),), commands=((2, 1, 0, ("hi",)),))
    assert calls == [("start", 0), ("leave", 1), ("join", 0), ("command", 0), ("control", 0), ("step", 0)]
    assert [(i, player.name, player.connected) for i, player in simulation.world.players.items()] == [
        (2, "b", True)
    ]


@given(st.integers(0, 2**64 - 1), st.integers(0, 25))
def test_save_and_restore_change_nothing(seed, ticks):
    original = simulate(Churn, seed)
    advance(original, joins=((1, "a"), (2, "b")), inputs=((1, Keys(move=0.3, boost=True)._codes()),))
    for _ in range(ticks):
        advance(original)
    original.world.kick(2, "bye")
    saved = pack(original.save())
    twin = Simulation.restore(original.rules, original.setup, unpack(saved))
    assert (pack(twin.save()), twin.digest()) == (saved, original.digest())
    for _ in range(5):
        for simulation in (original, twin):
            advance(simulation, commands=((1, 1, 0, ("x",)),))
        assert twin.digest() == original.digest()
    assert [repr(thing) for thing in twin.world[Thing]] == [repr(thing) for thing in original.world[Thing]]


CHANGES = {
    "Thing.x": lambda world: setattr(world.one(Thing), "x", 5e-324),
    "Thing.label": lambda world: setattr(world.one(Thing), "label", "b"),
    "Thing.team": lambda world: world[Thing].team.fill(Team.BLUE),
    "Thing.grid": lambda world: world.one(Thing).grid.fill(1),
    "Thing.path": lambda world: setattr(world.one(Thing), "path", (1.0,)),
    "world.random": lambda world: world.random.uniform(),
    "world.events": lambda world: world.emit(Bang()),
    "world.players": lambda world: setattr(world, "open", False),
}


@pytest.mark.parametrize("label", CHANGES)
def test_the_digest_says_which_field_changed(label):
    digests = []
    for step in (lambda world, inputs: None, lambda world, inputs: CHANGES[label](world)):
        simulation = simulate(game_with(start=lambda world: world.spawn(Thing, path=(1,)), step=step))
        simulation.digest()  # Fills the caches that the change must empty.
        advance(simulation)
        digests.append(simulation.digest())
    parts = zip(digest_labels(simulation.schema), digests[0][8:], digests[1][8:], strict=True)
    assert [name for name, ours, theirs in parts if ours != theirs] == [label]
    assert digests[0][:8] != digests[1][:8]


def test_columns_are_wrapped_after_each_hook():
    def control(world, inputs):
        world[Thing].lap[:] = -1

    laps = []
    game = game_with(control=control, step=lambda world, inputs: laps.append(world.one(Thing).lap))
    simulation = simulate(game)
    simulation.world.spawn(Thing)
    advance(simulation)
    assert laps == [99]


class Slips(Blank):
    slip = tt.Setting("")

    def start(self, world):
        world.spawn_many(Thing, 3)

    def control(self, world, inputs):
        if self.slip == "random":
            world.random.uniform()

    def step(self, world, inputs):
        xs, hps = world[Thing].x, world[Thing].hp
        if self.slip == "self":
            self.total = 1
        elif self.slip == "refuse":
            raise tt.Refuse("no")
        del hps
        world.despawn(1) if self.slip == "despawn" else world.spawn(Thing)
        xs += 1


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("self", "cannot set self.total"),
        ("random", "world.random is not available in `control`"),
        ("spawn", "column Thing.x was fetched before a spawn or despawn"),
        ("despawn", "column Thing.x was fetched before a spawn or despawn"),
        ("refuse", "Refuse: no"),
    ],
)
def test_a_slip_in_a_hook_is_explained_with_the_games_line_and_the_tick(slip, message):
    with pytest.raises(GameCrash) as caught:
        advance(simulate(Slips, settings={"slip": slip}))
    report = caught.value.report()
    assert message in report
    assert __file__ in report
    assert "hooks.py" not in report
    assert report.endswith("on tick 1")


@pytest.mark.parametrize(("name", "value"), [("x", np.inf), ("label", 5), ("owner", -1)])
def test_a_bad_value_written_into_a_column_is_caught_after_the_hook(name, value):
    def step(world, inputs):
        world.spawn(Thing)
        getattr(world[Thing], name)[0] = value

    with pytest.raises(GameCrash) as caught:
        advance(simulate(game_with(step=step)))
    assert f"Thing.{name} takes" in caught.value.report()


def test_a_refusal_is_not_a_crash():
    simulation = simulate(Churn)
    advance(simulation, joins=((1, "a"),), commands=((1, 1, 0, ("no",)), (1, 2, 0, ("yes",))))
    assert simulation.refusals == [(1, 1, "not that")]
    assert simulation.world.one(Thing, owner=1).path == ("yes",)


@pytest.mark.parametrize("already", range(5), ids=lambda n: f"{n} before")
@pytest.mark.parametrize(
    "part", [lambda world: world[Thing].x[:1], lambda world: world.get(Thing, 1).grid[0]]
)
def test_a_write_through_a_stale_slice_is_caught_whether_or_not_the_table_grew(part, already):
    def step(world, inputs):
        for _ in range(already + 1):
            world.spawn(Thing)
        stale = part(world)
        world.spawn(Thing)
        world[Thing].x += 1
        stale += world.tick - 1

    simulation = simulate(game_with(step=step))
    advance(simulation)
    with pytest.raises(GameCrash) as caught:
        advance(simulation)
    assert "A slice of Thing." in caught.value.report()
