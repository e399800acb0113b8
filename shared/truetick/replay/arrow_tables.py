"""Gathers one table of many moments into Arrow batches, for `Recording.table` and for Parquet."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truetick.replay.moment import Moment
from truetick.replay.tables import Tables, join_headings
from truetick.rules.schema import Schema
from truetick.world.arrow import arrow_column, column_of, pyarrow
from truetick.world.entity import Entity
from truetick.world.fields import Bool, Column, Field, Int, Text
from truetick.world.message import Message

BATCH_BYTES = 2**22  # Of memory, for all the rows that wait to become Arrow. Over: the largest batch is made.
_ARRAY_BYTES = 128  # What numpy takes for an array, besides its cells.


class ArrowBatcher:
    """Takes one table's rows from each moment that it is given. Its columns are those of `export`."""

    def __init__(self, tables: Tables, name: str, schema: Schema, settings: Any) -> None:
        self._tables = tables
        self._name = name
        self._source = tables.source_of(name)
        self._settings = settings
        self._is_entities = tables.is_of_entities(name)
        self._fields = [Int(), *_fields_of(self._source, schema, is_entities=self._is_entities)]
        self._headings = join_headings(["tick"], tables.headings[name])
        self._pieces: list[list[Column]] = []
        self.size_bytes = 0

    def add(self, moment: Moment) -> None:
        if self._is_entities:
            columns = self._tables.entity_columns(moment, self._name)
            piece = [np.full(len(columns[0]), moment.tick), *columns]
        else:
            piece = self._as_columns(self._rows_of(moment))
        if len(piece[0]):
            self._pieces.append(piece)
            self.size_bytes += sum(column.nbytes + _ARRAY_BYTES for column in piece)

    def take(self) -> Any:
        """Return an Arrow table of the rows so far, and begin afresh. With no rows it still has its types."""
        pieces = self._pieces or [self._as_columns([])]
        self._pieces = []
        self.size_bytes = 0
        columns = [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
        return pyarrow().table(list(map(arrow_column, self._fields, columns)), self._headings)

    def _rows_of(self, moment: Moment) -> list[tuple[Any, ...]]:
        source = self._source
        tick = moment.tick
        if source == "players":
            players = moment._snapshot.players
            return [(tick, player, entry.name, entry.connected) for player, entry in players.items()]
        if source == "inputs":
            return [(tick, player, *_values(held)) for player, held in moment.inputs.items()]
        if issubclass(source, Entity):
            loads = {player: kinds.get(source.__name__) for player, kinds in moment.loads.items()}
            return [
                (tick, player, *values.values()) for player, values in loads.items() if values is not None
            ]
        if source in moment._schema.events:
            return [(when, *_values(event)) for when, event, _ in moment._events if type(event) is source]
        commands = moment._timed_commands()
        return [
            (when, player, *_values(command)) for when, player, command in commands if type(command) is source
        ]

    def _as_columns(self, rows: Sequence[tuple[Any, ...]]) -> list[Column]:
        return [
            column_of(field, [row[place] for row in rows], self._settings)
            for place, field in enumerate(self._fields)
        ]


def fullest(batchers: Mapping[str, ArrowBatcher]) -> str | None:
    """The name of the table whose batch to take now, if any.

    They share one limit. With one each, a table that fills slowly would take more for a longer recording.
    """
    if sum(batcher.size_bytes for batcher in batchers.values()) < BATCH_BYTES:
        return None
    return max(batchers, key=lambda name: batchers[name].size_bytes)


def _values(message: Message) -> list[Any]:
    """As in a table, a Ref is its id."""
    return [vars(message)[name] for name in message._fields]


def _fields_of(source: Any, schema: Schema, *, is_entities: bool) -> list[Field[Any]]:
    if is_entities:
        return list(source._columns.values())
    if source == "players":
        return [Int(), Text(1), Bool()]
    if source == "inputs":
        source = schema.input
    player: list[Field[Any]] = [] if source in schema.events else [Int()]
    return [*player, *source._fields.values()]
