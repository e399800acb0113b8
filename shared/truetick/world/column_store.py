"""Holds all the entities of one kind, as a numpy column for each field and a row for each entity."""

from bisect import bisect_left
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.packing import pack
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.cells import GridCells, HiddenCells, OwnerCells
from truetick.world.containers.container import Container
from truetick.world.containers.place import Place, Places
from truetick.world.entity import Entity
from truetick.world.fields import Column, Range, Rows
from truetick.world.loans import Loans
from truetick.world.message import unknown_field
from truetick.world.ref_cells import RefCells, WorldLookup
from truetick.world.ref_field import Ref
from truetick.world.rows import positions, take
from truetick.world.timer_cells import TimerCells
from truetick.world.timer_field import Timer

if TYPE_CHECKING:
    import weakref

    from truetick.world.state import State

K = TypeVar("K", bound=Entity)

ANYONE = -1  # As an owner to look for, this matches every entity.
_SPARE_ROWS_MIN = 64  # A table may keep this much room, however few rows it has.

set_slot = object.__setattr__  # Entity's own `__setattr__` writes to fields, so this goes round it.


class ColumnStore(Generic[K]):
    """The data behind one kind's `Table` and `Entity` objects. `Store` adds spawning and despawning.

    - Rows are in order of id. Ids only grow, so a spawn appends, and a binary search finds an id.
    - A despawn only marks its row as dead. `settle` closes the gaps when whole columns are next needed, so
      a loop that despawns many entities moves the rows just once.
    - Between hooks, every value is one that its field accepts. An assignment is checked at once. A column
      that game code could write to in place is lent to it (see `loans`), and checked when the hook ends.
    """

    _fixed_names: tuple[str, ...] = ("id", "alive")  # Game code cannot set these.

    __slots__ = (
        "__weakref__",
        "_column_bytes",
        "_lent_writable",
        "_lists_by_owner",
        "_may_be_held",
        "_packed_columns",
        "_places",
        "_ranges",
        "_rows",
        "buffers",
        "cells",
        "count",
        "dead",
        "ended",
        "entity_by_id",
        "fields",
        "jumped",
        "kind",
        "loans",
        "lookup",
        "needs_end_hook",
        "query_cache",
        "read_only",
        "state",
        "timers",
        "viewer",
    )

    @twinned(Loans=Loans)
    def __init__(
        self, kind: type[K], rows: Rows, *, read_only: str | None = None, viewer: int | None = None
    ) -> None:
        """Take over `rows`, without copying them. `read_only` is the reason why they cannot change, if any.

        Fields that `rows` lacks are hidden. So are other players' owner-only fields, given a `viewer`.
        """
        self.kind = kind
        self.fields = kind._columns
        self.read_only = read_only
        self.viewer = viewer
        self.state: weakref.ref[State] | None = None  # `Stores` sets it, for a world that can change.
        self.count = len(rows["id"])  # Rows in use, dead ones included. The buffers may have room for more.
        self.dead: set[int] = set()

        # An Entity object is made only when game code asks for it, and then there is one for each id.
        self.entity_by_id: dict[int, K] = {}
        # Every Entity shares this dictionary, so it is updated in place and never replaced.
        self.cells: dict[str, Any] = {}
        self.timers: dict[str, TimerCells] = {}  # The buffer of a Timer holds ends, and these give seconds.

        self.loans = Loans()
        self._lent_writable: set[str] = set()  # The fields to check when the hook ends.
        self.needs_end_hook = False
        self._places: Places | None = None  # It is made when a List or Dict is first fetched.

        # What this tick has done that clients must not blend across. `State.begin_tick` clears both.
        self.ended: list[Rows] = []  # Despawned and teleported rows, as they were just before.
        self.jumped: set[int] = set()  # Teleported ids.

        # Caches. Each is dropped when what it was made from changes.
        self._lists_by_owner: dict[int | None, list[K]] = {}  # For `entities`.
        self._packed_columns: dict[str, bytes] = {}  # For `column_bytes`: the columns of Python objects.
        self._column_bytes: list[bytes | memoryview] | None = None
        self.query_cache: dict[str, Any] = {}  # For `tt.space`, which uses it only if nothing can change.

        self.lookup: WorldLookup | None = None  # Finds what Refs refer to. `Stores` tells it where to look.
        self._use_buffers(rows)
        self._may_be_held = True  # Whether anybody else may have a view of the buffers, and read it later.
        self._ranges: dict[str, Range] = {}  # For `Entity.__setattr__`.
        if read_only is None and viewer is None and len(rows) == len(self.fields):
            self._ranges = kind._plain_ranges
        elif read_only is None:
            for name, found in kind._plain_ranges.items():
                if type(self.cells[name]) is memoryview:
                    self._ranges[name] = found

    def _use_buffers(self, buffers: Rows) -> None:
        """Keep the data in these arrays from now on, and point every entity's cells at them."""
        self.buffers = buffers
        self._rows: Rows | None = None
        for name in self.fields:
            if name in self.kind._public_numbers and name in buffers:
                self.cells[name] = buffers[name].data
            else:
                self.cells[name] = self._cells_of(name)

    def _cells_of(self, name: str) -> Any:
        field = self.fields[name]
        if name not in self.buffers:
            return HiddenCells(field)
        cells: Any = self.buffers[name]
        if isinstance(field, Array):
            cells = GridCells(self.lend, name)
        elif isinstance(field, Timer):
            cells = self.timers.setdefault(name, TimerCells(field, cells))
            cells.ends = self.buffers[name]
        elif field.dtype != object:
            cells = cells.data  # A memoryview is quicker to index, and gives Python's own numbers.
        if field.refs:
            self.lookup = self.lookup or WorldLookup()
            if isinstance(field, Ref):
                cells = RefCells(field, cells, self.lookup)
        if field.visible == "owner" and self.viewer is not None:
            cells = OwnerCells(field, cells, self.buffers["owner"], self.viewer)
        return cells

    def __len__(self) -> int:
        return self.count - len(self.dead)

    # One entity at a time

    @twinned()
    def entity(self, row: int) -> K:
        """Return the Entity object for a live row."""
        entity_id = self.cells["id"][row]
        entity = self.entity_by_id.get(entity_id)
        if entity is None:
            entity = object.__new__(self.kind)
            set_slot(entity, "id", entity_id)
            set_slot(entity, "alive", True)
            set_slot(entity, "_store", self)
            set_slot(entity, "_row", row)
            set_slot(entity, "_cells", self.cells)
            set_slot(entity, "_ranges", self._ranges)
            self.entity_by_id[entity_id] = entity
        return entity

    def get(self, entity_id: int) -> K | None:
        """Return the live entity with that id, if there is one."""
        entity = self.entity_by_id.get(entity_id)
        if entity is None:  # It may still have a row, if nobody has asked for its Entity object yet.
            ids = self.cells["id"]
            row = bisect_left(ids, entity_id, 0, self.count)
            if row < self.count and ids[row] == entity_id and row not in self.dead:
                entity = self.entity(row)
        return entity

    @twinned()
    def entities(self, owner: int | None = ANYONE) -> list[K]:
        """Return the live entities, or one owner's. The list is shared, so do not change it."""
        entities = self._lists_by_owner.get(owner)
        if entities is not None:
            return entities
        if owner is None:
            return []
        if not isinstance(owner, int | np.integer):
            raise GameError(f"`owner` takes a player's id, not {brief(owner)}.")
        rows = range(self.count) if owner == ANYONE else self.owned_by(owner)
        entities = [self.entity(row) for row in rows if row not in self.dead]
        # While the owner column is lent, owners can change unnoticed. An empty list is not cached either,
        # or the cache would grow with every owner that the game ever asked about.
        if owner == ANYONE or (entities and "owner" not in self._lent_writable):
            self._lists_by_owner[owner] = entities
        return entities

    def forget_entities(self) -> None:
        """Drop the Entity objects, which refer back to us, so that no reference cycle keeps them alive."""
        self.entity_by_id = {}
        self._lists_by_owner = {}
        if self.lookup:
            self.lookup.stores = None

    def _owners_changed(self) -> None:
        everybody = self._lists_by_owner.get(ANYONE)
        self._lists_by_owner = {}
        if everybody is not None:
            self._lists_by_owner[ANYONE] = everybody

    def find(self, ids: Column) -> list[int]:
        """Return the rows of those ids that are alive here."""
        found = positions(self.buffers["id"][: self.count], ids)
        return [row for row in found.tolist() if row >= 0 and row not in self.dead]

    @twinned()
    def owned_by(self, owner: int) -> list[int]:
        """Return the live rows that have this owner."""
        rows = (self.buffers["owner"][: self.count] == owner).nonzero()[0]
        return [row for row in rows.tolist() if row not in self.dead]

    def assign(self, entity: K, name: str, value: object) -> None:
        """Do `entity.name = value`, with every check."""
        self._check_writable(name)
        if not entity.alive:
            raise self._despawned(entity)
        self.cells[name][entity._row]  # This read raises if the field is hidden from this client.
        self._write(name, entity._row, value)

    def _write(self, name: str, row: int, value: object) -> None:
        field = self.fields[name]
        buffer = self.buffers[name]
        if buffer.ndim > 1:  # An Array field.
            field.fill(buffer[row : row + 1], value)
        elif name in self.timers:
            self.timers[name].write(row, value, is_new=row == self.count)
        else:
            cleaned = field.clean(value)  # A generator may spawn as it runs, and so replace the buffer.
            self.buffers[name][row] = cleaned
            if self._places is not None:
                self._places.close(self.cells["id"][row], name, value)
        if name == "owner":
            self._owners_changed()
        if name in self._packed_columns:
            del self._packed_columns[name]
            self._column_bytes = None

    def place(self, entity: K, name: str) -> Place:
        """Return the place of one of an entity's List or Dict fields."""
        value = entity._cells[name][entity._row]  # This read raises if the field is hidden from this client.
        if self.read_only:
            return Place(entity, name, value)
        if self._places is None:
            self._places = Places()
        return self._places.open(entity, name, value)

    def change_in_place(self, entity: K, name: str, cleaned: object) -> None:
        """Store what a List or Dict has become. Unlike `assign`, this leaves its place open."""
        self._check_writable(name)
        if not entity.alive:
            raise self._despawned(entity)
        self.buffers[name][entity._row] = cleaned
        self._forget_packed(name)

    def _despawned(self, entity: K) -> GameError:
        return GameError(f"{self.kind.__name__} {entity.id} was despawned. Check `.alive` before writing.")

    def _forget_packed(self, name: str) -> None:
        if name in self._packed_columns:
            del self._packed_columns[name]
            self._column_bytes = None

    def _check_writable(self, name: str | None = None) -> None:
        """Raise unless game code may change this store and, if one is named, that field."""
        if name in self._fixed_names:
            raise self._is_fixed(name)
        if name is not None and name not in self.fields:
            raise unknown_field(self.kind, name, self.fields)
        if self.read_only:
            raise GameError(f"{self.kind.__name__} cannot be changed: {self.read_only}.")

    def _is_fixed(self, name: str | None) -> GameError:
        return GameError(f"{self.kind.__name__}.{name} cannot be set. Use world.spawn and world.despawn.")

    # Whole columns

    def rows(self) -> Rows:
        """Return the live rows, for the engine. They are shared, and valid until the world next changes."""
        if self.dead:
            self.settle()
        if self._rows is None and self.count == len(self.buffers["id"]):
            self._rows = dict(self.buffers)  # With no room to spare, there is nothing to cut off.
        elif self._rows is None:
            self._rows = {name: buffer[: self.count] for name, buffer in self.buffers.items()}
        return self._rows

    def column_bytes(self) -> list[bytes | memoryview]:
        """Return each column's canonical bytes, which digests and keyframes are made of. Call between hooks.

        A numeric column's bytes are its own memory, so they stay up to date as its values change.
        """
        if self._column_bytes is None:
            column_bytes: list[bytes | memoryview] = []
            self.settle()
            for name, buffer in self.buffers.items():
                if type(self.cells[name]) is memoryview:  # Cutting one is quicker than making one.
                    column_bytes.append(self.cells[name][: self.count])
                    continue
                column = buffer[: self.count]
                if column.dtype != object:
                    column_bytes.append(column.data)
                    continue
                if name not in self._packed_columns:
                    plain_values = list(map(self.fields[name].to_plain, column.tolist()))
                    self._packed_columns[name] = pack(plain_values)
                column_bytes.append(self._packed_columns[name])
            self._column_bytes = column_bytes
        return self._column_bytes

    def lend(self, name: str, row: int | None = None) -> Column:
        """Return a column, or the grid in one row of an Array field, for game code to use in place."""
        loan = self.loans.lent.get((name, row))
        if loan is not None:
            return loan
        if name not in self.fields:
            raise unknown_field(self.kind, name, self.fields)
        if row is None:
            self.settle()
            cells = self.cells[name]
            # Prediction may use a whole owner-only column, since what it writes to others' rows is dropped.
            if isinstance(cells, HiddenCells) or (isinstance(cells, OwnerCells) and self.read_only):
                cells.check_column()
        buffer = self.timers[name].lend(self.count) if name in self.timers else self.buffers[name]
        self._may_be_held = True
        loan = self.loans.lend(name, row, buffer, self.count)
        # A write to one cell of a column of lists or dicts could not be checked on the line that made it.
        if self.read_only or name == "id" or isinstance(self.fields[name], Container):
            loan.flags.writeable = False
        else:
            self._lent_writable.add(name)
            if name == "owner":
                self._owners_changed()
        self.needs_end_hook = True
        return loan

    def assign_column(self, name: str, values: object) -> None:
        """Do `table.name = values`, with every check."""
        self._check_writable(name)
        column = self.lend(name)
        if isinstance(self.fields[name], Container):
            self.fields[name].fill(self.buffers[name][: self.count], values)
            self._forget_packed(name)
            if self._places is not None:
                self._places.close_column(name)
        elif values is column:  # `table.x += 1` changes the column in place, and then assigns it to itself.
            self.fields[name].tidy(column)
        else:
            self.fields[name].fill(column, values)

    def end_hook(self) -> None:
        """Take back what the hook was lent, and check whatever it may have written there."""
        self.settle()
        self.loans.end()
        self.needs_end_hook = False
        if self.timers:
            self._take_back_timers()
        written = self._lent_writable
        if not written:
            return
        self._lent_writable = set()
        # The fields are checked in a fixed order, so that the same error always comes first.
        for name, field in self.fields.items():
            if name in written:
                field.tidy(self.buffers[name][: self.count])
                self._forget_packed(name)

    def _take_back_timers(self) -> None:
        for cells in self.timers.values():
            cells.take_back(self.dead)

    # When rows come and go

    def _rows_changed(self) -> None:
        """Recall the loans and drop the caches, because rows are being added or removed."""
        self.needs_end_hook = True
        if self.loans.lent:
            held = self.loans.recall(self.kind.__name__)
            self._take_back_timers()
            if held:
                buffers = dict(self.buffers)
                for name in held:
                    buffers[name] = buffers[name].copy()
                self._use_buffers(buffers)
        self._packed_columns.clear()
        self._lists_by_owner.clear()
        self._column_bytes = None
        self._rows = None

    def _note_ended(self, rows: Column) -> None:
        """Add a copy of those rows to `ended`. It goes to clients, and `end_hook` will never check it."""
        ended = take(self.buffers, rows)
        for name in self._lent_writable:
            column = ended[name]
            if column.dtype.kind == "f":
                # Despawning is a fair way for a game to deal with a NaN, so replace it and do not raise.
                column[~np.isfinite(column)] = self.fields[name].default
            elif column.dtype == object:
                self.fields[name].tidy(column)
        self.ended.append(ended)

    def settle(self) -> None:
        """Close the gaps that despawns left."""
        if not self.dead:
            return
        dead = np.array(sorted(self.dead))
        self._note_ended(dead)
        # A column that was fetched earlier must still read as it did, so then the rows move in a copy.
        # Copying also frees the room that a table no longer needs.
        if self._may_be_held or len(self.buffers["id"]) > _SPARE_ROWS_MIN + 2 * self.count:
            self._use_buffers({name: buffer[: self.count].copy() for name, buffer in self.buffers.items()})
            self._may_be_held = False
        self._close_gaps(dead)
        self.count = len(self)
        self.dead.clear()
        self._rows_changed()

    @twinned()
    def _close_gaps(self, dead: Column) -> None:
        """Move the live rows up, past the `dead` ones, which are in ascending order."""
        keep = np.ones(self.count, bool)
        keep[dead] = False
        kept = keep.nonzero()[0]
        for buffer in self.buffers.values():
            buffer[: len(kept)] = buffer[kept]
        if self.entity_by_id:
            new_rows = (keep.cumsum() - 1).data
            for entity in self.entity_by_id.values():
                set_slot(entity, "_row", new_rows[entity._row])
