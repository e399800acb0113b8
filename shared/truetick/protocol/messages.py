"""The numbers of the protocol: its version, its messages and its close codes.

A message is a msgpack array that starts with its number. Each has a type, with one encoder and one decoder,
in `from_client` or `from_server`. docs/protocol.md is the specification.
"""

import enum

from truetick.text import brief

VERSION = 1

# From the client.
HELLO = 0
INPUT = 1
COMMAND = 2
SEEN = 3
BOOKMARK = 4
FRAMES = 5
STEP = 6

# From the server.
WELCOME = 16
SNAPSHOT = 17
REFUSED = 18
MISMATCH = 19
BYE = 20
PACE = 21
RELOAD = 22
PLACES = 23
OUTCOME = 24

SERVER_MESSAGE_BYTES_MAX = 2**27
SPEED_MIN = 1 / 16
SPEED_MAX = 8


# The reason in the goodbye of a room that is being parked, and the body of each refusal while it is.
PARKED_TEXT = "the room is parked, and comes back with its players once the server is mended"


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


class WrongVersion(Exception):
    """A hello or a welcome is of another version of the protocol, so the rest of it cannot be read."""

    def __init__(self, *, server: object, client: object) -> None:
        super().__init__(
            f"the server speaks protocol version {brief(server)}, and the client {brief(client)}"
        )
