"""Rows of integers as byte planes, which compress well when the integers are small."""

from typing import Any

import numpy as np

from truetick.world.fields import Column

SHORT_ROW_MAX = 8  # Up to this many values, a plain loop is quicker than calling numpy.


def pack_planes(matrix: Column) -> bytes:
    """A width in bytes for each row, then each row's zigzagged values: all low bytes first."""
    rows, count = matrix.shape
    if not count:
        return bytes(rows)
    if count <= SHORT_ROW_MAX:
        return _pack_short(matrix.tolist())
    zigzag = np.left_shift(matrix, 1, order="C")
    zigzag ^= matrix >> 63
    widths = [(top.bit_length() + 7) // 8 for top in zigzag.view(np.uint64).max(axis=1).tolist()]
    octets = zigzag.view(np.uint8).reshape(rows, count, 8)
    planes = (octets[row, :, :width].T.tobytes() for row, width in enumerate(widths) if width)
    return b"".join([bytes(widths), *planes])


def _pack_short(rows: list[list[int]]) -> bytes:
    widths, planes = [], []
    for row in rows:
        if not any(row):
            widths.append(0)
            continue
        zigzag = [value << 1 ^ value >> 63 for value in row]
        bits = max(zigzag).bit_length()
        widths.append((bits + 7) // 8)
        planes += zigzag if bits <= 8 else [z >> shift & 255 for shift in range(0, bits, 8) for z in zigzag]
    return bytes(widths + planes)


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
