"""Saved progress and server events as they are stored: JSON, by the names of kinds and fields.

A tick record holds values by position, and so fits one version of the rules. What is stored outlives the
rules that wrote it, so it goes by name. Everything here is pure: the database is the server's business.

The JSON keeps every value exactly, even in a database that tidies its numbers or cannot hold the character
NUL. A value that would not survive that is wrapped: `{"bytes": ...}`, `{"text": ...}` or `{"float": ...}`.
"""

import base64
import enum
import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from truetick.errors import GameError, TruetickError
from truetick.rules.schema import Schema
from truetick.simulation.record import Load
from truetick.text import brief, printable
from truetick.world.array_field import Array
from truetick.world.containers.container import Container
from truetick.world.declared_fields import field_names
from truetick.world.entity import Entity
from truetick.world.fields import Choice, Column, Field, Number, Value
from truetick.world.message import Message, unknown_field
from truetick.world.renaming import Names, class_names, match_names
from truetick.world.values import VALUE_DEPTH_MAX

M = TypeVar("M", bound=Message)

Stored: TypeAlias = dict[str, dict[str, Any]]  # One account's values: {"Progress": {"xp": 5}}.

# Beside kinds or fields that were renamed, this key holds each one's old names under its new one. Rules that
# are rolled back know only the old name, and this is how they find the value. No kind or field can have it.
RENAMES = "$was"


class UnfitSave(TruetickError):
    """Something stored is not a value that today's rules can hold. The message names it."""


def loads_for(schema: Schema, settings: Mapping[str, Any], player: int, stored: Stored) -> tuple[Load, ...]:
    """Return a load of every saved kind for that player, with defaults where nothing is stored.

    Raises UnfitSave.
    """
    _check_object(stored, "the saved progress")
    kind_keys = _stored_keys(stored, class_names(schema.saved_kinds))
    loads = []
    for kind in schema.saved_kinds:
        stored_fields = {}
        if kind.__name__ in kind_keys:
            stored_fields = stored[kind_keys[kind.__name__]]
        values = _values_from_json(kind, settings, stored_fields)
        plain = tuple(field.to_plain(values[name]) for name, field in kind._fields.items())
        loads.append((player, schema.entities.index(kind), plain))
    return tuple(loads)


def stored_from_loads(schema: Schema, settings: Mapping[str, Any], loads: Sequence[Load]) -> Stored:
    """Undo `loads_for`: return one player's values by name."""
    stored = {}
    for _, kind_index, plain in loads:
        kind = schema.entities[kind_index]
        values = {}
        for (name, field), item in zip(kind._fields.items(), plain, strict=True):
            # A number is the same in a load as in JSON, and the world has checked it already.
            values[name] = item if isinstance(field, Number) else _plain_to_json(field, settings, item)
        stored[kind.__name__] = values
    return stored


def written_over(schema: Schema, stored: Stored, values: Stored) -> Stored:
    """Return what to store for an account that had `stored`, and now has `values` under these rules.

    Kinds and fields that these rules lack are kept, so that they are there if the rules get them back.
    """
    if _has_the_same_names(stored, values) and not _has_renames(schema):
        return values  # As for nearly every save. Matching the names would be most of what one costs.
    kinds = [kind for kind in schema.saved_kinds if kind.__name__ in values]
    kind_keys = _stored_keys(stored, class_names(kinds))
    new_kinds = {}
    for kind in kinds:
        name = kind.__name__
        old_fields = stored[kind_keys[name]] if name in kind_keys else {}
        new_kinds[name] = _replaced(old_fields, field_names(kind._fields), values[name])
    return _replaced(stored, class_names(kinds), new_kinds)


def stored_from(schema: Schema, settings: Mapping[str, Any], saved: object) -> Stored:
    """Return what an account would have stored, given a test's `{Progress: {"xp": 5}}`. Raises GameError."""
    if not isinstance(saved, Mapping) or not all(isinstance(given, Mapping) for given in saved.values()):
        raise GameError(f'`saved` takes a dict such as {{Progress: {{"xp": 5}}}}, not {brief(saved)}.')
    stored: Stored = {}
    for kind, given in saved.items():
        if kind not in schema.saved_kinds:
            shown = kind.__name__ if isinstance(kind, type) else brief(kind)
            raise GameError(f"`saved` takes the game's classes that have saved=True, and {shown} is not one.")
        stored[kind.__name__] = {}
        for name, value in given.items():
            if name not in kind._fields:
                raise unknown_field(kind, str(name), kind._fields)
            field = kind._fields[name]
            stored[kind.__name__][name] = _to_json(field, _cleaned(field, settings, value))
    return stored


def message_values(message: Message) -> dict[str, Any]:
    """Return the fields of an event or a command by name."""
    return {name: _to_json(field, vars(message)[name]) for name, field in message._fields.items()}


def message_from(classes: Sequence[type[M]], name: str, values: Mapping[str, Any]) -> M:
    """Undo `message_values`, as whichever of today's classes has or had that name. Raises UnfitSave."""
    matches = match_names({name: ()}, class_names(classes))
    for message_class in classes:
        if message_class.__name__ in matches:
            return message_class(**_values_from_json(message_class, {}, values))
    raise UnfitSave(f"today's rules have no {brief(name)}")


# Names


def _has_the_same_names(stored: Stored, values: Stored) -> bool:
    if stored.keys() != values.keys():
        return False
    return all(stored[kind].keys() == fields.keys() for kind, fields in values.items())


@functools.lru_cache(maxsize=1)  # Every save asks, and a server has one version of the rules at a time.
def _has_renames(schema: Schema) -> bool:
    kinds = schema.saved_kinds
    if any(class_names(kinds).values()):
        return True
    return any(field.was for kind in kinds for field in kind._fields.values())


def _stored_keys(stored: Mapping[str, Any], declared: Names) -> dict[str, str]:
    """For each of today's kinds or fields that has something stored, the key under which it is."""
    renames = _renames(stored)
    stored_names = {key: tuple(renames.get(key, ())) for key in stored if key != RENAMES}
    return match_names(stored_names, declared)


def _replaced(old: Mapping[str, Any], declared: Names, new: Mapping[str, Any]) -> dict[str, Any]:
    """The new values, and whichever old ones are not theirs under any name.

    A renamed value must not stay under its old name too, or a rollback would find it there, out of date.
    """
    replaced_keys = {RENAMES, *_stored_keys(old, declared).values()}
    result = {key: value for key, value in old.items() if key not in replaced_keys}
    result.update(new)
    renames = {key: formers for key, formers in _renames(old).items() if key in result}
    renames |= {name: list(formers) for name, formers in declared.items() if formers}
    if renames:
        result[RENAMES] = renames
    return result


def _renames(stored: Mapping[str, Any]) -> dict[str, list[str]]:
    renames: dict[str, list[str]] = stored.get(RENAMES, {})
    _check_object(renames, f"the stored {RENAMES}")
    for formers in renames.values():
        if not isinstance(formers, list) or not all(isinstance(name, str) for name in formers):
            raise UnfitSave(f"the stored {RENAMES} must hold lists of names, not {brief(formers)}")
    return renames


def _check_object(stored: object, what: str) -> None:
    if not isinstance(stored, Mapping):
        raise UnfitSave(f"{what} must be a JSON object, not {brief(stored)}")


# Values


def _to_json(field: Field[Any], value: Any) -> Any:
    if isinstance(value, enum.Enum):
        value = value.name
    if isinstance(field, Value | Choice) or isinstance(value, str):
        return _wrapped(value)
    if isinstance(field, Array):
        return value.tolist()
    if isinstance(field, Container):
        return value._listed(_to_json)
    return value


def _plain_to_json(field: Field[Any], settings: Mapping[str, Any], plain: Any) -> Any:
    if isinstance(field, Array):
        return _to_json(field, field.grid_from_plain(plain, field.shape(settings)))
    return _to_json(field, field.from_plain(plain))


def _wrapped(value: Any) -> Any:
    """A `Value` or a text as JSON."""
    if isinstance(value, tuple):
        return [_wrapped(item) for item in value]
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, str) and "\0" in value:
        return {"text": base64.b64encode(value.encode()).decode()}
    # PostgreSQL writes 1e+16 out in full and with no point, so it would come back as an integer.
    if isinstance(value, float) and "e+" in repr(value):
        return {"float": repr(value)}
    return value


def _unwrapped(stored: Any, depth: int = 0) -> Any:
    """Undo `_wrapped`. Anything that it could not have made is left as it is, for a field to refuse."""
    try:
        match stored:
            case list() if depth <= VALUE_DEPTH_MAX:
                return [_unwrapped(item, depth + 1) for item in stored]
            case {"bytes": str(text)} if len(stored) == 1:
                return base64.b64decode(text, validate=True)
            case {"text": str(text)} if len(stored) == 1:
                return base64.b64decode(text, validate=True).decode()
            case {"float": str(text)} if len(stored) == 1:
                return float(text)
    except ValueError:
        pass
    return stored


def _values_from_json(
    declared: type[Entity] | type[Message], settings: Mapping[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """A value for each field of that class, as the world would hold it."""
    _check_object(stored, f"the stored {declared.__name__}")
    keys = _stored_keys(stored, field_names(declared._fields))
    values = {}
    for name, field in declared._fields.items():
        if name not in keys:
            values[name] = _cleaned(field, settings, field.default)
            continue
        try:
            values[name] = _from_json(field, settings, stored[keys[name]])
        except GameError as refusal:
            # The field's own label names the class that declared it, which may be a base of this one.
            what = f"{declared.__name__}.{name}"
            raise UnfitSave(printable(f"the stored {what} does not fit today's rules: {refusal}")) from None
    return values


def _from_json(field: Field[Any], settings: Mapping[str, Any], stored: Any) -> Any:
    if isinstance(field, Array):
        return _grid_from_json(field, field.shape(settings), stored)
    if isinstance(field, Container):
        return field.converted(stored, lambda part, item: _from_json(part, settings, item))
    value = _unwrapped(stored)
    if not isinstance(field, Choice):
        return field.clean(value)
    # Only a name will do. `clean` would take a number for a member of an IntEnum.
    if not isinstance(value, str) or value not in field.choices.__members__:
        raise field.wrong(f"the name of a member of {field.choices.__name__}", value)
    return field.clean(field.choices[value])


def _grid_from_json(field: Array, shape: tuple[int, ...], stored: Any) -> Column:
    # Left to choose a type, numpy would round the largest integers, and fail on floats written in full.
    try:
        cells = np.array(stored, dtype=object)
    except ValueError:  # It is nested too deeply for numpy.
        raise field.wrong(f"the shape {shape}", stored) from None
    if cells.shape != shape:
        raise field.wrong(f"the shape {shape}", cells.shape)
    unfit = field.wrong(f"numbers that fit in {field.dtype}", stored)
    if not set(map(type, cells.flat)) <= {bool, int, float}:
        raise unfit
    try:
        with np.errstate(all="ignore"):
            grid = cells.astype(field.dtype)
    except (OverflowError, ValueError):
        raise unfit from None
    if field.dtype.kind != "f" and grid.tolist() != stored:
        raise unfit
    return field.clean(grid)


def _cleaned(field: Field[Any], settings: Mapping[str, Any], value: Any) -> Any:
    """A value from game code as the world would hold it. One number fills a whole Array."""
    if not isinstance(field, Array):
        return field.clean(value)
    column = np.empty((1, *field.shape(settings)), field.dtype)
    field.fill(column, value)
    return column[0]
