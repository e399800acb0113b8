"""Turns the parts of a prediction's state into plain data and back.

A client saves that state every few seconds, so that its frames can be drawn again from there. What is loaded
has come from a stranger's client, so each loader raises `Malformed` for whatever no client would have saved.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from truetick import shapes
from truetick.codec.snapshot import TimedEvent
from truetick.errors import Malformed
from truetick.rules.schema import Schema
from truetick.simulation.saving import load_column, save_column
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows

_ID_BYTES = 8
_FLOAT_MAX = 1e150  # So that sums and products of two stay finite.


def save_numbers(column: Column, dtype: type) -> bytes:
    return column.astype(dtype).tobytes()


def load_numbers(plain: object, dtype: type, count: int | None = None) -> Column:
    """Load a column of `np.int64` or of `np.float64`. With a `count`, it must be of that length."""
    data = shapes.binary(plain, "a column")
    if len(data) % _ID_BYTES or count not in (None, len(data) // _ID_BYTES):
        raise Malformed("a column has the wrong length")
    column: Column = np.frombuffer(data, dtype).copy()
    _check_floats(column)
    return column


def load_float(plain: object, what: str, least: float = -_FLOAT_MAX) -> float:
    return float(shapes.number(plain, what, least, _FLOAT_MAX))


def _check_floats(column: Column) -> None:
    if column.dtype.kind == "f" and not (np.abs(column) <= _FLOAT_MAX).all():
        raise Malformed("a column has a number that is too large, or is no number")


def save_rows(kind: type[Entity], rows: Rows) -> dict[str, bytes]:
    return {name: save_column(kind._columns[name], column) for name, column in rows.items()}


def load_rows(kind: type[Entity], plain: object, settings: Mapping[str, Any]) -> Rows:
    """Load rows that have each field of the kind that a client gets."""
    fields = {name: field for name, field in kind._columns.items() if field.visible != "server"}
    parts = shapes.mapping(plain, f"the rows of {kind.__name__}", *fields)
    count = len(shapes.binary(parts["id"], "a column")) // _ID_BYTES
    rows = {}
    for name, field in fields.items():
        rows[name] = load_column(field, shapes.binary(parts[name], field.label), count, settings)
        _check_floats(rows[name])
    return rows


def save_events(events: Iterable[TimedEvent], schema: Schema) -> list[Any]:
    return [
        (tick, schema.events.index(type(event)), event._to_plain(), in_control)
        for tick, event, in_control in events
    ]


def load_events(plain: object, schema: Schema) -> list[TimedEvent]:
    events = []
    for entry in shapes.array(plain, "the events"):
        tick, type_index, values, in_control = shapes.array(entry, "an event", 4)
        shapes.integer(tick, "an event's tick")
        shapes.integer(type_index, "an event's type", most=len(schema.events) - 1)
        shapes.boolean(in_control, "whether control emitted an event")
        events.append(TimedEvent(tick, schema.events[type_index]._from_plain(values), in_control))
    return events
