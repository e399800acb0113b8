"""Lists the values that differ between two moments of one tick."""

import enum
from typing import Any, NamedTuple

import numpy as np

from truetick.replay.moment import Moment
from truetick.world.blend import shortest
from truetick.world.containers.container import Contents
from truetick.world.declared_fields import field_names
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field, Float, Rows
from truetick.world.renaming import class_names, match_names

DIFFERENCES_LISTED_MAX = 20  # Over: the rest are only counted.

# A snapshot rounds a Float to a step of its `precision`, or for a field that wraps, of up to 1.5 times that.
# Rounding moves a value by at most half a step, so two values that are further apart than this really differ.
_ROUNDING_IN_PRECISIONS = 0.76


class Difference(NamedTuple):
    """One value that two runs disagree on."""

    field: str  # Such as "Ship.x", "Map.cells[3, 4]" or "world.random". "Ship.alive" if one run lacks it.
    id: int | None  # The entity, if the value belongs to one.
    old: Any
    new: Any


def is_exact(moment: Moment) -> bool:
    """Return whether it came from a simulation or a keyframe. One from a snapshot has rounded values."""
    return bool(moment._counters)


class MomentDiff:
    """What differs between two moments, worked out when this is made.

    The moments may come from different rules. Kinds and fields are matched by name and `was=`, and
    entities by id. A kind or field that only one side has is passed over.
    """

    def __init__(self, old: Moment, new: Moment, *, with_events: bool) -> None:
        self.rounded = not (is_exact(old) and is_exact(new))  # If so, Floats need only be close.
        self.listed: list[Difference] = []
        self.total = 0  # Of differences, listed or not.

        old_tables = _tables_by_name(old)
        old_names = match_names(class_names(old._schema.entities), class_names(new._schema.entities))
        for name, (new_kind, new_rows) in _tables_by_name(new).items():
            if name in old_names:
                old_kind, old_rows = old_tables[old_names[name]]
                self._compare_kind(old_kind, old_rows, new_kind, new_rows)

        self._compare_value("world.players", _players(old), _players(new))
        for name, value in old._counters.items():
            if name in new._counters:
                self._compare_value(name, value, new._counters[name])
        were_run = old._records and new._records and not (old.rounded or new.rounded)
        if with_events and were_run and _plain_events(old) != _plain_events(new):
            self._compare_value("world.events", repr(old.events), repr(new.events))
        del self.listed[DIFFERENCES_LISTED_MAX:]

    def _compare_value(self, label: str, old: object, new: object) -> None:
        if old != new:
            self.total += 1
            self.listed.append(Difference(label, None, old, new))

    def _compare_kind(self, old_kind: type[Entity], old: Rows, new_kind: type[Entity], new: Rows) -> None:
        kind_name = new_kind.__name__
        for entity_id in np.setxor1d(old["id"], new["id"])[:DIFFERENCES_LISTED_MAX].tolist():
            in_old = entity_id in old["id"]
            self.listed.append(Difference(f"{kind_name}.alive", entity_id, in_old, not in_old))
        shared_ids, old_rows, new_rows = np.intersect1d(old["id"], new["id"], return_indices=True)
        self.total += len(old["id"]) - len(shared_ids)
        self.total += len(new["id"]) - len(shared_ids)

        old_names = match_names(field_names(old_kind._columns), field_names(new_kind._columns))
        for name, new_field in new_kind._columns.items():
            if name not in old_names:
                continue
            old_name = old_names[name]
            old_column = old[old_name][old_rows]
            new_column = new[name][new_rows]
            differs = self._differing_rows(old_kind._columns[old_name], old_column, new_field, new_column)
            rows = differs.nonzero()[0]
            self.total += len(rows)
            for row in rows[:DIFFERENCES_LISTED_MAX].tolist():
                label = f"{kind_name}.{name}"
                old_value = old_column[row]
                new_value = new_column[row]
                if old_column.ndim > 1 and old_column.shape == new_column.shape:
                    # The field is a grid, so show only the first cell that differs.
                    cell = tuple(np.argwhere(old_value != new_value)[0].tolist())
                    label += str(list(cell))
                    old_value = old_value[cell]
                    new_value = new_value[cell]
                self.listed.append(Difference(label, shared_ids[row].item(), old_value, new_value))

    def _differing_rows(
        self, old_field: Field[Any], old: Column, new_field: Field[Any], new: Column
    ) -> Column:
        """Return a mask with an entry for each entity, which is true where the two columns disagree."""
        differs: Column
        if old.shape != new.shape:
            differs = np.ones(len(old), bool)
        elif object in (old.dtype, new.dtype):
            pairs = zip(old.tolist(), new.tolist(), strict=True)
            differs = np.array([_as_text(one) != _as_text(other) for one, other in pairs], bool)
        elif self.rounded and isinstance(old_field, Float) and isinstance(new_field, Float):
            precision = max(old_field.precision, new_field.precision)
            distance = np.abs(shortest(new - old, old_field.wrap))
            differs = distance > _ROUNDING_IN_PRECISIONS * precision
        else:
            grid_axes = tuple(range(1, old.ndim))  # There are none unless the field is a grid.
            differs = (old != new).any(axis=grid_axes)
        return differs


def _tables_by_name(moment: Moment) -> dict[str, tuple[type[Entity], Rows]]:
    return {kind.__name__: (kind, moment._shown_rows(kind)) for kind in moment._schema.entities}


def _plain_events(moment: Moment) -> list[tuple[int, tuple[Any, ...]]]:
    """Return the events without their names, since each side has classes of its own."""
    return [(moment._schema.events.index(type(event)), event._to_plain()) for event in moment.events]


def _players(moment: Moment) -> list[tuple[int, str, bool]]:
    return [(player, entry.name, entry.connected) for player, entry in moment._snapshot.players.items()]


def _as_text(value: object) -> str:
    """Return text to compare a value by. Each side has enum classes of its own, so members go by name."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Contents):
        return repr(value._listed(lambda _, item: _as_text(item)))
    return repr(value)
