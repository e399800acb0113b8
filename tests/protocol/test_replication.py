"""Both state machines together on the virtual clock: what clients get is what the server has."""

import random

import pytest

import truetick as tt
from truetick.errors import ProtocolError
from truetick.packing import pack, unpack
from truetick.protocol.client.events import Finished
from truetick.protocol.client.machine import ClientMachine
from truetick.protocol.server.limits import Limits
from truetick.testing import Network, Rig

from tests.games import Bang, Churn, Keys, Say, Thing, assert_agrees, game_with

ROUGH = Network(lag=0.15, jitter=0.03, stall=0.4, stall_every=2)


def newest(client):
    return client._machine._session.newest


def settle(rig):
    """Let all that is in flight arrive, with the server stopped just after a snapshot."""
    while not rig._simulation.setup.is_snapshot_tick(rig.world.tick):
        rig.run(0.001)
    rig.freeze(1)
    rig.run(0.9)


def overhear(client):
    """Everything that reaches a client's socket from now on."""
    heard = bytearray()
    receive = client._machine.receive
    client._machine.receive = lambda data, now_ns: (heard.extend(data), receive(data, now_ns))
    return heard


@pytest.mark.parametrize("seed", range(3))
def test_clients_agree_with_the_server_and_get_each_event_once(seed):
    rig = Rig(Churn, seed=seed)
    clients = [
        rig.join(network=ROUGH, fps=10),
        rig.join(fps=10),
        rig.join(network=ROUGH, fps=10, spectate=True),
    ]
    clients[0].controls = Keys(move=1)
    rig.run(1)
    clients[1].freeze(2)
    rig.run(4)
    settle(rig)
    for client in clients:
        assert_agrees(newest(client), rig.world, client.player)
        numbers = [event.number for event in client.events]
        assert numbers == list(range(numbers[0], rig.world.tick // 10 + 1))
    assert clients[1]._machine.syncs == 1


def test_each_of_200_joiners_first_sees_the_servers_own_state():
    rig, dice = Rig(Churn), random.Random(1)
    for _ in range(200):
        rig.run(dice.uniform(0, 0.02))
        client = rig.join(fps=1)
        while not client._machine.snapshots:
            rig.run(1 / 120)
        assert_agrees(newest(client), rig.world, client.player)
        client.disconnect()
        rig.clients.remove(client)


def test_what_a_client_may_not_see_never_reaches_it_and_reading_it_raises():
    marker = 0x1122334455667788

    def join(world, player):
        world.spawn(Thing, owner=player, hand=(f"card{player}",), secret=marker)

    def step(world, inputs):
        if world.tick == 20:
            world.emit(Bang(number=marker + 1), to=1)

    rig = Rig(game_with(join=join, step=step), seed=marker + 2)
    rig._server.room._runner.encoder._compressor = None
    one, two, watcher = clients = rig.join(), rig.join(), rig.join(spectate=True)
    heard = [overhear(client) for client in clients]
    rig.run(1)
    assert [(b"card1" in data, b"card2" in data) for data in heard] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    assert [pack(marker + 1) in data for data in heard] == [True, False, False]
    assert not any(
        secret in data for data in heard for secret in (b"hunter2", pack(marker), pack(marker + 2))
    )
    assert (list(one.events), list(two.events)) == ([Bang(number=marker + 1)], [])
    assert one.world.one(Thing, owner=1).hand == ("card1",)
    assert one.frame.settings == {"side": 3}
    for mistake, message in (
        (lambda: one.world.one(Thing, owner=2).hand, "Thing.hand is visible='owner'"),
        (lambda: one.world[Thing].fuel, "Thing.fuel is visible='owner'"),
        (lambda: watcher.world.one(Thing, owner=1).hand, "visible='owner'"),
        (lambda: one.world.one(Thing, owner=1).secret, "Thing.secret is visible='server'"),
        (lambda: one.world[Thing].secret, "visible='server'"),
        (lambda: one.world.random, "do not have the seed"),
        (lambda: setattr(one.world.one(Thing, owner=1), "x", 1.0), "a view only reads"),
        (lambda: one.world.spawn(Thing), "a view only reads"),
    ):
        with pytest.raises(tt.GameError, match=message):
            mistake()


def test_a_command_reaches_the_game_and_a_refusal_comes_back():
    rig = Rig(Churn)
    client = rig.join()
    rig.run(0.2)
    client.frame.send(Say(text="héllo"))
    client.send(Say(text="no"))
    rig.run(0.3)
    assert client.world.one(Thing, owner=1).path == ("héllo",)
    assert list(client.refusals) == [(Say(text="no"), "not that")]


def test_a_client_that_stops_reading_costs_a_second_of_snapshots_and_then_gets_a_reason():
    rig = Rig(Churn, tick_rate=10, _limits=Limits(idle_seconds_max=5))
    stopped, other = rig.join(fps=5), rig.join(fps=5)
    rig.run(1)
    stopped.freeze(10)
    rig.run(3)
    assert len(stopped._wire.down._queue) <= 12
    rig.run(5)
    assert unpack(stopped._wire.down._queue[-1][1])[2] == "the client read nothing for 5 seconds"
    assert not rig.world.players[1].connected
    rig.run(3)
    assert (stopped.player, rig.world.players[1].connected) == (1, True)
    assert other._machine.snapshots >= 119


def test_events_that_left_the_backlog_are_reported_as_lost():
    rig = Rig(Churn, _limits=Limits(event_backlog_max=3))
    client, lost = rig.join(fps=10), []
    client.on_frame = lambda frame: lost.append(frame.events_lost)
    rig.run(0.5)
    client.freeze(3)
    rig.run(3.5)
    assert sum(lost) == 1


def test_a_storm_of_joins_shares_out_the_syncs():
    rig = Rig("swarm", _limits=Limits(sync_bytes_per_snapshot_max=1))
    clients = [rig.join(fps=1) for _ in range(3)]
    rig.run(0.16)
    assert [client._machine.snapshots for client in clients] == [3, 2, 1]


def test_nonsense_from_a_server_is_a_protocol_error_and_nothing_worse():
    rig, dice = Rig(Churn, seed=2), random.Random(2)
    rig._server.room._runner.encoder._compressor = None
    client, stream = rig.join(), []
    client._machine.receive = lambda data, now_ns: stream.append(data)
    rig.run(0.3)
    refused = 0
    for _ in range(150):
        machine = ClientMachine(None, 0)
        machine.opened(0, "a server")
        spoilt = dice.randrange(len(stream))
        data = bytearray(stream[spoilt])
        data[dice.randrange(len(data))] = dice.randrange(256)
        for message in [*stream[:spoilt], bytes(data), *stream[spoilt + 1 :]]:
            machine.receive(message, 0)
        last = machine.events()[-1]
        refused += isinstance(last, Finished) and isinstance(last.error, ProtocolError)
    assert refused > 50


def test_commands_sent_just_before_leaving_still_run():
    calls = []
    hooks = {
        "command": lambda world, player, say: calls.append(say.text),
        "leave": lambda *_: calls.append("left"),
    }
    rig = Rig(game_with(**hooks))
    client = rig.join()
    rig.run(0.201)
    for number in range(20):
        client.send(Say(text=str(number)))
    rig.run(0.001)
    client.disconnect()
    rig.run(0.1)
    assert calls == [*map(str, range(20)), "left"]


def test_an_entity_that_lives_between_two_snapshots_has_its_owner_only_fields():
    def step(world, inputs):
        world.despawn(world[Thing].id)
        for player in inputs:
            world.spawn(Thing, owner=player, hp=world.tick, hand=world.tick)

    rig, seen = Rig(game_with(step=step)), set()
    rig.join(fps=120).on_frame = lambda frame: seen.update((t.hp, t.hand) for t in frame.world[Thing])
    rig.run(0.5)
    assert len(seen) > 20
    assert all(public == private for public, private in seen)


@pytest.mark.parametrize("kick", [True, False], ids=["kicked", "server stopped"])
def test_the_last_events_come_before_goodbye(kick):
    def step(world, inputs):
        if world.tick == 31:
            world.emit(Bang(), to=1)
            if kick:
                world.kick(1)

    rig = Rig(game_with(step=step))
    client = rig.join()
    rig.run(31.5 / 60)
    rig.close()
    rig.run(0.1)
    assert (list(client.events), client.world.tick) == ([Bang()], 31)
    assert ("kicked" in client.closed) == kick


@pytest.mark.parametrize("field", [tt.Int, tt.Float])
def test_a_private_value_that_left_its_bounds_as_its_entity_died_does_not_cut_the_owner_off(field):
    ship = type("Ship", (tt.Entity,), {"hp": field(5, min=0, max=9, visible="owner")})

    def step(world, inputs):
        if world.tick == 20:
            ships = world[ship]
            ships.hp[:] = [-1, 10]
            world.despawn(ships.id)

    rig = Rig(
        game_with(entities=(ship,), join=lambda world, player: world.spawn(ship, owner=player), step=step)
    )
    clients = [rig.join(), rig.join()]
    rig.run(1)
    assert [(client.closed, len(client.world[ship])) for client in clients] == [(None, 0)] * 2
