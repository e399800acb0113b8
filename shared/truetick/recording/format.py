"""The bytes of a recording: a magic number, then chunks that each check themselves.

There is no footer and no index, so a file that was cut anywhere is good up to the cut.
docs/reference/recording-format.md is the specification.
"""

import enum
import platform
import re
import struct
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from truetick import __version__, shapes
from truetick.errors import Malformed
from truetick.loading.rules import Identity
from truetick.packing import pack
from truetick.rules.description import later_field_types, reaches_outside
from truetick.rules.renames import Renames, decode_renames
from truetick.rules.setup import SEED_MAX, TICK_RATE_MAX, Setup
from truetick.simulation.record import player_pairs
from truetick.text import brief

VERSION = 2  # The newest that this truetick reads. A file has the oldest that fits it: see `Header.version`.
SUFFIX = ".ttr"
# The names that a server gives its files: GAME-ROOM-DATE-TIME-RUN-PART, and a number if that was taken.
OUR_NAMES = re.compile(rf".+-\d{{8}}-\d{{6}}-(?P<run>[0-9a-f]{{8}})-(?P<part>\d+)(-\d+)?{re.escape(SUFFIX)}")
MAGIC = b"\x89TRUETICK\r\n\x1a"
PREAMBLE = struct.Struct("<12sI")  # Magic, version.
MARKER = b"\xf7TTC"  # Every chunk starts with it, so a reader can find the next one after damage.
CHUNK_FIELDS = struct.Struct("<4sBQQIQ")  # Marker, kind, first tick, last tick, size, payload's checksum.
_HEAD_CHECKSUM_BYTES = 4
CHUNK_HEAD_BYTES = CHUNK_FIELDS.size + _HEAD_CHECKSUM_BYTES
HEADER_COPIES = 2  # Nothing can be read without the header, so it has a spare.
CHUNK_BYTES_MAX = 2**29  # Both as stored and when decompressed.

# What an entry of a TICKS chunk starts with.
RECORD = 0
DIGEST = 1
NOTE = 2
OWNER = 3

# What a note is about, and what its value then means.
GAVE_UP = "gave_up"  # Ticks' worth of time that the server did not catch up on.
LATE = "late"  # Microseconds by which a tick began late.
BOOKMARK = "bookmark"  # The player who marked this moment, or 0 for a spectator.
SPEED = "speed"  # A percentage of full speed, where 0 is paused.

# The reasons for which a part ends while its room goes on, or can.
CONTINUED = "continued"
SHUTDOWN = "shutdown"
RESTARTING = "restarting"
RELOADED = "reloaded"
MOVED = "moved"
KILLED = "killed"  # The next server wrote this end, so the last few ticks before it may be missing.
RESUMABLE = (CONTINUED, SHUTDOWN, RESTARTING, RELOADED, MOVED)

EARLIER_RULES_MAX = 64  # That a header remembers. Over: the oldest count as never having run.
_NONCE_MAX = 2**64 - 1
_RUN = re.compile(r"[\w-]{0,64}", re.ASCII)  # It goes into the file name of the next part.


class ChunkKind(enum.IntEnum):
    """What a chunk holds."""

    HEADER = 1
    KEYFRAME = 2
    TICKS = 3
    SNAPSHOTS = 4
    END = 5
    FRAMES = 6


class Chunk(NamedTuple):
    """One piece of a recording, with its payload not compressed. Damage costs a whole chunk, and no more."""

    kind: int  # A `ChunkKind`, or a number that only a newer truetick knows.
    first_tick: int
    last_tick: int
    payload: bytes


class ChunkHead(NamedTuple):
    """What stands in the file before a chunk's payload."""

    kind: int
    first_tick: int
    last_tick: int
    size_bytes: int  # Of the payload, compressed.
    checksum: int  # Of those bytes.


def seal(chunk: Chunk, compressor: zstandard.ZstdCompressor) -> bytes:
    """A chunk as it stands in the file: its head, the head's checksum, and the compressed payload."""
    stored = compressor.compress(chunk.payload)
    head = CHUNK_FIELDS.pack(
        MARKER, chunk.kind, chunk.first_tick, chunk.last_tick, len(stored), xxh3_64_intdigest(stored)
    )
    return b"".join([head, _head_checksum(head), stored])


def parse_head(data: bytes) -> ChunkHead | None:
    """The head that these bytes are, or None if they are not a whole and undamaged one."""
    if len(data) != CHUNK_HEAD_BYTES or not data.startswith(MARKER):
        return None
    if _head_checksum(data[: CHUNK_FIELDS.size]) != data[CHUNK_FIELDS.size :]:
        return None
    head = ChunkHead._make(CHUNK_FIELDS.unpack_from(data)[1:])
    if head.size_bytes > CHUNK_BYTES_MAX:
        return None
    return head


def _head_checksum(head: bytes) -> bytes:
    return xxh32_intdigest(head).to_bytes(_HEAD_CHECKSUM_BYTES, "little")


def pack_again(value: object, what: str) -> bytes:
    """Pack a value that came from a file. msgpack unpacks deeper nesting than it will pack."""
    try:
        return pack(value)
    except ValueError as error:
        raise Malformed(f"{what} is nested too deeply") from error


def this_platform() -> dict[str, str]:
    """What a replay may need to have in common with the run that was recorded."""
    return {
        "truetick": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": platform.system(),
        "machine": platform.machine(),
    }


@dataclass(frozen=True)
class Header:
    """What a recording is of, and where it stands among its room's parts. Each part begins with one.

    Recordings get shared, so this holds no secret, address or path.
    """

    game: Identity
    schema: dict[str, Any]  # As `Schema.describe` gives it.
    setup: Setup
    room: str
    started: str  # UTC, in ISO 8601.
    snapshots: bool  # Whether the snapshot stream is stored.
    platform: dict[str, str] = field(default_factory=this_platform)
    epoch: int = 1  # Higher after each resume, reload or move. Where parts overlap, the higher one counts.
    parent: dict[str, Any] | None = None  # The epoch, tick and digest that this part goes on from.
    origin: str | None = None  # If it was made from another recording: "branch", "clip" or "shrink".
    run: str = ""  # An id that all the parts of one room's life have in common.
    part: int = 1
    # The nonce goes into the tokens of those who join in this part. It is useless without the server's key.
    nonce: int = 0
    nonces: tuple[tuple[int, int], ...] = ()  # Each player who is there already, and their token's nonce.
    # The source digests of the other rules that this room has run, the latest last. It may go back to those.
    earlier_rules: tuple[str, ...] = ()
    own_settings: tuple[str, ...] = ()  # The names of those that the player who opened the room chose.
    commit: str = ""  # In git, of the rules, if the server could tell.

    def without_own(self, settings: Mapping[str, object]) -> dict[str, object]:
        """Those of a server's settings that apply to this room, which keeps what its opener chose."""
        return {name: value for name, value in settings.items() if name not in self.own_settings}

    renames: Renames = field(default_factory=dict)  # Each `was=` of the schema. The recorder fills it in.

    @property
    def version(self) -> int:
        """The format of a file with this header: 1 wherever a reader of format 1 would get it right.

        Such a reader knows nothing of loads, of the server's own events and commands, or of later fields.
        """
        return 2 if reaches_outside(self.schema) or later_field_types(self.schema) else 1

    def preamble(self) -> bytes:
        """The bytes with which a file that has this header begins."""
        return PREAMBLE.pack(MAGIC, self.version)

    def rules_before(self, game: Identity) -> tuple[str, ...]:
        """The `earlier_rules` of a part that follows this one, and runs that game."""
        sources = [source for source in (*self.earlier_rules, self.game.source) if source != game.source]
        return tuple(sources[-EARLIER_RULES_MAX:])

    def encode(self) -> bytes:
        """The payload of a HEADER chunk."""
        body = {member.name: getattr(self, member.name) for member in fields(self)}
        body["game"] = asdict(self.game)
        body["setup"] = asdict(self.setup)
        if not self.earlier_rules:
            del body["earlier_rules"]
        if not self.own_settings:
            del body["own_settings"]
        if not self.commit:
            del body["commit"]
        if not self.renames:
            del body["renames"]
        return pack(body)

    @classmethod
    def decode(cls, body: object) -> Self:
        """Check an unpacked header, or raise `Malformed`. `Schema.build` checks what is in `schema`."""
        required = ("game", "schema", "setup", "room", "started", "snapshots", "platform", "epoch")
        header = shapes.mapping(body, "the header", *required, "parent", "origin")
        schema = shapes.mapping(header["schema"], "the schema")
        pack_again({"schema": schema}, "the schema")  # A clip copies it into a header of its own.
        origin = header["origin"]
        if origin is not None:
            shapes.string(origin, "the origin")
        run = shapes.string(header.get("run", ""), "the run")
        if not _RUN.fullmatch(run):
            raise Malformed(f"the run must be a short id of letters and digits, not {brief(run)}")
        return cls(
            game=_decode_identity(header["game"]),
            schema=schema,
            setup=_decode_setup(header["setup"]),
            room=shapes.string(header["room"], "the room"),
            started=shapes.string(header["started"], "the time of starting"),
            snapshots=shapes.boolean(header["snapshots"], "whether there are snapshots"),
            platform=_decode_platform(header["platform"]),
            epoch=shapes.integer(header["epoch"], "the epoch"),
            parent=_decode_parent(header["parent"]),
            origin=origin,
            run=run,
            part=shapes.integer(header.get("part", 1), "the part"),
            nonce=shapes.integer(header.get("nonce", 0), "the nonce", most=_NONCE_MAX),
            nonces=player_pairs(header.get("nonces", ()), "the nonces", int),
            earlier_rules=_decode_earlier_rules(header.get("earlier_rules", ())),
            own_settings=_decode_own_settings(header.get("own_settings", ())),
            commit=shapes.string(header.get("commit", ""), "the commit"),
            renames=decode_renames(header.get("renames", {})),
        )


def _decode_identity(plain: object) -> Identity:
    game = shapes.mapping(plain, "the game", "name", "built_in", "source")
    return Identity(
        shapes.string(game["name"], "the game's name"),
        shapes.boolean(game["built_in"], "whether the game is built in"),
        shapes.string(game["source"], "the digest of the game's source"),
    )


def _decode_earlier_rules(plain: object) -> tuple[str, ...]:
    sources = shapes.array(plain, "the earlier rules")
    return tuple(shapes.string(source, "the digest of earlier rules") for source in sources)


def _decode_own_settings(plain: object) -> tuple[str, ...]:
    names = shapes.array(plain, "the room's own settings")
    return tuple(shapes.string(name, "a setting's name") for name in names)


def _decode_setup(plain: object) -> Setup:
    setup = shapes.mapping(plain, "the setup", "seed", "tick_rate", "snapshot_rate", "settings")
    seed = shapes.integer(setup["seed"], "the seed", most=SEED_MAX)
    tick_rate = shapes.integer(setup["tick_rate"], "the tick rate", 1, TICK_RATE_MAX)
    snapshot_rate = shapes.integer(setup["snapshot_rate"], "the snapshot rate", 1, tick_rate)
    settings = shapes.mapping(setup["settings"], "the settings")
    for name, value in settings.items():
        shapes.string(name, "a setting's name")
        if type(value) not in (bool, int, float, str):
            raise Malformed("a setting has the wrong type")
    return Setup(seed, tick_rate, snapshot_rate, settings)


def _decode_platform(plain: object) -> dict[str, str]:
    versions = shapes.mapping(plain, "the platform")
    for name, value in versions.items():
        shapes.string(name, "a name in the platform")
        shapes.string(value, "a value in the platform")
    return versions


def _decode_parent(plain: object) -> dict[str, Any] | None:
    """Any key may be missing. `verify --all` then says that it cannot tell what this part goes on from."""
    if plain is None:
        return None
    parent: dict[str, Any] = {}
    for key, value in shapes.mapping(plain, "the parent").items():
        if key in ("epoch", "tick"):
            parent[key] = shapes.integer(value, f"the parent's {key}")
        elif key == "digest":
            parent[key] = shapes.binary(value, "the parent's digest")
    return parent
