"""msgpack and zstd, with bounds: foreign bytes allocate only in proportion to a stated limit.

`unpack`, `unpack_all` and `decompress` take data from sockets and files. Whatever is wrong with that data,
they raise `Malformed`.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any

import msgpack
import zstandard

from truetick.errors import Malformed
from truetick.text import brief

COMPRESSION_LEVEL = 1
VALUES_MAX = 2**23  # In one piece of msgpack. A value of one byte may take 72 once unpacked.

# The bytes with which msgpack begins an array, a map, and a long run of bytes.
_ARRAY_HEADS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_MAP_HEADS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_LONG_BYTES_HEAD = b"\xc6"
_SHORT_BYTES_MAX = 0xFFFF  # Any more are written with the long head, and a length of four bytes.
_SMALL_BYTES_MAX = 512  # msgpack lets no array claim more items than that, so this is safe to unpack at once.

_BUFFERS = (bytes, bytearray, memoryview)


def pack(value: object) -> bytes:
    # msgpack.packb would allocate 256 kB for each call.
    packed: bytes = msgpack.Packer(buf_size=1024).pack(value)
    return packed


def packer() -> Callable[[object], bytes]:
    """Make a quicker `pack`, for one thread. It keeps a buffer as large as the largest value so far."""
    quick: Callable[[object], bytes] = msgpack.Packer(buf_size=1024).pack
    return quick


def pack_pieces(value: object) -> list[bytes]:
    """Return what `pack` would, in pieces. A large buffer is a piece by itself, copied once at most."""
    if isinstance(value, bytes | memoryview):
        size = memoryview(value).nbytes
        if size > _SHORT_BYTES_MAX:
            return [_LONG_BYTES_HEAD + size.to_bytes(4), bytes(value)]
    if isinstance(value, dict):
        head = msgpack.Packer(buf_size=8).pack_map_header(len(value))
        items = list(chain.from_iterable(value.items()))
    elif isinstance(value, list):
        head = msgpack.Packer(buf_size=8).pack_array_header(len(value))
        items = value
    else:
        return [pack(value)]
    pieces = [head]
    for item in items:
        pieces += pack_pieces(item)
    return pieces


def unpack(data: bytes) -> Any:
    """Return the one value in `data`. Its arrays are tuples, and the keys of its maps are text or bytes."""
    if type(data) is bytes and len(data) <= _SMALL_BYTES_MAX:
        try:
            return msgpack.unpackb(data, use_list=False, max_ext_len=0)
        except ValueError:
            pass  # The slower way says what is wrong.
    values = unpack_all(data)
    if len(values) != 1:
        raise Malformed(f"expected one msgpack value, found {len(values)}")
    return values[0]


def unpack_all(data: bytes) -> list[Any]:
    """Return the values that stand back to back in `data`."""
    if not isinstance(data, _BUFFERS):
        raise Malformed(f"msgpack data must be bytes, not {brief(data)}")
    # msgpack allocates an array as soon as it reads the length, so a few bytes of nested arrays could claim
    # gigabytes. Skipping over the data first allocates nothing, and proves that every item is really there.
    skipper = _unpacker(data)
    reader = _unpacker(data)
    try:
        while skipper.tell() < len(data):
            skipper.skip()
    except msgpack.OutOfData:
        raise Malformed("msgpack data ends early") from None
    except ValueError as error:
        raise _not_msgpack(error) from error
    if len(data) > VALUES_MAX:  # Each value takes at least a byte, so less data cannot hold too many.
        _check_value_count(data)
    try:
        return list(reader)
    except ValueError as error:
        raise _not_msgpack(error) from error


def _not_msgpack(error: ValueError) -> Malformed:
    # Some of msgpack's errors have no text, such as the one for nesting that is too deep.
    return Malformed(str(error) or type(error).__name__)


def _check_value_count(data: bytes) -> None:
    """Refuse well-formed msgpack that holds too many values, at whatever depth they stand."""
    skipper = _unpacker(data)
    for _ in range(VALUES_MAX):
        head = data[skipper.tell()]
        if head in _ARRAY_HEADS:
            skipper.read_array_header()
        elif head in _MAP_HEADS:
            skipper.read_map_header()
        else:
            skipper.skip()
        if skipper.tell() == len(data):
            return
    raise Malformed(f"msgpack data has more than {VALUES_MAX:,} values")


def _unpacker(data: bytes) -> Any:
    unpacker = msgpack.Unpacker(use_list=False, max_buffer_size=len(data) + 1, max_ext_len=0)
    unpacker.feed(data)
    return unpacker


def compressor() -> zstandard.ZstdCompressor:
    """Make a compressor for one thread to use."""
    return zstandard.ZstdCompressor(level=COMPRESSION_LEVEL)


def decompress(data: bytes, size_bytes_max: int) -> bytes:
    """Return the contents of one zstd frame, which must state a size within the limit."""
    if not isinstance(data, _BUFFERS):
        raise Malformed(f"compressed data must be bytes, not {brief(data)}")
    try:
        # zstandard believes the size in the frame's header over its own max_output_size, so check that size.
        if not 0 <= zstandard.frame_content_size(data) <= size_bytes_max:
            raise Malformed(f"compressed data does not state a size within {size_bytes_max:,} bytes")
        return zstandard.ZstdDecompressor().decompress(data, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise Malformed(str(error)) from error
