"""Immutable bundles of fields: events, commands, and the base of inputs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Never, Self, TypeVar

import numpy as np

from truetick.errors import GameError, Malformed, UnknownNameError
from truetick.text import suggest
from truetick.world.array_field import Array
from truetick.world.declared_fields import collect_fields
from truetick.world.fields import Field, Lookup
from truetick.world.keywords import declare_server_only
from truetick.world.renaming import Was, set_former_class_names
from truetick.world.timer_field import Timer

M = TypeVar("M", bound="Message")

_LOOKUP = "_lookup"  # Beside its values, a message that has a Ref may keep the way to find the entity.


def unknown_field(kind: type, name: str, fields: dict[str, Field[Any]]) -> UnknownNameError:
    """Make the error for a name that is not among a class's fields."""
    if hasattr(kind, name):
        return UnknownNameError(
            f"{kind.__name__}.{name} is a plain attribute of the class. To make it a field, write "
            f"{name} = tt.Int(), tt.Float() or the like."
        )
    return UnknownNameError(f"{kind.__name__} has no field {name!r}. {suggest(name, fields)}")


class Message:
    """The base of events, commands and inputs: one value for each declared field, fixed once it is made.

    Every name here starts with an underscore, so that none can clash with a field of the author's.
    """

    _fields: ClassVar[dict[str, Field[Any]]] = {}

    def __init_subclass__(cls, was: Was = None, **others: object) -> None:
        if others:
            raise GameError(
                f"class {cls.__name__} does not take `{min(others)}`. An event takes `visible` and `was`, "
                "and a command takes `sent_by` and `was`."
            )
        set_former_class_names(cls, was)
        cls._fields = collect_fields(cls)
        for name, field in cls._fields.items():
            if field.visible != "all":
                raise GameError(f"{field.label}: only the fields of an entity take `visible`.")
            if field.refs:
                setattr(cls, name, _ref_property(name, field))
            for ref in field.refs:
                ref.takes_ids = True
            if isinstance(field, Timer):
                raise GameError(
                    f"{field.label}: only an entity can have a Timer, since nothing else lasts from tick to "
                    "tick. Use a Float for a number of seconds."
                )

    def __init__(self, *unnamed: Never, **values: Any) -> None:
        self._check_names(unnamed, values)
        for name, field in self._fields.items():
            vars(self)[name] = self._clean(field, values.get(name, field.default))
            if field.refs:
                vars(self)[_LOOKUP] = _lookup_among(values[key] for key in values if self._fields[key].refs)

    def _check_names(self, unnamed: Sequence[object], names: Iterable[str]) -> None:
        if unnamed:
            example = ", ".join(f"{name}=..." for name in self._fields)
            raise GameError(f"Name each value: {type(self).__name__}({example}).")
        for name in names:
            if name not in self._fields:
                raise unknown_field(type(self), name, self._fields)

    @staticmethod
    def _clean(field: Field[Any], value: Any) -> Any:
        if not isinstance(field, Array):
            return field.clean(value)
        # A message has no settings, so its arrays take only fixed sizes. `fill` wants a column of grids.
        grid = np.empty((1, *field.shape({})), field.dtype)
        field.fill(grid, value)
        grid.flags.writeable = False
        return grid[0]

    def _to_plain(self) -> tuple[Any, ...]:
        """Return the values in the order of the fields, as msgpack can carry them."""
        return tuple(field.to_plain(vars(self)[name]) for name, field in self._fields.items())

    @classmethod
    def _from_plain(cls, plain: Sequence[Any]) -> Self:
        """Undo `_to_plain`, for values from a socket or a file. Raises Malformed if they do not fit."""
        if not isinstance(plain, tuple) or len(plain) != len(cls._fields):
            raise Malformed(f"{cls.__name__} takes {len(cls._fields)} values.")
        message = object.__new__(cls)
        for (name, field), item in zip(cls._fields.items(), plain, strict=True):
            if isinstance(field, Array):
                value = cls._clean(field, field.grid_from_plain(item, field.checked_shape({})))
            else:
                value = field.from_plain(item)
            vars(message)[name] = value
        return message

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._to_plain() == other._to_plain()

    def __hash__(self) -> int:
        return hash(self._to_plain())

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={vars(self)[name]!r}" for name in self._fields)
        return f"{type(self).__name__}({values})"

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt field.

        def __getattr__(self, name):
            raise unknown_field(type(self), name, self._fields)

        def __setattr__(self, name, value):
            kind = type(self).__name__
            raise GameError(f"A {kind} cannot be changed. Make a new one: {kind}({name}=...).")


def in_world(message: M, lookup: Lookup) -> M:
    """Return the message with its Refs leading to what `lookup` finds. One that has none is not copied."""
    if not any(field.refs for field in message._fields.values()):
        return message
    copied = object.__new__(type(message))
    vars(copied).update(vars(message))
    vars(copied)[_LOOKUP] = lookup
    return copied


def _ref_property(name: str, field: Field[Any]) -> property:
    """Return the property that reads a field which has a Ref. With no world to look in, it gives the id."""

    def read(message: Message) -> Any:
        values = vars(message)
        return field.read(values[name], values.get(_LOOKUP) or _lookup_among(()))

    return property(read)


def _lookup_among(given: Iterable[Any]) -> Lookup:
    """Return the lookup of a message that is in no world yet. It knows the entities that it was made with."""
    from truetick.world.entity import Entity  # That module imports this one.

    entities = {}
    for value in given:
        items = value.values() if isinstance(value, Mapping) else value
        for item in items if isinstance(items, Iterable) else (value,):
            if isinstance(item, Entity):
                entities[item.id] = item

    def lookup(kind_name: str, entity_id: int) -> Entity | int | None:
        if entity_id not in entities:
            return entity_id
        return entities[entity_id] if entities[entity_id].alive else None

    return lookup


class Event(Message):
    """Something that happened once. Each view gets it when it reaches that tick.

    One that is declared as `class Result(tt.Event, visible="server")` goes to the game's service instead,
    and to no client.
    """

    def __init_subclass__(
        cls, visible: Literal["all", "server"] | None = None, was: Was = None, **others: object
    ) -> None:
        super().__init_subclass__(was, **others)
        declare_server_only(cls, "visible", visible, usual="all")


class Command(Message):
    """A one-off message from a player to the game.

    One that is declared as `class Gift(tt.Command, sent_by="server")` comes from the game's service or an
    operator instead, and never from a client. The `command` hook gets it with player 0.
    """

    def __init_subclass__(
        cls, sent_by: Literal["player", "server"] | None = None, was: Was = None, **others: object
    ) -> None:
        super().__init_subclass__(was, **others)
        declare_server_only(cls, "sent_by", sent_by, usual="player")
