"""Dropped connections, on the virtual clock."""

import pytest

from truetick.packing import pack, unpack
from truetick.protocol.client.commands import COMMANDS_WAITING_MAX, CRASHES_MAX
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.tokens import Tokens
from truetick.simulation.simulation import Simulation
from truetick.testing import Network, Rig

from tests.games import Churn, Keys, Say, Thing, game_with
from tests.protocol.faults import run_faults


@pytest.mark.parametrize("seed", range(30))
def test_after_any_faults_every_client_equals_the_server_and_each_command_ran_once(seed):
    assert run_faults(seed) > 0


@pytest.mark.parametrize("noticed", [True, False], ids=["closed", "old socket held open"])
def test_a_dropped_player_comes_back_once_and_the_game_sees_it(noticed, tmp_path, verified):
    rig = Rig(Churn, record=tmp_path / "run.ttr")
    ann = rig.join("ann", network=Network(lag=0.1))
    ann.controls = Keys(move=1, aim=2)
    rig.run(1)
    own = rig.world.one(Thing, owner=1).id
    ann.drop(2, noticed=noticed)
    rig.run(1)
    assert (ann.frame.connected, rig.world.players[1].connected) == (False, not noticed)
    assert rig._simulation.inputs[1] == Keys(aim=2)
    rig.run(2)
    assert (ann.frame.connected, ann.player, ann.world.one(Thing, owner=1).id) == (True, 1, own)
    assert (
        [entry.connected for entry in rig.world.players.values()],
        rig._server.room.status().connected_players,
    ) == (
        [True],
        1,
    )
    assert rig._simulation.inputs[1] == Keys(move=1, aim=2)
    assert [bang.number for bang in ann.events] == list(range(1, len(ann.events) + 1))
    rig.close()
    assert verified(tmp_path / "run.ttr", Churn) == 240


def test_a_seat_is_held_for_the_grace_period_and_no_longer():
    rig = Rig(game_with(max_players=1), _limits=Limits(reconnect_seconds_max=2))
    ann = rig.join()
    rig.run(0.5)
    ann.drop(3)
    rig.run(1.9)
    bob = rig.join()
    rig.run(0.3)
    assert ("1 held for up to" in bob.closed, dict(rig.world.players)) == (True, {})
    rig.run(1)
    assert (ann.player, list(rig.world.players)) == (2, [2])


@pytest.mark.parametrize("away", [0.505, 1], ids=["before the next tick", "later"])
def test_a_player_who_is_kicked_while_away_is_told_so(away):
    rig = Rig(game_with(step=lambda world, inputs: world.tick == 60 and world.kick(1, "asleep")))
    ann = rig.join()
    rig.run(0.5)
    ann.drop(away)
    rig.run(2)
    assert (ann.closed, list(rig.world.players), rig._server.room.status().connected_players) == (
        "kicked: asleep",
        [],
        0,
    )


def restart(rig, saved, nonce):
    """As a resume does, from that world."""
    rig._simulation = Simulation.restore(rig._rules, rig._simulation.setup, unpack(saved))
    tokens = Tokens(nonce=nonce, earlier=[(1, 0)])
    rig.clients[0].drop(0.1)
    server = rig._server
    server.room = RoomMachine(rig._simulation, server.now_ns, limits=server.limits, tokens=tokens)
    rig.run(0.5)


@pytest.mark.parametrize("was_behind", [False, True])
def test_a_view_is_told_if_the_events_that_it_missed_went_with_the_old_room(was_behind):
    rig = Rig(Churn)
    ann = rig.join()
    lost = []
    ann.on_frame = lambda frame: lost.append(frame.events_lost)
    rig.run(0.5)
    if was_behind:
        ann.drop(0.5)
    rig.run(0.42)
    restart(rig, pack(rig._simulation.save()), 1)
    assert ann.frame.connected
    assert sum(lost) == was_behind


def test_after_a_crash_lost_commands_run_again_but_not_for_ever_and_refused_ones_never():
    heard = []
    rig = Rig(
        game_with(command=lambda world, player, say: heard.append(say.text)),
        _limits=Limits(commands_queued_max=2),
    )
    ann = rig.join()
    rig.run(0.5)
    saved = pack(rig._simulation.save())
    for text in "abc":
        ann.send(Say(text=text))
    rig.run(0.5)
    for nonce in range(1, 5):
        restart(rig, saved, nonce)
    assert "".join(heard) == "ab" * (1 + CRASHES_MAX)
    assert [(command.text, "keeps dying" in reason) for command, reason in ann.refusals] == [
        ("c", False),
        ("a", True),
        ("b", True),
    ]


def test_no_refusal_is_lost_or_repeated_across_drops():
    rig = Rig(Churn, _limits=Limits(reconnect_seconds_max=2))
    ann = rig.join(network=Network(lag=0.2))
    rig.run(1)
    ann.send(Say(text="no"))
    rig.run(0.15)
    for away in (0.1, 0.1, 3):
        ann.drop(away)
        ann.send(Say(text=str(away)))
        rig.run(away + 1)
    assert [(command.text, reason) for command, reason in ann.refusals] == [
        ("no", "not that"),
        ("3", "the seat is gone"),
    ]


def test_commands_wait_while_reconnecting_up_to_a_limit():
    heard = []
    rig = Rig(game_with(command=lambda world, player, say: heard.append(int(say.text))))
    ann = rig.join()
    rig.run(0.5)
    ann.drop(1)
    for number in range(COMMANDS_WAITING_MAX + 1):
        ann.send(Say(text=str(number)))
    rig.run(2)
    assert heard == list(range(COMMANDS_WAITING_MAX))
    assert [refusal.command.text for refusal in ann.refusals] == [str(COMMANDS_WAITING_MAX)]


def test_a_token_is_for_one_player_of_one_room_under_one_key_and_nonce():
    token = Tokens(b"key", "main", 5).token(3)
    assert Tokens(b"key", "main", 6, earlier=[(3, 5)]).player_of(token) == 3
    for others in (Tokens(b"yek", "main", 5), Tokens(b"key", "other", 5), Tokens(b"key", "main", 6)):
        assert others.player_of(token) is None
    assert Tokens(b"key", "main", 5).player_of((4).to_bytes(8) + token[8:]) is None
