"""The values that one field had over a range of ticks, gathered into arrays."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError, TruetickError
from truetick.replay.moment import kind_named
from truetick.replay.tables import plain
from truetick.rules.schema import Schema
from truetick.simulation.simulation import Simulation
from truetick.text import suggest
from truetick.world.arrow import arrow_column, as_pandas, as_polars, pyarrow
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.message import unknown_field
from truetick.world.timer_field import with_seconds

HISTORY_BYTES_MAX = 2**30  # Over: an error that asks for less.
_ARRAY_BYTES = 128  # What numpy takes for an array, besides its cells.
_INPUTS_PREFIX = "inputs."
_INPUT_COLUMN = "_held"  # No field may begin with an underscore, so this cannot clash with one.


class History(NamedTuple):
    """One field's values over time, as `Recording.history` returns them.

    The three arrays have one length, with an entry for each entity on each tick that it was alive, in order
    of tick. So a mask over one picks from the others:

        ticks, ids, hp = recording.history("Ship.hp")
        print(ticks[hp < 0], ids[hp < 0])  # When a ship's hp was negative, and which ship it was.
    """

    ticks: Column
    ids: Column
    values: Column

    def to_pandas(self) -> Any:
        """Return a data frame with the columns `tick`, `id` and `value`."""
        return as_pandas(self._arrow_table())

    def to_polars(self) -> Any:
        """Likewise for polars. Either library would take a history itself for a plain tuple."""
        return as_polars(self._arrow_table())

    def _arrow_table(self) -> Any:
        values = self.values
        if values.dtype == object:
            column = pyarrow().array(list(map(_arrow_value, values)))
        else:
            column = arrow_column(None, values)
        return pyarrow().table({"tick": self.ticks, "id": self.ids, "value": column})


def _arrow_value(value: object) -> str:
    """A history does not know its field, so what is neither a number nor text is given as JSON."""
    shown = plain(value)
    return shown if isinstance(shown, str) else json.dumps(shown)


def field_named(schema: Schema, label: str) -> tuple[type[Entity], str]:
    """Return the kind and the field's name for a label such as "Ship.hp"."""
    kind_name, dot, name = label.partition(".")
    if not dot:
        labels = [f"{kind.__name__}.{field}" for kind in schema.entities for field in kind._fields]
        with_that_name = [one for one in labels if one.endswith(f".{label}")]
        advice = suggest(label, with_that_name or labels)
        raise GameError(f"A field is written Kind.field, not {label!r}. {advice}")
    kind = kind_named(schema.entities, kind_name)
    if name not in kind._columns:
        raise GameError(f"{kind_name} has no field {name!r}. {suggest(name, kind._columns)}")
    return kind, name


def _source_of(schema: Schema, label: str) -> tuple[str, Callable[[Simulation], Rows]]:
    """Return the name of a column, and a function that gives the rows which have that column.

    An input is presented as a table with a row for each player, so that it can be filtered like a kind.
    """
    if not label.startswith(_INPUTS_PREFIX):
        kind, name = field_named(schema, label)

        def entity_rows(simulation: Simulation) -> Rows:
            state = simulation.state
            return with_seconds(kind, state.stores[kind].rows(), state.clock)

        return name, entity_rows

    name = label.removeprefix(_INPUTS_PREFIX)
    if name not in schema.input._fields:
        raise unknown_field(schema.input, name, schema.input._fields)

    def input_rows(simulation: Simulation) -> Rows:
        players = np.array(list(simulation.inputs), np.int64)
        return {"id": players, "owner": players, _INPUT_COLUMN: getattr(simulation.inputs[players], name)}

    return _INPUT_COLUMN, input_rows


class HistoryBuilder:
    """Copies one field out of a simulation after each tick, for `Recording.history`.

    It raises before what it holds can pass `HISTORY_BYTES_MAX` by more than one tick's values.
    """

    def __init__(self, schema: Schema, label: str, id: int | None, owner: int | None) -> None:
        self._label = label
        self._id = id
        self._owner = owner
        self._column, self._rows_of = _source_of(schema, label)
        self._pieces: list[tuple[Column, Column, Column]] = []  # The ticks, ids and values of each tick.
        self._size_bytes = 0

    def add(self, simulation: Simulation) -> None:
        rows = self._rows_of(simulation)
        chosen = np.ones(len(rows["id"]), bool) if self._id is None else rows["id"] == self._id
        if self._owner is not None:
            chosen &= rows["owner"] == self._owner
        ids = rows["id"][chosen]
        # The first piece is kept even if it is empty, because it gives an empty history its dtypes.
        if self._pieces and not len(ids):
            return
        ticks = np.full(len(ids), simulation.tick, np.int64)
        values = rows[self._column][chosen]
        self._pieces.append((ticks, ids, values))
        self._size_bytes += 3 * _ARRAY_BYTES + ticks.nbytes + ids.nbytes + values.nbytes
        if self._size_bytes > HISTORY_BYTES_MAX:
            raise TruetickError(f"the history of {self._label} is over 1 GiB: ask for one id, or fewer ticks")

    def finish(self) -> History | None:
        """Return the history, or None if no tick was added."""
        if not self._pieces:
            return None
        ticks, ids, values = zip(*self._pieces, strict=True)
        return History(np.concatenate(ticks), np.concatenate(ids), np.concatenate(values))
