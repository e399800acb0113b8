"""Makes a world's digest from the hashes of its parts. `simulation.py` says what those are."""

import struct
from typing import Any

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from truetick.compiled import twinned
from truetick.world.store import Store

HASH_BYTES = 8


@twinned()
class Hasher:
    """Hashes one simulation's columns, tick after tick."""

    def __init__(self, parts: int) -> None:
        self._struct = struct.Struct(f"<{parts}Q")

    def digest(self, first_hashes: tuple[int, ...], stores: list[Store[Any]]) -> bytes:
        """Return the hash of all the parts' hashes, and then the lowest byte of each."""
        columns = []
        for store in stores:
            columns += store.column_bytes()
        packed = self._struct.pack(*first_hashes, *map(xxh3_64_intdigest, columns))
        return xxh3_64_digest(packed) + packed[::HASH_BYTES]
