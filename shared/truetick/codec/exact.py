"""What an agent is shown of a tick, as plain data: whole columns, with nothing rounded.

A column that is as it was last time is left out, so each end remembers the last, for one connection.
"""

from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from truetick import shapes
from truetick.codec.private import Fields
from truetick.codec.snapshot import check_settings
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.rules.schema import Schema
from truetick.simulation.outlook import Shown
from truetick.simulation.saving import (
    check_column,
    count_of_rows,
    load_column,
    load_players,
    save_column,
    save_players,
)
from truetick.world.entity import Entity
from truetick.world.fields import Float, Rows
from truetick.world.message import Event
from truetick.world.state import Player


def _sent_columns(kind: type[Entity]) -> Fields:
    return {name: field for name, field in kind._columns.items() if field.visible != "server"}


@twinned(save_column=save_column)
def _changed_columns(fields: Fields, rows: Rows, sent: dict[str, bytes]) -> list[bytes | None]:
    """Each column's bytes, or None if they are those in `sent`, which this brings up to date."""
    columns: list[bytes | None] = []
    for name, field in fields.items():
        data = save_column(field, rows[name])
        columns.append(None if data == sent.get(name) else data)
        sent[name] = data
    return columns


@twinned(Float=Float)
def _updated_rows(fields: Fields, old: Rows, plain: object, settings: Mapping[str, Any]) -> Rows:
    """Undo `_changed_columns`. `old` is what this gave last time, and is empty at first."""
    columns = shapes.array(plain, "a table", len(fields))
    has_same_ids = columns[0] is None and bool(old)
    count = len(old["id"]) if has_same_ids else count_of_rows(columns[0], "a table")
    rows = {}
    for (name, field), data in zip(fields.items(), columns, strict=True):
        if data is not None:
            rows[name] = load_column(field, shapes.binary(data, field.label), count, settings)
            check_column(field, rows[name])
        elif old and len(old[name]) == count:
            rows[name] = old[name]
        else:
            raise Malformed(f"{field.label} is left out, but cannot be as it was")
    ids = rows["id"]
    if not has_same_ids and count and (ids[0] < 1 or np.count_nonzero(ids[1:] <= ids[:-1])):
        raise Malformed("ids must ascend, from 1")
    return rows


class ExactEncoder:
    """Encodes all that one connection is shown, in order."""

    def __init__(self, schema: Schema) -> None:
        self._event_types = schema.events
        self._fields = [_sent_columns(kind) for kind in schema.entities]
        self._sent: list[dict[str, bytes]] = [{} for _ in schema.entities]  # Each column, as last sent.
        self._sent_players: Mapping[int, Player] | None = None

    def encode(self, shown: Shown) -> tuple[Any, ...]:
        players = None
        if shown.players is not self._sent_players:  # The world replaces the mapping whenever it changes.
            self._sent_players = shown.players
            players = save_players(shown.players)
        tables = list(map(_changed_columns, self._fields, shown.tables, self._sent))
        events = [(self._event_types.index(type(event)), event._to_plain()) for event in shown.events]
        return shown.tick, tables, players, events, shown.events_lost, shown.born, shown.died


class ExactDecoder:
    """Undoes an `ExactEncoder`, and must be given all that it made. It raises Malformed for bad data."""

    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        check_settings(schema, settings, ["all", "owner"])
        self._event_types = schema.events
        self._settings = settings
        self._fields = [_sent_columns(kind) for kind in schema.entities]
        self._tables: list[Rows] = [{} for _ in schema.entities]
        self._players: Mapping[int, Player] = {}

    def decode(self, plain: object) -> Shown:
        tick, tables, players, events, lost, born, died = shapes.array(
            plain, "an outcome", len(Shown._fields)
        )
        shapes.array(tables, "the tables", len(self._fields))
        self._tables = list(map(_updated_rows, self._fields, self._tables, tables, repeat(self._settings)))
        if players is not None:
            self._players = load_players(players)
        return Shown(
            shapes.integer(tick, "a tick"),
            self._tables,
            self._players,
            [self._event(event) for event in shapes.array(events, "the events")],
            shapes.boolean(lost, "events lost"),
            _ids(born),
            _ids(died),
        )

    def _event(self, plain: object) -> Event:
        index, values = shapes.array(plain, "an event", 2)
        shapes.integer(index, "an event's type", 0, len(self._event_types) - 1)
        event: Event = self._event_types[index]._from_plain(values)
        return event


def _ids(plain: object) -> tuple[int, ...]:
    ids = shapes.array(plain, "a list of ids")
    for one in ids:
        shapes.integer(one, "an id")
    return ids
