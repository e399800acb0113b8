"""Changes to the extras: the Text, Value and Array fields, which do not fit in one integer each.

They change rarely, so nothing is predicted. For a Text or a Value, the rows that changed are sent as pairs of
row and value. For an Array, the whole column's bytes are sent XORed with the old ones, which leaves zeros
wherever nothing changed, for zstd to remove.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from truetick import shapes
from truetick.codec.columns import check_finite_floats
from truetick.errors import Malformed
from truetick.world.array_field import Array
from truetick.world.fields import Column, Field, Value


def pack_extras(fields: Mapping[str, Field[Any]], new: list[Column], old: list[Column]) -> list[Any] | None:
    """Return each field's change, or None for one that has none. If no field has any, return None."""
    changes: list[Any] = []
    for field, new_column, old_column in zip(fields.values(), new, old, strict=True):
        if isinstance(field, Array):
            flipped = new_column.view(np.uint8) ^ old_column.view(np.uint8)
            changes.append(flipped.tobytes() if flipped.any() else None)
            continue
        pairs = []
        for row, (value, old_value) in enumerate(zip(new_column.tolist(), old_column.tolist(), strict=True)):
            # Compare by repr, because (1,) == (1.0,) == (True,).
            if value is not old_value and repr(value) != repr(old_value):
                pairs.append((row, field.to_plain(value)))
        changes.append(pairs or None)
    return changes if any(changes) else None


def unpack_extras(fields: Mapping[str, Field[Any]], packed: object, old: list[Column]) -> list[Column]:
    """Return the columns with the changes of `pack_extras` made. The old columns stay as they are."""
    if packed is None:
        return old
    changes = shapes.array(packed, "a table's extras", len(fields))
    new = []
    for field, change, column in zip(fields.values(), changes, old, strict=True):
        if change is None:
            new.append(column)
        elif isinstance(field, Array):
            new.append(_with_bits_flipped(field, column, change))
        else:
            new.append(_with_values_replaced(field, column, change))
    return new


def check_values_given(fields: Mapping[str, Field[Any]], columns: list[Column], rows: Column | slice) -> None:
    """Raise Malformed if one of those rows lacks a value. A new row holds None until a change sets it."""
    for field, column in zip(fields.values(), columns, strict=True):
        may_be_blank = isinstance(field, Array | Value)  # A Value may be None, and an Array starts as zeros.
        if not may_be_blank and None in column[rows].tolist():
            raise Malformed(f"a new row has no value for {field.label}")


def _with_bits_flipped(field: Array, old: Column, change: object) -> Column:
    flipped = shapes.binary(change, "an Array's change")
    if len(flipped) != old.nbytes:
        raise Malformed(f"the change to {field.label} must have {old.nbytes:,} bytes, not {len(flipped):,}")
    new_bytes = old.reshape(-1).view(np.uint8) ^ np.frombuffer(flipped, np.uint8)
    new: Column = new_bytes.view(old.dtype).reshape(old.shape)
    if new.dtype.kind == "f":
        check_finite_floats(new, field.label)
    return new


def _with_values_replaced(field: Field[Any], old: Column, change: object) -> Column:
    new = old.copy()
    last_row = len(new) - 1
    for pair in shapes.array(change, "a field's changes"):
        # Checked in line, because a sync has a pair for every row.
        if type(pair) is not tuple or len(pair) != 2:
            raise Malformed(f"a change to {field.label} must be a row and a value")
        row, value = pair
        if type(row) is not int or not 0 <= row <= last_row:
            raise Malformed(f"a change to {field.label} is for a row that is not there")
        new[row] = field.from_plain(value)
    return new
