"""The real server on loopback, with real clients."""

import asyncio
import json
import socket
import time
from contextlib import asynccontextmanager, suppress

import pytest
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from truetick.errors import TruetickError
from truetick.loading.rules import load_rules
from truetick.packing import pack, unpack
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.messages import COMMAND, HELLO, SNAPSHOT, WELCOME
from truetick.protocol.server.limits import Limits
from truetick.recording.reader import Reader
from truetick.recording.verify import verify
from truetick.timing.clocks import named_clock
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link
from truetick_server.hosting.ticker import Ticker
from truetick_server.options import Options
from truetick_server.recipe import Recipe
from truetick_server.server import Server
from truetick_server.transport.websocket import ServerWebSocket

from tests.games import Blank, Churn, Keys, assert_agrees, game_with, simulate

UPGRADE = (
    b"GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
)


def serve(game=Blank, simulation=None, **options):
    world = simulation or simulate(game)
    recipe = Recipe(world.rules, None, world.setup.tick_rate, world.setup.snapshot_rate, world.setup.settings)
    return Server(recipe, Options(**{"port": 0} | options), world)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def raw(server):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


async def request(server, data):
    async with raw(server) as (reader, writer):
        writer.write(data)
        return (await reader.read()).decode()


def masked(message, opcode=Opcode.BINARY, fin=True):
    return Frame(opcode, message if isinstance(message, bytes) else pack(message), fin).serialize(mask=True)


@pytest.mark.parametrize("portable", [False, True], ids=["best timer", "portable timer"])
async def test_several_clients_agree_with_the_server_and_its_recording_verifies(tmp_path, portable):
    simulation, rules = simulate(Churn), load_rules(Churn)
    async with serve(simulation=simulation, record=tmp_path, portable_timer=portable) as server:
        links = [
            Link(Target(server.url + path), rules, "", named_clock())
            for path in ("", "/rooms/main", "/?spectate")
        ]
        tasks = [asyncio.create_task(link.run()) for link in links[:2]]
        await until(lambda: links[0].update(Keys(move=1)) and any(k.move for k in simulation.inputs.values()))
        tasks.append(asyncio.create_task(links[2].run()))
        await until(lambda: all(link.machine.snapshots > 3 for link in links))
        server.stop()
        await server.stopped
        assert server.rooms.ticker.alarm.name == "thread" or not portable
    for link, end in zip(links, await asyncio.gather(*tasks, return_exceptions=True), strict=True):
        assert (type(end), end.orderly) == (Disconnected, True)
        session = link.machine._session
        assert_agrees(session.newest, simulation.world, session.welcome.player)
    with Reader.open(tmp_path) as reader:
        assert verify(reader, rules).ticks == simulation.tick


@pytest.mark.parametrize("portable", [False, True], ids=["best timer", "portable timer"])
@pytest.mark.parametrize("rate", [60, 128])
async def test_no_tick_runs_early_or_twice_and_the_loop_sleeps_between_them(portable, rate, monkeypatch):
    starts, wakes, wake = [], [], Ticker._wake
    monkeypatch.setattr(Ticker, "_wake", lambda ticker: wakes.append(wake(ticker)))
    game = game_with(step=lambda world, inputs: starts.append((world.tick, server.clock.now_ns())))
    async with serve(simulation=simulate(game, tick_rate=rate), ticks=12, portable_timer=portable) as server:
        first_ns = server.rooms["main"].machine.timer_ns
        await server.stopped
    assert [tick for tick, _ in starts] == list(range(1, 13))
    assert all(now_ns >= first_ns + (tick - 1) * 10**9 // rate - 1 for tick, now_ns in starts)
    assert len(wakes) == 12


@pytest.mark.slow
async def test_a_server_that_is_behind_reads_many_sockets_between_two_ticks():
    simulation = simulate(game_with(step=lambda world, inputs: time.sleep(0.04)))
    async with serve(simulation=simulation) as server:
        await until(lambda: simulation.tick >= 3)
        replies = await asyncio.gather(*(request(server, b"GET /rooms HTTP/1.1\r\n\r\n") for _ in range(30)))
        assert all(reply.startswith("HTTP/1.1 200") for reply in replies)
        assert simulation.tick < 80  # A tick for each accept, read and close would make 90 or more.


async def test_neither_end_holds_small_messages_back_to_send_them_in_clumps(monkeypatch):
    transports = []
    for end in (ServerWebSocket, ClientConnection):

        def made(protocol, transport, real=end.connection_made):
            transports.append(transport)
            real(protocol, transport)

        monkeypatch.setattr(end, "connection_made", made)
    async with serve() as server:
        link = Link(Target(server.url), load_rules(Blank), "", named_clock())
        task = asyncio.create_task(link.run())
        await until(lambda: link.game)
        sockets = [transport.get_extra_info("socket") for transport in transports]
        at_once = [bool(one.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)) for one in sockets]
        server.stop()
        await server.stopped
    await asyncio.gather(task, return_exceptions=True)
    assert at_once == [True, True]


async def test_http_routes():
    async with serve() as server, connect(server.url + "/rooms/main?spectate", proxy=None) as watcher:
        assert [unpack(await watcher.recv())[0] for _ in range(3)] == [WELCOME, SNAPSHOT, SNAPSHOT]
        for line, status in (
            ("GET /healthz", 200),
            ("POST /healthz", 405),
            ("GET /stats?ticks=x", 400),
            ("GET /other", 404),
            ("GET /", 426),
        ):
            assert (await request(server, f"{line} HTTP/1.1\r\n\r\n".encode())).startswith(
                f"HTTP/1.1 {status}"
            )
        assert (await request(server, b"HEAD /healthz HTTP/1.0\r\n\r\n")).endswith("\r\n\r\n")
        assert await request(server, b"\x16\x03\x01 not http\r\n\r\n") == ""
        stats = json.loads((await request(server, b"GET /stats HTTP/1.1\r\n\r\n")).partition("\r\n\r\n")[2])
        assert stats["rooms"]["main"]["spectators"] == 1
        assert stats["rooms"]["main"]["tick"] >= 6
        server.stop()
        assert "503" in await request(server, b"GET /healthz HTTP/1.1\r\n\r\n")


async def test_bad_frames_close_one_connection_with_a_reason():
    limits = Limits(handshake_seconds_max=0.5, message_burst_seconds=0.2)
    async with (
        serve(limits=limits) as server,
        connect(server.url + "/?spectate", proxy=None, max_queue=None) as other,
    ):

        async def outcome(*messages):
            async with connect(server.url, proxy=None) as culprit:
                with suppress(ConnectionClosed):
                    for message in messages:
                        await (culprit.ping() if message is None else culprit.send(message))
                    async for _ in culprit:
                        pass
                return culprit.close_code, culprit.close_reason

        cases = [(b"\xc1",), ("text",), (bytes(5000),), (pack([HELLO, 9, {}]),), (), (None,) * 200]
        garbage, text, large, version, silent, flood = await asyncio.gather(
            *(outcome(*case) for case in cases)
        )
        assert garbage == (1008, "a message must be msgpack, with at most 256 items in an array")
        assert text == (1008, "messages are binary msgpack, not text")
        assert large[0] == 1009
        assert "4096" in large[1]
        assert version == (4000, "the server speaks protocol version 1, and the client 9")
        assert silent == (1008, "the client never said hello")
        assert flood == (1008, "more than 300 messages a second")
        ticks = [unpack(await other.recv())[1] for _ in range(9)][1:]
        assert ticks == list(range(ticks[0], ticks[0] + 24, 3))


@pytest.mark.parametrize("piece_bytes", [1, 7, 19, 1000])
async def test_the_short_frame_path_agrees_with_the_parser_however_bytes_are_split(piece_bytes):
    heard = []
    async with (
        serve(game_with(command=lambda world, player, say: heard.append(say.text))) as server,
        raw(server) as (reader, writer),
    ):
        writer.write(UPGRADE)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(masked([HELLO, 1, {}]))
        await until(lambda: server.rooms["main"].machine.status().connected_players)
        first, second, third, fourth = (
            pack([COMMAND, n, 0, [text]]) for n, text in enumerate("abcd", start=1)
        )
        stream = masked(first) + masked(second[:2], fin=False) + masked(b"", Opcode.PING)
        stream += masked(second[2:], Opcode.CONT) + masked(third) + masked(fourth)
        (connection,) = server.connections
        for start in range(0, len(stream), piece_bytes):
            connection.transport.data_received(stream[start : start + piece_bytes])
        await until(lambda: len(heard) == 4)
        assert heard == list("abcd")
        assert connection.transport._unparsed_bytes == 0


async def test_a_client_that_stops_reading_costs_bounded_memory_and_cannot_hold_up_the_end():
    simulation = simulate("swarm", snapshot_rate=60, settings={"bodies": 5000})
    async with serve(simulation=simulation) as server, raw(server) as (reader, writer):
        writer.write(UPGRADE.replace(b"GET /", b"GET /?spectate"))
        await reader.readuntil(b"\r\n\r\n")
        writer.transport.pause_reading()
        (connection,) = server.connections
        connection.transport._transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDBUF, 4096
        )
        await until(lambda: server.rooms["main"].machine.status().snapshots_skipped > 10)
        assert (
            connection.transport._transport.get_write_buffer_size()
            < server.options.limits.send_buffer_bytes_max + 30_000
        )
    await until(lambda: not server.connections)


async def test_a_busy_port_is_named_and_leaves_no_recording(tmp_path):
    async with serve() as server:
        port = int(server.url.rpartition(":")[2])
        with pytest.raises(TruetickError, match=f"port {port} on 127.0.0.1 is already in use"):
            await serve(port=port, record=tmp_path).__aenter__()
    assert not list(tmp_path.iterdir())
