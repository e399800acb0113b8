import subprocess

import pytest

from truetick.errors import TruetickError
from truetick.games.arena import Say
from truetick.games.pong import Controls, Paddle, Pong
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick_client import Disconnected, connect
from truetick_client.transport.address import websocket_url

from tests.processes import serving, stats, wait_until


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost", "ws://localhost:8765/"),
        (" host:9 ", "ws://host:9/"),
        ("[::1]/rooms/a", "ws://[::1]:8765/rooms/a"),
        ("http://host:9", "ws://host:9/"),
        ("ws:/host:9", "ws://host:9/"),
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


@pytest.mark.slow
def test_a_program_that_stops_drawing_stays_connected_and_then_sees_the_present():
    with serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server, connect(server.url) as client:
        blocked_at = wait_until(client.update).world.tick
        wait_until(lambda: stats(server.url)["tick"] > blocked_at + 100)
        frame = client.update()
        assert (frame.world.tick > blocked_at + 70, frame.dt) == (True, 0.1)
        assert stats(server.url)["players"] == 1


def test_a_command_sent_just_before_closing_arrives(tmp_path):
    with serving("arena", cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        with connect(server.url) as client:
            client.send(Say(text="bye"))
        wait_until(lambda: not stats(server.url)["players"])
        left_at = stats(server.url)["tick"]
        wait_until(lambda: stats(server.url)["tick"] > left_at + 1)
        server.communicate(timeout=20)
    with Reader.open(tmp_path / "recordings") as reader:
        assert summarise(reader).commands == 1
