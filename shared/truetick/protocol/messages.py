"""The messages of the protocol, and the first checks on those that a client sends.

Each is a msgpack array that starts with its number. docs/protocol.md is the specification.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgpack

from truetick.errors import ProtocolError
from truetick.loading.rules import Identity
from truetick.names import check_room
from truetick.packing import pack
from truetick.rules.setup import TICK_RATE_MAX
from truetick.text import brief

VERSION = 1
CLIENT_ARRAY_ITEMS_MAX = 256
SERVER_MESSAGE_BYTES_MAX = 2**27

HELLO, INPUT, COMMAND, SEEN, BOOKMARK = 0, 1, 2, 3, 4
WELCOME, SNAPSHOT, REFUSED, MISMATCH, BYE, PACE, RELOAD, PLACES = range(16, 24)


class Close(enum.IntEnum):
    """Why a connection ended. These are its WebSocket close codes."""

    ENDED = 1000
    SHUTDOWN = 1001
    BAD_MESSAGE = 1008
    CRASHED = 1011
    RESTARTING = 1012
    WRONG_VERSION = 4000
    WRONG_GAME = 4001
    NO_SEAT = 4002
    KICKED = 4003
    IDLE = 4004
    REPLACED = 4005
    EMPTY = 4006
    MOVED = 4007


class Trailer(NamedTuple):
    """The part of a snapshot that is for one client alone."""

    rows: Any = None  # Kind, id and private values of each owned entity. None if the same as last time.
    events: Any = ()
    events_lost: bool = False
    input_tick: int = 0  # The stamp of the least early input since the last snapshot, or 0.
    early_us: int = 0  # How long before its tick that input came. Negative if it was late.
    applied_input: int = 0  # How many of this client's inputs the snapshot reflects.


class SnapshotMessage(NamedTuple):
    tick: int
    slip: int  # The time that the server has given up, in ticks.
    tick_cost_us: int
    control_ids: Any  # The ranges of ids that `control` has given out since the last snapshot.
    sync: bool
    sections: Any
    events: Any
    trailer: Any = None


def snapshot_around(
    packer: Callable[[object], bytes], opening: tuple[Any, ...], sync: bool, events: Any
) -> tuple[bytes, bytes]:
    """A snapshot's bytes before its one section, and from there to its trailer. `opening` is up to `sync`."""
    return packer((SNAPSHOT, *opening, sync, (None,), None, None))[:-3], packer(events)


@dataclass(frozen=True)
class Welcome:
    game: Identity
    schema: dict[str, Any]
    settings: dict[str, Any]
    tick_rate: int
    snapshot_rate: int
    player: int | None
    room: str = "main"
    token: bytes = field(default=b"", repr=False)  # For coming back to this player.
    returning: bool = False  # Whether the hello's token was honoured.
    commands: int = 0  # How many of this player's the server has.
    message_bytes_max: int = 4096
    process: int = 0  # Differs once the server has restarted.
    hides: bool = False  # Whether entities may leave this client's sight.
    reloads: bool = False  # Whether the rules may change.

    def encode(self) -> bytes:
        return pack([WELCOME, VERSION, vars(self) | {"game": vars(self.game)}])

    @classmethod
    def decode(cls, body: dict[str, Any]) -> Self:
        game, player = body["game"], body["player"]
        identity = Identity(str(game["name"]), bool(game["built_in"]), str(game["source"]))
        tick_rate, snapshot_rate = int(body["tick_rate"]), int(body["snapshot_rate"])
        if not 1 <= snapshot_rate <= tick_rate <= TICK_RATE_MAX:
            raise ValueError("impossible rates")
        player = None if player is None else int(player)
        return cls(
            identity,
            body["schema"],
            dict(body["settings"]),
            tick_rate,
            snapshot_rate,
            player,
            check_room(body["room"]),
            body["token"] + b"",
            bool(body["returning"]),
            int(body["commands"]),
            int(body["message_bytes_max"]),
            int(body["process"]),
            bool(body["hides"]),
            bool(body["reloads"]),
        )


def is_snapshot(data: bytes) -> bool:
    """Without unpacking it."""
    return data[1:2] == bytes([SNAPSHOT])


def version_mismatch(server: object, client: object) -> str:
    return f"the server speaks protocol version {brief(server)}, and the client {brief(client)}"


def read_client_message(data: bytes, size_bytes_max: int) -> tuple[Any, ...]:
    if len(data) > size_bytes_max:
        raise ProtocolError(f"a message may have {size_bytes_max} bytes at most")
    try:
        message = msgpack.unpackb(
            data, use_list=False, max_array_len=CLIENT_ARRAY_ITEMS_MAX, max_map_len=16, max_ext_len=0
        )
    except (TypeError, ValueError):
        raise ProtocolError(
            f"a message must be msgpack, with at most {CLIENT_ARRAY_ITEMS_MAX} items in an array"
        ) from None
    if type(message) is not tuple or not message or type(message[0]) is not int:
        raise ProtocolError("a message must be an array that starts with its number")
    return message
