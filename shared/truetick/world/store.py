"""Adds entities to one kind's columns, and takes them away."""

from collections.abc import Iterable, Mapping

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.world.array_field import Array
from truetick.world.cells import frozen_cells
from truetick.world.column_store import ColumnStore, K, set_slot
from truetick.world.fields import Column

ENTITIES_MAX = 2_000_000  # Of one kind.


class Store(ColumnStore[K]):
    """One kind's entities, which can spawn, despawn and teleport. A `State` has one for each kind."""

    __slots__ = ()

    def spawn(self, entity_id: int, values: Mapping[str, object]) -> K:
        """Append one entity. Fields that `values` leaves out get their defaults."""
        self._prepare_spawn(1, values)
        self._write_new_row(entity_id, values)
        self.count += 1  # This comes last, so that a value that is refused leaves no half-made entity.
        return self.entity(self.count - 1)

    @twinned()
    def _write_new_row(self, entity_id: int, values: Mapping[str, object]) -> None:
        row = self.count
        self.buffers["id"][row] = entity_id
        for name, buffer in self.buffers.items():
            if name in values:
                self._write(name, row, values[name])
            elif name != "id":
                buffer[row] = self.fields[name].default

    def spawn_many(self, first_id: int, count: int, values: Mapping[str, object]) -> Column:
        """Append `count` entities with consecutive ids, and return the ids."""
        self._prepare_spawn(count, values)
        ids = np.arange(first_id, first_id + count, dtype=np.int64)
        for name, buffer in self.buffers.items():
            field = self.fields[name]
            given = ids if name == "id" else values.get(name, field.default)
            if name in self.timers:
                self.timers[name].start(self.count, count, given)
            else:
                field.fill(buffer[self.count : self.count + count], given)
        self.count += count
        return ids

    def _prepare_spawn(self, extra: int, names: Iterable[str]) -> None:
        """Check that `extra` entities may be spawned with those fields set, and make room for them."""
        self._check_writable()
        for name in names:
            if name not in self._ranges:
                self._check_writable(name)
        if len(self) + extra > ENTITIES_MAX:
            raise GameError(f"A world holds at most {ENTITIES_MAX:,} of one kind: {self.kind.__name__}.")
        self._rows_changed()
        needed = self.count + extra
        if needed > len(self.buffers["id"]):
            capacity = max(needed, self.count * 3 // 2 + 1)  # Grow by half, so that few spawns have to copy.
            grown = {}
            for name, buffer in self.buffers.items():
                grown[name] = np.zeros((capacity, *buffer.shape[1:]), buffer.dtype)
                grown[name][: self.count] = buffer[: self.count]
            self._use_buffers(grown)

    def despawn(self, rows: list[int]) -> None:
        """Mark live rows as dead. An Entity object for one is cut loose, with a copy of its last values."""
        self._check_writable()
        if not rows:
            return
        self.dead.update(rows)  # This comes first, so that no Ref that is read below finds one of them.
        if self.entity_by_id:
            for row in rows:
                entity = self.entity_by_id.pop(self.cells["id"][row], None)
                if entity is not None:
                    self._cut_loose(entity)
        self._rows_changed()

    @twinned(frozen_cells=frozen_cells)
    def _cut_loose(self, entity: K) -> None:
        last = {
            name: frozen_cells(field, self.cells[name], entity._row) for name, field in self.fields.items()
        }
        set_slot(entity, "_cells", last)
        set_slot(entity, "_ranges", {})
        set_slot(entity, "_row", 0)
        set_slot(entity, "alive", False)

    def despawn_owned_by(self, player: int) -> None:
        """Despawn what a player owns, because they have left."""
        self.despawn(self.owned_by(player))

    def teleport(self, entity: K, values: Mapping[str, object]) -> None:
        """Set an entity's fields, having noted where it was so that clients do not blend across the jump."""
        self._check_writable()
        # Every value is checked first, so that one that is refused leaves no half-made jump.
        checked = {name: self._checked(name, value) for name, value in values.items()}
        if entity.alive:
            self._note_ended(np.array([entity._row]))
            self.jumped.add(entity.id)
        for name, value in checked.items():
            self.assign(entity, name, value)

    def _checked(self, name: str, value: object) -> object:
        """Raise unless that field takes the value. Return what to assign, since an iterator is used up."""
        self._check_writable(name)
        field = self.fields[name]
        if not isinstance(field, Array):
            return field.clean(value)
        if name in self.buffers:  # If not, it is hidden from this client, and `assign` says so.
            field.fill(np.empty_like(self.buffers[name][:1]), value)
        return value
