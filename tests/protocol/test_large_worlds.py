"""A large world on a narrow link: it is sent once, the client catches up, and too narrow a link is steady."""

from itertools import pairwise

import numpy as np
import pytest

import truetick as tt
from truetick.protocol.from_client import HelloMessage
from truetick.protocol.from_server import decode_message
from truetick.testing import Network, Rig

MAP_BYTES = 2**16


class Land(tt.Entity):
    cells = tt.Array((256, 256), dtype=np.uint8)


class Walker(tt.Entity):
    x = tt.Float()
    noise = tt.Int()


class Step(tt.Event):
    number = tt.Int()


class Large(tt.Game):
    """Its map cannot be compressed, and each walker adds four bytes to a delta."""

    entities = (Land, Walker)
    events = (Step,)
    tick_rate = 10
    snapshot_rate = 10
    spectators = True
    walkers = tt.Setting(1)

    def start(self, world):
        world.spawn(Land).cells[:] = np.random.default_rng(1).integers(0, 256, (256, 256))
        for _ in range(self.walkers):
            world.spawn(Walker)

    def step(self, world, inputs):
        walkers = world[Walker]
        walkers.x[:] += world.tick % 7
        walkers.noise[:] = np.random.default_rng(world.tick).integers(0, 2**30, len(walkers))
        if world.tick % 13 == 0:
            world.despawn(walkers.id[:1])
            world.spawn(Walker)
        world.emit(Step(number=world.tick))


class Foggy(Large):
    def visible(self, world, player):
        return {Walker: (world[Walker].id + world.tick // 20 + player) % 10 > 0}


def link(bytes_per_second):
    return Network(lag=0.05, bytes_per_second=bytes_per_second)


def watch(rig, client, seconds):
    """Run, and return when each snapshot came and how old it was. Each must be just what the server had."""
    truth = {}
    arrivals = []
    for _ in range(round(seconds * 20)):
        before = client._machine.snapshots
        rig.run(0.05)
        walkers = rig.world[Walker]
        truth[rig.world.tick] = (walkers.id.copy(), walkers.x.copy(), walkers.noise.copy())
        if client._machine.snapshots > before:
            world = client._machine.server_world()
            arrivals.append((rig.time, rig.time - world.tick / 10))
            if world.tick in truth:
                ids, x, noise = truth[world.tick]
                rows = ids.searchsorted(world[Walker].id)
                assert np.array_equal(world[Walker].noise, noise[rows])
                assert np.abs(world[Walker].x - x[rows]).max() < 0.02
    return arrivals


def assert_is_normal(rig, client):
    arrivals = watch(rig, client, 2)
    assert len(arrivals) >= 19
    assert rig.time - client.frame.time < 0.5
    assert client._machine.downlink.slow_rate is None
    numbers = [event.number for event in client.events]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


@pytest.fixture
def released(monkeypatch):
    """Clients that do not ask for leaps."""
    encode = HelloMessage.encode

    def encode_as_released(hello):
        hello.leaps = False
        return encode(hello)

    monkeypatch.setattr(HelloMessage, "encode", encode_as_released)


@pytest.mark.parametrize("spectate", [False, True], ids=["player", "spectator"])
@pytest.mark.parametrize("game", [Large, Foggy])
def test_the_map_crosses_once_for_a_join_and_a_stall(game, spectate):
    rig = Rig(game, settings={"walkers": 20})
    client = rig.join(network=link(MAP_BYTES / 1.5), fps=5, spectate=spectate)
    watch(rig, client, 3)
    assert_is_normal(rig, client)
    client.stall(1.5)
    watch(rig, client, 3)
    assert_is_normal(rig, client)
    assert client._machine.syncs == 1
    assert client._machine.received_bytes < 1.5 * MAP_BYTES


def test_a_download_that_outlasts_every_limit_on_silence_shows_progress_and_ends():
    rig = Rig(Large)
    client = rig.join(network=link(MAP_BYTES / 30), fps=5)
    rig.run(15)
    arrived_bytes, size_bytes = client._machine.downlink.download
    assert arrived_bytes / size_bytes == pytest.approx(0.5, abs=0.05)
    rig.run(22)
    assert_is_normal(rig, client)
    assert (client._machine.syncs, client._machine.returns, client._machine.downlink.download) == (1, 0, None)


@pytest.mark.parametrize("frozen_seconds", [0, 3])
def test_inputs_are_for_the_present_after_a_long_download(frozen_seconds):
    """The server gives up the time for which it was frozen, which once put an input before tick 0."""
    rig = Rig(Large)
    client = rig.join(network=link(MAP_BYTES / 8), fps=5)
    rig.run(2)
    rig.freeze(frozen_seconds)
    leads = []  # From the newest snapshot to the tick that inputs are for.
    client.on_frame = lambda frame: leads.append(client.vitals.lead - client.vitals.buffered)
    rig.run(10)
    assert client.closed is None
    assert min(leads) >= 0
    assert rig.world.tick - client.world.tick < 5


def test_a_download_that_stops_is_silence_at_both_ends():
    rig = Rig(Large)
    client = rig.join(network=link(MAP_BYTES / 30), fps=2)
    rig.run(5)
    first_wire = client._wire
    client.stall(60)
    rig.run(11)
    assert first_wire.is_cut
    assert rig._server.room.is_connected(first_wire)
    rig.run(10)
    assert not rig._server.room.is_connected(first_wire)


@pytest.mark.parametrize("game", [Large, Foggy])
def test_a_client_that_takes_no_leaps_catches_up_behind_one_sync(game, released):
    rig = Rig(game, settings={"walkers": 20})
    client = rig.join(network=link(MAP_BYTES / 3), fps=5)
    heard = []
    receive = client._machine.receive
    client._machine.receive = lambda data, now: (heard.append(decode_message(data)), receive(data, now))
    watch(rig, client, 5)
    assert_is_normal(rig, client)
    assert client._machine.syncs == 1
    client.stall(1.5)
    watch(rig, client, 7)
    assert_is_normal(rig, client)
    assert client._machine.syncs == 2
    assert not any(getattr(message, "leap", False) for message in heard)


@pytest.mark.parametrize(
    ("game", "share", "spectate"),
    [
        (Large, 0.5, False),
        (Foggy, 0.5, True),
        pytest.param(Large, 0.15, False, marks=pytest.mark.slow),
        pytest.param(Large, 0.9, False, marks=pytest.mark.slow),
        pytest.param(Large, 0.9, True, marks=pytest.mark.slow),
    ],
)
def test_a_link_too_narrow_for_the_deltas_gets_a_steady_lower_rate_until_it_widens(game, share, spectate):
    rig = Rig(game, settings={"walkers": 500})
    client = rig.join(fps=10, spectate=spectate)
    rig.run(1)
    before = client._machine.received_bytes
    rig.run(1)
    client.set_network(link(share * (client._machine.received_bytes - before)))
    rig.run(3 + 1.5 / share + 2.5 / (1 - share))
    arrivals = watch(rig, client, 10)
    crossing_seconds = 0.1 / share
    longest_gap = max(later - earlier for (earlier, _), (later, _) in pairwise(arrivals))
    assert max(age for _, age in arrivals) < 1.5 * crossing_seconds + 0.5
    assert longest_gap < 1.5 * crossing_seconds + 0.35
    assert len(arrivals) / 10 > 0.5 / crossing_seconds
    assert client._machine.downlink.slow_rate == pytest.approx(len(arrivals) / 10, rel=0.35)
    client.set_network(link(10**6))
    rig.run(7)
    assert_is_normal(rig, client)
    assert client._machine.syncs == 1


def test_a_stall_on_a_link_with_little_to_spare_is_not_taken_for_too_narrow_a_link():
    rig = Rig(Large, settings={"walkers": 500})
    client = rig.join(fps=5, spectate=True)
    rig.run(1)
    client.set_network(link(1.2 * 21_000))
    client.stall(1.5)
    rig.run(3)
    assert len(watch(rig, client, 2)) >= 19
    assert_is_normal(rig, client)


def test_a_room_keeps_no_more_for_those_who_are_behind_than_its_limit(monkeypatch):
    monkeypatch.setattr("truetick.protocol.server.laggards.CATCH_UP_BYTES_MAX", 7 * MAP_BYTES)
    rig = Rig(Large)
    clients = [rig.join(fps=5) for _ in range(3)]
    rig.run(1)
    for client in clients:
        client.stall(2)
    rig.run(3)
    assert sorted(client._machine.syncs for client in clients) == [1, 1, 2]
    assert not any(peer.flow for peer in rig._server.room._connections.watching)
    assert_is_normal(rig, clients[2])


def test_what_waits_behind_a_sync_is_no_more_than_the_sync_again(released):
    rig = Rig(Large, settings={"walkers": 500})
    client = rig.join(network=link(1000), fps=1)
    rig.run(9)
    second_of_deltas = 25_000
    assert MAP_BYTES < client._wire.down.size_bytes < 2 * (MAP_BYTES + 5000) + 1.2 * second_of_deltas
