"""`encode_delta` in plain Python, for a table so short that calling numpy would take longer than the work."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from truetick.codec.delta import Baseline
from truetick.codec.planes import planes_of
from truetick.codec.sheet import STEPS_MAX, Layout, Sheet
from truetick.world.fields import Choice, Float, Rows

ROWS_MAX = 16
_HALF, _MASK = 2**63, 2**64 - 1


@dataclass(slots=True)
class _Line:
    """One numeric field."""

    name: str
    reader: struct.Struct
    grid: tuple[float, int] | None  # Unless it is sent as it is.
    keeps_moving: bool
    numbers: list[int]
    slope: list[int]
    resting: bytes | None = None  # Its column, if the same again would be no miss.


class ShortTable:
    """It goes on from a baseline for as long as nothing changes but the numbers."""

    def __init__(self, layout: Layout, baseline: Baseline, rows: Rows) -> None:
        """`rows` are those that the baseline was made from."""
        self._sheet, count = baseline.sheet, len(baseline.sheet.ids)
        choices = [name for name, field in layout.numeric.items() if isinstance(field, Choice)]
        # An object column's bytes are addresses, which cannot be reused while the sheet holds the objects.
        self._fixed = [(name, rows[name].tobytes()) for name in ("id", *layout.extra, *choices)]
        self._lines = []
        for (name, field), numbers, slope in zip(
            layout.numeric.items(), baseline.sheet.numbers.tolist(), baseline.slope.tolist(), strict=True
        ):
            grid = None if layout.exact else layout.grids.get(name)
            reader = struct.Struct(f"={count}{'d' if grid else '?' if field.dtype == bool else 'q'}")
            resting = rows[name].tobytes() if name in choices else None
            self._lines.append(_Line(name, reader, grid, isinstance(field, Float), numbers, slope, resting))

    def fits(self, rows: Rows) -> bool:
        for name, data in self._fixed:  # noqa: SIM110 (A generator takes twice as long.)
            if rows[name].tobytes() != data:
                return False
        return True

    def encode(self, rows: Rows) -> dict[str, Any] | None:
        """The parts, or None if the table is unchanged and at rest."""
        widths, planes, moved = bytearray(), b"", False
        for line in self._lines:
            if (data := rows[line.name].tobytes()) == line.resting:
                widths.append(0)
                continue
            numbers, slope, grid, zigzag = line.numbers, line.slope, line.grid, []
            moved = moved or any(slope)
            for row, value in enumerate(line.reader.unpack(data)):
                if grid:
                    limit = STEPS_MAX * grid[0]
                    value = round(
                        (limit if value > limit else -limit if value < -limit else value) * (1 / grid[0])
                    )
                    value = value % grid[1] if grid[1] else value
                change = value - numbers[row]
                miss = (change - slope[row] + _HALF & _MASK) - _HALF
                zigzag.append(miss << 1 ^ miss >> 63)
                numbers[row], slope[row] = value, change if line.keeps_moving else 0
            line.resting = None if any(slope) else data
            width, own = planes_of(zigzag)
            widths.append(width)
            planes += own
        return {"miss": bytes(widths) + planes} if planes else {} if moved else None

    def baseline(self) -> Baseline:
        shape = self._sheet.numbers.shape
        numbers = np.array([line.numbers for line in self._lines], np.int64).reshape(shape)
        slope = np.array([[change & _MASK for change in line.slope] for line in self._lines], np.uint64)
        return Baseline(
            Sheet(self._sheet.ids, numbers, self._sheet.extras), slope.view(np.int64).reshape(shape)
        )
