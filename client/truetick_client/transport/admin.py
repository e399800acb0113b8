"""Asks a server over HTTP to list its rooms or to carry out an admin's action, and checks its answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from truetick import shapes
from truetick.errors import Malformed, TruetickError, parsing
from truetick.protocol.messages import SPEED_MAX, SPEED_MIN
from truetick.text import brief
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import request

QUERY_CHARACTERS_MAX = 7000  # A server reads no request whose first line is much longer.


class PaceAnswer(NamedTuple):
    """A server's answer to an admin action: the pace that will hold, and the tick from which it will."""

    tick: int
    paused: bool
    speed: float


def change_pace(target: Target, action: str, value: str | float | None = None) -> PaceAnswer:
    """Pause, resume, step or set the speed of the target's room. The target's password is the admin token."""
    path = f"/admin/rooms/{quote(target.room)}/{action}"
    if value is not None:
        path += f"?value={quote(str(value), errors='replace')}"
    answer = request(target, "POST", path)
    with parsing(TruetickError, "the server's answer"):
        pace = shapes.mapping(answer, "the pace", "tick", "paused", "speed")
        return PaceAnswer(
            tick=shapes.integer(pace["tick"], "tick"),
            paused=shapes.boolean(pace["paused"], "paused"),
            speed=shapes.number(pace["speed"], "speed", SPEED_MIN, SPEED_MAX),
        )


def give_up(target: Target) -> None:
    """End the target's room, which is parked. The target's password is the admin token."""
    request(target, "POST", f"/admin/rooms/{quote(target.room)}/give-up")


def send_command(target: Target, name: str, pairs: Sequence[str]) -> int | None:
    """Send a server command, with values as FIELD=VALUE. Return its tick, or None if it has yet to run."""
    query = urlencode({"command": name, "value": pairs}, doseq=True, errors="replace")
    if len(query) > QUERY_CHARACTERS_MAX:
        raise TruetickError(
            f"the values are too long: a URL has room for {QUERY_CHARACTERS_MAX:,} characters"
        )
    answer = request(target, "POST", f"/admin/rooms/{quote(target.room)}/send?{query}")
    with parsing(TruetickError, "the server's answer"):
        tick = shapes.mapping(answer, "the outcome", "tick")["tick"]
        return None if tick is None else shapes.integer(tick, "tick")


def retry_events(target: Target) -> int:
    """Have the service hear again the events that were set aside, and return how many there are."""
    answer = request(target, "POST", "/admin/retry")
    with parsing(TruetickError, "the server's answer"):
        return shapes.integer(shapes.mapping(answer, "the outcome", "events")["events"], "events")


def list_rooms(target: Target) -> dict[str, Any]:
    """Return the server's answer to `/rooms`, once it is checked. Keys that we do not know are kept."""
    answer = request(target, "GET", "/rooms")
    with parsing(TruetickError, "the server's answer"):
        listing = shapes.mapping(answer, "the listing", "rooms")
        rooms = listing["rooms"]
        # JSON gives an array as a list, where `shapes.array` expects msgpack's tuple.
        if type(rooms) is not list:
            raise Malformed(f"rooms must be an array, not {brief(rooms)}")
        for room in rooms:
            _check_room(room)
    return listing


def _check_room(value: object) -> None:
    room = shapes.mapping(value, "a room", "name", "players", "max_players", "spectators", "open")
    shapes.string(room["name"], "a room's name")
    for key in ("players", "max_players", "spectators"):
        shapes.integer(room[key], f"a room's {key}")
    shapes.boolean(room["open"], "a room's open")
    for name in shapes.mapping(room.get("settings", {}), "a room's settings"):
        shapes.string(name, "a setting's name")
    if "node" in room:  # Only a cluster names one.
        shapes.string(room["node"], "a room's node")
