"""No one address can fill a server. Every socket is on loopback, and a proxy's header gives its address."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from websockets.exceptions import InvalidStatus

from truetick.packing import pack, unpack
from truetick.protocol.messages import HELLO, WELCOME
from truetick.protocol.server.limits import Limits
from truetick_client.transport.dialling import _Connect
from truetick_server.denied import Denied
from truetick_server.http.access import Access
from truetick_server.http.address_limits import AddressLimits
from truetick_server.networks import networks_of

from tests.cluster.fleet import Fleet
from tests.games import game_with
from tests.server.test_sockets import serve, until

ONE = "192.0.2.1"
OTHER = "192.0.2.2"


class Visitors:
    def __init__(self, url, stack):
        self._url = url
        self._stack = stack
        self.sockets = []

    async def join(self, address, path="/", **hello):
        """The welcome, or the reason that there is none."""
        dial = _Connect(
            self._url + path, additional_headers={"X-Forwarded-For": address}, proxy=None, max_queue=None
        )
        try:
            socket = await self._stack.enter_async_context(dial)
        except InvalidStatus as error:
            return f"{error.response.status_code} {error.response.body.decode()}"
        self.sockets.append(socket)
        await socket.send(pack([HELLO, 1, hello]))
        message = unpack(await socket.recv())
        return message[-1] if message[0] == WELCOME else f"{message[1]} {message[2]}"


@asynccontextmanager
async def visited(seats=8, **limits):
    options = {"access": Access(behind_proxy=True), "limits": Limits(**limits)}
    async with serve(game_with(max_players=seats), **options) as server, AsyncExitStack() as stack:
        yield server, Visitors(server.url, stack)


async def test_an_address_gets_only_its_share_of_rooms_by_any_way_in():
    async with visited(seats=2, rooms_per_address_max=2) as (server, visitors):
        answers = await asyncio.gather(*(visitors.join(ONE, f"/rooms/r{number}") for number in range(4)))
        assert sorted(answer[:3] for answer in answers if isinstance(answer, str)) == ["429", "429"]
        own = [answer["room"] for answer in answers if isinstance(answer, dict)]
        assert sorted(server.rooms) == sorted(["main", *own])

        assert (await visitors.join(OTHER, "/rooms/theirs"))["player"] == 1
        assert "rooms_per_address_max" in await visitors.join(ONE, "/rooms/theirs")
        assert "rooms_per_address_max" in await visitors.join(ONE, "/rooms/theirs?back")
        assert (await visitors.join(ONE, "/rooms/theirs?spectate"))["player"] is None
        assert (await visitors.join(ONE, f"/rooms/{own[0]}"))["player"] == 2
        for number in range(3):
            assert (await visitors.join("127.0.0.1", f"/rooms/local{number}"))["player"] == 1


async def test_a_room_that_its_opener_has_left_counts_until_it_closes():
    async with visited(seats=1, rooms_per_address_max=1) as (server, visitors):
        await visitors.join(OTHER)
        room = server.rooms[(await visitors.join(ONE, "/any"))["room"]]
        assert (await visitors.join(ONE, "/any")).startswith("429")
        await visitors.sockets[-1].close()
        await until(lambda: not room.machine.status().players)
        assert (await visitors.join(ONE, "/rooms/next")).startswith("429")
        server.rooms.close(room)
        assert (await visitors.join(ONE, "/rooms/next"))["player"] == 1


async def test_held_seats_count_against_their_address_and_can_still_be_taken_back():
    async with visited(seats_per_address_max=2) as (server, visitors):
        tokens = [(await visitors.join(ONE))["token"] for _ in range(2)]
        for socket in visitors.sockets:
            socket.transport.abort()
        await until(lambda: not server.connections)
        assert (await visitors.join(ONE, token=b"made up")).startswith("4002 this address has all the seats")
        assert (await visitors.join(ONE, "/rooms/another")).startswith("429")
        assert (await visitors.join(OTHER))["player"] == 3
        assert [(await visitors.join(ONE, token=token))["player"] for token in tokens] == [1, 2]


async def test_a_subscriber_with_many_ipv6_networks_leaves_rooms_for_others():
    async with visited(rooms_max=6, rooms_per_address_max=1) as (server, visitors):
        for number in range(6):
            await visitors.join(f"2001:db8:0:{number}::1", f"/rooms/r{number}")
        assert list(server.rooms) == ["main", "r0", "r1", "r2"]
        assert (await visitors.join("2001:db8:1::1", "/rooms/theirs"))["player"] == 1


def test_a_subscriber_with_many_ipv6_networks_leaves_connections_for_others():
    limits = AddressLimits(Limits())
    for number in range(1024):
        limits.enter(networks_of(f"2001:db8:0:{number:x}::1"), 0)
    with pytest.raises(Denied, match="1024 connections"):
        limits.enter(networks_of("2001:db8:0:ffff::1"), 0)
    limits.enter(networks_of("2001:db8:1::1"), 0)


@pytest.mark.parametrize(
    ("given", "shares"),
    [
        ({}, (256, 256, 64)),
        ({"connections": "100", "rooms": "10"}, (50, 50, 5)),
        ({"connections": "20", "connections_per_address": "20"}, (20, 256, 64)),
        ({"connections_per_address": "1024"}, (1024, 1024, 256)),
        ({"rooms": "10", "rooms_per_address": "10"}, (256, 256, 10)),
    ],
)
def test_limits_by_address_follow_the_others_unless_they_are_given(given, shares):
    limits = Limits.parse(given)
    assert (
        limits.connections_per_address_max,
        limits.seats_per_address_max,
        limits.rooms_per_address_max,
    ) == shares


@pytest.mark.slow
async def test_in_a_cluster_a_crowd_of_requests_opens_only_each_nodes_share(needs, tmp_path, monkeypatch):
    needs("redis-server")
    monkeypatch.setattr(Fleet, "_start_proxy", lambda fleet: "")  # The test stands in for it.
    async with AsyncExitStack() as stack:
        fleet = Fleet(stack, tmp_path, "pong", proxy=True, size=2, flags=["--limit=rooms_max=6"])
        nodes = {name: Visitors(node.url, stack) for name, node in fleet.nodes.items()}

        async def join(address, room):
            answer = "503"
            node = "truetick-0"
            async with asyncio.timeout(20):
                while isinstance(answer, str) and answer.startswith(("307", "503")):
                    answer = await nodes[node].join(address, f"/rooms/{room}")
                    if str(answer).startswith("307"):
                        node = answer.split()[-1]
                    await asyncio.sleep(0.05)
            return answer

        await join(OTHER, "first")
        await asyncio.gather(*(join(ONE, f"r{number}") for number in range(14)))
        counts = [len(set(await fleet.rooms_of(name)) - {"first"}) for name in nodes]
        assert 0 < max(counts) <= 3
        assert (await join(OTHER, "theirs"))["player"] == 1
