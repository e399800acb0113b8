"""`encode_delta` in plain Python, for a table so short that calling numpy would take longer than the work.

It gives the very same bytes as `Layout.capture` and `encode_delta` do together. Python's integers never
overflow, so it has to wrap them at 64 bits by hand.
"""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from truetick.codec.delta import Baseline, Parts
from truetick.codec.layout import STEPS_MAX, Grid, Layout, WireRows
from truetick.codec.planes import planes_of
from truetick.world.fields import Bool, Choice, Field, Float, Rows

ROWS_MAX = 16

_SIGN_BIT = 2**63
_LOW_64_BITS = 2**64 - 1


@dataclass(slots=True)
class _FieldBaseline:
    """One numeric field's share of the baseline, as Python lists."""

    name: str
    reader: struct.Struct  # Turns the column's bytes into Python numbers.
    grid: Grid | None  # None if the numbers are sent as they are.
    has_slope: bool
    numbers: list[int]
    slope: list[int]
    # The column's bytes, while every slope is zero. The same bytes next time mean that nothing missed.
    bytes_at_rest: bytes | None = None


class ShortTable:
    """Takes over one table's baseline from a `SectionEncoder`, for as long as only its numbers change.

    The encoder asks `fits` before each `encode`, and takes the `baseline` back once the answer is no.
    """

    def __init__(self, layout: Layout, baseline: Baseline, rows: Rows) -> None:
        """`rows` are those that the baseline was made from."""
        self._wire_rows = baseline.rows
        choices = [name for name, field in layout.numeric.items() if isinstance(field, Choice)]
        # The columns that must not change. The bytes of an object column are addresses. No other object can
        # take one of those over, because `_wire_rows` and the enums keep the objects alive.
        self._fixed_columns = [(name, rows[name].tobytes()) for name in ("id", *layout.extra, *choices)]
        self._fields = []
        count = len(baseline.rows.ids)
        for (name, field), numbers, slope in zip(
            layout.numeric.items(), baseline.rows.numbers.tolist(), baseline.slope.tolist(), strict=True
        ):
            grid = None if layout.exact else layout.grids.get(name)
            reader = struct.Struct(f"={count}{_format_character(field, grid)}")
            state = _FieldBaseline(name, reader, grid, isinstance(field, Float), numbers, slope)
            if name in choices:  # It is among the fixed columns, so `encode` will always find it at rest.
                state.bytes_at_rest = rows[name].tobytes()
            self._fields.append(state)

    def fits(self, rows: Rows) -> bool:
        """Whether these are the same entities as before, with the same extras and choices."""
        for name, data in self._fixed_columns:  # noqa: SIM110 (A generator takes twice as long.)
            if rows[name].tobytes() != data:
                return False
        return True

    def encode(self, rows: Rows) -> Parts | None:
        """Move the baseline on. Return the parts, or None if the table is unchanged and has no slope."""
        widths = bytearray()
        planes = b""
        had_slope = False
        for field in self._fields:
            data = rows[field.name].tobytes()
            if data == field.bytes_at_rest:
                widths.append(0)
                continue
            numbers = field.numbers
            slope = field.slope
            grid = field.grid
            had_slope = had_slope or any(slope)
            if grid:
                step, steps_per_turn = grid
                limit = STEPS_MAX * step
                steps_per_unit = 1 / step
            zigzag = []
            for row, value in enumerate(field.reader.unpack(data)):
                if grid:
                    if value > limit:
                        value = limit
                    elif value < -limit:
                        value = -limit
                    value = round(value * steps_per_unit)
                    if steps_per_turn:
                        value %= steps_per_turn
                change = value - numbers[row]
                miss = ((change - slope[row] + _SIGN_BIT) & _LOW_64_BITS) - _SIGN_BIT
                zigzag.append((miss << 1) ^ (miss >> 63))
                numbers[row] = value
                if field.has_slope:
                    slope[row] = change
            field.bytes_at_rest = None if any(slope) else data
            width, own_planes = planes_of(zigzag)
            widths.append(width)
            planes += own_planes
        if planes:
            return {"miss": bytes(widths) + planes}
        if had_slope:
            return {}
        return None

    def baseline(self) -> Baseline:
        """Return the baseline as it stands, in numpy's form."""
        ids, first_numbers, extras = self._wire_rows
        numbers = np.array([field.numbers for field in self._fields], np.int64)
        wrapped_slopes = []
        for field in self._fields:
            wrapped_slopes.append([change & _LOW_64_BITS for change in field.slope])
        slope = np.array(wrapped_slopes, np.uint64).view(np.int64)
        shape = first_numbers.shape
        return Baseline(WireRows(ids, numbers.reshape(shape), extras), slope.reshape(shape))


def _format_character(field: Field[Any], grid: Grid | None) -> str:
    """Return how `struct` is to read one cell. An exact float is read as the integer with the same bits."""
    if grid:
        return "d"
    if isinstance(field, Bool):
        return "?"
    return "q"
