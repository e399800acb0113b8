"""Rows as they are sent: floats rounded to their precision, and every number in one integer matrix."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from truetick.world.fields import Array, Choice, Column, Field, Float, Number, Rows
from truetick.world.store import positions

STEPS_MAX = 2.0**62  # A float that is more steps than this from zero is sent as this many.


class Sheet(NamedTuple):
    """Never changed once made, so it serves as a baseline."""

    ids: Column
    numbers: Column  # One row for each numeric field, one column for each entity.
    extras: list[Column]  # Text, Value and Array fields.

    def numbers_of(self, ids: Column) -> Column:
        """The numbers of those entities, and zeros for any that are not here."""
        if not len(self.ids):
            return np.zeros((len(self.numbers), len(ids)), np.int64)
        at = positions(self.ids, ids)
        found: Column = self.numbers.take(at, axis=1) * (at >= 0)
        return found


class Layout:
    """Which fields of a kind one section carries, and how each becomes an integer."""

    def __init__(self, fields: Mapping[str, Field[Any]], settings: Mapping[str, Any], exact: bool = False):
        self.numeric = {name: f for name, f in fields.items() if isinstance(f, Number | Choice)}
        self.extra = {name: field for name, field in fields.items() if name not in self.numeric}
        self.shapes = [field.shape(settings) for field in self.extra.values()]
        self.exact = exact  # Floats go as their 64 bits.
        self.grids = {name: _grid(f) for name, f in self.numeric.items() if isinstance(f, Float)}
        # Only floats are expected to keep changing at the same rate.
        self.moving = np.array([[isinstance(field, Float)] for field in self.numeric.values()], np.int64)
        self.row_bytes = 8 * (1 + len(self.numeric)) + sum(
            math.prod(shape) * field.dtype.itemsize
            for shape, field in zip(self.shapes, self.extra.values(), strict=True)
        )

    def blank(self, count: int) -> list[Column]:
        """Extras that hold zeros and None."""
        return [
            np.zeros((count, *shape), field.dtype) if shape else np.empty(count, object)
            for shape, field in zip(self.shapes, self.extra.values(), strict=True)
        ]

    def empty(self) -> Sheet:
        return Sheet(np.empty(0, np.int64), np.empty((len(self.numeric), 0), np.int64), self.blank(0))

    def capture(self, rows: Rows, old_ids: Column | None = None) -> Sheet:
        """It shares `old_ids` if they are still right."""
        numbers = np.empty((len(self.numeric), len(rows["id"])), np.int64)
        for place, (name, field) in enumerate(self.numeric.items()):
            column = rows[name]
            if isinstance(field, Choice):
                numbers[place] = [field.indexes[member] for member in column.tolist()]
            elif name not in self.grids:
                numbers[place] = column
            elif self.exact:
                numbers[place] = column.view(np.int64)
            else:
                step, steps = self.grids[name]
                limit = STEPS_MAX * step
                scaled = column.clip(-limit, limit)
                scaled *= 1 / step
                numbers[place] = np.rint(scaled, out=scaled)
                if steps:
                    _wrap(numbers[place], steps)
        ids = old_ids if old_ids is not None and same_ids(old_ids, rows["id"]) else rows["id"].copy()
        return Sheet(ids, numbers, [rows[name].copy() for name in self.extra])

    def expand(self, sheet: Sheet) -> Rows:
        rows = {"id": sheet.ids, **dict(zip(self.extra, sheet.extras, strict=True))}
        for codes, (name, field) in zip(sheet.numbers, self.numeric.items(), strict=True):
            if isinstance(field, Choice):
                rows[name] = field.clean_column(field.members)[codes]
            elif not isinstance(field, Float):
                rows[name] = codes.astype(field.dtype, copy=False)
            elif self.exact:
                rows[name] = codes.view(np.float64)
            else:
                rows[name] = codes * self.grids[name][0]
                if field.min is not None or field.max is not None:
                    rows[name] = rows[name].clip(field.min, field.max)
        return rows

    def pack_extras(self, new: list[Column], old: list[Column]) -> list[Any] | None:
        """What differs between two sets of extras with the same rows, or None if nothing does."""
        changes: list[Any] = []
        for field, ours, theirs in zip(self.extra.values(), new, old, strict=True):
            if isinstance(field, Array):
                flipped = ours.view(np.uint8) ^ theirs.view(np.uint8)
                changes.append(flipped.tobytes() if flipped.any() else None)
            else:
                pairs = enumerate(zip(ours.tolist(), theirs.tolist(), strict=True))
                # By repr, because (1,) == (1.0,) == (True,).
                changed = [(row, a) for row, (a, b) in pairs if a is not b and repr(a) != repr(b)]
                changes.append(changed or None)
        return changes if any(changes) else None

    def unpack_extras(self, changes: Any, old: list[Column]) -> list[Column]:
        if changes is None:
            return old
        new = []
        for field, change, column in zip(self.extra.values(), changes, old, strict=True):
            if change is not None:
                column = column.copy()
                if isinstance(field, Array):
                    column.view(np.uint8).reshape(-1)[:] ^= np.frombuffer(change, np.uint8)
                else:
                    for row, value in change:
                        column[row] = field.from_plain(value)
            new.append(column)
        return new


def same_ids(ours: Column, theirs: Column) -> bool:
    if ours is theirs or len(ours) != len(theirs):
        return ours is theirs
    return ours.tobytes() == theirs.tobytes() if len(ours) < 4096 else bool((ours == theirs).all())


def _wrap(codes: Column, steps: int) -> None:
    """Dividing is slow, and only a value that was rounded up to a whole turn needs it."""
    outside = (codes.view(np.uint64) >= steps).nonzero()[0]
    if len(outside):
        codes[outside] %= steps


def _grid(field: Float) -> tuple[float, int]:
    """The step between values that can be sent, and for a wrapped field how many there are."""
    if field.wrap is None:
        return field.precision, 0
    steps = max(1, round(min(field.wrap / field.precision, 2.0**52)))
    return field.wrap / steps, steps
