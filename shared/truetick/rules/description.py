"""One declared class as plain data, and a class made again from such data.

Descriptions come from servers and recordings, so building trusts nothing. It checks the type of each value
here, and leaves the rules of a declaration to the same constructors that an author calls.
"""

import enum
from typing import Any

from truetick import shapes
from truetick.errors import GameError, Malformed
from truetick.rules.inputs import Axis, Button, Input, Press
from truetick.text import brief
from truetick.world.array_field import Array
from truetick.world.containers.container import Container
from truetick.world.containers.dict_field import Dict
from truetick.world.containers.list_field import List
from truetick.world.entity import Entity
from truetick.world.fields import Angle, Bool, Choice, Field, Float, Int, Text, Value
from truetick.world.keywords import is_saved, is_server_only
from truetick.world.message import Command, Event
from truetick.world.ref_field import Ref
from truetick.world.timer_field import Timer

CLASSES_MAX = 256  # Kinds, events and commands, each.
FIELDS_MAX = 256  # Of one class.
MEMBERS_MAX = 2**18  # Of all the Choices in one description. Each member costs far more than its name does.
DIMENSIONS_MAX = 31  # Of an Array. Its column has one more, and parts of numpy stop at 32.

_FIELD_TYPES: dict[str, type[Field[Any]]] = {
    field_type.__name__: field_type
    for field_type in (
        Angle,
        Array,
        Axis,
        Bool,
        Button,
        Choice,
        Dict,
        Float,
        Int,
        List,
        Press,
        Ref,
        Text,
        Timer,
        Value,
    )
}
# Those that the first release knows. It takes a file with any other for a malformed one.
_FIRST_TYPES = (
    "Angle",
    "Array",
    "Axis",
    "Bool",
    "Button",
    "Choice",
    "Float",
    "Int",
    "Press",
    "Text",
    "Value",
)
LATER_TYPES = tuple(name for name in _FIELD_TYPES if name not in _FIRST_TYPES)
_DTYPE_NAMES = (
    "bool",
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
)
_ENUM_NAME = "Choices"


def describe_outside(cls: type[Entity | Input | Event | Command]) -> dict[str, Any]:
    """Return the keyword by which a class reaches the outside, if it has one. Clients are never told."""
    if is_saved(cls):
        return {"saved": True}
    if is_server_only(cls):
        return {"visible" if issubclass(cls, Event) else "sent_by": "server"}
    return {}


def reaches_outside(description: dict[str, Any]) -> bool:
    """Whether any class in a schema's description has a keyword from `describe_outside`."""
    return (
        any(kind.get("saved") for kind in description["entities"])
        or any(event.get("visible") == "server" for event in description["events"])
        or any(command.get("sent_by") == "server" for command in description["commands"])
    )


def later_field_types(description: dict[str, Any]) -> list[str]:
    """Return the types of field in a schema's description that the first release lacks."""
    used = set()
    for group in ("entities", "events", "commands"):
        for described in description[group]:
            used |= {field["type"] for field in described["fields"].values()}
    return [name for name in LATER_TYPES if name in used]


def describe_class(cls: type[Entity | Input | Event | Command]) -> dict[str, Any]:
    """Return all that both ends must agree on about one class."""
    fields = {name: field.describe() for name, field in cls._fields.items()}
    if issubclass(cls, Entity):
        return {"name": cls.__name__, "fields": fields, "predicted": cls._predicted, "rewind": cls._rewind}
    if issubclass(cls, Input):  # Its defaults make the neutral input, which both ends use.
        for name, field in cls._fields.items():
            fields[name]["default"] = field.to_plain(field.default)
    return {"name": cls.__name__, "fields": fields}


class ClassBuilder:
    """Makes the classes of one description for `Schema.build`, and keeps the whole within its limits."""

    def __init__(self) -> None:
        self._members_left = MEMBERS_MAX

    def build_group(self, described: object, group: str, base: type) -> tuple[Any, ...]:
        """Make a subclass of `base` for each class that is described. Raises Malformed."""
        items = shapes.array(described, f"a schema's {group}")
        if len(items) > CLASSES_MAX:
            raise Malformed(f"{group} may have {CLASSES_MAX} classes at most")
        classes: dict[str, type] = {}
        for item in items:
            built = self._build_class(item, base)
            if built.__name__ in classes:
                raise Malformed(f"{group} has two classes called {built.__name__}")
            classes[built.__name__] = built
        return tuple(classes.values())

    def _build_class(self, item: object, base: type) -> type:
        described = shapes.mapping(item, "a class", "name", "fields")
        name = shapes.string(described["name"], "a class's name")
        described_fields = shapes.mapping(described["fields"], "a class's fields")
        if not name.isidentifier() or len(described_fields) > FIELDS_MAX:
            raise Malformed(f"bad class {brief(name)}")

        fields = {}
        for key, options in described_fields.items():
            field_name = shapes.string(key, "a field's name")
            # Such a name could replace one of the class's own, such as `__init__`.
            if field_name.startswith("_"):
                raise Malformed(f"bad field in {name}")
            fields[field_name] = self._build_field(options, has_default=base is Input)

        keywords = {}
        if base is Entity:
            shapes.mapping(described, "a kind of entity", "predicted", "rewind")
            keywords["predicted"] = described["predicted"]
            keywords["rewind"] = shapes.boolean(described["rewind"], "rewind")
            keywords["saved"] = described.get("saved")
        elif base is Event:
            keywords["visible"] = described.get("visible")
        elif base is Command:
            keywords["sent_by"] = described.get("sent_by")
        try:
            return type(name, (base,), fields, **keywords)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None

    def _build_field(self, item: object, *, has_default: bool) -> Field[Any]:
        described = shapes.mapping(item, "a field", "type")
        type_name = shapes.string(described["type"], "a field's type")
        if type_name not in _FIELD_TYPES:
            raise Malformed(f"there is no type of field called {brief(type_name)}")
        field_type = _FIELD_TYPES[type_name]
        if has_default and not issubclass(field_type, Axis | Bool | Choice | Float | Int):
            raise Malformed(f"a field of type {type_name} cannot be an input")
        if field_type in (Axis, Button, Press):
            arguments = {}
        else:
            arguments = self._arguments(field_type, described, has_default)
        try:
            return field_type(**arguments)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None

    def _arguments(
        self, field_type: type[Field[Any]], described: dict[Any, Any], has_default: bool
    ) -> dict[str, Any]:
        """Return what to call a field's constructor with."""
        options = ["visible", *field_type.options]
        if field_type is Array:
            options += ["shape", "dtype"]
        if issubclass(field_type, Container):
            options += field_type.part_names
        if field_type is Dict:
            options.append("missing")
        if has_default:
            options.append("default")
        if described.keys() != {"type", *options}:
            raise Malformed(f"a field of type {field_type.__name__} has the options {', '.join(options)}")
        arguments = {option: described[option] for option in options}

        if has_default and type(arguments["default"]) not in (bool, int, float):
            raise Malformed(f"an input's default must be a number, not {brief(arguments['default'])}")
        if field_type is Array:
            _check_array(arguments["shape"], arguments["dtype"])
        if field_type is Choice:
            choices = self._build_enum(arguments.pop("names"))
            members = list(choices)
            default = shapes.integer(arguments.get("default", 0), "a Choice's default", 0, len(members) - 1)
            arguments["choices"] = choices
            arguments["default"] = members[default]
        if field_type is List:
            arguments["field"] = self._build_part(arguments.pop("item"))
        if field_type is Dict:
            arguments["key"] = self._build_part(arguments["key"])
            value = self._build_part(arguments["value"])
            value.default = value.from_plain(arguments.pop("missing"))
            arguments["value"] = value
        return arguments

    def _build_part(self, item: object) -> Field[Any]:
        """Make the field in a List or a Dict. Nesting is refused before it is followed."""
        if shapes.mapping(item, "a field", "type")["type"] in ("List", "Dict"):
            raise Malformed("a List or a Dict cannot hold another")
        return self._build_field(item, has_default=False)

    def _build_enum(self, described: object) -> Any:
        names = shapes.array(described, "a Choice's names")
        self._members_left -= len(names)
        if self._members_left < 0:
            raise Malformed(f"a schema's Choices may have {MEMBERS_MAX:,} members in all")
        values: dict[str, int] = {}
        for value, item in enumerate(names, start=1):
            name = shapes.string(item, "a member's name")
            if name in values or _is_reserved_by_enum(name):
                raise Malformed(f"a Choice cannot have the member {brief(name)}")
            values[name] = value
        if not values:
            raise Malformed("a Choice must have members")
        return enum.Enum(_ENUM_NAME, values)


def _is_reserved_by_enum(name: str) -> bool:
    """Whether Python's Enum would refuse this name, or take it for something other than a member."""
    is_special = len(name) > 2 and name.startswith("_") and name.endswith("_")
    is_private = name.startswith(f"_{_ENUM_NAME}__")
    return is_special or is_private or name in ("", "mro")


def _check_array(shape: object, dtype: object) -> None:
    """Check the types of an Array's options. Its sizes are checked later, when the settings are known."""
    sizes = shapes.array(shape, "an Array's shape")
    if len(sizes) > DIMENSIONS_MAX:
        raise Malformed(f"an Array may have {DIMENSIONS_MAX} dimensions at most")
    for size in sizes:
        if type(size) not in (int, str):
            raise Malformed(f"an Array's size must be an integer or a setting's name, not {brief(size)}")
    if dtype not in _DTYPE_NAMES:
        raise Malformed(f"an Array holds bools, integers or floats, not {brief(dtype)}")
