"""What only an entity's owner gets: its owner-only fields, and exact floats to predict from."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truetick.codec.section import DECODED_BYTES_MAX
from truetick.rules.schema import Schema
from truetick.world.blend import Update, join, take
from truetick.world.entity import Entity
from truetick.world.fields import Array, Choice, Field, Float, Rows
from truetick.world.store import positions


def _private_fields(kind: type[Entity]) -> dict[str, Field[Any]]:
    exact = kind._predicted == "owner"
    return {
        name: field
        for name, field in kind._fields.items()
        if field.visible == "owner" or (exact and field.visible == "all" and isinstance(field, Float))
    }


class PrivateCodec:
    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        every = enumerate(map(_private_fields, schema.entities))
        self._fields = {index: fields for index, fields in every if fields}
        self._count = sum(map(len, self._fields.values()))

    def encode(self, updates: Sequence[Update | None]) -> dict[int, list[tuple[Any, ...]]]:
        """For each owner, a row for each entity: its kind, its id, and its private values."""
        by_owner: dict[int, list[tuple[Any, ...]]] = {}
        for index, fields in self._fields.items():
            if (update := updates[index]) is None:
                continue
            rows, _, ends = update
            if ends and any(field.visible == "owner" for field in fields.values()):
                departed = take(ends, (positions(rows["id"], ends["id"]) < 0).nonzero()[0])
                rows = join([{name: rows[name] for name in ("id", "owner", *fields)}, departed])
            if np.count_nonzero(rows["owner"]) < len(rows["owner"]):
                rows = take(
                    {name: rows[name] for name in ("id", "owner", *fields)}, rows["owner"].nonzero()[0]
                )
            columns = [[index] * len(rows["id"]), rows["id"].tolist()]
            for name, field in fields.items():
                special = isinstance(field, (Array, Choice))
                columns.append(list(map(field.to_plain, rows[name])) if special else rows[name].tolist())
            for owner, row in zip(rows["owner"].tolist(), zip(*columns, strict=True), strict=True):
                by_owner.setdefault(owner, []).append(row)
        return by_owner

    def merge(self, tables: list[Update], before: list[Update] | None, private: Sequence[Any]) -> None:
        """Put a client's private rows into `tables`. Other people's owner-only fields hold the default."""
        for index, fields in self._fields.items():
            rows, starts, ends = tables[index]
            sent = sorted({row[1]: row for row in private if row[0] == index}.items())
            own = {"id": np.array([entity_id for entity_id, _ in sent], np.int64)}
            at, rows = positions(rows["id"], own["id"]), dict(rows)
            for place, (name, field) in enumerate(fields.items(), start=2):
                column = own[name] = self._defaults(field, own)
                for row, (_, values) in enumerate(sent):
                    value = field.from_plain(values[place])
                    column[row] = value.reshape(column.shape[1:]) if column.ndim > 1 else value
                rows[name] = rows[name].copy() if name in rows else self._defaults(field, rows)
                rows[name][at[at >= 0]] = column[at >= 0]
            old = before[index].rows if before else rows
            tables[index] = Update(
                rows, self._complete(starts, fields, old, own), self._complete(ends, fields, own, old)
            )

    def _defaults(self, field: Field[Any], rows: Rows) -> Any:
        shape = (len(rows["id"]), *field.shape(self._settings))
        if math.prod(shape) * field.dtype.itemsize * self._count > DECODED_BYTES_MAX:
            raise ValueError(f"{field.label} is too large")
        column = np.empty(shape, field.dtype)
        column.fill(field.default)
        return column

    def _complete(self, marks: Rows | None, fields: dict[str, Field[Any]], *sources: Rows) -> Rows | None:
        """Marks are public, so they borrow owner-only values from a snapshot. The last source wins."""
        if marks is None:
            return None
        missing = {name: self._defaults(field, marks) for name, field in fields.items() if name not in marks}
        for source in sources if missing else ():
            at = positions(source["id"], marks["id"])
            for name, column in missing.items():
                column[at >= 0] = source[name][at[at >= 0]]
        return marks | missing
