"""An entity: one row of its kind's table, read and written as attributes."""

from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn

from truetick.compiled import quicken_reads, twinned
from truetick.errors import GameError
from truetick.text import brief
from truetick.world.containers.container import Container
from truetick.world.declared_fields import collect_fields, field_names
from truetick.world.fields import Field, Float, Int, Range
from truetick.world.keywords import declare_saved
from truetick.world.message import unknown_field
from truetick.world.renaming import Was, check_unambiguous, set_former_class_names
from truetick.world.timer_field import declare_timers

if TYPE_CHECKING:
    from truetick.world.store import Store

_RESERVED_NAMES = ("id", "owner", "alive")
# Refs can lead in a circle, so an entity that is shown inside another is shown by its id alone.
_is_showing_fields = ContextVar("is_showing_fields", default=False)


class _FieldProperty(property):
    """Reads a field straight from its cells. The compiled module knows it by its class, and does the same."""


def _field_property(name: str, field: Field[Any]) -> property:
    """Return the property that reads a field. Writes go through `Entity.__setattr__`."""
    if isinstance(field, Container):
        return property(lambda entity: field.fetch(entity, name))
    return _FieldProperty(lambda entity: entity._cells[name][entity._row])


class Entity:
    """Subclass this to declare a kind of thing in your game, and list the subclass in `Game.entities`.

        class Ship(tt.Entity, predicted="owner"):
            x = tt.Float()
            hp = tt.Int(100)

    `world.spawn(Ship, x=10)` makes one. Read and write its fields as attributes: `ship.hp -= 10`. The class
    may have methods and properties, but no `__init__`, and all of an entity's state must be in its fields.

    The class takes these keywords:

    - `predicted="owner"` has the owner's client run `control` on the entity, so that it answers their input
      without waiting for the server. With `predicted="all"`, every player's client does.
    - `rewind=True` keeps the kind's recent past, for `world.seen_by`.
    - `saved=True` makes it a player's progress. The engine spawns one for each player before `join`, with
      the values that their account last had, and stores it as it changes.
    - `was="OldName"` says what the kind was called before, so that old data is carried over to it.
    """

    # The object holds no values itself. Its Store makes it, and keeps these slots up to date as rows move.
    __slots__ = ("_cells", "_ranges", "_row", "_store", "alive", "id")

    _fields: ClassVar[dict[str, Field[Any]]] = {}  # The fields that the game declared.
    _columns: ClassVar[dict[str, Field[Any]]] = {}  # `id` and `owner`, and then the declared fields.
    _containers: ClassVar[tuple[str, ...]] = ()  # The names of its List and Dict fields.
    _floats: ClassVar[dict[str, Float]] = {}  # The declared fields that blend.
    _plain_ranges: ClassVar[dict[str, Range]] = {}  # Of the declared fields that have one.
    _public_numbers: ClassVar[frozenset[str]] = (
        frozenset()
    )  # The columns that anybody reads just as they are.
    _predicted: ClassVar[str | None] = None
    _rewind: ClassVar[bool] = False

    id: int
    """A number that no other entity of any kind will ever have. A `Ref` field holds one."""
    owner: int
    """The player that it belongs to, or 0 for nobody. It is despawned when its owner leaves."""
    alive: bool
    """False once it has been despawned. Its fields then keep their last values, and are read-only."""

    _store: "Store[Any]"
    _row: int
    _cells: dict[str, Any]  # For each field, something that gives its value when indexed by row.
    _ranges: dict[str, Range]  # For the fields that it may write to, the values that need no cleaning.

    def __init_subclass__(
        cls,
        predicted: Literal["owner", "all"] | None = None,
        rewind: bool | None = None,
        was: Was = None,
        saved: bool | None = None,
        **others: object,
    ) -> None:
        """Check the declaration, and replace each declared field with a property that reads its column."""
        if others:
            raise GameError(
                f"class {cls.__name__} takes `predicted`, `rewind`, `saved` and `was`, not `{min(others)}`."
            )
        if predicted not in (None, "owner", "all"):
            raise GameError(f"{cls.__name__} takes predicted='owner' or 'all', not {brief(predicted)}.")
        if "__init__" in vars(cls):
            raise GameError(f"{cls.__name__}.__init__ would never run. Give values to world.spawn instead.")
        for name in _RESERVED_NAMES:
            if name in vars(cls):
                raise GameError(f"{cls.__name__}.{name}: every entity has `{name}` already. Rename it.")

        # A keyword that is left out is inherited.
        cls._predicted = predicted or cls._predicted
        cls._rewind = cls._rewind if rewind is None else bool(rewind)
        declare_saved(cls, saved)
        cls._fields = collect_fields(cls)
        cls._columns = {"id": Int(), "owner": Int(min=0), **cls._fields}
        cls._containers = tuple(name for name, field in cls._fields.items() if isinstance(field, Container))
        cls._floats = {name: field for name, field in cls._fields.items() if isinstance(field, Float)}
        ranges = {name: field.plain_range() for name, field in cls._fields.items()}
        cls._plain_ranges = {name: found for name, found in ranges.items() if found}
        public = [name for name in cls._plain_ranges if cls._fields[name].visible == "all"]
        cls._public_numbers = frozenset(["id", "owner", *public])
        check_unambiguous(field_names(cls._columns), f"{cls.__name__}.")
        set_former_class_names(cls, was)
        declare_timers(cls, cls._fields)
        for name in ("id", "owner"):
            cls._columns[name].label = f"{cls.__name__}.{name}"
        for name in ("owner", *cls._fields):
            setattr(cls, name, _field_property(name, cls._columns[name]))
        quicken_reads(cls, has_cells=True)

    def __init__(self, **values: object) -> None:
        raise GameError(f"Entities are made by the world: write world.spawn({type(self).__name__}, ...).")

    def __repr__(self) -> str:
        shown = [f"id={self.id}"]
        if not _is_showing_fields.get():
            token = _is_showing_fields.set(True)
            try:
                for name in ("owner", *self._fields):
                    with suppress(GameError):  # The field is hidden from this client.
                        shown.append(f"{name}={brief(getattr(self, name))}")
            finally:
                _is_showing_fields.reset(token)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        """Entities are equal if they have the same kind and id, even if they come from different frames."""
        return type(other) is type(self) and other.id == self.id

    def __copy__(self) -> NoReturn:
        raise GameError(
            f"An entity cannot be copied: make another with world.spawn({type(self).__name__}, ...)."
        )

    def __hash__(self) -> int:
        return self.id

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt field.

        def __getattr__(self, name):
            # Python also comes here when one of the game's own properties raises AttributeError. Run that
            # property again, so that the author sees its error and not ours.
            if not name.startswith("_") and hasattr(type(self), name):
                return object.__getattribute__(self, name)
            raise unknown_field(type(self), name, self._columns)

        @twinned(FieldProperty=_FieldProperty)
        def __setattr__(self, name, value):
            # The commonest write is a number that its field takes as it is, so that is done here, with no
            # calls. NaN is within no range, and adding 0 turns −0.0 into 0.0.
            takes = self._ranges.get(name)
            if takes and type(value) is takes[0] and takes[1] <= value <= takes[2]:
                self._cells[name][self._row] = value + 0
            elif name not in self._columns and isinstance(getattr(type(self), name, None), property):
                object.__setattr__(self, name, value)  # This runs the setter of the game's own property.
            else:
                self._store.assign(self, name, value)
