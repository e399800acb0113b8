"""`truetick rooms` and `truetick admin`, against a web server that answers whatever a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from truetick import shapes
from truetick_client.transport.address import Target
from truetick_client.transport.admin import change_pace, list_rooms

ROOM = {"name": "den", "players": 1, "max_players": 2, "spectators": 3, "open": True}
PACE = {"tick": 7, "paused": True, "speed": 0.5}


class FixedAnswer(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def answering():
    """A function that sets the answer, and returns the server's address."""
    with HTTPServer(("127.0.0.1", 0), FixedAnswer) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()

        def set_answer(answer):
            server.answer = answer
            return f"127.0.0.1:{server.server_port}"

        yield set_answer
        server.shutdown()
        thread.join()


def test_rooms_are_printed_and_json_keeps_unknown_keys(call, answering):
    listing = {"rooms": [ROOM, ROOM | {"name": "x", "open": False, "node": "a", "new": 1}], "newer": 2}
    url = answering(listing)
    assert call("rooms", url)[1].splitlines() == [
        "den  1 of 2 players, 3 watching",
        "x    1 of 2 players, 3 watching, closed to newcomers, on a",
    ]
    assert json.loads(call("rooms", url, "--json")[1]) == listing
    assert call("rooms", answering({"rooms": []})) == (0, "", "")


def test_the_pace_is_printed(call, answering):
    command = ["admin", "pause", "--admin-token=t", "--url", answering(PACE)]
    assert call(*command)[1] == "paused on tick 7, at speed 0.5\n"
    assert json.loads(call(*command, "--json")[1]) == PACE


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([], "the listing must be a map"),
        ({}, "lacks the key 'rooms'"),
        ({"rooms": {}}, "rooms must be an array"),
        ({"rooms": [None]}, "a room must be a map"),
        ({"rooms": [{"name": "den"}]}, "lacks the key 'players'"),
        ({"rooms": [ROOM | {"name": ["den"]}]}, "name must be text"),
        ({"rooms": [ROOM | {"spectators": "3"}]}, "spectators must be an integer"),
        ({"rooms": [ROOM | {"open": "no"}]}, "open must be true or false"),
        ({"rooms": [ROOM | {"node": 1}]}, "node must be text"),
    ],
)
def test_a_malformed_listing_gets_one_line(call, answering, answer, cause):
    assert_malformed(call("rooms", answering(answer)), cause)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "the pace must be a map"),
        ({"tick": 7}, "lacks the key 'paused'"),
        (PACE | {"tick": float("inf")}, "tick must be an integer"),
        (PACE | {"paused": 1}, "paused must be true or false"),
        (PACE | {"speed": float("nan")}, "speed must be a number"),
        (PACE | {"speed": 10**400}, "speed must be a number"),
    ],
)
def test_a_malformed_pace_gets_one_line(call, answering, answer, cause):
    assert_malformed(call("admin", "pause", "--admin-token=t", "--url", answering(answer)), cause)


def assert_malformed(result, cause):
    status, out, err = result
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "the server's answer is malformed" in err
    assert cause in err


def test_a_bug_of_ours_is_not_blamed_on_the_server(answering, monkeypatch):
    monkeypatch.setattr(shapes, "boolean", None)
    with pytest.raises(TypeError):
        list_rooms(Target.of(answering({"rooms": [ROOM]})))
    with pytest.raises(TypeError):
        change_pace(Target.of(answering(PACE)), "pause")
