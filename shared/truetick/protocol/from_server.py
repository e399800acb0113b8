"""The messages that a server sends.

A decoder takes the items after the message's number, and raises Malformed unless they have the right types.
What depends on the game, such as a snapshot's sections, is checked by the codec as it decodes them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

from truetick import shapes
from truetick.errors import Malformed, ProtocolError
from truetick.loading.rules import Identity
from truetick.names import check_any_room
from truetick.packing import pack, unpack
from truetick.protocol import messages
from truetick.protocol.lobby import CODE_CHARACTERS_MAX
from truetick.protocol.messages import SPEED_MAX, SPEED_MIN, VERSION, WrongVersion
from truetick.rules.setup import TICK_RATE_MAX
from truetick.shapes import COUNT_MAX
from truetick.text import brief

Packer: TypeAlias = Callable[[object], bytes]

_NIL = pack(None)
_ARRAY_OF_SIX = pack([None] * 6)[:1]
_NONCE_MAX = 2**64 - 1


class FramesTerms(NamedTuple):
    """On what terms a server takes the frames that led up to a bookmark."""

    size_bytes_max: int  # Of one upload.
    pieces_per_second: int


@dataclass(frozen=True)
class WelcomeMessage:
    """Lets a client in, and tells it all that it needs to decode snapshots.

    The fields' names and their order are those on the wire.
    """

    game: Identity
    schema: dict[str, Any]
    settings: dict[str, Any]
    tick_rate: int
    snapshot_rate: int
    player: int | None  # None for a spectator.
    room: str = "main"
    token: bytes = field(default=b"", repr=False)  # For coming back as this player.
    returning: bool = False  # Whether the hello's token was honoured.
    commands: int = 0  # How many of this player's commands the server has.
    message_bytes_max: int = 4096
    process: int = 0  # Differs once the server has restarted.
    hides: bool = False  # Whether entities may leave this client's sight.
    reloads: bool = False  # Whether the rules may change.
    code: str | None = field(default=None, repr=False)  # Of a private room. No other room sends the key.
    frames: FramesTerms | None = None  # The key is sent only to a player who asked, in a room that records.
    lockstep: bool = False  # The key is sent only if it is true.

    def encode(self) -> bytes:
        body = vars(self) | {"game": vars(self.game)}
        if self.code is None:
            del body["code"]
        if self.frames is None:
            del body["frames"]
        if not self.lockstep:
            del body["lockstep"]
        return pack([messages.WELCOME, VERSION, body])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        """Unknown keys are ignored, so that a later server can say more."""
        if items and items[0] != VERSION:
            raise WrongVersion(server=items[0], client=VERSION)
        _, body = shapes.array(items, "a welcome", 2)
        body = shapes.mapping(body, "a welcome")
        tick_rate = shapes.integer(body.get("tick_rate"), "the tick rate", 1, TICK_RATE_MAX)
        player = body.get("player")
        if player is not None:
            shapes.integer(player, "the player", 1)
        try:
            room = check_any_room(body.get("room"))
        except ProtocolError as error:
            raise Malformed(str(error)) from None
        return cls(
            game=_identity(body.get("game")),
            schema=shapes.mapping(body.get("schema"), "the schema"),
            settings=_settings(body.get("settings")),
            tick_rate=tick_rate,
            snapshot_rate=shapes.integer(body.get("snapshot_rate"), "the snapshot rate", 1, tick_rate),
            player=player,
            room=room,
            token=shapes.binary(body.get("token"), "the token"),
            returning=shapes.boolean(body.get("returning"), "returning"),
            commands=shapes.integer(body.get("commands"), "the count of commands"),
            message_bytes_max=shapes.integer(body.get("message_bytes_max"), "the size of a message"),
            process=shapes.integer(body.get("process"), "the process", 0, _NONCE_MAX),
            hides=shapes.boolean(body.get("hides"), "hides"),
            reloads=shapes.boolean(body.get("reloads"), "reloads"),
            code=_code(body.get("code")),
            frames=_frames_terms(body.get("frames")),
            lockstep=shapes.boolean(body.get("lockstep", False), "lockstep"),
        )


def _frames_terms(value: object) -> FramesTerms | None:
    if value is None:
        return None
    size_bytes_max, pieces_per_second = shapes.array(value, "the terms for frames", 2)
    return FramesTerms(
        shapes.integer(size_bytes_max, "the size of an upload"),
        shapes.integer(pieces_per_second, "the rate of an upload"),
    )


def _code(value: object) -> str | None:
    """A client prints it and sends it back in a header, so it may hold nothing but letters and digits."""
    if value is None:
        return None
    code = shapes.string(value, "the code")
    if not (code.isascii() and code.isalnum() and len(code) <= CODE_CHARACTERS_MAX):
        raise Malformed(f"the code must be at most {CODE_CHARACTERS_MAX} letters and digits")
    return code


def _identity(value: object) -> Identity:
    game = shapes.mapping(value, "the game")
    return Identity(
        name=shapes.string(game.get("name"), "the game's name"),
        built_in=shapes.boolean(game.get("built_in"), "built_in"),
        source=shapes.string(game.get("source"), "the digest of the game's source"),
    )


def _settings(value: object) -> dict[str, Any]:
    settings = shapes.mapping(value, "the settings")
    for name, setting in settings.items():
        shapes.string(name, "a setting's name")
        if type(setting) not in (bool, int, float, str):
            raise Malformed(f"the setting {brief(name)} cannot be {brief(setting)}")
    return settings


@dataclass(slots=True)
class Trailer:
    """The end of a snapshot: the only part that is encoded for one client alone."""

    rows: Any  # The private values of the player's entities, or None if they are the same as last time.
    events: tuple[Any, ...]  # For this client alone, or after a sync all that it missed.
    events_lost: bool
    # Of the inputs since the last snapshot, the one that came closest to being late: its tick, or 0 if there
    # was none, and how long before that tick it came, which is negative if it was late.
    input_tick: int
    early_us: int
    applied_input: int  # How many of this client's inputs the snapshot reflects.

    @staticmethod
    def encode(
        packer: Packer,
        packed_rows: bytes | None,
        events: Sequence[Any],
        events_lost: bool,
        input_tick: int,
        early_us: int,
        applied_input: int,
    ) -> bytes:
        """It takes values and not a Trailer, because a server encodes tens of thousands a second.

        The rows come packed already, since the room compares those bytes with what it sent last.
        """
        array_of_the_rest = packer((events, events_lost, input_tick, early_us, applied_input))
        return _ARRAY_OF_SIX + (packed_rows or _NIL) + array_of_the_rest[1:]

    @classmethod
    def decode(cls, value: object) -> Self:
        rows, events, lost, input_tick, early_us, applied = shapes.array(value, "a trailer", 6)
        return cls(
            rows,
            shapes.array(events, "a trailer's events"),
            shapes.boolean(lost, "events lost"),
            shapes.integer(input_tick, "an input's tick"),
            shapes.integer(early_us, "how early an input was", -COUNT_MAX),
            shapes.integer(applied, "the count of inputs"),
        )


@dataclass(slots=True)
class SnapshotMessage:
    """The world on one tick, as a delta from the last snapshot or, in a sync, from nothing."""

    tick: int
    slip: int  # The time that the server has given up, in ticks.
    tick_cost_us: int
    control_ids: list[tuple[int, int]]  # The ranges of ids that `control` gave out since the last snapshot.
    sync: bool
    sections: tuple[Any, ...]
    events: tuple[Any, ...]
    trailer: Trailer
    leap: bool = False  # A delta over snapshots that were skipped. Like a sync, it tells nothing of them.

    @staticmethod
    def encode_around_section(
        packer: Packer,
        tick: int,
        slip: int,
        tick_cost_us: int,
        control_ids: Sequence[tuple[int, int]],
        sync: bool | None,
        events: Sequence[Any],
    ) -> tuple[bytes, bytes]:
        """Return the bytes before the one section, and those between it and the trailer.

        A snapshot is encoded in pieces, so that all of a room's clients share as much of it as they can.
        `sync` is None for a leap.
        """
        # The section, the events and the trailer are packed as nils of one byte each, and then cut off.
        whole = packer((messages.SNAPSHOT, tick, slip, tick_cost_us, control_ids, sync, (None,), None, None))
        return whole[:-3], packer(events)

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        tick, slip, cost_us, control_ids, sync, sections, events, trailer = shapes.array(
            items, "a snapshot", 8
        )
        return cls(
            shapes.integer(tick, "a snapshot's tick"),
            shapes.integer(slip, "the slip"),
            shapes.integer(cost_us, "the cost of a tick"),
            [_id_range(ids) for ids in shapes.array(control_ids, "the control ids")],
            sync is not None and shapes.boolean(sync, "sync"),
            shapes.array(sections, "the sections"),
            shapes.array(events, "the events"),
            Trailer.decode(trailer),
            leap=sync is None,
        )


def _id_range(value: object) -> tuple[int, int]:
    first, end = shapes.array(value, "a range of ids", 2)
    return shapes.integer(first, "an id"), shapes.integer(end, "an id")


@dataclass(slots=True)
class RefusedMessage:
    """The command of that number did not run, or the game said no to it."""

    number: int
    reason: str

    def encode(self) -> bytes:
        return pack([messages.REFUSED, self.number, self.reason])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        number, reason = shapes.array(items, "a refusal", 2)
        return cls(shapes.integer(number, "a command's number"), shapes.string(reason, "a reason"))


@dataclass(slots=True)
class MismatchMessage:
    """The client has other rules. This gives the server's schema, so that it can name the difference."""

    game_name: str
    schema: dict[str, Any]

    def encode(self) -> bytes:
        return pack([messages.MISMATCH, self.game_name, self.schema])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        name, schema = shapes.array(items, "a mismatch", 2)
        return cls(shapes.string(name, "the game's name"), shapes.mapping(schema, "the schema"))


@dataclass(slots=True)
class ByeMessage:
    """The last message on a connection. The code is one of `Close`, or one that a later server has added."""

    code: int
    reason: str

    def encode(self) -> bytes:
        return pack([messages.BYE, self.code, self.reason])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        code, reason = shapes.array(items, "a goodbye", 2)
        return cls(shapes.integer(code, "a close code"), shapes.string(reason, "a reason"))


@dataclass(slots=True)
class PaceMessage:
    """An admin has paused the room, resumed it or changed its speed, just as that tick was due."""

    tick: int
    slip: int
    speed: float
    paused: bool

    def encode(self) -> bytes:
        return pack([messages.PACE, self.tick, self.slip, self.speed, self.paused])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        tick, slip, speed, paused = shapes.array(items, "a change of pace", 4)
        return cls(
            shapes.integer(tick, "a tick"),
            shapes.integer(slip, "the slip"),
            shapes.number(speed, "a speed", SPEED_MIN, SPEED_MAX),
            shapes.boolean(paused, "paused"),
        )


@dataclass(slots=True)
class ReloadMessage:
    """The rules were reloaded. The client is to say hello again on this connection, with that epoch."""

    epoch: int

    def encode(self) -> bytes:
        return pack([messages.RELOAD, self.epoch])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        (epoch,) = shapes.array(items, "a reload", 1)
        return cls(shapes.integer(epoch, "an epoch"))


@dataclass(slots=True)
class PlacesMessage:
    """A cluster's nodes have changed. These are the places to redial through, with spaces between them."""

    places: str

    def encode(self) -> bytes:
        return pack([messages.PLACES, self.places])

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        (places,) = shapes.array(items, "a list of places", 1)
        return cls(shapes.string(places, "the places"))


@dataclass(slots=True)
class OutcomeMessage:
    """In lockstep: the answer to a step, which is the world after its tick as that player may see it."""

    shown: tuple[Any, ...]  # As `ExactEncoder` gives it. Only an `ExactDecoder` can check it.

    def encode(self, packer: Packer = pack) -> bytes:
        return packer((messages.OUTCOME, *self.shown))

    @classmethod
    def decode(cls, items: tuple[Any, ...]) -> Self:
        return cls(items)


ServerMessage: TypeAlias = (
    WelcomeMessage
    | SnapshotMessage
    | RefusedMessage
    | MismatchMessage
    | ByeMessage
    | PaceMessage
    | ReloadMessage
    | PlacesMessage
    | OutcomeMessage
)

# The decoder of each message, by its number.
DECODERS: dict[int, Callable[[tuple[Any, ...]], ServerMessage]] = {
    messages.WELCOME: WelcomeMessage.decode,
    messages.SNAPSHOT: SnapshotMessage.decode,
    messages.REFUSED: RefusedMessage.decode,
    messages.MISMATCH: MismatchMessage.decode,
    messages.BYE: ByeMessage.decode,
    messages.PACE: PaceMessage.decode,
    messages.RELOAD: ReloadMessage.decode,
    messages.PLACES: PlacesMessage.decode,
    messages.OUTCOME: OutcomeMessage.decode,
}


def decode_message(data: bytes) -> ServerMessage:
    items = shapes.array(unpack(data), "a message")
    if not items:
        raise Malformed("a message must start with its number")
    number = shapes.integer(items[0], "a message's number")
    if number not in DECODERS:
        raise Malformed(f"unexpected message {number}")
    return DECODERS[number](items[1:])


def is_snapshot(data: bytes) -> bool:
    """Tell from its second byte, without unpacking it."""
    return data[1:2] == bytes([messages.SNAPSHOT])
