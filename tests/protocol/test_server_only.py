"""Clients know nothing of a game's server events and server commands, and cannot get at them."""

import pytest

import truetick as tt
from truetick.protocol.messages import BYE, COMMAND, HELLO, WELCOME, Close
from truetick.rules.schema import Schema
from truetick.testing import Network, Rig

from tests.games import game_with
from tests.market import Bell, Grant, Keys, Market, Pay, Purse, Sale, Trader
from tests.protocol.test_replication import overhear
from tests.protocol.test_room_machine import Bench

SCHEMA = Schema.of(Market)


def test_a_predicting_client_plays_and_no_byte_of_a_server_event_reaches_anybody():
    rig = Rig(Market)
    ann = rig.join("ann", network=Network(lag=0.1))
    bob = rig.join("bob")
    watcher = rig.join(spectate=True)
    heard = [overhear(client) for client in (ann, bob, watcher)]
    rig.run(0.5)
    bob.drop(0.3)  # So that he gets the events that he missed, which take another path.
    ann.controls = Keys(move=1, dig=True)
    rig.run(0.2)
    assert ann.world.one(Trader, owner=ann.player).x > rig.world.one(Trader, owner=ann.player).x
    ann.controls = Keys()
    ann.send(Pay(player=bob.player, gold=1))
    rig.run(2)

    digs = sum(rig.world[Purse].gold)
    assert digs > 5
    assert bob.world.one(Purse, owner=bob.player).gold == 1
    for client, messages in zip((ann, bob, watcher), heard, strict=True):
        assert list(client.events) == [Bell(player=ann.player)] * digs
        everything = bytes(messages)
        assert b"Bell" in everything
        assert not any(word in everything for word in (b"for the server", b"Sale", b"Grant", b"saved"))
    with pytest.raises(tt.GameError, match="Grant has sent_by='server', so a client cannot send it"):
        ann.send(Grant(player=ann.player, gold=100))


def test_a_client_with_no_rules_is_told_only_its_own_part_of_the_schema():
    _, _, welcome = next(message for message in Bench(Market).connect().heard if message[0] == WELCOME)
    told = Schema.build(welcome["schema"])
    assert [one.__name__ for one in (*told.events, *told.commands)] == ["Bell", "Pay"]
    assert not told.reaches_outside


def test_a_client_with_the_wrong_game_is_told_no_more():
    heard = repr(Bench(Market).connect((HELLO, 1, {"schema": "0" * 16})).heard)
    assert "Bell" in heard
    assert not any(word in heard for word in ("Sale", "Grant", "saved"))


def test_a_client_need_not_have_the_servers_own_events_and_commands():
    theirs = Schema.of(game_with(Market, events=(Bell,), commands=(Pay,)))
    client = Bench(Market).connect((HELLO, 1, {"schema": theirs.fingerprint()}))
    assert Sale in SCHEMA.events
    assert (client.heard[0][0], client.close) == (WELCOME, None)


def test_a_client_that_sends_a_server_commands_index_is_refused_and_changes_nothing():
    bench = Bench(Market)
    client = bench.connect()
    bench.send(client, [COMMAND, 1, SCHEMA.commands.index(Grant), [1, 100]])
    bench.tick()
    assert client.heard[-1][:2] == (BYE, Close.BAD_MESSAGE)
    assert "no command of type 1" in client.heard[-1][2]
    assert bench.simulation.departed[1][0][2] == (0, 1, 1)
