"""Finds the fields of an author's class, and refuses the usual slips in declaring one."""

from collections.abc import Mapping
from typing import Any

from truetick.errors import GameError
from truetick.world.fields import Field
from truetick.world.renaming import Names, check_unambiguous


def collect_fields(cls: type) -> dict[str, Field[Any]]:
    """Return the fields that a class inherits and then those that it declares, and label each one."""
    fields: dict[str, Field[Any]] = {}
    for base in reversed(cls.__mro__):
        fields.update(vars(base).get("_fields", {}))
        for name, field in vars(base).items():
            label = f"{base.__name__}.{name}"
            if isinstance(field, type) and issubclass(field, Field):
                raise GameError(f"{label} needs brackets: write {name} = tt.{field.__name__}().")
            if isinstance(field, tuple) and field and isinstance(field[0], Field):
                raise GameError(f"{label} is a tuple. Take away the comma at the end of its line.")
            if isinstance(field, Field):
                if name.startswith("_") or not name.isidentifier():
                    raise GameError(f"{label}: a field's name must start with a letter.")
                field.label = label
                fields[name] = field
    check_unambiguous(field_names(fields), f"{cls.__name__}.")
    return fields


def field_names(fields: Mapping[str, Field[Any]]) -> Names:
    """The name of each field, with its former ones."""
    return {name: field.was for name, field in fields.items()}
