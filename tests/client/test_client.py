import subprocess

import pytest

from truetick.errors import TruetickError
from truetick.games.pong import Controls, Paddle, Pong
from truetick_client import Disconnected, connect
from truetick_client.address import websocket_url

from tests.processes import serving, stats, wait_until


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost", "ws://localhost:8765/"),
        (" host:9 ", "ws://host:9/"),
        ("[::1]/rooms/a", "ws://[::1]:8765/rooms/a"),
        ("http://host:9", "ws://host:9/"),
        ("https://host/x?y", "wss://host/x?y"),
    ],
)
def test_addresses(typed, url):
    assert websocket_url(typed) == url


@pytest.mark.parametrize("typed", ["", "host:port", "ftp://host", "host:99999", "a b", "[::1"])
def test_what_is_no_address_says_so(typed):
    with pytest.raises(TruetickError, match="is not a server's address"):
        websocket_url(typed)


def test_a_program_with_its_own_loop_plays_through_the_library():
    with serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server:
        with pytest.raises(
            Disconnected, match=r"wrong game: the server runs 'pong', and Controls\.move is on the server"
        ):
            connect(server.url, game="swarm")
        with connect(server.url, game=Pong, name="Zoë") as client, connect(server.url) as other:
            with pytest.raises(Disconnected, match="the game is full"):
                connect(server.url)

            def at_the_bottom(frame):
                return frame and frame.world.one(Paddle, owner=client.player).y == 410

            wait_until(lambda: at_the_bottom(client.update(Controls(move=1))))
            wait_until(lambda: at_the_bottom(other.update()))
            assert other.update().world.players[client.player].name == "Zoë"
            assert stats(server.url)["players"] == 2
            server.stdin.close()
            with pytest.raises(Disconnected, match="the server is shutting down"):
                wait_until(lambda: not client.update())
