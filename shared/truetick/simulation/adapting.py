"""Converts a saved world and tick records for rules whose fields have changed.

Everything is matched by name and `was=`. What the rules have gained takes its default, and what they have
lost goes.
"""

import enum
from dataclasses import replace
from typing import Any

import numpy as np

from truetick.errors import GameError, TruetickError
from truetick.rules.inputs import Codes
from truetick.rules.renames import under_new_names
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.newly_saved import with_saved_entities
from truetick.simulation.record import Load, TickRecord, load_values
from truetick.simulation.saving import PendingMarks, SavedRewind, SavedWorld, load_world
from truetick.world.blend import MARK_TICK, Update
from truetick.world.containers.container import Container, Contents
from truetick.world.entity import Entity
from truetick.world.fields import Choice, Field, Rows
from truetick.world.keywords import is_server_only
from truetick.world.message import Message
from truetick.world.rewind import Past
from truetick.world.riding import kinds_with_a_past
from truetick.world.rows import default_rows, plain_row
from truetick.world.timer_field import Clock, timers_of, with_seconds


class Adapter:
    """Converts data from an old schema and setup to new ones, for replay, resuming and reloading.

    It changes nothing where the two are the same. An old value that the new rules do not allow is the user's
    to put right, so that raises `TruetickError`.
    """

    def __init__(self, old: Schema, old_setup: Setup, new: Schema, new_setup: Setup) -> None:
        old = under_new_names(old, new)
        self.fields_differ = old.describe() != new.describe()
        # Where they are alike, old data is loaded straight into the new classes, such as the game's enums.
        self.old_schema = old if self.fields_differ else new
        self._new_schema = new
        self.old_settings = old_setup.settings
        self._new_settings = new_setup.settings
        self._old_rate = old_setup.tick_rate
        self._new_rate = new_setup.tick_rate
        self._old_kinds = {kind.__name__: kind for kind in self.old_schema.entities}
        self._new_command_types = {command.__name__: index for index, command in enumerate(new.commands)}

    def load(self, plain: object) -> SavedWorld:
        """Load an unpacked world that was saved under the old rules, as the new rules would have it.

        Raises `Malformed` if the old rules could not have saved it.
        """
        world = load_world(plain, self.old_schema, self.old_settings)
        # A setting can be the size of an Array, so other settings may mean other shapes.
        is_set_up_alike = self.old_settings == self._new_settings and self._old_rate == self._new_rate
        if not self.fields_differ and is_set_up_alike:
            return world
        old_names = [kind.__name__ for kind in self.old_schema.entities]
        old_tables = dict(zip(old_names, world.tables, strict=True))
        world = replace(
            world,
            tables=[
                self._world_rows(kind, old_tables.get(kind.__name__, {}), world.tick)
                for kind in self._new_schema.entities
            ],
            inputs={player: self.codes(codes) for player, codes in world.inputs.items()},
            events=[] if self.fields_differ else world.events,
            rewind=self._rewind(world.rewind, world.tick),
        )
        return with_saved_entities(world, self._new_schema, self._new_settings)

    def record(self, record: TickRecord) -> TickRecord:
        """Convert a record that the old rules could run.

        A command is dropped if the new rules lack it, or would not take it from that sender. So is a load of
        a kind that they do not save.
        """
        if record.loads:  # Even if no field differs, a setting may give an Array another shape.
            record = record._replace(loads=self._loads(record.loads))
        if not self.fields_differ:
            return record
        commands = []
        for player, number, old_type, values in record.commands:
            old_class = self.old_schema.commands[old_type]
            new_type = self._new_command_types.get(old_class.__name__)
            if new_type is None:
                continue
            new_class = self._new_schema.commands[new_type]
            if is_server_only(new_class) == is_server_only(old_class):
                command = converted(old_class._from_plain(values), new_class)
                commands.append((player, number, new_type, command._to_plain()))
        inputs = tuple((player, self.codes(codes)) for player, codes in record.inputs)
        return record._replace(inputs=inputs, commands=tuple(commands))

    def _loads(self, old_loads: tuple[Load, ...]) -> tuple[Load, ...]:
        loads = []
        for player, old_index, plain in old_loads:
            old_kind = self.old_schema.entities[old_index]
            for kind in self._new_schema.saved_kinds:
                if kind.__name__ == old_kind.__name__:
                    values = self._load_values(kind, old_kind, plain)
                    loads.append((player, self._new_schema.entities.index(kind), values))
        return tuple(loads)

    def _load_values(self, kind: type[Entity], old_kind: type[Entity], plain: tuple[Any, ...]) -> Any:
        """A load is converted as a table of one row, so that it changes just as the world does."""
        old_rows = default_rows(old_kind, old_kind._columns, 1, self.old_settings)
        old_rows = with_seconds(old_kind, old_rows, Clock())
        for name, value in load_values(old_kind, self.old_settings, plain).items():
            old_rows[name][0] = value
        return plain_row(kind, self._rows(kind, old_rows), 0)

    def codes(self, old_codes: Codes) -> Codes:
        old_input = self.old_schema.input._from_codes(old_codes)
        new_codes: Codes = converted(old_input, self._new_schema.input)._codes()
        return new_codes

    def _world_rows(self, kind: type[Entity], old: Rows, tick: int) -> Rows:
        """`_rows`, for a world on that tick. Each timer keeps the seconds that it has left."""
        old_kind = self._old_kinds.get(kind.__name__, kind)
        rows = self._rows(kind, with_seconds(old_kind, old, Clock(tick, self._old_rate)))
        for name in timers_of(kind):
            if name in old and name in timers_of(old_kind) and self._old_rate == self._new_rate:
                rows[name] = old[name]  # Even the end of one that has run out is part of the digest.
            else:
                rows[name] = Clock(tick, self._new_rate).end_column(rows[name])
        return rows

    def _rows(self, kind: type[Entity], old: Rows) -> Rows:
        """The old rows as columns of the new kind. `old` is empty for a kind that the old rules lacked.

        Timers are given and returned as seconds.
        """
        count = len(old.get("id", ()))
        rows = default_rows(kind, kind._columns, count, self._new_settings)
        rows = with_seconds(kind, rows, Clock())
        for name, field in kind._columns.items():
            if name not in old:
                continue
            column = old[name]
            if column.shape != rows[name].shape:
                raise _unfit(field.wrong(f"the shape {rows[name].shape[1:]}", column.shape[1:]))
            if column.dtype == object:
                column = np.fromiter((_converted_value(value, field) for value in column), object, count)
            try:
                field.fill(rows[name], column)
            except GameError as error:
                raise _unfit(error) from None
        return rows

    def _marks(self, kind: type[Entity], old: Rows | None, tick: int) -> Rows | None:
        if old is None:
            return None
        return {**self._world_rows(kind, old, tick), MARK_TICK: old[MARK_TICK]}

    def update(self, kind: type[Entity], old: Update, tick: int) -> Update:
        rows = self._world_rows(kind, old.rows, tick)
        return Update(rows, self._marks(kind, old.starts, tick), self._marks(kind, old.ends, tick))

    def _rewind(self, old: SavedRewind | None, tick: int) -> SavedRewind | None:
        """Convert the recent past. If a kind has only now begun to rewind, the past starts anew."""
        old_names = [kind.__name__ for kind in kinds_with_a_past(self.old_schema.entities)]
        kinds = kinds_with_a_past(self._new_schema.entities)
        if old is None or not kinds or any(kind.__name__ not in old_names for kind in kinds):
            return None
        old_indexes = {kind: old_names.index(kind.__name__) for kind in kinds}
        history = []
        for past in old.history:
            tables = [self.update(kind, past.tables[index], past.tick) for kind, index in old_indexes.items()]
            history.append(Past(past.tick, tables))
        marks = []
        for kind, index in old_indexes.items():
            starts, ends = old.marks[index]
            marks.append(PendingMarks(self._marks(kind, starts, tick), self._marks(kind, ends, tick)))
        return SavedRewind(history, marks)


def converted(old: Message, new_class: type[Message]) -> Any:
    """The same input or command in another version of its class."""
    values = {}
    for name, value in vars(old).items():
        if name in new_class._fields:
            values[name] = _converted_value(value, new_class._fields[name])
    try:
        return new_class(**values)
    except GameError as error:
        raise _unfit(error) from None


def _converted_value(value: Any, field: Field[Any]) -> Any:
    """An enum's member becomes the new field's member of that name, or else the name. The rest is kept.

    A List or a Dict is converted item by item. A `Value` may become either, or come from either.
    """
    if isinstance(value, Contents):
        value = value._listed(lambda _, item: item)
        if not isinstance(field, Container):
            return _with_names(value)
    if isinstance(field, Container):
        try:
            return field.converted(value, lambda part, item: _converted_value(item, part))
        except GameError as error:
            raise _unfit(error) from None
    if not isinstance(value, enum.Enum):
        return value
    if isinstance(field, Choice):
        return field.choices.__members__.get(value.name, value.name)
    return value.name


def _with_names(value: Any) -> Any:
    """The items of a List or a Dict, with each member of an enum as its name."""
    if isinstance(value, list):
        return tuple(map(_with_names, value))
    return value.name if isinstance(value, enum.Enum) else value


def _unfit(error: GameError) -> TruetickError:
    return TruetickError(f"a value from before does not fit today's rules: {error}")
