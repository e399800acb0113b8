"""Makes a server command from words that an operator has typed, such as `Gift player=2 xp=5`."""

import ast
import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from truetick.errors import TruetickError
from truetick.protocol.server.server_commands import require_sent_by_server
from truetick.rules.schema import Schema
from truetick.text import brief, suggest
from truetick.world.containers.container import Container
from truetick.world.fields import Bool, Choice, Field, Number, Text, Value
from truetick.world.message import Command
from truetick.world.ref_field import Ref
from truetick.world.setting import BOOL_WORDS


def typed_command(schema: Schema, name: str, pairs: Sequence[str]) -> Command:
    """Each pair is FIELD=VALUE. A field that has none takes its default. Raises TruetickError."""
    kinds = {kind.__name__: kind for kind in schema.commands}
    kind = kinds.get(_as_declared(name, kinds))
    if kind is None:
        known = [kind.__name__ for kind in schema.server_commands]
        raise TruetickError(
            f'the game has no command {brief(name)} with sent_by="server". {suggest(name, known)}'
        )
    require_sent_by_server(kind)
    values = {}
    for pair in pairs:
        typed_name, equals, text = pair.partition("=")
        field_name = _as_declared(typed_name, kind._fields)
        if not (equals and field_name):
            raise TruetickError(f"write each value as FIELD=VALUE, with no space at the =, not {brief(pair)}")
        if field_name not in kind._fields:
            advice = suggest(field_name, kind._fields)
            raise TruetickError(f"{kind.__name__} has no field {brief(field_name)}. {advice}")
        if field_name in values:
            raise TruetickError(f"{field_name} is given twice")
        values[field_name] = _typed_value(kind._fields[field_name], text)
    return kind(**values)


def _as_declared(typed: str, names: Collection[str]) -> str:
    """The name that it spells in any case, if there is only one such. Otherwise it stays as it is."""
    typed = typed.strip()
    alike = [name for name in names if name.casefold() == typed.casefold()]
    return alike[0] if len(alike) == 1 else typed


def _typed_value(field: Field[Any], text: str) -> object:
    """What the text spells. Text that spells nothing comes back as it is, for the field to judge."""
    if isinstance(field, Text):
        return text
    if isinstance(field, Bool):
        return BOOL_WORDS.get(text.strip().lower(), text)
    if isinstance(field, Choice):
        name = _as_declared(text.strip().removeprefix(f"{field.choices.__name__}."), field.names)
        if name not in field.names:
            raise field.wrong(f"one of {', '.join(field.names)}", text)
        return field.choices[name]
    if isinstance(field, Ref) and text.strip().lower() in ("", "none", "null"):
        return None
    if isinstance(field, Number):
        return _first_reading(text, int, float)
    value = _first_reading(text, json.loads, ast.literal_eval)
    if not isinstance(field, Container):
        return value
    if isinstance(value, str):
        raise field.wrong('JSON, such as ["log", "axe"] or {"log": 2}', text)
    return field.converted(value, _typed_item)


def _typed_item(field: Field[Any], item: object) -> object:
    """JSON has a member's name as text, and every key, so text in a List or a Dict is read as if typed."""
    if isinstance(item, str) and not isinstance(field, Value):
        return _typed_value(field, item)
    return item


def _first_reading(text: str, *readers: Callable[[str], object]) -> object:
    for read in readers:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text.strip())
    return text
