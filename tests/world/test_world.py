import copy
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick as tt

from tests.games import Bang, Blank, Thing, game_with, simulate


@pytest.fixture
def world():
    return simulate(Blank).world


ACTIONS = (
    "spawn",
    "spawn many",
    "despawn",
    "despawn many",
    "change an owner",
    "add to a column",
    "overwrite the owners",
    "only look",
    "end the hook",
)


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 30)), max_size=40))
def test_tables_behave_like_a_plain_dictionary(script):
    world = simulate(Blank).world
    model = {}  # Each live id's [owner, hp].
    handles = {}
    next_id = 1
    for action, n in script:
        if action == "spawn":
            handles[next_id] = world.spawn(Thing, owner=n % 3, hp=n)
            model[next_id] = [n % 3, n]
            next_id += 1
        elif action == "spawn many":
            world.spawn_many(Thing, n % 5, hp=list(range(n % 5)))
            model |= {next_id + hp: [0, hp] for hp in range(n % 5)}
            next_id += n % 5
        elif action == "despawn":
            world.despawn(handles.get(n, n))
            model.pop(n, None)
        elif action == "despawn many":
            ids = list(range(n, n + 4))
            world.despawn(np.array(ids))
            model = {i: row for i, row in model.items() if i not in ids}
        elif action == "change an owner" and n in model:
            world.get(Thing, n).owner = model[n][0] = (model[n][0] + 1) % 3
        elif action == "add to a column":
            world[Thing].hp += n
            model = {i: [owner, hp + n] for i, (owner, hp) in model.items()}
        elif action == "overwrite the owners":
            world[Thing].owner[:] = n % 3
            model = {i: [n % 3, hp] for i, (_, hp) in model.items()}
        elif action == "end the hook":
            world._state.end_hook()
        assert len(world[Thing]) == len(model)
        assert (world.get(Thing, n) is None) == (n not in model)
        assert [t.id for t in world.all(Thing, owner=1)] == [i for i, row in model.items() if row[0] == 1]
        assert all(thing.alive == (i in model) for i, thing in handles.items())
        assert all([t.owner, t.hp] == model[i] for i, t in handles.items() if t.alive)
    assert {thing.id: [thing.owner, thing.hp] for thing in world[Thing]} == model
    assert world[Thing].id.tolist() == list(model)


def test_a_loop_visits_those_that_were_there_and_are_still_alive(world):
    world.spawn_many(Thing, 4)
    visited = []
    for thing in world[Thing]:
        visited.append(thing.id)
        world.despawn(3)
        world.spawn(Thing)
    assert visited == [1, 2, 4]
    assert world[Thing].id.tolist() == [1, 2, 4, 5, 6, 7]


def test_a_despawned_entity_keeps_its_last_values_read_only(world):
    thing, _ = world.spawn(Thing, x=5.0, grid=7), world.spawn(Thing, x=6.0)
    world.despawn(thing)
    world.despawn(thing)
    assert world[Thing].x.tolist() == [6.0]
    assert (thing.alive, thing.x, thing.grid.max()) == (False, 5.0, 7)
    assert not thing.grid.flags.writeable
    with pytest.raises(tt.GameError, match="was despawned"):
        thing.x = 1.0


def test_a_column_fetched_before_a_despawn_still_reads_as_it_did(world):
    world.spawn_many(Thing, 4)
    ids = world[Thing].id
    for entity_id in ids:
        world.despawn(entity_id)
        assert len(world[Thing].x) == 4 - entity_id
    assert ids.tolist() == [1, 2, 3, 4]


def test_entities_may_have_methods_and_properties_and_fields_named_like_verbs():
    class Pot(tt.Entity):
        count = tt.Int()
        spawn = tt.Float()

        @property
        def double(self):
            return self.count * 2

        @double.setter
        def double(self, value):
            self.count = value // 2

    class Kitchen(tt.Game):
        entities = (Pot,)

    world = simulate(Kitchen).world
    world.spawn(Pot, spawn=2.0).double = 8
    assert (world[Pot].count.tolist(), world[Pot].spawn.tolist(), world.one(Pot).double) == ([4], [2.0], 8)


class Stranger(tt.Entity):
    pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: w.one(Thing).hpp, "no field 'hpp'. Did you mean 'hp'"),
        (lambda w: setattr(w.one(Thing), "xx", 1.0), "no field 'xx'. Did you mean 'x'"),
        (lambda w: w[Thing].labl, "Did you mean 'label'"),
        (lambda w: setattr(w[Thing], "labl", ""), "Did you mean 'label'"),
        (lambda w: w.spawn(Thing, hpp=1), "Did you mean 'hp'"),
        (lambda w: setattr(w.one(Thing), "id", 7), "Thing.id cannot be set"),
        (lambda w: setattr(w[Thing], "x", [1.0, 2.0]), "one for each of 1 entities"),
        (lambda w: w.despawn(w[Thing].hp > 0), r"not a boolean mask. Pass table.id\[mask\]"),
        (lambda w: w.despawn(Thing), "takes entities or their ids"),
        (lambda w: w.one(Thing, owner=4), r"world.one\(Thing, owner=4\) found 0"),
        (lambda w: w[Stranger], "Add it to the game's `entities`"),
        (lambda w: w.emit(tt.Event()), "Add it to the game's `events`"),
        (lambda w: w[Thing][0], "A table has no index"),
        (lambda w: w.one(Thing, owner=None), "owner=None.* found 0"),
        (lambda w: w.all(Thing, owner=w.one(Thing)), "takes a player's id"),
        (lambda w: w.random.randint, "It has chance, choice, integers, normal"),
        (lambda w: w.random.uniform(size=-1), "a count of 0 or more"),
        (lambda w: Bang(3), r"Name each value: Bang\(number=...\)"),
        (lambda w: w.spwan, "Did you mean 'spawn'"),
        (lambda w: setattr(w, "score", 1), "Keep state in a field"),
        (lambda w: w.kick(9), "no player 9"),
        (lambda w: w.spawn_many(Thing, 10**12), "at most 2,000,000"),
        (lambda w: Thing(), r"world.spawn\(Thing"),
    ],
)
def test_a_mistake_is_named(world, mistake, message):
    world.spawn(Thing)
    with pytest.raises(tt.GameError, match=message):
        mistake(world)


def test_a_field_can_be_mocked_and_an_entity_cannot_be_copied():
    thing = simulate(game_with()).world.spawn(Thing, hp=3)
    with mock.patch.object(Thing, "hp", 42):
        assert thing.hp == 42
    assert thing.hp == 3
    with pytest.raises(tt.GameError, match=r"cannot be copied: make another with world.spawn\(Thing"):
        copy.copy(thing)


def test_a_column_that_was_fetched_earlier_reads_the_same_however_often_gaps_are_closed():
    simulation = simulate(game_with())
    world = simulation.world
    things = [world.spawn(Thing, x=float(number), label=str(number)) for number in range(9)]
    held = {}
    for turn in range(4):
        if turn % 2:
            held[turn] = (world[Thing].x, [thing.x for thing in things])
        world.despawn(things.pop(turn))
        simulation.state.end_hook()
        assert [(thing.x, thing.label) for thing in world[Thing]] == [
            (one.id - 1, str(one.id - 1)) for one in things
        ]
    assert all(column.tolist() == values for column, values in held.values())


def test_a_generator_that_is_given_to_a_list_may_spawn():
    class Hive(tt.Entity):
        kids = tt.List(tt.Int(), max_length=50)
        hp = tt.Int(3)

    world = simulate(game_with(entities=(Hive,))).world
    hive = world.spawn(Hive, kids=(world.spawn(Hive).id for _ in range(20)), hp=9)
    assert (hive.id, hive.hp, list(hive.kids)) == (21, 9, list(range(1, 21)))
    hive.kids = (world.spawn(Hive).id for _ in range(40))
    assert list(hive.kids) == list(range(22, 62))
