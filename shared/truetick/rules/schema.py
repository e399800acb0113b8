"""The shape of a game's data. It drives storage and encoding, and both ends must agree on it.

A schema can be described as plain data and built again from that, which is how a client without the rules
draws a game. A description holds no code.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

from truetick.errors import GameError
from truetick.packing import pack, unpack
from truetick.rules.game import Game
from truetick.rules.inputs import Axis, Button, Input, Press
from truetick.text import brief, printable
from truetick.world.entity import Entity
from truetick.world.fields import Angle, Array, Bool, Choice, Field, Float, Int, Text, Value
from truetick.world.message import Command, Event

CLASSES_MAX = 256  # Kinds, events and commands, each.
FIELDS_MAX = 256  # Of one class.

_FIELD_TYPES = {
    t.__name__: t for t in (Angle, Array, Axis, Bool, Button, Choice, Float, Int, Press, Text, Value)
}


@dataclass(frozen=True)
class Schema:
    input: type[Input]
    entities: tuple[type[Entity], ...]
    events: tuple[type[Event], ...]
    commands: tuple[type[Command], ...]

    @classmethod
    def of(cls, game: type[Game]) -> Self:
        if not (isinstance(game.input, type) and issubclass(game.input, Input)):
            raise GameError(f"{game.__name__}.input must be a subclass of tt.Input, not {brief(game.input)}.")
        schema = cls(
            game.input,
            _classes(f"{game.__name__}.entities", game.entities, Entity),
            _classes(f"{game.__name__}.events", game.events, Event),
            _classes(f"{game.__name__}.commands", game.commands, Command),
        )
        hidden = {name for name, setting in game._settings().items() if setting.visible != "all"}
        for field in (field for kind in schema.entities for field in kind._fields.values()):
            if isinstance(field, Array) and field.visible != "server" and hidden & set(field.size_names()):
                raise GameError(f"{field.label} reaches clients, so the Setting that sizes it must too.")
        return schema

    def describe(self) -> dict[str, Any]:
        """Plain data, in the form in which it comes back from msgpack. It is shared, so do not change it."""
        return self._description

    @cached_property
    def _description(self) -> dict[str, Any]:
        description: dict[str, Any] = unpack(
            pack(
                {
                    "input": [_describe(self.input)],
                    "entities": [_describe(kind) for kind in self.entities],
                    "events": [_describe(event) for event in self.events],
                    "commands": [_describe(command) for command in self.commands],
                }
            )
        )
        return description

    def fingerprint(self) -> str:
        return xxh3_64_hexdigest(pack(self.describe()))

    @classmethod
    def build(cls, description: Mapping[str, Any]) -> Self:
        def group(name: str, base: type) -> Any:
            return _classes(name, [_build(item, base) for item in description[name][: CLASSES_MAX + 1]], base)

        (controls,) = group("input", Input)
        return cls(controls, group("entities", Entity), group("events", Event), group("commands", Command))

    def difference(self, other: Self, here: str, there: str) -> str | None:
        """The first thing that differs, in words. `here` and `there` say where each schema is from."""
        ours, theirs = _flatten(self.describe()), _flatten(other.describe())
        for label in {**ours, **theirs}:
            if label not in ours or label not in theirs:
                found, missing = (here, there) if label in ours else (there, here)
                return printable(f"{label} is {found} but not {missing}")
            for option, value in ours[label].items():
                if value != (other_value := theirs[label].get(option)):
                    return printable(f"{label} has {option}={value!r} {here} but {other_value!r} {there}")
        return None if self.describe() == other.describe() else "the classes or fields are in another order"


def _classes(label: str, given: object, base: type) -> tuple[Any, ...]:
    if not isinstance(given, tuple | list):
        raise GameError(f"{label} must be a tuple of classes. For one alone, add a comma: (Thing,).")
    for item in given:
        if not (isinstance(item, type) and issubclass(item, base)) or item is base:
            raise GameError(f"{label} takes subclasses of tt.{base.__name__}, not {brief(item)}.")
        if [other.__name__ for other in given if isinstance(other, type)].count(item.__name__) > 1:
            raise GameError(f"{label} has two classes called {item.__name__}.")
        if len(given) > CLASSES_MAX or len(vars(item)["_fields"]) > FIELDS_MAX:
            raise GameError(f"{label} may have {CLASSES_MAX} classes of {FIELDS_MAX} fields at most.")
    return tuple(given)


def _describe(cls: type[Entity | Input | Event | Command]) -> dict[str, Any]:
    fields = {name: field.describe() for name, field in cls._fields.items()}
    if issubclass(cls, Entity):
        return {"name": cls.__name__, "fields": fields, "predicted": cls._predicted, "rewind": cls._rewind}
    if issubclass(cls, Input):  # Defaults make the neutral input, which both ends use.
        for name, field in cls._fields.items():
            fields[name]["default"] = field.to_plain(field.default)
    return {"name": cls.__name__, "fields": fields}


def _build(description: Mapping[str, Any], base: type) -> type:
    name = description["name"]
    if not name.isidentifier() or len(description["fields"]) > FIELDS_MAX:
        raise ValueError(f"bad class {brief(name)}")
    fields = {field: _build_field(**options) for field, options in description["fields"].items()}
    options = {key: description[key] for key in ("predicted", "rewind") if base is Entity}
    if any(field.startswith("_") for field in fields):
        raise ValueError(f"bad field in {name}")
    return type(name, (base,), fields, **options)


def _build_field(type: str, names: Sequence[str] = (), **options: Any) -> Field[Any]:
    make: Any = _FIELD_TYPES[type]
    if make in (Axis, Button, Press):
        options = {}
    elif make is Choice:
        choices: Any = enum.Enum("Choices", list(names))  # type: ignore[misc]
        options = {**options, "choices": choices, "default": list(choices)[options.get("default", 0)]}
    field: Field[Any] = make(**options)
    return field


def _flatten(description: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    flat = {}
    for item in (item for group in description.values() for item in group):
        flat[item["name"]] = {key: value for key, value in item.items() if key != "fields"}
        flat.update({f"{item['name']}.{name}": options for name, options in item["fields"].items()})
    return flat
