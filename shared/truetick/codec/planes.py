"""Rows of integers as byte planes, which compress well when the integers are small."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from truetick.world.fields import Column

SHORT_ROW_MAX = 8  # Up to this many values, a plain loop is quicker than calling numpy.
LONG_ROW_MIN = 8192


def pack_planes(matrix: Column) -> bytes:
    """A width in bytes for each row, then each row's zigzagged values: all low bytes first."""
    rows, count = matrix.shape
    if count <= SHORT_ROW_MAX:
        lines = [planes_of([value << 1 ^ value >> 63 for value in row]) for row in matrix.tolist()]
    elif count >= LONG_ROW_MIN:
        return pack_long_rows(matrix)
    else:
        zigzag = zigzagged(matrix)
        widths = [(top.bit_length() + 7) // 8 for top in zigzag.max(axis=1).tolist()]
        octets = zigzag.view(np.uint8).reshape(rows, count, 8)
        lines = [
            (width, octets[row, :, :width].T.tobytes() if width else b"") for row, width in enumerate(widths)
        ]
    return _joined(lines)


def zigzagged(matrix: Column) -> Column:
    """Signed integers as unsigned ones of the same size, with the small ones still small."""
    zigzag: Column = np.add(matrix, matrix, order="C")
    zigzag ^= matrix >> 8 * matrix.itemsize - 1
    return zigzag.view(f"u{matrix.itemsize}")


def planes_of(zigzag: list[int]) -> tuple[int, bytes]:
    """One short row's width and planes."""
    if not any(zigzag):
        return 0, b""
    width = (max(zigzag).bit_length() + 7) // 8
    if len(zigzag) == 1:
        return width, zigzag[0].to_bytes(width, "little")
    if width == 1:
        return 1, bytes(zigzag)
    octets = struct.pack(f"<{len(zigzag)}Q", *zigzag)
    return width, b"".join([octets[plane::8] for plane in range(width)])


def pack_long_rows(rows: Iterable[Column]) -> bytes:
    """`pack_planes`, of rows that need not all be in memory at once."""
    return _joined(list(map(_long_planes, rows)))


def _joined(lines: list[tuple[int, bytes]]) -> bytes:
    return b"".join([bytes([width for width, _ in lines]), *[planes for _, planes in lines]])


def _long_planes(row: Column) -> tuple[int, bytes]:
    """In the narrowest type that fits, because the time goes on moving memory."""
    width = (max(2 * int(row.max()), -2 * int(row.min()) - 1).bit_length() + 7) // 8
    if not width:
        return 0, b""
    zigzag = zigzagged(row.astype(f"i{1 << (width - 1).bit_length()}"))
    return width, b"".join([(zigzag >> 8 * plane).astype(np.uint8).data for plane in range(width)])


def unpack_planes(data: bytes, rows: int, count: int) -> Column:
    widths = data[:rows]
    if len(widths) != rows or max(widths) > 8 or len(data) != rows + sum(widths) * count:
        raise ValueError("byte planes have the wrong length")
    octets = np.zeros((rows, count, 8), np.uint8)
    offset = rows
    for row, width in enumerate(widths):
        for plane in range(width):
            octets[row, :, plane] = np.frombuffer(data, np.uint8, count, offset)
            offset += count
    zigzag = octets.view(np.uint64).reshape(rows, count)
    matrix: Column = (zigzag >> np.uint64(1)).view(np.int64)
    matrix ^= -(zigzag.view(np.int64) & 1)
    return matrix


def pack_run(values: Column) -> list[Any]:
    """Integers that mostly ascend, such as ids: their count, the first, and the steps."""
    steps = np.zeros((1, len(values)), np.int64)
    steps[0, 1:] = values[1:] - values[:-1]
    return [len(values), int(values[0]) if len(values) else 0, pack_planes(steps)]


def unpack_run(packed: Any, count_max: int) -> Column:
    count, first, steps = packed
    if not 0 <= count <= count_max:
        raise ValueError(f"more than {count_max:,} rows")
    values: Column = unpack_planes(steps, 1, count)[0].cumsum() + np.int64(first)
    return values
