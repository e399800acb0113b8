"""Rooms, access and limits, on a real server with real clients."""

import asyncio
import json
import logging
from contextlib import asynccontextmanager

import pytest
from websockets.datastructures import Headers

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.server.limits import Limits
from truetick.recording.reader import Reader
from truetick.timing.clocks import named_clock
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link
from truetick_server.denied import Denied
from truetick_server.http.access import Access
from truetick_server.http.address_limits import AddressLimits
from truetick_server.networks import networks_of

from tests.games import Churn, Say, game_with
from tests.server.test_sockets import UPGRADE, raw, request, serve, until


@asynccontextmanager
async def joined(server, game=None, name="", **options):
    """A link that has a snapshot. Raises what kept it out."""
    link = Link(Target.of(server.url, **options), game and load_rules(game), name, named_clock())
    link.task = asyncio.create_task(link.run())
    try:
        await until(lambda: link.task.done() or link.update(None))
        if link.task.done():
            link.task.result()
        yield link
    finally:
        link.task.cancel()
        await asyncio.gather(link.task, return_exceptions=True)


async def refusal(server, **options):
    with pytest.raises(Disconnected) as raised:
        async with joined(server, **options):
            pass
    return str(raised.value)


def connection_to(server, room):
    (connection,) = (one for one in server.connections if room.machine.is_connected(one))
    return connection


async def page(server, path, *headers):
    head, _, body = (
        await request(server, "\r\n".join([f"GET {path} HTTP/1.1", *headers, "\r\n"]).encode())
    ).partition("\r\n\r\n")
    return int(head.split()[1]), body


async def test_rooms_open_on_joining_each_with_its_own_seed_and_file_and_close_when_empty(tmp_path, verified):
    async with serve(
        Churn, record=tmp_path, limits=Limits(room_empty_seconds_max=0.05, rooms_max=3)
    ) as server:
        async with (
            joined(server, room="Zoe\u0308"),
            joined(server, room="Zo\u00eb"),
            joined(server, room="b"),
        ):
            rooms = json.loads((await page(server, "/rooms"))[1])["rooms"]
            assert [(room["name"], room["players"]) for room in rooms] == [
                ("main", 0),
                ("Zo\u00eb", 2),
                ("b", 1),
            ]
            assert "all the 3 rooms" in await refusal(server, room="c")
            assert "no such room" in await refusal(server, room="c", spectate=True)
        await until(lambda: list(server.rooms) == ["main"])
        for name in ("..%2F..%2Fx", "a.b", "a%00", "", "x" * 33):
            assert (
                await request(server, UPGRADE.replace(b"GET /", f"GET /rooms/{name}".encode()))
            ).startswith("HTTP/1.1 400")
    seeds = {}
    for path in tmp_path.glob("*.ttr"):
        with Reader.open(path) as reader:
            seeds[reader.header.room] = reader.header.setup.seed
        assert (verified(path, Churn) > 0, path.name.isascii()) == (True, True)
    assert (set(seeds), len(set(seeds.values()))) == ({"main", "Zo\u00eb", "b"}, 3)
    assert len(list(tmp_path.glob(".truetick/*.room"))) == 1


async def test_joining_any_fills_rooms_in_turn_even_all_at_once_and_passes_a_closed_door():
    async with serve(game_with(max_players=2)) as server:
        server.rooms["main"].simulation.world.open = False
        links = [Link(Target.of(server.url, any_room=True), None, "", named_clock()) for _ in range(5)]
        tasks = [asyncio.create_task(link.run()) for link in links]
        await until(lambda: all(link.game for link in links))
        assert [room.machine.status().connected_players for room in server.rooms.values()] == [0, 2, 2, 1]
    await asyncio.gather(*tasks, return_exceptions=True)


async def test_a_spectator_of_any_room_watches_people_and_not_held_seats():
    async with serve() as server, joined(server, reconnect=0), joined(server, reconnect=0):
        for connection in list(server.connections):
            connection.abort()
        async with joined(server, room="b"), joined(server, any_room=True, spectate=True) as watcher:
            assert (server.rooms["main"].machine.status().away_players, watcher.game.welcome.room) == (2, "b")
        assert (await request(server, UPGRADE.replace(b"GET /", b"GET /any?back"))).startswith("HTTP/1.1 410")


@pytest.mark.parametrize(("doomed", "spared"), [("main", "other"), ("other", "main")])
async def test_an_exception_stops_its_own_room_alone(doomed, spared, tmp_path, caplog):
    game = game_with(command=lambda world, player, say: 1 / 0)
    async with (
        serve(game, record=tmp_path) as server,
        joined(server, game, room=doomed) as culprit,
        joined(server, room=spared) as bystander,
    ):
        path = server.rooms[doomed].recording.path
        culprit.send(Say())
        with pytest.raises(Disconnected, match="the game raised ZeroDivisionError in command"):
            await culprit.task
        snapshots = bystander.machine.snapshots
        async with joined(server, room=doomed) as again:
            await until(lambda: bystander.machine.snapshots > snapshots + 2)
            assert (again.game.welcome.player, server.stopped.done()) == (1, False)
        assert "truetick_room_crashes_total 1.0" in (await page(server, "/metrics"))[1]
    assert (path.exists(), f"its recording is {path}" in caplog.text) == (True, True)


async def test_a_real_client_redials_to_its_own_room_and_player():
    async with serve(Churn) as server, joined(server), joined(server, Churn, room="b") as link:
        room = server.rooms["b"]
        connection_to(server, room).abort()
        await until(lambda: not link.update(None).connected)
        link.send(Say(text="meanwhile"))
        await until(lambda: link.update(None).connected and room.simulation.command_numbers)
        assert (link.game.welcome.returning, room.simulation.command_numbers) == (True, {1: 1})
        connection_to(server, room).abort()
        room.simulation.world.end()
        with pytest.raises(Disconnected, match="the room has closed"):
            await link.task
        assert list(server.rooms) == ["main"]


async def test_a_password_guards_players_spectators_and_rooms_names_and_is_kept_nowhere(tmp_path, caplog):
    caplog.set_level(logging.INFO, "truetick")
    async with serve(record=tmp_path, access=Access(password="sésame %41", admin_token="t0ken")) as server:
        for options in ({}, {"spectate": True}, {"room": "new"}):
            assert "needs a password" in await refusal(server, **options)
            assert "wrong password" in await refusal(server, password="sesame", **options)
        assert list(server.rooms) == ["main"]
        assert [(await page(server, path))[0] for path in ("/rooms", "/stats", "/healthz")] == [401, 401, 200]
        assert (await page(server, "/stats", "Authorization: Bearer t0ken"))[0] == 200
        assert 'refusals_total{reason="password"} 8.0' in (await page(server, "/metrics"))[1]
        async with joined(server, password="se\u0301same %41") as link:
            secrets = [b"same", b"t0ken", link.game.welcome.token[8:], server.rooms.disk.folder.key()]
    with Reader.open(tmp_path) as reader:
        kept = b"".join(chunk.payload for chunk in reader.chunks()) + caplog.text.encode()
    assert not any(secret in kept for secret in secrets)


@pytest.mark.slow
async def test_a_login_function_decides_and_names_without_holding_up_a_tick(caplog):
    async def check(login):
        await asyncio.sleep(60 if login.credential == "slow" else 0.1)
        return {"alpha": "ann", "beta": not login.spectator, "gamma": None}[login.credential]

    async with serve(access=Access(check=check), limits=Limits(handshake_seconds_max=1)) as server:
        world = server.rooms["main"].simulation.world
        async with (
            joined(server, name="mallory", password="alpha"),
            joined(server, name="bob", password="beta"),
        ):
            assert [entry.name for entry in world.players.values()] == ["ann", "bob"]
        tick, cases = (
            world.tick,
            (
                {"password": "beta", "spectate": True},
                *({"password": p} for p in ("gamma", "hunter2", "slow")),
            ),
        )
        said = await asyncio.gather(*(refusal(server, **case) for case in cases))
        assert ["refused" in words for words in said] == [True, True, False, False]
        assert ("not answering" in said[2], "not answering" in said[3], world.tick > tick + 20) == (True,) * 3
    assert ("KeyError" in caplog.text, "hunter2" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("allowed", "origin", "status"),
    [
        ((), "http://x", 101),
        ((), "https://evil.example", 403),
        (("https://a.example",), "https://A.example", 101),
        (("https://a.example",), "null", 403),
    ],
)
async def test_web_pages_need_their_origin_on_the_list(allowed, origin, status):
    async with serve(access=Access(origins=allowed)) as server, raw(server) as (reader, writer):
        writer.write(UPGRADE.replace(b"Host:", f"Origin: {origin}\r\nHost:".encode()))
        assert int((await reader.readline()).split()[1]) == status


async def test_connections_are_limited_in_all_and_for_each_address_behind_a_proxy():
    limits = Limits(connections_per_address_max=1, connections_max=3)
    async with (
        serve(access=Access(behind_proxy=True), limits=limits) as server,
        raw(server) as (reader, writer),
    ):
        writer.write(UPGRADE.replace(b"Host:", b"X-Forwarded-For: 192.0.2.1\r\nHost:"))
        await reader.readline()
        for forwarded, status in (("192.0.2.9, 192.0.2.1", 429), ("192.0.2.1, 192.0.2.2", 200)):
            await until(lambda: len(server.connections) == 1)
            assert (await page(server, "/healthz", f"X-Forwarded-For: {forwarded}"))[0] == status
        await until(lambda: len(server.connections) == 1)
        async with joined(server), joined(server):
            assert "the server is full" in await refusal(server)
            assert (await page(server, "/healthz"))[0] == 200


@pytest.mark.parametrize(
    ("forwarded", "address"),
    [
        ("192.0.2.1:51234", "192.0.2.1"),
        ("192.0.2.9, [2001:db8::1]:51234", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("2001:db8::1", "2001:db8::1"),
        ("::1", "::1"),
    ],
)
def test_a_port_in_a_forwarded_address_is_ignored(forwarded, address):
    assert Access(behind_proxy=True).address(Headers({"X-Forwarded-For": forwarded}), "proxy") == address


async def test_a_full_server_answers_a_probe_from_another_machine(monkeypatch):
    monkeypatch.setattr("truetick_server.connection.networks_of", lambda address: ("another machine",))
    async with serve(limits=Limits(connections_max=1)) as server, joined(server):
        assert (await page(server, "/healthz"))[0] == 200
        assert "the server is full" in await refusal(server)


def test_a_classroom_gets_in_and_a_loop_of_reconnecting_does_not():
    address_limits = AddressLimits(Limits())
    for _ in range(256):
        address_limits.enter(("school",), 0)
    for _ in range(256):
        address_limits.leave(("school",))
    with pytest.raises(Denied, match="too often"):
        address_limits.enter(("school",), 0)
    address_limits.enter(("school",), 10**8)
    assert [networks_of(address) for address in ("127.0.0.1", "::1", "::ffff:127.0.0.1")] == [()] * 3
    assert networks_of("2001:db8::1") == networks_of("2001:db8::2") != networks_of("2001:db8:0:1::1")


def test_every_limit_can_be_changed_and_a_slip_is_named():
    assert Limits.parse({"rooms": "7", "idle-seconds-max": "1.5"}) == Limits(
        rooms_max=7, rooms_per_address_max=3, idle_seconds_max=1.5
    )
    for name, value, cause in (
        ("room_max", "1", "Did you mean 'rooms_max'"),
        ("rooms", "0", "above 0"),
        ("idle_seconds", "nan", "above 0"),
    ):
        with pytest.raises(TruetickError, match=cause):
            Limits.parse({name: value})
