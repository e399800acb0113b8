"""Carries a saved world and tick records over to rules whose fields have changed.

Everything is matched by name. What the rules have gained takes its default, and what they have lost goes.
"""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from truetick.errors import GameError, TruetickError
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord
from truetick.simulation.saving import load_rows, save_rows
from truetick.world.blend import TICK
from truetick.world.entity import Entity
from truetick.world.fields import Choice, Field
from truetick.world.message import Message
from truetick.world.store import default_rows


class Adapter:
    def __init__(
        self, old: Schema, old_settings: Mapping[str, Any], new: Schema, new_settings: Mapping[str, Any]
    ) -> None:
        self.is_needed = old.describe() != new.describe()
        self._old, self._new = old, new
        self._old_settings, self._new_settings = old_settings, new_settings
        self._old_kinds = {kind.__name__: kind for kind in old.entities}
        self._commands = {command.__name__: place for place, command in enumerate(new.commands)}

    def saved(self, saved: dict[str, Any]) -> dict[str, Any]:
        """What `Simulation.save` gave under the old rules, as the new would have saved it."""
        resized = self._old_settings != self._new_settings
        if not self.is_needed and not resized:
            return saved
        tables = dict(zip(self._old_kinds, saved["tables"], strict=True))
        return saved | {
            "tables": [self._table(kind, tables.get(kind.__name__)) for kind in self._new.entities],
            "inputs": [(player, self._codes(codes)) for player, codes in saved["inputs"]],
            "events": () if self.is_needed else saved["events"],
            "rewind": self._rewind(saved["rewind"]),
        }

    def record(self, record: TickRecord) -> TickRecord:
        if not self.is_needed:
            return record
        commands = []
        for player, number, kind, values in record.commands:
            old = self._old.commands[kind]
            if (place := self._commands.get(old.__name__)) is not None:
                command = converted(old._from_plain(values), self._new.commands[place])
                commands.append((player, number, place, command._to_plain()))
        inputs = tuple((player, self._codes(codes)) for player, codes in record.inputs)
        return record._replace(inputs=inputs, commands=tuple(commands))

    def _codes(self, codes: Codes) -> Codes:
        self._old.input._check_codes(codes)
        adapted: Codes = converted(self._old.input._from_codes(codes), self._new.input)._codes()
        return adapted

    def _table(self, kind: type[Entity], parts: Sequence[bytes] | None) -> list[bytes] | None:
        old = load_rows(self._old_kinds[kind.__name__], parts, self._old_settings) if parts else {}
        rows = default_rows(kind, kind._columns, len(old.get("id", ())), self._new_settings)
        for name in rows.keys() & old.keys():
            field, column = kind._columns[name], old[name]
            try:
                if column.shape != rows[name].shape:
                    raise field.wrong(f"the shape {rows[name].shape[1:]}", column.shape[1:])
                if column.dtype == object:
                    column = np.fromiter((_value(value, field) for value in column), object, len(column))
                field.fill(rows[name], column)
            except GameError as error:
                raise _unfit(error) from None
        return save_rows(kind, rows | ({TICK: old[TICK]} if TICK in old else {}))

    def _rewind(self, saved: Mapping[str, Any] | None) -> dict[str, Any] | None:
        """None, which starts the past anew, if a kind has only now begun to rewind."""
        had = [name for name, kind in self._old_kinds.items() if kind._rewind]
        kinds = [kind for kind in self._new.entities if kind._rewind]
        if saved is None or any(kind.__name__ not in had for kind in kinds):
            return None

        def tables(old: Sequence[Any]) -> list[Any]:
            return [
                [parts and self._table(kind, parts) for parts in old[had.index(kind.__name__)]]
                for kind in kinds
            ]

        return {
            "history": [(tick, tables(past)) for tick, past in saved["history"]],
            "marks": tables(saved["marks"]),
        }


def _value(value: Any, field: Field[Any]) -> Any:
    if isinstance(value, enum.Enum):
        return (
            field.choices.__members__.get(value.name, value.name) if isinstance(field, Choice) else value.name
        )
    return value


def converted(old: Message, kind: type[Message]) -> Any:
    """The same input or command in another version of its class."""
    try:
        return kind(
            **{name: _value(v, kind._fields[name]) for name, v in vars(old).items() if name in kind._fields}
        )
    except GameError as error:
        raise _unfit(error) from None


def _unfit(error: GameError) -> TruetickError:
    return TruetickError(f"a value from before does not fit today's rules: {error}")
