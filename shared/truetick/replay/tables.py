"""A moment as rows of plain values, for printing and exporting."""

import enum
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from truetick.errors import TruetickError
from truetick.replay.moment import Moment
from truetick.rules.schema import Schema
from truetick.text import suggest
from truetick.world.message import Message


def plain(value: Any) -> Any:
    """What JSON can carry: a member's name, lists for tuples and grids, and hex for bytes."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return f"0x{value.hex()}" if isinstance(value, bytes) else value


def values_of(message: Message) -> dict[str, Any]:
    return {name: plain(value) for name, value in vars(message).items()}


def headings(schema: Schema) -> dict[str, list[str]]:
    """Each table's columns: the kinds, the players, their inputs, and each type of event and command."""
    tables = {kind.__name__: list(kind._columns) for kind in schema.entities}
    tables["players"] = ["player", "name", "connected"]
    tables["inputs"] = after(["player"], schema.input._fields)
    for event in schema.events:
        tables[unused(event.__name__, tables)] = list(event._fields)
    for command in schema.commands:
        tables[unused(command.__name__, tables)] = after(["player"], command._fields)
    return tables


def unused(name: str, taken: Container[str]) -> str:
    """A name of the game's that would clash with ours gets an underscore first, as no field may."""
    return f"_{name}" if name in taken else name


def after(ours: list[str], names: Iterable[str]) -> list[str]:
    return [*ours, *(unused(name, ours) for name in names)]


def chosen(schema: Schema, names: Sequence[str]) -> dict[str, list[str]]:
    """The headings of those tables, or with no names of all."""
    tables = headings(schema)
    for name in names:
        if name not in tables:
            raise TruetickError(f"the game has no kind {name!r}. {suggest(name, tables)}")
    return {name: columns for name, columns in tables.items() if name in names or not names}


class Tables:
    def __init__(self, schema: Schema, names: Sequence[str] = (), ids: Sequence[int] = ()) -> None:
        """With `ids`, only those entities, and no other table unless it is named."""
        self.headings = chosen(schema, names)
        self._ids = list(ids)
        sources = (*schema.entities, "players", "inputs", *schema.events, *schema.commands)
        self._sources: dict[str, Any] = dict(zip(headings(schema), sources, strict=True))
        if ids and not names:
            self.headings = dict(list(self.headings.items())[: len(schema.entities)])

    def is_of_happenings(self, name: str) -> bool:
        return isinstance(source := self._sources[name], type) and issubclass(source, Message)

    def rows(self, moment: Moment, name: str) -> Iterator[Sequence[Any]]:
        source, schema = self._sources[name], moment._schema
        if source in schema.entities:
            rows = moment._snapshot.tables[schema.entities.index(source)].rows
            wanted = np.isin(rows["id"], self._ids) if self._ids else slice(None)
            columns = [rows[field][wanted] for field in self.headings[name]]
            lists = [list(map(plain, c)) if c.dtype == object else c.tolist() for c in columns]
            yield from zip(*lists, strict=True)
        elif source == "players":
            yield from ((player, one.name, one.connected) for player, one in moment._snapshot.players.items())
        elif source == "inputs":
            yield from ((player, *values_of(held).values()) for player, held in moment.inputs.items())
        elif source in schema.events:
            yield from (list(values_of(event).values()) for event in moment.events if type(event) is source)
        else:
            yield from (
                (player, *values_of(sent).values())
                for player, sent in moment.commands
                if type(sent) is source
            )
