"""A moment as rows of plain values, for printing and exporting."""

import enum
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from truetick.errors import TruetickError
from truetick.replay.moment import Moment
from truetick.rules.schema import Schema
from truetick.text import brief, suggest
from truetick.world.containers.dict_value import DictValue
from truetick.world.containers.list_value import ListValue
from truetick.world.entity import Entity
from truetick.world.fields import Column, Value
from truetick.world.message import Message

_LOADED = (
    ".loaded"  # The end of the name of a table of loads. No class of the game's can have a dot in its name.
)


def plain(value: Any) -> Any:
    """Return the value as JSON can carry it: a member's name, lists for tuples and grids, hex for bytes."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Entity):
        return value.id
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, ListValue):
        return [plain(item) for item in value._stored()]
    if isinstance(value, DictValue):
        # JSON's keys are text. A Value may be 1 or "1", or a tuple, so it is spelt as in Python.
        key_of = repr if isinstance(value._field.key, Value) else plain
        return {key_of(key): plain(item) for key, item in value._stored().items()}
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    return value


def brief_value(value: Any) -> str:
    """Return a plain value for a sentence: a float with few digits, and anything long cut short."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return brief(value)


def values_of(message: Message) -> dict[str, Any]:
    """Return the plain value of each field of an input, an event or a command."""
    return {name: plain(vars(message)[name]) for name in message._fields}


def without_clash(name: str, taken: Container[str]) -> str:
    """Return one of the game's names, with an underscore first if a table or column of ours has it too.

    No field may begin with an underscore, so the new name cannot clash in its turn.
    """
    return f"_{name}" if name in taken else name


def join_headings(ours: list[str], fields: Iterable[str]) -> list[str]:
    """Return the headings of a table that has some columns of ours, and then the game's fields."""
    return ours + [without_clash(name, ours) for name in fields]


class Tables:
    """Lays out any moment of one game as tables, for `truetick state` and `truetick export`.

    There is a table for each kind of entity, one of the players, one of their inputs, and one for each type
    of event and command. Last, each saved kind has one of the values that were loaded. `headings` has the
    columns of those that were chosen, by name, in that order.
    """

    def __init__(self, schema: Schema, names: Sequence[str] = (), ids: Sequence[int] = ()) -> None:
        """Choose the tables with those `names`, or with no names all of them.

        With `ids`, only those entities have rows, and a table of anything else is left out unless named.
        """
        every_table = _all_headings(schema)
        for name in names:
            if name not in every_table:
                raise TruetickError(f"the game has no kind {name!r}. {suggest(name, every_table)}")
        if names:
            chosen = [name for name in every_table if name in names]
        elif ids:
            chosen = list(every_table)[: len(schema.entities)]
        else:
            chosen = list(every_table)
        self.headings = {name: every_table[name] for name in chosen}
        self._ids = list(ids)
        # What each table lists: a class of the game's, or else "players" or "inputs".
        sources = (
            *schema.entities,
            "players",
            "inputs",
            *schema.events,
            *schema.commands,
            *schema.saved_kinds,
        )
        self._sources: dict[str, Any] = dict(zip(every_table, sources, strict=True))

    def source_of(self, name: str) -> Any:
        return self._sources[name]

    def is_of_entities(self, name: str) -> bool:
        source = self._sources[name]
        return isinstance(source, type) and issubclass(source, Entity) and not name.endswith(_LOADED)

    def entity_columns(self, moment: Moment, name: str) -> list[Column]:
        """Return a column for each heading of a kind's table."""
        rows = moment._shown_rows(self._sources[name])
        wanted = np.isin(rows["id"], self._ids) if self._ids else slice(None)
        return [rows[field][wanted] for field in self.headings[name]]

    def holds_messages(self, name: str) -> bool:
        """Return whether that table is of events, commands or loads, which exist on one tick only."""
        if name.endswith(_LOADED):
            return True
        source = self._sources[name]
        return isinstance(source, type) and issubclass(source, Message)

    def rows(self, moment: Moment, name: str) -> Iterator[Sequence[Any]]:
        """Yield the rows of that table, each with a plain value for each heading."""
        source = self._sources[name]
        schema = moment._schema
        if name.endswith(_LOADED):
            for player, loaded in moment.loads.items():
                if source.__name__ in loaded:
                    yield player, *map(plain, loaded[source.__name__].values())
        elif source in schema.entities:
            yield from self._entity_rows(moment, name)
        elif source == "players":
            for player, entry in moment._snapshot.players.items():
                yield player, entry.name, entry.connected
        elif source == "inputs":
            for player, held in moment.inputs.items():
                yield player, *values_of(held).values()
        else:
            for _, row in self.timed_rows(moment, name):
                yield row

    def timed_rows(self, moment: Moment, name: str) -> Iterator[tuple[int, Sequence[Any]]]:
        """Yield each row with its tick. A stored snapshot has earlier ticks' events and commands too."""
        source = self._sources[name]
        if source in moment._schema.events:
            for tick, event, _ in moment._events:
                if type(event) is source:
                    yield tick, list(values_of(event).values())
        elif source in moment._schema.commands:
            for tick, player, command in moment._timed_commands():
                if type(command) is source:
                    yield tick, (player, *values_of(command).values())
        else:
            for row in self.rows(moment, name):
                yield moment.tick, row

    def _entity_rows(self, moment: Moment, name: str) -> Iterator[Sequence[Any]]:
        """Convert whole columns, which is much quicker than cell by cell, and then turn them into rows."""
        columns = []
        for column in self.entity_columns(moment, name):
            if column.dtype == object:
                columns.append(list(map(plain, column)))
            else:
                columns.append(column.tolist())
        return zip(*columns, strict=True)


def _all_headings(schema: Schema) -> dict[str, list[str]]:
    tables = {kind.__name__: list(kind._columns) for kind in schema.entities}
    tables["players"] = ["player", "name", "connected"]
    tables["inputs"] = join_headings(["player"], schema.input._fields)
    for event in schema.events:
        tables[without_clash(event.__name__, tables)] = list(event._fields)
    for command in schema.commands:
        tables[without_clash(command.__name__, tables)] = join_headings(["player"], command._fields)
    for kind in schema.saved_kinds:
        tables[kind.__name__ + _LOADED] = join_headings(["player"], kind._fields)
    return tables
