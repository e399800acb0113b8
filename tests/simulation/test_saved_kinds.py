"""Saved kinds, server events and server commands: declaring them, running them, and collecting saves."""

import pytest

import truetick as tt
from truetick.errors import Malformed
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.carrying_over import carry_over_to_rules
from truetick.simulation.record import TickRecord, check_runnable
from truetick.simulation.save_collector import Batch, SaveCollector, ServerEvent
from truetick.simulation.simulation import Simulation

from tests.games import advance, game_with, simulate
from tests.market import Bell, Grant, Keys, Market, Pay, Purse, Sale, Stall, Trader

SCHEMA = Schema.of(Market)
PURSE = SCHEMA.entities.index(Purse)
PAY = SCHEMA.commands.index(Pay)
GRANT = SCHEMA.commands.index(Grant)
DIG = Keys(dig=True)._codes()
REST = Keys()._codes()


def two_players(game=Market):
    """Ann has 10 gold, and Bob has the defaults."""
    simulation = simulate(game)
    advance(simulation, joins=((1, "ann"), (2, "bob")), loads=((1, PURSE, (10, 0, 0)),))
    return simulation


def values(gold, visits=1, farewells=0):
    return {"Purse": {"gold": gold, "visits": visits, "farewells": farewells}, "Trader": {"x": 0.0}}


# Declaring


@pytest.mark.parametrize(
    ("base", "keywords", "message"),
    [
        (tt.Entity, {"saved": "yes"}, "takes saved=True or False"),
        (tt.Entity, {"save": True}, "`saved`.* not `save`"),
        (tt.Event, {"visible": "owner"}, "takes visible='all' or 'server'"),
        (tt.Event, {"sent_by": "server"}, "does not take `sent_by`"),
        (tt.Command, {"sent_by": "service"}, "takes sent_by='player' or 'server'"),
        (tt.Command, {"visible": "server"}, "does not take `visible`"),
    ],
)
def test_a_wrong_keyword_is_named(base, keywords, message):
    with pytest.raises(tt.GameError, match=message):
        type("Thing", (base,), {}, **keywords)


def test_keywords_are_inherited_and_take_no_name_from_the_author():
    class Kept(Purse):
        saved = tt.Bool()
        _saved = False

    class Loose(Purse, saved=False):
        pass

    class Refund(Sale):
        visible = tt.Bool()

    schema = Schema.of(game_with(Market, entities=(Kept, Loose), events=(Refund, Bell)))
    assert (schema.saved_kinds, schema.server_events) == ((Kept,), (Refund,))


def test_clients_get_the_schema_of_a_game_that_does_not_reach_the_outside():
    class Purse(SCHEMA.entities[1], saved=False):
        pass

    class Trader(SCHEMA.entities[2], saved=False):
        pass

    plain = Schema.of(game_with(Market, entities=(Stall, Purse, Trader), events=(Bell,), commands=(Pay,)))
    assert plain.for_clients is plain
    assert pack(SCHEMA.for_clients.describe()) == pack(plain.describe())
    assert SCHEMA.fingerprint() == plain.fingerprint()
    assert (SCHEMA.events, SCHEMA.commands) == ((Bell, Sale), (Pay, Grant))
    assert Schema.build(SCHEMA.describe()).describe() == SCHEMA.describe() != plain.describe()
    assert plain.difference(SCHEMA, "then", "now") == "Purse has saved=None then but True now"


def give_away_in_place(world):
    world[Purse].owner[:] = 2


MISUSES = [
    (lambda world: world.spawn(Purse, owner=1), "cannot spawn it"),
    (lambda world: world.spawn_many(Purse, 2), "cannot spawn it"),
    (lambda world: world.despawn(world.one(Purse, owner=1)), "cannot despawn it"),
    (lambda world: world.despawn(world[Purse].id), "cannot despawn it"),
    (lambda world: setattr(world.one(Purse, owner=1), "owner", 0), "owner cannot change"),
    (lambda world: setattr(world[Purse], "owner", 0), "owner cannot change"),
    (lambda world: world.teleport(world.one(Purse, owner=1), owner=2), "owner cannot change"),
    (give_away_in_place, "the `owner` of a saved kind"),
    (lambda world: world.emit(Sale(), to=1), "neither `to` nor `about`"),
    (lambda world: world.emit(Sale(), about=world.one(Stall)), "neither `to` nor `about`"),
]


@pytest.mark.parametrize(("misuse", "message"), MISUSES)
def test_a_misuse_in_a_hook_is_explained(misuse, message):
    with pytest.raises(tt.GameCrash) as crash:
        two_players(game_with(Market, step=lambda world, inputs: misuse(world)))
    assert message in crash.value.report()


@pytest.mark.parametrize("hook", ["start", "control"])
def test_a_server_event_cannot_come_from_a_hook_that_would_lose_or_repeat_it(hook):
    with pytest.raises(tt.GameCrash) as crash:
        two_players(game_with(Market, **{hook: lambda world, *_: world.emit(Sale())}))
    assert f"Sale goes to the server, so `{hook}`" in crash.value.report()


def test_other_kinds_can_still_be_despawned_by_id():
    simulation = two_players(game_with(Market, step=lambda world, inputs: world.despawn([1])))
    assert (len(simulation.world[Stall]), len(simulation.world[Purse])) == (0, 2)


# Running


def test_join_finds_the_loaded_values_and_a_later_load_comes_before_leave():
    simulation = two_players()
    assert [simulation.saved_values(player)[0][2] for player in (1, 2)] == [(10, 1, 0), (0, 1, 0)]
    loads = ((1, PURSE, (3, 3, 3)), (2, PURSE, (4, 4, 4)), (9, PURSE, (5, 5, 5)))
    advance(simulation, leaves=(1,), loads=loads)
    assert simulation.departed[1][0][2] == (3, 3, 4)
    assert simulation.world[Purse].gold.tolist() == [4]


def test_a_server_command_comes_from_player_0_and_the_world_still_restores():
    simulation = two_players()
    advance(simulation, commands=((0, 1, GRANT, (2, 5)), (0, 2, GRANT, (7, 5))))
    assert simulation.world[Purse].gold.tolist() == [10, 5]
    assert simulation.refusals == [(0, 2, "they have gone")]
    restored = Simulation.restore(simulation.rules, simulation.setup, unpack(pack(simulation.save())))
    assert restored.digest() == simulation.digest()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"commands": ((1, 1, GRANT, (1, 5)),)}, "Grant cannot come from player 1"),
        ({"commands": ((0, 1, PAY, (1, 5)),)}, "Pay cannot come from player 0"),
        ({"loads": ((1, 0, (5,)),)}, "no saved kind of type 0"),
        ({"loads": ((1, 3, (5,)),)}, "no saved kind of type 3"),
        ({"loads": ((1, PURSE, (5,)),)}, "must have 3 items"),
        ({"loads": ((1, PURSE, (-5, 0, 0)),)}, "Purse.gold takes at least 0"),
    ],
)
def test_a_record_that_no_server_could_have_made_is_refused(parts, message):
    with pytest.raises(Malformed, match=message):
        check_runnable(TickRecord(1, **parts), SCHEMA, {}, after_tick=0, next_player=2)


def test_a_keyframe_must_have_one_saved_entity_for_each_player():
    simulation = two_players()
    saved = simulation.save()
    saved["tables"][PURSE] = [bytes(column)[:8] for column in saved["tables"][PURSE]]
    with pytest.raises(Malformed, match="exactly one for each player"):
        Simulation.restore(simulation.rules, simulation.setup, unpack(pack(saved)))


def test_a_run_takes_saved_values_and_server_commands_and_gives_server_events():
    run = tt.Run(Market)
    ann = run.join("ann", saved={Purse: {"gold": 5}})
    run.send(0, Grant(player=ann, gold=2))
    run.send(0, Grant(player=9, gold=2))
    assert run.step({ann: Keys(dig=True)}) == [Bell(player=ann), Sale(buyer=ann, receipt="for the server")]
    assert run.world.one(Purse).gold == 8
    assert run.refusals == [(0, Grant(player=9, gold=2), "they have gone")]
    with pytest.raises(tt.GameError, match=r"use send\(0, Grant"):
        run.send(ann, Grant())
    with pytest.raises(tt.TruetickError, match="there is no player 0"):
        run.send(0, Pay())


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({Purse: 5}, "takes a dict such as"),
        ({Stall: {}}, "Stall is not one"),
        ({"Purse": {}}, "'Purse' is not one"),
        ({Purse: {"glod": 1}}, "no field 'glod'"),
        ({Purse: {"gold": -1}}, "at least 0"),
    ],
)
def test_a_run_refuses_bad_saved_values_and_nobody_joins(saved, message):
    run = tt.Run(Market)
    with pytest.raises(tt.GameError, match=message):
        run.join(saved=saved)
    run.step()
    assert not run.world.players


# Collecting


def test_a_batch_has_what_changed_those_who_left_and_the_servers_events():
    simulation = two_players()
    collector = SaveCollector(simulation)

    def tick(**record):
        advance(simulation, **record)
        return collector.note_tick()

    first = collector.take()
    assert first == Batch(1, {1: values(10), 2: values(0)}, {}, [], {})
    assert not tick()
    assert not collector.take()

    assert tick(inputs=((2, DIG),))
    sale = ServerEvent(3, 0, "Sale", {"buyer": 2, "receipt": "for the server"})
    second = collector.take()
    assert second == Batch(3, {2: values(1)}, {}, [sale], {})

    assert not tick(inputs=((2, REST),), commands=((1, 1, PAY, (2, 4)),))
    assert tick(leaves=(1,))
    third = collector.take()
    assert third == Batch(5, {2: values(5)}, {1: values(6, farewells=1)}, [], {})


def test_a_change_that_python_takes_for_equal_is_saved():
    kind = type("Bag", (tt.Entity,), {"item": tt.Value(1)}, saved=True)
    simulation = simulate(type("Bags", (tt.Game,), {"entities": (kind,)}))
    advance(simulation, joins=((1, "ann"),))
    collector = SaveCollector(simulation)
    collector.take()
    simulation.world.one(kind).item = True
    assert collector.take().changed[1]["Bag"]["item"] is True


def test_a_tick_that_crashed_is_never_saved():
    def half_a_trade(world, player, command):
        world.one(Purse, owner=player).gold -= 1
        raise ValueError

    simulation = two_players(game_with(Market, command=half_a_trade))
    collector = SaveCollector(simulation)
    with pytest.raises(tt.GameCrash):
        advance(simulation, commands=((1, 1, PAY, (2, 1)),))
    assert collector.take_finished() is None
    with pytest.raises(RuntimeError, match="did not finish"):
        collector.take()


# Changed rules


def bags(saved, **hooks):
    kind = type("Bag", (tt.Entity,), {"logs": tt.Int(7)}, saved=saved)
    return kind, game_with(tt.Game, entities=(kind,), **hooks)


def unsaved_bags(owners):
    kind, game = bags(saved=False)
    simulation = simulate(game)
    for owner in owners:
        simulation.world.spawn(kind, owner=owner, logs=1)
    advance(simulation, joins=((1, "ann"), (2, "bob")))
    return simulation


def test_a_kind_that_becomes_saved_keeps_its_entities_and_gains_the_missing_ones():
    kind, game = bags(saved=True)
    simulation = carry_over_to_rules(load_rules(game), unsaved_bags([2]), {})
    advance(simulation, joins=((3, "cat"),))
    found = [(bag.id, bag.owner, bag.logs) for bag in simulation.world[kind]]
    assert found == [(1, 2, 1), (2, 1, 7), (3, 3, 7)]

    kind, game = bags(saved=False)
    simulation = carry_over_to_rules(load_rules(game), simulation, {})
    simulation.world.despawn(1)
    advance(simulation, joins=((4, "dan"),))
    assert simulation.world[kind].owner.tolist() == [1, 3]


@pytest.mark.parametrize(("owners", "message"), [([0], "belongs to no player"), ([1, 1], "2 for player 1")])
def test_a_kind_with_an_entity_too_many_cannot_become_saved(owners, message):
    _, game = bags(saved=True)
    with pytest.raises(tt.TruetickError, match=message):
        carry_over_to_rules(load_rules(game), unsaved_bags(owners), {})


def test_a_record_is_converted_for_rules_that_save_and_take_other_things():
    class Wallet(tt.Entity, saved=True, was="Purse"):
        luck = tt.Int(3)
        coins = tt.Int(was="gold")

    class Loose(Trader, saved=False, was="Trader"):
        pass

    class Cheat(Grant, sent_by="player", was="Grant"):
        pass

    edited = Schema.of(game_with(Market, entities=(Wallet, Loose), commands=(Cheat, Pay)))
    loads = ((1, PURSE, (10, 1, 1)), (1, SCHEMA.entities.index(Trader), (2.0,)))
    record = TickRecord(1, commands=((0, 1, GRANT, (1, 5)), (1, 1, PAY, (1, 5))), loads=loads)
    setup = Setup.of(tt.Game, seed=0)
    converted = Adapter(SCHEMA, setup, edited, setup).record(record)
    assert converted == TickRecord(1, commands=((1, 1, 1, (1, 5)),), loads=((1, 0, (3, 10)),))
