"""Rows in the form in which they are sent, with every number an integer, and the way there and back.

A float is quantised: it is sent as the nearest whole number of steps from zero, where a step is the field's
precision. A Choice is sent as its member's index, and a Bool as 0 or 1.
"""

import math
import sys
from array import array
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from truetick.codec.columns import check_finite_floats, check_range, same_integers
from truetick.codec.planes import SHORT_ROW_MAX
from truetick.compiled import twinned
from truetick.world.array_field import Array
from truetick.world.fields import Choice, Column, Field, Float, Number, Rows
from truetick.world.rows import positions

STEPS_MAX = 2.0**62  # A float that is more steps than this from zero is sent as this many.
_STEPS_PER_TURN_MAX = 2.0**52  # A float64 could not tell any more steps apart.
_SAFE_STEP_MAX = sys.float_info.max / 2.0**64  # Any int64 times a step up to this size is finite.


class WireRows(NamedTuple):
    """One table's rows as both ends know them. They never change once made, so they can be shared."""

    ids: Column
    numbers: Column  # An int64 matrix, with a row for each numeric field and a column for each entity.
    extras: list[Column]  # A column for each Text, Value and Array field.

    def numbers_of(self, ids: Column) -> Column:
        """Return the numbers of those entities, with zeros for any that are not here."""
        if not len(self.ids):
            return np.zeros((len(self.numbers), len(ids)), np.int64)
        found_at = positions(self.ids, ids)
        is_here = found_at >= 0
        numbers: Column = self.numbers.take(found_at, axis=1) * is_here
        return numbers


class Grid(NamedTuple):
    """The values of one float field that can be sent."""

    step: float
    steps_per_turn: int  # 0 for a field that does not wrap.


class Way(NamedTuple):
    """How one numeric field's values become integers."""

    name: str
    indexes: Mapping[Any, int] | None = None  # Those of a Choice's members.
    steps_per_unit: float = 0.0  # For a float that is quantised. Any other number is sent as its bits.
    limit: float = 0.0
    steps_per_turn: int = 0
    is_float: bool = False


class Layout:
    """Which fields of one table a section carries, and how each becomes an integer.

    Both ends make the same layouts from the schema and the settings, so none is ever sent.
    """

    __slots__ = (
        "_bounded",
        "_members",
        "exact",
        "extra",
        "grids",
        "has_slope",
        "numeric",
        "row_bytes",
        "shapes",
        "ways",
    )

    def __init__(self, fields: Mapping[str, Field[Any]], settings: Mapping[str, Any], exact: bool = False):
        """With `exact`, each float is sent as its 64 bits, so that clients can predict from it."""
        self.exact = exact
        self.numeric: dict[str, Field[Any]] = {}
        self.extra: dict[str, Field[Any]] = {}
        self.grids: dict[str, Grid] = {}
        self._members: dict[str, Column] = {}  # Those of each Choice, by index.
        self._bounded: dict[str, Number[Any]] = {}
        for name, field in fields.items():
            if isinstance(field, Number | Choice):
                self.numeric[name] = field
            elif isinstance(field, Array) or field.dtype == object:
                self.extra[name] = field
            else:
                raise TypeError(f"{type(field).__name__} has a numeric dtype, so it must subclass Number")
            if isinstance(field, Float):
                self.grids[name] = _grid(field)
            if isinstance(field, Choice):
                self._members[name] = field.clean_column(field.members)
            if isinstance(field, Number) and (field.min is not None or field.max is not None):
                self._bounded[name] = field
        self.ways = [self._way_of(name) for name in self.numeric]
        self.shapes = [field.shape(settings) for field in self.extra.values()]

        # Only floats are expected to keep changing at the same rate. This has 1 for each float and 0 for any
        # other number, so multiplying a matrix of changes by it leaves the slopes.
        self.has_slope = np.array([[name in self.grids] for name in self.numeric], np.int64)

        self.row_bytes = 8 * (1 + len(self.numeric))  # What one decoded row takes in memory, with its id.
        for shape, field in zip(self.shapes, self.extra.values(), strict=True):
            self.row_bytes += math.prod(shape) * field.dtype.itemsize

    def _way_of(self, name: str) -> Way:
        field = self.numeric[name]
        if isinstance(field, Choice):
            return Way(name, field.indexes)
        if self.exact or name not in self.grids:
            return Way(name, is_float=name in self.grids)
        step, steps_per_turn = self.grids[name]
        return Way(name, None, 1 / step, STEPS_MAX * step, steps_per_turn, is_float=True)

    def blank_extras(self, count: int) -> list[Column]:
        """Return the extras that new rows start from: zeros for an Array, and otherwise None."""
        columns = []
        for shape, field in zip(self.shapes, self.extra.values(), strict=True):
            if shape:
                columns.append(np.zeros((count, *shape), field.dtype))
            else:
                columns.append(np.empty(count, object))
        return columns

    def empty(self) -> WireRows:
        numbers = np.empty((len(self.numeric), 0), np.int64)
        return WireRows(np.empty(0, np.int64), numbers, self.blank_extras(0))

    @twinned(WireRows=WireRows)
    def capture(self, rows: Rows, old_ids: Column | None = None) -> WireRows:
        """Quantise a copy of the world's rows. It shares `old_ids` if they are still right."""
        if len(rows["id"]) <= SHORT_ROW_MAX:
            numbers = np.ndarray((len(self.ways), len(rows["id"])), np.int64, _few_integers(self.ways, rows))
        else:
            numbers = np.empty((len(self.ways), len(rows["id"])), np.int64)
            for way, integers in zip(self.ways, numbers, strict=True):
                _fill_integers(way, rows[way.name], integers)
        ids = old_ids
        if ids is None or not same_integers(ids, rows["id"]):
            ids = rows["id"].copy()
        return WireRows(ids, numbers, [rows[name].copy() for name in self.extra])

    def expand(self, wire: WireRows) -> Rows:
        """Undo `capture`, but for the rounding. Raises Malformed for a number that stands for no value."""
        rows = {"id": wire.ids}
        if wire.extras:
            rows.update(zip(self.extra, wire.extras, strict=True))
        for place, (name, field) in enumerate(self.numeric.items()):
            numbers = wire.numbers[place]
            if isinstance(field, Choice):
                check_range(numbers, field.label, 0, len(field.members) - 1)
                rows[name] = self._members[name][numbers]
            elif not isinstance(field, Float):
                rows[name] = numbers.astype(field.dtype, copy=False)
            elif self.exact:
                rows[name] = numbers.view(np.float64)
                check_finite_floats(rows[name], field.label)
            else:
                step = self.grids[name].step
                column = numbers * step if step <= _SAFE_STEP_MAX else _times_huge_step(numbers, step)
                if name in self._bounded:  # Rounding may have carried a value past a bound.
                    column = column.clip(field.min, field.max)
                rows[name] = column
        return rows

    def check_bounds(self, rows: Rows) -> None:
        """Raise Malformed if what `expand` returned breaks a field's min or max."""
        for name, field in self._bounded.items():
            is_clipped = name in self.grids and not self.exact
            if not is_clipped:
                check_range(rows[name], field.label, field.min, field.max)


def _fill_integers(way: Way, column: Column, integers: Column) -> None:
    if way.indexes is not None:
        integers[:] = [way.indexes[member] for member in column.tolist()]
    elif way.steps_per_unit:
        scaled = column.clip(-way.limit, way.limit)
        scaled *= way.steps_per_unit
        integers[:] = np.rint(scaled, out=scaled)
        if way.steps_per_turn:
            _wrap(integers, way.steps_per_turn)
    elif way.is_float:
        integers[:] = column.view(np.int64)
    else:
        integers[:] = column


def _few_integers(ways: list[Way], rows: Rows) -> bytearray:
    """Return the bytes of what `_fill_integers` would give, for so few rows that a plain loop is quicker."""
    integers = array("q")
    for name, indexes, steps_per_unit, limit, steps_per_turn, is_float in ways:
        if steps_per_unit:
            for value in rows[name].tolist():
                if not -limit <= value <= limit:
                    value = math.copysign(limit, value)
                steps = round(value * steps_per_unit)
                integers.append(steps % steps_per_turn if steps_per_turn else steps)
        elif is_float:
            integers.frombytes(rows[name].tobytes())
        elif indexes is None:
            integers.fromlist(rows[name].tolist())
        else:
            integers.fromlist([indexes[member] for member in rows[name].tolist()])
    return bytearray(integers)


def _grid(field: Float) -> Grid:
    if field.wrap is None:
        return Grid(field.precision, 0)
    # The step is adjusted so that a whole number of them make one turn.
    steps_per_turn = max(1, round(min(field.wrap / field.precision, _STEPS_PER_TURN_MAX)))
    return Grid(field.wrap / steps_per_turn, steps_per_turn)


def _wrap(numbers: Column, steps_per_turn: int) -> None:
    """Take the numbers modulo one turn, in place. Dividing is slow, so do it only for those that need it."""
    # Seen as unsigned, a negative number is huge, so one comparison tests both ends.
    outside = (numbers.view(np.uint64) >= steps_per_turn).nonzero()[0]
    if len(outside):
        numbers[outside] %= steps_per_turn


def _times_huge_step(numbers: Column, step: float) -> Column:
    """Multiply, and give the largest float where the product would be infinite."""
    with np.errstate(over="ignore"):
        floats: Column = np.nan_to_num(numbers * step)
    return floats
