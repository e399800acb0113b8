"""A program that died finds its seat by a quick match, even while no process is running the room."""

import asyncio
from contextlib import suppress

import pytest

from truetick.errors import RecordingError
from truetick.protocol.client.endings import Dropped, RoomParked
from truetick.recording.owners import last_owners
from truetick.recording.reader import Reader
from truetick_client import connect, connect_async
from truetick_server.placement import matchmaker

from tests.benchmarks.containment import deploy
from tests.cluster.fleet import fleet_in, until
from tests.cluster.fragile import Fragile
from tests.processes import wait_until
from tests.server.test_accounts import doomed
from tests.server.test_lobbies import joining
from tests.server.test_parking import server_with
from tests.test_commands import posix

# It fails only where a player called ann is, so that other rooms can still be opened.
FAILS_WITH_ANN = (
    "        world[Walker]",
    "        assert all(player.name != 'ann' for player in world.players.values())\n        world[Walker]",
)


async def seat_of(url, name, game=Fragile, **options):
    async with connect_async(url, game=game, name=name, reconnect=0, **options) as client:
        return client.room, client.player


async def test_a_seat_in_a_parked_room_is_not_passed_by_until_it_has_waited_too_long(tmp_path, monkeypatch):
    async with server_with(tmp_path) as server, joining(server.url) as join:
        await seat_of(server.url, "gone", room="den")
        for name in ("ann", "bob"):
            await join(game=Fragile, name=name, room="den", reconnect=0)
        den = server.rooms["den"]
        await until(lambda: list(den.simulation.world.players) == [2, 3])
        server.rooms.close(den)  # The players are still in it, as they are when a server stops.
    with Reader.open(den.recording.path) as reader:
        assert list(last_owners(reader)) == [2, 3]

    async with server_with(tmp_path, *FAILS_WITH_ANN) as server:
        await until(lambda: server.rooms.parked.by_code)
        with pytest.raises(RoomParked):
            await seat_of(server.url, "bob", any_room=True)
        assert list(server.rooms) == ["main"]
        assert (await seat_of(server.url, "gone", any_room=True))[0] == "main"
        with monkeypatch.context() as patch:
            patch.setattr(matchmaker, "PARKED_SEAT_SECONDS_MAX", -1000)
            assert (await seat_of(server.url, "bob", any_room=True))[0] == "main"
        assert (await seat_of(server.url, "bob", private=True))[0].startswith("private.")
        await until(lambda: not any(room.simulation.world.players for room in server.rooms.values()))

    async with server_with(tmp_path) as server:
        assert await seat_of(server.url, "bob", any_room=True) == ("den", 3)


def recorded_players(folder):
    """None until the room's claim names a recording."""
    for pointer in folder.glob("recordings/.truetick/rooms/*/*/part"):
        with suppress(RecordingError), Reader.open(folder / "recordings" / pointer.read_text()) as reader:
            return list(last_owners(reader))


def seat_once_settled(url, name, **options):
    """A cluster that has just started says to try again. Any other refusal is a failure."""

    def attempt():
        try:
            return asyncio.run(seat_of(url, name, **options))
        except Dropped as error:
            if "changing nodes" not in str(error):
                raise

    seats = []
    wait_until(lambda: seats.append(attempt()) or seats[-1])
    return seats[-1]


@posix
@pytest.mark.slow
@pytest.mark.parametrize("proxy", [False, True], ids=["direct", "nginx"])
def test_a_seat_is_found_just_after_its_node_was_killed(proxy, needs, tmp_path):
    needs("redis-server", "nginx")
    with fleet_in(tmp_path, "pong", proxy=proxy, size=2) as fleet:
        with doomed(fleet.url, name="ann", any_room=True) as seat:
            wait_until(lambda: seat[0] in asyncio.run(fleet.listed()))
            wait_until(lambda: recorded_players(tmp_path))
        owner = fleet.nodes.pop(asyncio.run(fleet.listed())[seat[0]])
        owner.kill()
        owner.wait()
        (other,) = fleet.nodes.values()
        url = fleet.url if proxy else other.url
        assert seat_once_settled(url, "ann", game="pong", any_room=True) == seat


@posix
@pytest.mark.slow
def test_a_node_that_never_ran_a_parked_room_knows_whose_its_seats_are(needs, tmp_path):
    needs("redis-server")
    flags = ["--limit=trial_rooms_max=0"]
    with fleet_in(tmp_path, deploy(tmp_path), proxy=False, size=1, flags=flags) as fleet:
        ((name, node),) = fleet.nodes.items()
        with connect(node.url, game=Fragile, name="ann", any_room=True, reconnect=0) as ann:
            seat = (ann.room, ann.player)
            fleet.stop()
        deploy(tmp_path, *FAILS_WITH_ANN)
        fleet.start(name)
        wait_until(lambda: "PARKED" in (tmp_path / f"{name}.log").read_text())
        fleet.stop()
        fleet.start(name)
        with pytest.raises(RoomParked):
            seat_once_settled(node.url, "ann", any_room=True)
        fleet.stop()
        deploy(tmp_path)
        fleet.start(name)
        assert seat_once_settled(node.url, "ann", any_room=True) == seat
