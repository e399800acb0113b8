"""A spectator whose real socket drops."""

import asyncio

from truetick.protocol.server.requests import SetSpeed
from truetick_client import connect_async

from tests.games import Bang, game_with
from tests.server.test_sockets import UPGRADE, request, serve

Ticking = game_with(step=lambda world, inputs: world.emit(Bang(number=world.tick)))


async def test_a_spectator_gets_each_event_once_across_a_drop():
    async with serve(Ticking) as server, asyncio.timeout(20):
        server.rooms["main"].machine.request(SetSpeed(2))
        async with connect_async(server.url, game=Ticking, spectate=True) as client:
            first_game = client._link.machine.game
            numbers = []
            has_dropped = False
            async for frame in client.frames():
                numbers += [bang.number for bang in frame.events]
                if numbers and not has_dropped:
                    has_dropped = True
                    client._link._socket._connection.transport.abort()
                if client._link.machine.game is not first_game and frame.connected and frame.events:
                    break
    assert numbers == list(range(numbers[0], frame.world.tick + 1))


async def test_a_tick_that_is_no_number_is_refused():
    async with serve(Ticking) as server:
        answer = await request(server, UPGRADE.replace(b"GET /", b"GET /?spectate&back&seen=-1"))
    assert answer.startswith("HTTP/1.1 400")
    assert "seen must be the number of a tick" in answer
