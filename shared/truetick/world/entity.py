"""An entity: one row of its kind's table, read and written as attributes."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.fields import Field, Int, collect_fields
from truetick.world.message import unknown_field

if TYPE_CHECKING:
    from truetick.world.store import Store

RESERVED = ("id", "owner", "alive")


def _reader(name: str) -> property:
    return property(lambda entity: entity._cells[name][entity._row])


class Entity:
    """Subclass this to declare a kind of thing. `world.spawn` makes one."""

    __slots__ = ("_cells", "_floats", "_row", "_store", "alive", "id")

    _fields: ClassVar[dict[str, Field[Any]]] = {}  # Those that the game declared.
    _columns: ClassVar[dict[str, Field[Any]]] = {}  # id and owner, then those.
    _predicted: ClassVar[str | None] = None
    _rewind: ClassVar[bool] = False

    id: int
    owner: int
    alive: bool
    _store: "Store[Any]"
    _row: int
    _cells: dict[str, Any]  # For each field, something that gives its value when indexed by row.
    _floats: dict[str, memoryview]  # The writable columns that take any finite float as it is.

    def __init_subclass__(
        cls, predicted: Literal["owner", "all"] | None = None, rewind: bool | None = None, **others: object
    ) -> None:
        if others:
            raise GameError(f"class {cls.__name__} takes `predicted` and `rewind`, not `{min(others)}`.")
        if predicted not in (None, "owner", "all"):
            raise GameError(f"{cls.__name__} takes predicted='owner' or 'all', not {brief(predicted)}.")
        if "__init__" in vars(cls):
            raise GameError(f"{cls.__name__}.__init__ would never run. Give values to world.spawn instead.")
        for name in RESERVED:
            if name in vars(cls):
                raise GameError(f"{cls.__name__}.{name}: every entity has `{name}` already. Rename it.")
        cls._predicted = predicted or cls._predicted
        cls._rewind = cls._rewind if rewind is None else bool(rewind)
        cls._fields = collect_fields(cls)
        cls._columns = {"id": Int(), "owner": Int(min=0), **cls._fields}
        for name in ("id", "owner"):
            cls._columns[name].label = f"{cls.__name__}.{name}"
        for name in ("owner", *cls._fields):
            setattr(cls, name, _reader(name))

    def __init__(self, **values: object) -> None:
        raise GameError(f"Entities are made by the world: write world.spawn({type(self).__name__}, ...).")

    def __repr__(self) -> str:
        shown = [f"id={self.id}"]
        for name in ("owner", *self._fields):
            try:
                shown.append(f"{name}={brief(getattr(self, name))}")
            except GameError:
                continue  # Hidden from this client.
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt field.

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(type(self), name):
                return object.__getattribute__(self, name)  # A property raised: let its own error out.
            raise unknown_field(type(self), name, self._columns)

        def __setattr__(self, name, value):
            # The commonest write of all, in one call. Only a finite number less itself is zero.
            if type(value) is float and value - value == 0.0 and name in self._floats:
                self._floats[name][self._row] = value + 0.0
            elif name not in self._columns and isinstance(getattr(type(self), name, None), property):
                object.__setattr__(self, name, value)
            else:
                self._store.assign(self, name, value)
