"""Tables and their recent past as plain data, for keyframes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truetick.packing import pack, unpack
from truetick.world.blend import TICK, MarkLog, Update
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.rewind import Past, Rewind
from truetick.world.state import Player


def load_rows(kind: type[Entity], parts: Sequence[bytes], settings: Mapping[str, Any]) -> Rows:
    """From each column's canonical bytes. Marks have one column more."""
    fields = dict(kind._columns)
    if len(parts) > len(fields):
        fields[TICK] = fields["id"]
    rows, count = {}, len(parts[0]) // 8
    for (name, field), part in zip(fields.items(), parts, strict=True):
        if field.dtype == object:
            column = np.fromiter(map(field.from_plain, unpack(part)), object)
        else:
            column = np.frombuffer(part, field.dtype).copy()
        rows[name] = column.reshape(count, *field.shape(settings))
    return rows


def load_players(saved: Sequence[Any]) -> dict[int, Player]:
    return {int(player): Player(str(name), bool(connected)) for player, name, connected in saved}


def save_rows(kind: type[Entity], rows: Rows | None) -> list[bytes] | None:
    if rows is None:
        return None
    return [
        pack(list(map(kind._columns[name].to_plain, column.tolist())))
        if column.dtype == object
        else column.tobytes()
        for name, column in rows.items()
    ]


def save_rewind(rewind: Rewind) -> dict[str, Any]:
    def tables(updates: Sequence[Sequence[Rows | None]]) -> list[Any]:
        return [
            [save_rows(kind, rows) for rows in parts]
            for kind, parts in zip(rewind.kinds, updates, strict=True)
        ]

    return {
        "history": [(past.tick, tables(past.tables)) for past in rewind.history],
        "marks": tables([log.peek({})[1:] for log in rewind.logs]),
    }


def load_rewind(rewind: Rewind, saved: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    def tables(packed: Sequence[Any]) -> list[Any]:
        pairs = zip(rewind.kinds, packed, strict=True)
        return [[parts and load_rows(kind, parts, settings) for parts in table] for kind, table in pairs]

    rewind.history.extend(
        Past(tick, [Update(*parts) for parts in tables(past)]) for tick, past in saved["history"]
    )
    rewind.logs = [MarkLog(*marks) for marks in tables(saved["marks"])]
