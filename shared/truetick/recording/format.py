"""The bytes of a recording: a magic number, then chunks that each check themselves.

There is no footer and no index, so a file that was cut anywhere is good up to the cut.
docs/recording-format.md is the specification.
"""

import enum
import platform
import re
import struct
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from truetick import __version__
from truetick.loading.rules import Identity
from truetick.packing import pack
from truetick.rules.setup import Setup

VERSION = 1
SUFFIX = ".ttr"
OUR_NAMES = re.compile(rf".+-\d{{8}}-\d{{6}}-(?P<run>[0-9a-f]{{8}})-(?P<part>\d+)(-\d+)?{re.escape(SUFFIX)}")
MAGIC = b"\x89TRUETICK\r\n\x1a"
PREAMBLE = struct.Struct("<12sI")  # Magic, version.
MARKER = b"\xf7TTC"
CHUNK_FIELDS = struct.Struct("<4sBQQIQ")  # Marker, kind, first tick, last tick, size, payload's checksum.
CHUNK_HEAD_BYTES = CHUNK_FIELDS.size + 4  # Then the checksum of those fields.
HEADER_COPIES = 2  # Nothing can be read without it.
CHUNK_BYTES_MAX = 2**29  # Stored, and again when decompressed.

# What the entries of a TICKS chunk start with.
RECORD, DIGEST, NOTE = 0, 1, 2


# What a note says. Its value is ticks of time, microseconds, a player, or a percentage of full speed.
GAVE_UP, LATE, BOOKMARK, SPEED = "gave_up", "late", "bookmark", "speed"
# Why a part ended, where the room did not.
RESUMABLE = "continued", "shutdown", "restarting", "reloaded", "moved"
CONTINUED, SHUTDOWN, RESTARTING, RELOADED, MOVED = RESUMABLE


class Kind(enum.IntEnum):
    HEADER = 1
    KEYFRAME = 2
    TICKS = 3
    SNAPSHOTS = 4
    END = 5


class Chunk(NamedTuple):
    kind: int
    first_tick: int
    last_tick: int
    payload: bytes


def seal(chunk: Chunk, compressor: zstandard.ZstdCompressor) -> bytes:
    """A chunk as it stands in the file."""
    stored = compressor.compress(chunk.payload)
    fields = CHUNK_FIELDS.pack(MARKER, *chunk[:3], len(stored), xxh3_64_intdigest(stored))
    return b"".join([fields, xxh32_intdigest(fields).to_bytes(4, "little"), stored])


def this_platform() -> dict[str, str]:
    return {
        "truetick": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "system": platform.system(),
        "machine": platform.machine(),
    }


@dataclass(frozen=True)
class Header:
    """Recordings get shared, so this holds no secret, address or path."""

    game: Identity
    schema: dict[str, Any]
    setup: Setup
    room: str
    started: str  # UTC, in ISO 8601.
    snapshots: bool  # Whether the snapshot stream is stored.
    platform: dict[str, str] = field(default_factory=this_platform)
    epoch: int = 1
    parent: dict[str, Any] | None = None  # The epoch, tick and digest that this part goes on from.
    origin: str | None = None  # If it was made from another recording: "branch", "clip" or "shrink".
    run: str = ""  # What all the parts of one room's life have in common.
    part: int = 1
    retries: int = 0  # How many times in a row it has been resumed from this same tick.
    nonce: int = 0  # In the tokens of those who join in this part. With no key, it is no secret.
    nonces: tuple[tuple[int, int], ...] = ()  # Likewise for each player who is there already.

    def encode(self) -> bytes:
        return pack(asdict(self))

    @classmethod
    def decode(cls, body: dict[str, Any]) -> Self:
        game, setup = body["game"], body["setup"]
        settings = dict(setup["settings"])
        if not all(type(value) in (bool, int, float, str) for value in settings.values()):
            raise ValueError("a setting has the wrong type")
        return cls(
            Identity(str(game["name"]), bool(game["built_in"]), str(game["source"])),
            dict(body["schema"]),
            Setup(setup["seed"], setup["tick_rate"], setup["snapshot_rate"], settings),
            str(body["room"]),
            str(body["started"]),
            bool(body["snapshots"]),
            {str(name): str(value) for name, value in body["platform"].items()},
            int(body["epoch"]),
            body["parent"] and dict(body["parent"]),
            body["origin"] and str(body["origin"]),
            str(body.get("run", "")),
            int(body.get("part", 1)),
            int(body.get("retries", 0)),
            int(body.get("nonce", 0)),
            tuple((int(player), int(nonce)) for player, nonce in body.get("nonces", ())),
        )
