"""Integers as byte planes, which compress well when the integers are small.

Each row of a matrix is packed in three steps:

1. Zigzag. 0, −1, 1, −2, 2 become 0, 1, 2, 3, 4, so that a small negative number has no high bits set.
2. The row's width is the number of bytes that its largest value needs. A row of zeros has a width of 0.
3. The lowest byte of every value is written, then the second byte of every value, and so on up to the width.
   Each of those stretches is a plane. The higher planes are nearly all zeros, which zstd shrinks to nothing.

The widths of all the rows come first, and then their planes. So [[1, −1, 200], [0, 0, 0]] zigzags to
[[2, 1, 0x190], [0, 0, 0]], and is packed as 02 00, 02 01 90, 00 00 01.

A run is a list of integers that lie close together, such as ids. It is sent as its length, its first value,
and the planes of the steps from each value to the next.
"""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from truetick import shapes
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.world.fields import Column

SHORT_ROW_MAX = 8  # Up to this many values, a plain loop is quicker than calling numpy.
LONG_ROW_MIN = 8192  # From this many, it pays to work on one row at a time, in the processor's cache.
WIDTH_MAX = 8  # The bytes of an int64.

_ONE = np.uint64(1)


@twinned()
def pack_planes(matrix: Column) -> bytes:
    """Pack a matrix of int64. All three ways of doing so give the same bytes."""
    row_count, count = matrix.shape
    if count >= LONG_ROW_MIN:
        return pack_long_rows(matrix)
    widths = bytearray()
    planes = []
    if count <= SHORT_ROW_MAX:
        for values in matrix.tolist():
            if any(values):
                width, own_planes = _planes_of([(value << 1) ^ (value >> 63) for value in values])
                widths.append(width)
                planes.append(own_planes)
            else:
                widths.append(0)
    else:
        zigzag = zigzagged(matrix)
        value_bytes = zigzag.view(np.uint8).reshape(row_count, count, WIDTH_MAX)
        for row, largest in enumerate(zigzag.max(axis=1).tolist()):
            width = (largest.bit_length() + 7) // 8
            widths.append(width)
            if width:
                planes.append(value_bytes[row, :, :width].T.tobytes())
    return b"".join([widths, *planes])


def zigzagged(matrix: Column) -> Column:
    """Return signed integers as unsigned ones of the same size, with the small ones still small."""
    sign_bit = 8 * matrix.itemsize - 1
    zigzag: Column = np.add(matrix, matrix, order="C")
    zigzag ^= matrix >> sign_bit  # The shift gives all ones for a negative number, and otherwise zero.
    return zigzag.view(f"u{matrix.itemsize}")


def _planes_of(zigzag: list[int]) -> tuple[int, bytes]:
    """Return the width and the planes of one short row that has been zigzagged already."""
    width = (max(zigzag).bit_length() + 7) // 8
    if len(zigzag) == 1:
        return width, zigzag[0].to_bytes(width, "little")
    if width == 1:
        return 1, bytes(zigzag)
    value_bytes = struct.pack(f"<{len(zigzag)}Q", *zigzag)
    return width, b"".join([value_bytes[plane::WIDTH_MAX] for plane in range(width)])


def pack_long_rows(rows: Iterable[Column]) -> bytes:
    """Do what `pack_planes` does, for rows that need not all be in memory at once."""
    widths = bytearray()
    planes = []
    for row in rows:
        largest_zigzag = max(2 * int(row.max()), -2 * int(row.min()) - 1)
        width = (largest_zigzag.bit_length() + 7) // 8
        widths.append(width)
        if not width:
            continue
        # The time goes on moving memory, so work in the narrowest type that fits: 1, 2, 4 or 8 bytes.
        item_size = 1 << (width - 1).bit_length()
        zigzag = zigzagged(row.astype(f"i{item_size}"))
        for plane in range(width):
            planes.append((zigzag >> (8 * plane)).astype(np.uint8).data)
    return b"".join([widths, *planes])


@twinned()
def unpack_planes(packed: object, row_count: int, count: int) -> Column:
    """Undo `pack_planes`, for a matrix of `row_count` rows that each have `count` values."""
    data = shapes.binary(packed, "byte planes")
    widths = data[:row_count]
    if len(widths) != row_count or max(widths) > WIDTH_MAX or len(data) != row_count + sum(widths) * count:
        raise Malformed("byte planes have the wrong length")
    source = np.frombuffer(data, np.uint8)
    value_bytes = np.zeros((row_count, count, WIDTH_MAX), np.uint8)
    offset = row_count
    for row, width in enumerate(widths):
        for plane in range(width):
            value_bytes[row, :, plane] = source[offset : offset + count]
            offset += count
    zigzag = value_bytes.view(np.uint64).reshape(row_count, count)
    matrix: Column = (zigzag >> _ONE).view(np.int64)
    # The lowest bit of a zigzag says that the number is negative. Turn it into a mask, in place.
    signs = zigzag.view(np.int64)
    signs &= 1
    matrix ^= np.negative(signs, out=signs)
    return matrix


@twinned()
def pack_run(values: Column) -> list[Any]:
    """Return the count, the first value and the planes of the steps. The first step is always 0."""
    steps = np.zeros((1, len(values)), np.int64)
    steps[0, 1:] = values[1:] - values[:-1]
    first = int(values[0]) if len(values) else 0
    return [len(values), first, pack_planes(steps)]


def unpack_run(packed: object, count_max: int) -> Column:
    """Undo `pack_run`. The caller still has to check the order and the range of the values."""
    count, first, steps = shapes.array(packed, "a run", 3)
    if shapes.integer(count, "a run's length") > count_max:
        raise Malformed(f"more than {count_max:,} rows")
    shapes.integer(first, "a run's first value")
    values: Column = unpack_planes(steps, 1, count)[0].cumsum()
    values += first
    return values
