"""msgpack and zstd with bounds: foreign bytes allocate only in proportion to a stated limit."""

from typing import Any

import msgpack
import zstandard

COMPRESSION_LEVEL = 1


def pack(value: object) -> bytes:
    packed: bytes = msgpack.Packer(buf_size=1024).pack(value)  # packb starts with 256 kB.
    return packed


def unpack(data: bytes) -> Any:
    """One value, with tuples for arrays. Raises ValueError if `data` is anything else."""
    values = unpack_all(data)
    if len(values) != 1:
        raise ValueError(f"expected one msgpack value, found {len(values)}")
    return values[0]


def unpack_all(data: bytes) -> list[Any]:
    """The values that stand back to back in `data`."""
    # msgpack allocates an array as soon as it sees the length, and nested claims multiply.
    # Skipping allocates nothing, and proves that every claimed element is really there.
    scout = _unpacker(data)
    try:
        while scout.tell() < len(data):
            scout.skip()
    except msgpack.OutOfData:
        raise ValueError("msgpack data ends early") from None
    return list(_unpacker(data))


def _unpacker(data: bytes) -> Any:
    unpacker = msgpack.Unpacker(use_list=False, max_buffer_size=len(data) + 1, max_ext_len=0)
    unpacker.feed(data)
    return unpacker


def compressor() -> zstandard.ZstdCompressor:
    """A compressor for one thread to use."""
    return zstandard.ZstdCompressor(level=COMPRESSION_LEVEL)


def decompress(data: bytes, size_bytes_max: int) -> bytes:
    try:
        # zstandard believes the size in the frame header over max_output_size, so check it first.
        if not 0 <= zstandard.frame_content_size(data) <= size_bytes_max:
            raise ValueError(f"compressed data does not state a size within {size_bytes_max:,} bytes")
        return zstandard.ZstdDecompressor().decompress(data, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
