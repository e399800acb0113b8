"""What only an entity's owner gets: its owner-only fields, and exact floats to predict from.

These values cannot go in the section that everybody shares. There are few of them, so they are sent as they
are, in private rows: [table, id, value, value, ...] for each entity that the player owns.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from truetick import shapes
from truetick.codec.section import DECODED_BYTES_MAX
from truetick.codec.snapshot import check_settings
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.rules.schema import Schema
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.blend import Update
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field, Float, Number, Rows
from truetick.world.rows import join, positions, take
from truetick.world.timer_field import Timer

PrivateRow: TypeAlias = tuple[Any, ...]
RowsByOwner: TypeAlias = dict[int, list[PrivateRow]]
Fields: TypeAlias = dict[str, Field[Any]]

_FIRST_VALUE = 2  # Where the values begin in a private row, after the table and the id.


def _private_fields(kind: type[Entity]) -> Fields:
    fields = {}
    for name, field in kind._fields.items():
        # Prediction must start from the server's own floats, or it would stray by the rounding.
        needs_exact = kind._predicted == "owner" and field.visible == "all" and isinstance(field, Float)
        if field.visible == "owner" or needs_exact:
            fields[name] = field
    return fields


def _within_bounds(despawned: Rows, fields: Fields) -> Rows:
    """A game may push a column past its bounds and then despawn those rows, as with hit points below 0.

    Nothing checks the values of what is despawned, and a client would take such a one for bad data.
    """
    rows = dict(despawned)
    for name, field in fields.items():
        if isinstance(field, Number) and (field.min is not None or field.max is not None):
            rows[name] = np.clip(rows[name], field.min, field.max)
    return rows


def _add_rows(index: int, fields: Fields, rows: Rows, by_owner: RowsByOwner) -> None:
    """Add a private row for each of one table's entities that has an owner."""
    owned = rows["owner"].nonzero()[0]
    if len(owned) < len(rows["owner"]):
        rows = take(_private_columns(rows, fields), owned)
    columns = [[index] * len(rows["id"]), rows["id"].tolist()]
    for name, field in fields.items():
        if isinstance(field, Number):
            columns.append(rows[name].tolist())
        else:
            columns.append(list(map(field.to_plain, rows[name])))
    for owner, row in zip(rows["owner"].tolist(), zip(*columns, strict=True), strict=True):
        by_owner.setdefault(owner, []).append(row)


class PrivateCodec:
    """Makes private rows on the server, and merges them into a snapshot on a client.

    It remembers nothing from one snapshot to the next.
    """

    __slots__ = (
        "_field_count",
        "_fields",
        "_has_owner_only",
        "_settings",
    )

    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        check_settings(schema, settings, ["owner"])
        self._settings = settings
        self._fields: dict[int, Fields] = {}  # By table, for those that have any.
        self._has_owner_only: set[int] = set()  # The tables with more to send than exact floats.
        for index, kind in enumerate(schema.entities):
            fields = _private_fields(kind)
            if fields:
                self._fields[index] = fields
            if any(field.visible == "owner" for field in fields.values()):
                self._has_owner_only.add(index)
        self._field_count = sum(map(len, self._fields.values()))

    @twinned()
    def encode(self, updates: Sequence[Update | None]) -> RowsByOwner:
        """Return the private rows of each owner."""
        by_owner: RowsByOwner = {}
        for index, fields in self._fields.items():
            update = updates[index]
            if update is None:
                continue
            rows, _, ends = update
            if ends and index in self._has_owner_only:
                # A despawned entity is still drawn until its end, so its owner needs its values too.
                despawned = take(ends, (positions(rows["id"], ends["id"]) < 0).nonzero()[0])
                rows = join([_private_columns(rows, fields), _within_bounds(despawned, fields)])
            _add_rows(index, fields, rows, by_owner)
        return by_owner

    def merge(self, tables: list[Update], before: list[Update] | None, private: Sequence[Any]) -> None:
        """Put a client's private rows into `tables`. Raises Malformed.

        `before` is what this made of the last snapshot's tables. Other people's owner-only fields are given
        the default, which a client's world refuses to show.
        """
        sent = self._by_table_and_id(private)
        for index, fields in self._fields.items():
            public, starts, ends = tables[index]
            own = self._own_rows(fields, sent.get(index, {}))
            found_at = positions(public["id"], own["id"])
            is_present = found_at >= 0
            own_rows = found_at[is_present]
            rows = dict(public)
            for name, field in fields.items():
                if name in public:
                    rows[name] = public[name].copy()  # The decoder still needs the rounded values.
                else:
                    rows[name] = self._defaults(field, len(public["id"]))
                rows[name][own_rows] = own[name][is_present]
            old = before[index].rows if before else rows
            if starts is not None:
                starts = self._completed(starts, fields, fallback=old, preferred=own)
            if ends is not None:
                ends = self._completed(ends, fields, fallback=own, preferred=old)
            tables[index] = Update(rows, starts, ends)

    def _by_table_and_id(self, private: Sequence[Any]) -> dict[int, dict[int, PrivateRow]]:
        """Check all of each row but its values. Of two rows for one entity, the later is kept."""
        if type(private) not in (tuple, list):
            raise Malformed(f"private rows must be an array, not {brief(private)}")
        sent: dict[int, dict[int, PrivateRow]] = {}
        for row in private:
            if type(row) is not tuple or not row or type(row[0]) is not int or row[0] not in self._fields:
                raise Malformed(f"a private row must begin with a table that has some, not {brief(row)}")
            index = row[0]
            shapes.array(row, "a private row", _FIRST_VALUE + len(self._fields[index]))
            entity = shapes.integer(row[1], "a private row's id", 1)
            sent.setdefault(index, {})[entity] = row
        return sent

    def _own_rows(self, fields: Fields, sent: Mapping[int, PrivateRow]) -> Rows:
        """Turn one table's private rows into columns, in order of id."""
        ids = sorted(sent)
        own = {"id": np.array(ids, np.int64)}
        for place, (name, field) in enumerate(fields.items(), start=_FIRST_VALUE):
            column = self._defaults(field, len(ids))
            for row, entity in enumerate(ids):
                plain = sent[entity][place]
                if isinstance(field, Array):
                    column[row] = field.grid_from_plain(plain, column.shape[1:])
                elif isinstance(field, Timer):
                    column[row] = field.end_from_plain(plain)
                else:
                    column[row] = field.from_plain(plain)
            own[name] = column
        return own

    def _defaults(self, field: Field[Any], count: int) -> Column:
        """Return a column of the field's default. Each private field gets an equal share of the limit."""
        shape = (count, *field.shape(self._settings))
        if math.prod(shape) * field.dtype.itemsize * self._field_count > DECODED_BYTES_MAX:
            raise Malformed(f"{field.label} is too large")
        column = np.empty(shape, field.dtype)
        column.fill(field.default)
        return column

    def _completed(self, marks: Rows, fields: Fields, *, fallback: Rows, preferred: Rows) -> Rows:
        """Return marks with the owner-only fields, which they are sent without, borrowed from a snapshot."""
        missing = {}
        for name, field in fields.items():
            if name not in marks:
                missing[name] = self._defaults(field, len(marks["id"]))
        if not missing:
            return marks
        for source in (fallback, preferred):
            found_at = positions(source["id"], marks["id"])
            is_found = found_at >= 0
            for name, column in missing.items():
                column[is_found] = source[name][found_at[is_found]]
        return marks | missing


def _private_columns(rows: Rows, fields: Fields) -> Rows:
    return {name: rows[name] for name in ("id", "owner", *fields)}
