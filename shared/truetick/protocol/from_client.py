"""The messages that a client sends.

A decoder takes the whole unpacked array, and checks all that can be checked without knowing the game. The
text of its ProtocolError is what the client is told as its connection closes.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import msgpack

from truetick.errors import ProtocolError
from truetick.names import check_name
from truetick.packing import pack
from truetick.protocol.messages import (
    BOOKMARK,
    COMMAND,
    FRAMES,
    HELLO,
    INPUT,
    SEEN,
    STEP,
    VERSION,
    WrongVersion,
)
from truetick.rules.inputs import Codes
from truetick.shapes import COUNT_MAX

ARRAY_ITEMS_MAX = 256
MAP_KEYS_MAX = 16
FRAMES_OVERHEAD_BYTES = 32  # What a message of frames may have besides its piece.
_DELAY_STEPS_MAX = 2**31 - 1

NEVER_SENT = "the client reports a snapshot that it was never sent"
COMMAND_SHAPE = "a command is [2, number, type, values], numbered from 1 with no gap"


def unpack_message(data: bytes, size_bytes_max: int) -> tuple[Any, ...]:
    """Return the array, whose first item is an integer. It allocates little, whatever the bytes claim."""
    if len(data) > size_bytes_max:
        raise ProtocolError(f"a message may have {size_bytes_max} bytes at most")
    try:
        items = msgpack.unpackb(
            data, use_list=False, max_array_len=ARRAY_ITEMS_MAX, max_map_len=MAP_KEYS_MAX, max_ext_len=0
        )
    except (TypeError, ValueError):
        raise ProtocolError(
            f"a message must be msgpack, with at most {ARRAY_ITEMS_MAX} items in an array"
        ) from None
    if type(items) is not tuple or not items or type(items[0]) is not int:
        raise ProtocolError("a message must be an array that starts with its number")
    return items


@dataclass(slots=True)
class HelloMessage:
    """The first message on a connection, and the answer to a reload."""

    name: str = ""
    schema: object = None  # The fingerprint of the client's schema, or None to accept the server's.
    epoch: object = None  # After a reload: the one that the server announced.
    token: bytes = field(default=b"", repr=False)  # To come back: that of the last welcome.
    seen: int = 0  # To come back: the tick of the newest snapshot that the client has.
    leaps: bool = False  # Whether it can take a leap in place of a sync.
    types: tuple[object, ...] = ()  # The names of the field types that it knows and the first release lacks.
    frames: bool = False  # Whether it would send its frames with a bookmark.
    steps: bool = False  # Whether it can play in lockstep.

    def encode(self) -> bytes:
        body = {"name": self.name, "schema": self.schema}
        if self.epoch is not None:
            body["epoch"] = self.epoch
        if self.token:
            body["token"] = self.token
            body["seen"] = self.seen
        if self.leaps:
            body["leaps"] = True
        if self.types:
            body["types"] = self.types
        if self.frames:
            body["frames"] = True
        if self.steps:
            body["steps"] = True
        return pack([HELLO, VERSION, body])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        """Unknown keys are ignored, so that a later client can say more."""
        version = items[1] if len(items) > 1 else None
        if type(version) is not int or version != VERSION:
            raise WrongVersion(server=VERSION, client=version)
        if len(items) != 3 or type(items[2]) is not dict:
            raise ProtocolError("hello is [0, version, {name, schema}]")
        body = items[2]
        name = check_name(body.get("name", ""))
        token = body.get("token", b"")
        seen = body.get("seen", 0)
        if type(token) is not bytes or type(seen) is not int:
            raise ProtocolError("a hello's token is bytes, and its seen a tick")
        types = body.get("types", ())
        if type(types) is not tuple:
            raise ProtocolError("a hello's types is an array of names")
        leaps = body.get("leaps") is True
        frames = body.get("frames") is True
        steps = body.get("steps") is True
        return cls(name, body.get("schema"), body.get("epoch"), token, seen, leaps, types, frames, steps)


@dataclass(slots=True)
class InputMessage:
    """The player's controls from some tick on. They hold until the next such message."""

    tick: int
    codes: Codes  # Only the game's Input class can check these, so the decoder does not.
    seen: int  # The tick of the client's newest snapshot.
    delay_steps: int  # How far the player's view was behind `tick`, in fractions of a tick.

    def encode(self) -> bytes:
        return pack([INPUT, self.tick, self.codes, self.seen, self.delay_steps])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if len(items) != 5:
            raise ProtocolError("an input is [1, tick, codes, seen, delay]")
        _, tick, codes, seen, delay_steps = items
        are_integers = type(tick) is int and type(delay_steps) is int
        if not (are_integers and 0 <= tick <= COUNT_MAX and 0 <= delay_steps <= _DELAY_STEPS_MAX):
            raise ProtocolError("an input's tick and delay are integers, from 0")
        if type(seen) is not int:
            raise ProtocolError(NEVER_SENT)
        return cls(tick, codes, seen, delay_steps)


@dataclass(slots=True)
class CommandMessage:
    """One of the game's commands. Its number lets each run exactly once, even across a reconnection."""

    number: int
    type_index: Any  # Into the game's `commands`. The room checks this and the values against the game.
    values: Any

    def encode(self) -> bytes:
        return pack([COMMAND, self.number, self.type_index, self.values])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if len(items) != 4 or type(items[1]) is not int:
            raise ProtocolError(COMMAND_SHAPE)
        return cls(*items[1:])


@dataclass(slots=True)
class SeenMessage:
    """Says which snapshot the client has, when no input has said so for a while."""

    tick: int

    def encode(self) -> bytes:
        return pack([SEEN, self.tick])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if len(items) != 2 or type(items[1]) is not int:
            raise ProtocolError("a report of what was seen is [3, tick]")
        return cls(items[1])


@dataclass(slots=True)
class BookmarkMessage:
    """Asks for a mark in the recording, at the tick that the player is looking at."""

    tick: int

    def encode(self) -> bytes:
        return pack([BOOKMARK, self.tick])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if len(items) != 2 or type(items[1]) is not int:
            raise ProtocolError("a bookmark is [4, tick]")
        return cls(items[1])


@dataclass(slots=True)
class FramesMessage:
    """One piece of an upload: what the client's frames were made from, up to a bookmark."""

    tick: int  # Of the bookmark.
    size_bytes: int  # Of the whole upload.
    offset: int  # Of this piece in it.
    piece: bytes

    def encode(self) -> bytes:
        return pack([FRAMES, self.tick, self.size_bytes, self.offset, self.piece])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if tuple(map(type, items)) != (int, int, int, int, bytes):
            raise ProtocolError("a piece of frames is [5, tick, size, offset, bytes]")
        return cls(*items[1:])


@dataclass(slots=True)
class StepMessage:
    """In lockstep: the player's controls for the next tick, which waits for them."""

    seen: int  # The tick of the last outcome. By this, a step that is sent again after a drop runs only once.
    codes: Codes  # Only the game's Input class can check these, so the decoder does not.

    def encode(self) -> bytes:
        return pack([STEP, self.seen, self.codes])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        if len(items) != 3 or type(items[1]) is not int:
            raise ProtocolError("a step is [6, seen, codes]")
        return cls(*items[1:])


# The decoder of each message, by its number.
DECODERS = {
    HELLO: HelloMessage.decode,
    INPUT: InputMessage.decode,
    COMMAND: CommandMessage.decode,
    SEEN: SeenMessage.decode,
    BOOKMARK: BookmarkMessage.decode,
    FRAMES: FramesMessage.decode,
    STEP: StepMessage.decode,
}
