"""A client behind somebody's proxy, which a small WebSocket server on loopback stands in for."""

import asyncio
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import pytest
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed

from truetick_client import Disconnected

from tests.server.test_rooms import joined
from tests.server.test_sockets import serve, until


async def copy(source, sink):
    with suppress(ConnectionClosed):
        async for message in source:
            await sink.send(message)


@asynccontextmanager
async def proxy_for(server):
    """It serves the game under /game/, and redirects /game there, as nginx does."""

    def redirect(connection, request):
        if not request.path.startswith("/game/"):
            response = connection.respond(HTTPStatus.MOVED_PERMANENTLY, "")
            response.headers["Location"] = "/game/"
            return response
        return None

    async def relay(client):
        async with connect(server.url + client.request.path.removeprefix("/game"), proxy=None) as upstream:
            down = asyncio.create_task(copy(upstream, client))
            await copy(client, upstream)
            down.cancel()
            upstream.transport.abort()

    async with listen(relay, "127.0.0.1", 0, process_request=redirect) as proxy:
        proxy.url = f"ws://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        yield proxy


class Address:
    def __init__(self, url):
        self.url = url


async def test_a_proxys_path_and_a_room_may_each_end_with_a_slash_or_not():
    async with serve() as server, proxy_for(server) as proxy:
        for path, room, wanted in (
            ("/game/", None, "main"),
            ("/game", None, "main"),
            ("/game", "main", "main"),
            ("/game", "den", "den"),
            ("/game/rooms/den/", None, "den"),
        ):
            async with joined(Address(proxy.url + path), room=room) as link:
                assert link.game.welcome.room == wanted
        with pytest.raises(Disconnected, match="HTTP 301"):
            async with joined(Address(proxy.url + "/other")):
                pass


@pytest.mark.parametrize("code", [1000, 1001, 1011, 1013])
async def test_a_proxy_that_closes_with_a_reason_is_not_taken_for_the_server(code):
    async with serve() as server, proxy_for(server) as proxy, joined(Address(proxy.url + "/game/")) as link:
        (connection,) = proxy.connections
        await connection.close(code, "the proxy is restarting")
        await until(lambda: link.machine.returns or link.task.done())
        assert (link.task.done(), link.game.welcome.player) == (False, 1)
