"""msgpack and zstd with bounds: foreign bytes allocate only in proportion to a stated limit."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import msgpack
import zstandard

COMPRESSION_LEVEL = 1
VALUES_MAX = 2**23  # In one piece of msgpack. A value of one byte may take 72 once unpacked.
_ARRAY_HEADS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_MAP_HEADS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


def pack(value: object) -> bytes:
    packed: bytes = msgpack.Packer(buf_size=1024).pack(value)  # packb starts with 256 kB.
    return packed


def packer() -> Callable[[object], bytes]:
    """A quicker `pack`, for one thread. It keeps a buffer as large as the largest value so far."""
    quick: Callable[[object], bytes] = msgpack.Packer(buf_size=1024).pack
    return quick


def pack_pieces(value: object) -> list[bytes]:
    """What `pack` gives, in pieces. A large buffer is one of its own, and is copied once at most."""
    if isinstance(value, bytes | memoryview) and (size := memoryview(value).nbytes) > 0xFFFF:
        return [b"\xc6" + size.to_bytes(4), bytes(value)]
    if isinstance(value, dict):
        head, items = msgpack.Packer(buf_size=8).pack_map_header(len(value)), list(chain(*value.items()))
    elif isinstance(value, list):
        head, items = msgpack.Packer(buf_size=8).pack_array_header(len(value)), value
    else:
        return [pack(value)]
    return [head, *chain.from_iterable(map(pack_pieces, items))]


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
        if len(data) > VALUES_MAX:
            _count_values(data)
    except msgpack.OutOfData:
        raise ValueError("msgpack data ends early") from None
    return list(_unpacker(data))


def _count_values(data: bytes) -> None:
    scout = _unpacker(data)
    for _ in range(VALUES_MAX):
        head = data[scout.tell()]
        if head in _ARRAY_HEADS:
            scout.read_array_header()
        elif head in _MAP_HEADS:
            scout.read_map_header()
        else:
            scout.skip()
        if scout.tell() == len(data):
            return
    raise ValueError(f"msgpack data has more than {VALUES_MAX:,} values")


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
