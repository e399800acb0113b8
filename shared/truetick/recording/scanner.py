"""Finds where chunks begin in a file. It looks only at their heads, and knows nothing of what they hold.

Each head gives its payload's size, so an undamaged file is walked from head to head. After damage, the next
head is found by searching for the marker. A head has a checksum of its own, so bytes of a payload that happen
to spell the marker are not taken for one.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO

from truetick.recording.format import CHUNK_HEAD_BYTES, MARKER, PREAMBLE, ChunkHead, ChunkKind, parse_head

_BLOCK_BYTES = 65_536  # How much is searched at a time.


class ChunkScanner:
    """A `Reader`'s access to its file. It never reads past the size that the file had at first."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size_bytes = file.seek(0, os.SEEK_END)

    def read(self, offset: int, size_bytes: int) -> bytes:
        """That many bytes from that offset, or fewer at the end of the file."""
        self._file.seek(offset)
        return self._file.read(min(size_bytes, self.size_bytes - offset))

    def head_at(self, offset: int) -> ChunkHead | None:
        return parse_head(self.read(offset, CHUNK_HEAD_BYTES))

    def ends_in_a_head(self, offset: int) -> bool:
        """Whether the rest of the file looks like a head that was cut short."""
        rest = self.read(offset, CHUNK_HEAD_BYTES)
        return len(rest) < CHUNK_HEAD_BYTES and MARKER.startswith(rest[: len(MARKER)])

    def heads(self) -> Iterator[tuple[int, ChunkHead]]:
        """The offset and head of each chunk, in file order. Their payloads may be damaged."""
        offset = PREAMBLE.size
        while offset < self.size_bytes:
            head = self.head_at(offset)
            if head is None:
                offset = self.next_head(offset + 1)
            else:
                yield offset, head
                offset += CHUNK_HEAD_BYTES + head.size_bytes

    def next_head(self, offset: int) -> int:
        """The offset of the first head from there on, or else the size of the file."""
        for start in range(offset, self.size_bytes, _BLOCK_BYTES):
            block = self._block(start, _BLOCK_BYTES)
            at = block.find(MARKER)
            while 0 <= at < _BLOCK_BYTES:
                if parse_head(block[at : at + CHUNK_HEAD_BYTES]) is not None:
                    return start + at
                at = block.find(MARKER, at + 1)
        return self.size_bytes

    def heads_backwards(self, kind: ChunkKind) -> Iterator[int]:
        """The offset of each head of that kind, from the end of the file towards its start."""
        prefix = MARKER + bytes([kind])
        for end in range(self.size_bytes, 0, -_BLOCK_BYTES):
            start = max(0, end - _BLOCK_BYTES)
            block = self._block(start, end - start)
            # A match must begin before `end`, but may reach past it.
            at = block.rfind(prefix, 0, end - start + len(prefix) - 1)
            while at >= 0:
                if parse_head(block[at : at + CHUNK_HEAD_BYTES]) is not None:
                    yield start + at
                at = block.rfind(prefix, 0, at)

    def _block(self, start: int, size_bytes: int) -> bytes:
        """A block to search, and enough after it that a head which begins in it is there whole."""
        return self.read(start, size_bytes + CHUNK_HEAD_BYTES)
