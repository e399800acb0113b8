"""The columns of one kind of entity, and the bookkeeping behind rows and tables.

Rows stay in order of id. A despawn only marks its row, and the gaps close when somebody next needs whole
columns, so a loop that despawns is not quadratic. Game code gets views of the columns on loan. They turn
read-only when rows move or the hook ends, and only what was lent needs checking afterwards.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from truetick.errors import GameError
from truetick.packing import pack
from truetick.text import brief
from truetick.world.cells import GridCells, HiddenCells, OwnerCells
from truetick.world.entity import Entity
from truetick.world.fields import Array, Column, Float, Rows
from truetick.world.loans import Loans
from truetick.world.message import unknown_field

K = TypeVar("K", bound=Entity)

ENTITIES_MAX = 2_000_000  # Of one kind.
ANYONE = -1  # As an owner to look for.

_set = object.__setattr__


class Store(Generic[K]):
    def __init__(
        self, kind: type[K], rows: Rows, *, read_only: str | None = None, viewer: int | None = None
    ) -> None:
        """Take over `rows`. `read_only` is the reason why they cannot change.

        Fields that `rows` lacks are hidden. So are other people's owner-only fields, given a `viewer`.
        """
        self.kind = kind
        self.fields = kind._columns
        self.read_only = read_only
        self.viewer = viewer
        self.count = len(rows["id"])  # Rows in use, dead ones included.
        self.dead: set[int] = set()
        self.handles: dict[int, K] = {}
        self.cells: dict[str, Any] = {}
        self.floats: dict[str, memoryview] = {}
        self.unchecked = False  # Whether `end_hook` has anything to do.
        self.touched: set[str] = set()  # Columns that need checking when the hook ends.
        self.loans = Loans()
        self.ended: list[Rows] = []  # This tick's despawned and teleported rows, as they were just before.
        self.jumped: set[int] = set()  # This tick's teleported ids.
        self._listed: dict[int | None, list[K]] = {}
        self.memo: dict[str, Any] = {}  # What queries have worked out, if it is read-only.
        self._packed: dict[str, bytes] = {}
        self._parts: list[bytes | memoryview] | None = None
        self._adopt(rows)

    def _adopt(self, buffers: Rows) -> None:
        self.buffers = buffers
        self._rows: Rows | None = None
        for name, field in self.fields.items():
            if name not in buffers:
                self.cells[name] = HiddenCells(field)
                continue
            cells: Any = buffers[name]
            if isinstance(field, Array):
                cells = GridCells(self, name)
            elif field.dtype != object:
                cells = cells.data
            if field.visible == "owner" and self.viewer is not None:
                cells = OwnerCells(field, cells, buffers["owner"], self.viewer)
            elif isinstance(field, Float) and field.wrap is field.min is field.max is self.read_only is None:
                self.floats[name] = cells
            self.cells[name] = cells

    def __len__(self) -> int:
        return self.count - len(self.dead)

    # Entities

    def entity(self, row: int) -> K:
        entity_id = self.cells["id"][row]
        entity = self.handles.get(entity_id)
        if entity is None:
            entity = self.handles[entity_id] = object.__new__(self.kind)
            _set(entity, "id", entity_id)
            _set(entity, "alive", True)
            _set(entity, "_store", self)
            _set(entity, "_row", row)
            _set(entity, "_cells", self.cells)
            _set(entity, "_floats", self.floats)
        return entity

    def entities(self, owner: int | None = ANYONE) -> list[K]:
        """The live entities, or one owner's. The list is shared, and never changes."""
        listed = self._listed.get(owner)
        if listed is None:
            if owner is None:
                return []
            if not isinstance(owner, int | np.integer):
                raise GameError(f"`owner` takes a player's id, not {brief(owner)}.")
            rows = range(self.count) if owner == ANYONE else self.owned_by(owner)
            listed = [self.entity(row) for row in rows if row not in self.dead]
            if owner == ANYONE or (listed and "owner" not in self.touched):
                self._listed[owner] = listed
        return listed

    def forget_entities(self) -> None:
        self.handles, self._listed = {}, {}

    def _forget_owners(self) -> None:
        self._listed = {ANYONE: self._listed[ANYONE]} if ANYONE in self._listed else {}

    def find(self, ids: Column) -> list[int]:
        """The rows of those ids that are alive here."""
        found = positions(self.buffers["id"][: self.count], ids)
        return [row for row in found.tolist() if row >= 0 and row not in self.dead]

    def owned_by(self, owner: int) -> list[int]:
        rows = (self.buffers["owner"][: self.count] == owner).nonzero()[0]
        return [row for row in rows.tolist() if row not in self.dead]

    def assign(self, entity: K, name: str, value: object) -> None:
        self._check_writable(name)
        if not entity.alive:
            raise GameError(f"{self.kind.__name__} {entity.id} was despawned. Check `.alive` before writing.")
        self.cells[name][entity._row]  # Raises if the field is hidden.
        self._write(name, entity._row, value)

    def _write(self, name: str, row: int, value: object) -> None:
        field, buffer = self.fields[name], self.buffers[name]
        if buffer.ndim > 1:
            field.fill(buffer[row : row + 1], value)
        else:
            buffer[row] = field.clean(value)
        if name == "owner":
            self._forget_owners()
        if self._packed.pop(name, None):
            self._parts = None

    def _check_writable(self, name: str | None = None) -> None:
        if name in ("id", "alive"):
            raise GameError(f"{self.kind.__name__}.{name} cannot be set. Use world.spawn and world.despawn.")
        if name is not None and name not in self.fields:
            raise unknown_field(self.kind, name, self.fields)
        if self.read_only:
            raise GameError(f"{self.kind.__name__} cannot be changed: {self.read_only}.")

    # Columns

    def rows(self) -> Rows:
        """The live rows, for the engine. They are shared, and valid until the world next changes."""
        if self.dead:
            self.settle()
        if self._rows is None:
            self._rows = {name: buffer[: self.count] for name, buffer in self.buffers.items()}
        return self._rows

    def lend(self, name: str, row: int | None = None) -> Column:
        """A column, or one entity's grid, for game code."""
        if (lent := self.loans.lent.get((name, row))) is not None:
            return lent
        if name not in self.fields:
            raise unknown_field(self.kind, name, self.fields)
        if row is None:
            self.settle()
            cells = self.cells[name]
            # Prediction may sweep a whole owner-only column: what it writes to others' rows is dropped.
            if isinstance(cells, HiddenCells) or (isinstance(cells, OwnerCells) and self.read_only):
                cells.check_column()
        view = self.loans.lend((name, row), self.buffers[name], self.count)
        if self.read_only or name == "id":
            view.flags.writeable = False
        else:
            self.touched.add(name)
            if name == "owner":
                self._forget_owners()
        self.unchecked = True
        return view

    def assign_column(self, name: str, values: object) -> None:
        self._check_writable(name)
        column = self.lend(name)
        if values is column:  # `table.x += 1` has written to it already.
            self.fields[name].tidy(column)
        else:
            self.fields[name].fill(column, values)

    def end_hook(self) -> None:
        """Take back what was lent, and check it."""
        self.settle()
        self.loans.end()
        self.unchecked = False
        if self.touched:
            touched, self.touched = self.touched, set()
            for name, field in self.fields.items():
                if name in touched:
                    field.tidy(self.buffers[name][: self.count])
                    if self._packed.pop(name, None):
                        self._parts = None

    # Spawning and despawning

    def spawn(self, entity_id: int, values: Mapping[str, object]) -> K:
        self._make_room(1, values)
        row = self.count
        self.buffers["id"][row] = entity_id
        for name, buffer in self.buffers.items():
            if name in values:
                self._write(name, row, values[name])
            elif name != "id":
                buffer[row] = self.fields[name].default
        self.count += 1
        return self.entity(row)

    def spawn_many(self, first_id: int, count: int, values: Mapping[str, object]) -> Column:
        self._make_room(count, values)
        ids = np.arange(first_id, first_id + count, dtype=np.int64)
        for name, buffer in self.buffers.items():
            field = self.fields[name]
            given = ids if name == "id" else values.get(name, field.default)
            field.fill(buffer[self.count : self.count + count], given)
        self.count += count
        return ids

    def _make_room(self, extra: int, names: Iterable[str]) -> None:
        self._check_writable()
        for name in names:
            self._check_writable(name)
        if len(self) + extra > ENTITIES_MAX:
            raise GameError(f"A world holds at most {ENTITIES_MAX:,} of one kind: {self.kind.__name__}.")
        self._reshaped()
        if self.count + extra > len(self.buffers["id"]):
            capacity = max(self.count + extra, self.count * 3 // 2 + 1)
            grown = {n: np.zeros((capacity, *b.shape[1:]), b.dtype) for n, b in self.buffers.items()}
            for name, buffer in self.buffers.items():
                grown[name][: self.count] = buffer[: self.count]
            self._adopt(grown)

    def _reshaped(self) -> None:
        self.unchecked = True
        if self.loans.lent and (held := self.loans.recall(self.kind.__name__)):
            self._adopt({name: old.copy() if name in held else old for name, old in self.buffers.items()})
        self._packed.clear()
        self._listed.clear()
        self._parts = self._rows = None

    def despawn(self, rows: list[int]) -> None:
        self._check_writable()
        if not rows:
            return
        for row in rows if self.handles else ():
            if (entity := self.handles.pop(self.cells["id"][row], None)) is not None:
                _set(entity, "_cells", {name: self._last(name, row) for name in self.fields})
                _set(entity, "_floats", {})
                _set(entity, "_row", 0)
                _set(entity, "alive", False)
        self.dead.update(rows)
        self._reshaped()

    def _last(self, name: str, row: int) -> Any:
        """Cells that keep a despawned entity's value, at row 0."""
        try:
            value = self.cells[name][row]
        except GameError:
            return HiddenCells(self.fields[name])
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
        return (value,)

    def teleport(self, entity: K, values: Mapping[str, object]) -> None:
        self._check_writable()
        if entity.alive:
            self._note_ended([entity._row])
            self.jumped.add(entity.id)
        for name, value in values.items():
            self.assign(entity, name, value)

    def _note_ended(self, rows: list[int]) -> None:
        index = np.array(rows)
        ended = {name: buffer[index] for name, buffer in self.buffers.items()}
        for name in self.touched:
            if ended[name].dtype.kind == "f":  # Despawning is a fair way to deal with a NaN.
                ended[name][~np.isfinite(ended[name])] = self.fields[name].default
            elif ended[name].dtype == object:
                self.fields[name].tidy(ended[name])
        self.ended.append(ended)

    def settle(self) -> None:
        """Close the gaps that despawns left."""
        if not self.dead:
            return
        dead = sorted(self.dead)
        self._note_ended(dead)
        keep = np.ones(self.count, bool)
        keep[dead] = False
        # New buffers, so that a column fetched earlier still reads as it did.
        self._adopt({name: buffer[: self.count][keep] for name, buffer in self.buffers.items()})
        if self.handles:
            moved_to = (np.cumsum(keep) - 1).data
            for entity in self.handles.values():
                _set(entity, "_row", moved_to[entity._row])
        self.count = len(self)
        self.dead.clear()
        self._reshaped()

    # Bytes

    def parts(self) -> list[bytes | memoryview]:
        """Each column's canonical bytes, between hooks: what digests and keyframes are made of."""
        if self._parts is None:
            rows, self._parts = self.rows(), []
            for name, column in rows.items():
                if column.dtype == object and name not in self._packed:
                    self._packed[name] = pack(list(map(self.fields[name].to_plain, column.tolist())))
                self._parts.append(self._packed[name] if column.dtype == object else column.data)
        return self._parts


def positions(ids: Column, wanted: Column) -> Column:
    """Where each of `wanted` stands in the ascending `ids`, or −1."""
    if not len(ids):
        return np.full(len(wanted), -1)
    at = np.minimum(ids.searchsorted(wanted), len(ids) - 1)
    return np.where(ids[at] == wanted, at, -1)


def has_row(rows: Column, row: int) -> bool:
    """Whether it is among those, which ascend."""
    at = rows.searchsorted(row)
    return bool(at < len(rows) and rows[at] == row)


def default_rows(kind: type[Entity], names: Iterable[str], count: int, settings: Mapping[str, Any]) -> Rows:
    """Columns for those fields, holding their defaults."""
    rows = {}
    for name in names:
        field = kind._columns[name]
        rows[name] = np.empty((count, *field.shape(settings)), field.dtype)
        rows[name].fill(field.default)
    return rows
