"""Lists and dicts on the wire, in prediction, in saved progress and under edited rules."""

import enum
import json
import re
from pathlib import Path

import pytest

import truetick as tt
from truetick.errors import Malformed, TruetickError
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.protocol.from_client import CommandMessage
from truetick.rules.schema import Schema
from truetick.simulation.carrying_over import carry_over, carry_over_to_rules
from truetick.simulation.stored_values import (
    UnfitSave,
    loads_for,
    message_from,
    message_values,
    stored_from,
    stored_from_loads,
)
from truetick.testing import Network, Rig
from truetick_server.http.typed_commands import typed_command

from tests.containers.pedlars import Gift, Keys, Ledger, Pedlar, Pedlars, Picked, Sell, Sold, Ware
from tests.games import advance, game_with, simulate
from tests.mutating import Mutator
from tests.simulation.test_stored_values import through_a_database

GUIDE = Path(__file__).parents[2] / "docs" / "making" / "fields.md"
SCHEMA = Schema.of(Pedlars)
PRICES = {30: 1.0, -2: 0.1, 100: 1e300, 7: 0.0}  # They are in order neither as numbers nor as text.


def press_once(client):
    presses = iter([Keys(pick=True)])
    client.controls = lambda frame: next(presses, Keys())


def test_each_client_gets_what_it_may_see_in_order_and_the_recording_verifies(tmp_path, verified):
    rig = Rig(Pedlars, record=tmp_path / "run.ttr")
    ann = rig.join("ann", fps=20)
    rig.run(0.3)
    rig.send(Gift(wares={Ware.GEM: 1, Ware.LOG: 2}, to=[ann.player]))
    rig.run(0.2)
    ann.send(Sell(wares=[Ware.AXE], prices=PRICES))
    rig.run(0.3)
    bob = rig.join("bob", fps=20)  # He gets in a sync what she got in a delta.
    rig.run(0.5)
    for client in (ann, bob):
        ledger = client.world.one(Ledger, owner=ann.player)
        assert (repr(ledger.prices), ledger.prices[5], ledger.wares) == (repr(PRICES), 2.5, [Ware.AXE])
        with pytest.raises(tt.GameError, match="visible='server'"):
            _ = client.world.one(Pedlar, owner=ann.player).plans
    assert list(ann.world.one(Pedlar, owner=ann.player).bag.items()) == [(Ware.GEM, 1), (Ware.LOG, 2)]
    with pytest.raises(tt.GameError, match="visible='owner'"):
        _ = bob.world.one(Pedlar, owner=ann.player).bag
    assert list(rig.events) == [Sold(wares={Ware.GEM: 1, Ware.LOG: 2})]
    rig.close()
    assert verified(tmp_path / "run.ttr", Pedlars) == 26


def test_a_change_is_predicted_made_once_and_corrected():
    rig = Rig(Pedlars)
    ann = rig.join(fps=20, network=Network(lag=0.4))
    rig.run(2)
    changes = []

    def note_changes(frame):
        pedlar = frame.world.one(Pedlar)
        if frame.changed(pedlar, "picks"):
            changes.append(list(pedlar.picks))

    ann.on_frame = note_changes
    press_once(ann)
    rig.send(Gift(wares={Ware.LOG: 1}, to=[ann.player]))  # The prediction cannot know of this.
    rig.run(0.15)
    assert (ann.world.one(Pedlar).bag, rig.world.one(Pedlar).picks) == ({Ware.GEM: 1}, [])
    rig.run(1)
    assert list(ann.world.one(Pedlar).bag.items()) == [(Ware.LOG, 1), (Ware.GEM, 1)]
    assert changes == [[1]]
    assert list(ann.events) == [Picked(picks=[1], weights={7: 1.0})]


def test_the_past_keeps_what_a_list_was():
    seen = []

    def step(world, inputs):
        world.one(Pedlar).picks.append(world.tick)
        seen.append(world.seen_by(1).one(Pedlar).picks)

    game = game_with(entities=(Pedlar,), start=lambda world: world.spawn(Pedlar), step=step, snapshot_rate=60)
    simulation = simulate(game)
    advance(simulation, joins=((1, "ann"),), delays=((1, 2 * 16),))
    for _ in range(7):
        advance(simulation)
    assert seen[-2:] == [[3, 4, 5], [4, 5, 6]]


def test_a_change_of_order_alone_is_sent_and_changes_the_digest():
    rig = Rig(Pedlars)
    ann = rig.join(fps=20, saved={Ledger: {"prices": {1: 0, 2: 0}}})
    rig.run(0.5)
    before = rig._simulation.digest()
    prices = rig.world.one(Ledger).prices
    prices[1] = prices.pop(1)
    assert rig._simulation.digest() != before
    rig.run(0.5)
    assert list(ann.world.one(Ledger).prices) == [2, 1]


def test_the_order_lasts_through_a_restore_and_into_the_next_visit():
    rig = Rig(Pedlars)
    ann = rig.join(profile="ann", fps=10, saved={Ledger: {"prices": PRICES}})
    rig.run(0.3)
    ann.send(Sell(prices={0: 1}))
    rig.run(0.3)
    expected = repr(PRICES | {0: 1.0})
    restored = carry_over(rig._simulation, {})
    assert repr(restored.world.one(Ledger).prices) == expected
    assert restored.digest() == rig._simulation.digest()
    ann.disconnect()
    rig.run(0.5)
    assert not rig.world.all(Ledger)
    ann = rig.join(profile="ann", fps=10)
    rig.run(0.5)
    assert repr(ann.world.one(Ledger).prices) == expected


def test_the_guides_hero_crafts_one_torch():
    guide = {}
    exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1], guide)
    run = tt.Run(guide["Camp"])
    player = run.join()
    run.step()
    for _ in range(2):
        run.send(player, guide["Craft"](parts=["log", "flint"]))
    run.step()
    assert run.world.one(guide["Hero"]).bag == {"log": 1, "flint": 0, "torch": 1}
    assert [refusal.reason for refusal in run.refusals] == ["You lack a part."]


# Bad bytes

HOSTILE = [
    (None, (), "Sell.wares takes an array"),
    ("ab", (), "Sell.wares takes an array"),
    ((0,) * 5, (), "at most 4 items"),  # Although the rules would drop the oldest.
    ((3,), (), "An item of Sell.wares"),
    (((0,),), (), "An item of Sell.wares"),
    ((), {"a": 1}, "Sell.prices takes an array"),
    ((), ((1, 1.0),) * 5, "at most 4 items"),
    ((), ((1, 1.0), (1.0, 2.0)), "has the key 1 twice"),
    ((), (1, 2), "takes pairs"),
    ((), ((1, 2, 3),), "takes pairs"),
    ((), (({}, 1.0),), "A key of Sell.prices"),
    ((), ((1, float("nan")),), "A value of Sell.prices"),
]


def test_a_bad_command_closes_only_its_own_connection():
    rig = Rig(Pedlars)
    bystander, *senders = (rig.join(fps=2) for _ in range(len(HOSTILE) + 1))
    rig.run(0.2)
    for client, (wares, prices, _) in zip(senders, HOSTILE, strict=True):
        client._wire.up.put(CommandMessage(1, 0, (wares, prices)).encode(), rig._server.now_ns)
    rig.run(0.6)
    for client, (_, _, message) in zip(senders, HOSTILE, strict=True):
        assert message in client.closed
    assert bystander.closed is None


def test_a_mutated_value_is_refused_or_comes_out_clean():
    good = Sell(wares=list(Ware), prices=PRICES)._to_plain()
    mutator = Mutator(1)
    accepted = 0
    for _ in range(500):
        try:
            command = Sell._from_plain(mutator.value(good))
        except Malformed:
            continue
        accepted += 1
        assert Sell(wares=list(command.wares), prices=dict(command.prices)) == command
        assert Sell._from_plain(unpack(pack(command._to_plain()))) == command
    assert 0 < accepted < 500


def test_a_command_too_long_to_send_is_refused_by_the_client():
    long = type("Long", (tt.Command,), {"numbers": tt.List(tt.Int(), 300)})
    rig = Rig(game_with(commands=(long,)))
    client = rig.join(fps=5)
    rig.run(0.3)
    with pytest.raises(tt.GameError, match=r"too large to send.* 256 items"):
        client.send(long(numbers=[0] * 257))


# Descriptions


def test_classes_built_from_a_description_read_as_the_games_own():
    built = Schema.build(SCHEMA.describe())
    assert built.describe() == SCHEMA.describe()
    prices = built.entities[1]._fields["prices"].from_plain(((2, 0.5),))
    assert (prices[2], prices[3]) == (0.5, 2.5)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("key", {"type": "Dict"}, "cannot hold another"),
        ("key", {"type": "Button"}, "cannot hold a Button"),
        ("value", 3, "must be a map"),
        ("missing", "three", "takes a finite number"),
        ("max_length", 2**40, "max_length is 1 to"),
    ],
)
def test_a_bad_description_is_refused(option, value, message):
    description = unpack(pack(SCHEMA.describe()))
    description["entities"][1]["fields"]["prices"][option] = value
    with pytest.raises(Malformed, match=message):
        Schema.build(description)


# Saves, the service and the operator


def saving(field):
    return Schema.of(game_with(entities=(type("Kept", (tt.Entity,), {"held": field}, saved=True),)))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (tt.Dict(tt.Int(), tt.Float(), 4), PRICES),
        (tt.Dict(tt.Text(5), tt.Choice(Ware), 3), {"text": Ware.GEM, "bytes": Ware.LOG, "\0": Ware.AXE}),
        (tt.Dict(tt.Value(), tt.Value(), 4), {(1, 2): 1e16, "1": b"\0", 1: None, None: (True, 1.0)}),
        (tt.List(tt.Bool(), 2), [True, False]),
    ],
)
def test_it_comes_back_from_a_database_exactly_and_in_order(field, value):
    schema = saving(field)
    stored = stored_from(schema, {}, {schema.entities[0]: {"held": value}})
    loads = loads_for(schema, {}, 1, through_a_database(stored))
    assert repr(field.from_plain(loads[0][2][0])) == repr(value)
    assert json.dumps(stored_from_loads(schema, {}, loads)) == json.dumps(stored)


@pytest.mark.parametrize("stored", [3, "LOG", ["COAL"], [1], ["LOG"] * 3, {"LOG": 1}])
def test_a_stored_value_that_does_not_fit_is_named(stored):
    with pytest.raises(UnfitSave, match=r"the stored Kept\.held does not fit"):
        loads_for(saving(tt.List(tt.Choice(Ware), 2)), {}, 1, {"Kept": {"held": stored}})


def test_a_server_event_goes_through_the_outbox():
    event = Sold(wares={Ware.GEM: 1, Ware.AXE: 2})
    assert message_values(event) == {"wares": [["GEM", 1], ["AXE", 2]]}
    assert message_from([Sold], "Sold", through_a_database(message_values(event))) == event


@pytest.mark.parametrize(
    "wares", ['{"GEM": 2, "LOG": 1}', "{'gem': 2, 'Ware.LOG': '1'}", '[["GEM",2],["LOG",1]]']
)
def test_an_operator_can_type_them(wares):
    typed = typed_command(SCHEMA, "Gift", [f"wares={wares}", "to=1, 2"])
    assert typed == Gift(wares={Ware.GEM: 2, Ware.LOG: 1}, to=[1, 2])


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("wares={GEM: 2}", "takes JSON, such as"),
        ('wares={"COAL": 1}', "one of LOG, AXE"),
        ("to=1", "takes a list"),
    ],
)
def test_an_operators_slip_is_named(pair, message):
    with pytest.raises(TruetickError, match=message):
        typed_command(SCHEMA, "Gift", [pair])


# Edited rules

Reordered = enum.Enum("Reordered", "GEM COAL LOG")


def carried_over(old_field, value, new_field):
    old = type("Box", (tt.Entity,), {"held": old_field})
    new = type("Box", (tt.Entity,), {"held" if not new_field.was else "kept": new_field})
    past = simulate(game_with(entities=(old,), start=lambda world: world.spawn(old, held=value)))
    advance(past)
    world = carry_over_to_rules(load_rules(game_with(entities=(new,))), past, (), tick_rate=30).world
    return getattr(world.one(new), *new._fields)


@pytest.mark.parametrize(
    ("old", "value", "new", "expected"),
    [
        (tt.Dict(tt.Int(), tt.Float(), 4), PRICES, tt.Dict(tt.Int(), tt.Float(), 4, was="held"), PRICES),
        (tt.List(tt.Int(), 3), [1, 2, 3], tt.List(tt.Float(), 2, drop_oldest=True), [2.0, 3.0]),
        (
            tt.Dict(tt.Choice(Ware), tt.Choice(Ware), 2),
            {Ware.LOG: Ware.GEM},
            tt.Dict(tt.Choice(Reordered), tt.Text(3), 2),
            {Reordered.LOG: "GEM"},
        ),
        (tt.Value(), (("log", 2), ("axe", 1)), tt.Dict(tt.Text(3), tt.Int(), 2), {"log": 2, "axe": 1}),
        (tt.Value(), (1, 2), tt.List(tt.Int(), 2), [1, 2]),
        (tt.Dict(tt.Choice(Ware), tt.Int(), 2), {Ware.AXE: 1}, tt.Value(), (("AXE", 1),)),
    ],
)
def test_it_is_carried_over_to_edited_rules(old, value, new, expected):
    assert repr(carried_over(old, value, new)) == repr(expected)


@pytest.mark.parametrize(
    ("old", "value", "new"),
    [
        (tt.List(tt.Int(), 3), [1, 2, 3], tt.List(tt.Int(), 2)),
        (tt.List(tt.Choice(Ware), 3), [Ware.AXE], tt.List(tt.Choice(Reordered), 3)),
        (tt.List(tt.Int(), 3), [1], tt.Int()),
        (tt.Int(), 1, tt.List(tt.Int(), 3)),
        (tt.Dict(tt.Int(), tt.Int(), 3), {1: 2}, tt.List(tt.Int(), 3)),
    ],
)
def test_edited_rules_that_cannot_hold_it_are_refused(old, value, new):
    with pytest.raises(TruetickError, match=r"does not fit today's rules: .*Box\.held"):
        carried_over(old, value, new)
