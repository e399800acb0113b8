"""The shape of a game's data. It drives storage and encoding, and both ends must agree on it.

A schema can be described as plain data and built again from that, which is how a client without the rules
draws a game. A description holds no code.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

from truetick import shapes
from truetick.errors import GameError, Malformed
from truetick.packing import pack, unpack
from truetick.rules.description import CLASSES_MAX, FIELDS_MAX, ClassBuilder, describe_class, describe_outside
from truetick.rules.game import Game
from truetick.rules.inputs import Input
from truetick.rules.references import check_references
from truetick.text import brief, printable
from truetick.world.array_field import Array
from truetick.world.entity import Entity
from truetick.world.keywords import is_saved, is_server_only
from truetick.world.message import Command, Event
from truetick.world.renaming import check_unambiguous, class_names


@dataclass(frozen=True)
class Schema:
    """A game's input class, and its kinds of entity, event and command, each in the order declared.

    The order matters, because messages and recordings name a class by its index here. The server's own
    events and commands are moved to the end, so the others have the same index in `for_clients`.
    """

    input: type[Input]
    entities: tuple[type[Entity], ...]
    events: tuple[type[Event], ...]
    commands: tuple[type[Command], ...]
    tells_of_saving: bool = True  # Whether the description says which kinds are saved.

    @classmethod
    def of(cls, game: type[Game]) -> Self:
        """Collect what a game declares. Raises GameError for an author's mistake."""
        if not (isinstance(game.input, type) and issubclass(game.input, Input)):
            raise GameError(f"{game.__name__}.input must be a subclass of tt.Input, not {brief(game.input)}.")
        schema = cls(
            game.input,
            _classes(f"{game.__name__}.entities", game.entities, Entity),
            _servers_last(_classes(f"{game.__name__}.events", game.events, Event)),
            _servers_last(_classes(f"{game.__name__}.commands", game.commands, Command)),
        )
        _check_array_sizes(game, schema.entities)
        check_references(schema.entities, schema.events + schema.commands)
        return schema

    @cached_property
    def saved_kinds(self) -> tuple[type[Entity], ...]:
        return tuple(filter(is_saved, self.entities))

    @cached_property
    def server_events(self) -> tuple[type[Event], ...]:
        return tuple(filter(is_server_only, self.events))

    @cached_property
    def server_commands(self) -> tuple[type[Command], ...]:
        return tuple(filter(is_server_only, self.commands))

    @property
    def reaches_outside(self) -> bool:
        """Whether the game has a saved kind, a server event or a server command."""
        return bool(self.saved_kinds or self.server_events or self.server_commands)

    @cached_property
    def for_clients(self) -> Self:
        """The schema as clients know it. Its description does not show how the game reaches the outside."""
        if not self.reaches_outside or not self.tells_of_saving:
            return self
        return replace(
            self,
            events=tuple(event for event in self.events if not is_server_only(event)),
            commands=tuple(command for command in self.commands if not is_server_only(command)),
            tells_of_saving=False,
        )

    def describe(self) -> dict[str, Any]:
        """Return plain data, in the form that msgpack gives back. It is shared, so do not change it."""
        return self._description

    @cached_property
    def _description(self) -> dict[str, Any]:
        groups = {
            "input": [describe_class(self.input)],
            "entities": [self._describe(kind) for kind in self.entities],
            "events": [self._describe(event) for event in self.events],
            "commands": [self._describe(command) for command in self.commands],
        }
        description: dict[str, Any] = unpack(pack(groups))
        return description

    def _describe(self, declared: type[Entity | Event | Command]) -> dict[str, Any]:
        if not self.tells_of_saving:
            return describe_class(declared)
        return describe_class(declared) | describe_outside(declared)

    def fingerprint(self) -> str:
        """Return a hash of the clients' description. A client sends it, to show that it has the same game."""
        return xxh3_64_hexdigest(pack(self.for_clients.describe()))

    @classmethod
    def build(cls, description: object, *, checks_refs: bool = True) -> Self:
        """Make new classes from a description that came from a socket or a file. Raises Malformed."""
        groups = shapes.mapping(description, "a schema", "input", "entities", "events", "commands")
        builder = ClassBuilder()
        inputs = builder.build_group(groups["input"], "input", Input)
        if len(inputs) != 1:
            raise Malformed(f"a schema has one input, not {len(inputs)}")
        schema = cls(
            inputs[0],
            builder.build_group(groups["entities"], "entities", Entity),
            builder.build_group(groups["events"], "events", Event),
            builder.build_group(groups["commands"], "commands", Command),
        )
        if schema.events != _servers_last(schema.events) or schema.commands != _servers_last(schema.commands):
            raise Malformed("the server's events and commands must come after the others")
        if not checks_refs:
            return schema
        try:
            check_references(schema.entities, schema.events + schema.commands)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None
        return schema

    def difference(self, other: Self, here: str, there: str) -> str | None:
        """Return the first thing that differs, in words. `here` and `there` say where each schema is from."""
        ours = _flatten(self.describe())
        theirs = _flatten(other.describe())
        for label in ours | theirs:
            if label not in theirs:
                return printable(f"{label} is {here} but not {there}")
            if label not in ours:
                return printable(f"{label} is {there} but not {here}")
            for option in ours[label] | theirs[label]:
                value = ours[label].get(option)
                other_value = theirs[label].get(option)
                if value != other_value:
                    return printable(f"{label} has {option}={value!r} {here} but {other_value!r} {there}")
        if self.describe() != other.describe():
            return "the classes or fields are in another order"
        return None


def _classes(label: str, given: object, base: type) -> tuple[Any, ...]:
    """Check one of the tuples of classes that a game declares, and return it."""
    if not isinstance(given, tuple | list):
        raise GameError(f"{label} must be a tuple of classes. For one alone, add a comma: (Thing,).")
    names = [item.__name__ for item in given if isinstance(item, type)]
    for item in given:
        if not (isinstance(item, type) and issubclass(item, base)) or item is base:
            raise GameError(f"{label} takes subclasses of tt.{base.__name__}, not {brief(item)}.")
        if names.count(item.__name__) > 1:
            raise GameError(f"{label} has two classes called {item.__name__}.")
        if len(given) > CLASSES_MAX or len(vars(item)["_fields"]) > FIELDS_MAX:
            raise GameError(f"{label} may have {CLASSES_MAX} classes of {FIELDS_MAX} fields at most.")
    check_unambiguous(class_names(given))
    return tuple(given)


def _servers_last(classes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Move the server's own events or commands to the end, and otherwise keep the order."""
    return tuple(sorted(classes, key=is_server_only))


def _check_array_sizes(game: type[Game], kinds: Sequence[type[Entity]]) -> None:
    """Refuse an Array that clients get but could not decode, because its size is hidden from them."""
    hidden = {name for name, setting in game._settings().items() if setting.visible != "all"}
    for kind in kinds:
        for field in kind._fields.values():
            if isinstance(field, Array) and field.visible != "server" and hidden & set(field.size_names()):
                raise GameError(f"{field.label} reaches clients, so the Setting that sizes it must too.")


def _flatten(description: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the options of each class under "Class", and those of each field under "Class.field"."""
    flat = {}
    for group in description.values():
        for described in group:
            class_name = described["name"]
            flat[class_name] = {key: value for key, value in described.items() if key != "fields"}
            for field_name, options in described["fields"].items():
                flat[f"{class_name}.{field_name}"] = options
    return flat
