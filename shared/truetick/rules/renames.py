"""Follows `was=` from one version of a game's schema to another.

Keyframes, snapshots and tick records hold values by position, and only the schema has the names. So to follow
a rename, it is enough to give the old schema the new names. Whatever then matches by name needs to know
nothing of `was`, and if nothing else has changed, even the recorded digests still apply.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from truetick import shapes
from truetick.errors import GameError, Malformed
from truetick.rules.schema import Schema
from truetick.world.declared_fields import field_names
from truetick.world.renaming import class_names, former_names, match_names, set_former_class_names

# Every `was=` of a schema, under keys such as "entities.Ship" and "entities.Ship.hp".
Renames: TypeAlias = dict[str, tuple[str, ...]]


def under_new_names(old: Schema, new: Schema) -> Schema:
    """The old schema, with each class and field called as in the new. It is `old` if none was renamed."""
    description = dict(old.describe())
    new_groups = _groups(new)
    kind_names = {name: heir.__name__ for name, heir in _heirs(old.entities, new.entities).items()}
    for group, old_classes in _groups(old).items():
        if group == "input":  # There is only one on each side, whatever it is called.
            heirs = {old.input.__name__: new.input}
        else:
            heirs = _heirs(old_classes, new_groups[group])
        described = []
        for old_class, entry in zip(old_classes, description[group], strict=True):
            heir = heirs.get(old_class.__name__)
            if heir is not None:
                entry = {**entry, "fields": _renamed_fields(entry["fields"], old_class, heir)}
                if group != "input":
                    entry["name"] = heir.__name__
            fields = {
                name: _with_kind_names(options, kind_names) for name, options in entry["fields"].items()
            }
            described.append({**entry, "fields": fields})
        description[group] = tuple(described)
    if description == old.describe():
        return old
    # Its Refs were right under the old names. A field in `drawn_relative` may now have two, one on each kind.
    return Schema.build(description, checks_refs=False)


def _groups(schema: Schema) -> dict[str, Sequence[Any]]:
    """The classes, under the same keys as in the schema's description."""
    return {
        "input": (schema.input,),
        "entities": schema.entities,
        "events": schema.events,
        "commands": schema.commands,
    }


def _heirs(old_classes: Sequence[type], new_classes: Sequence[type]) -> dict[str, Any]:
    """For the name of each old class that lives on, the class that it has become."""
    old_names = match_names(class_names(old_classes), class_names(new_classes))
    return {old_names[cls.__name__]: cls for cls in new_classes if cls.__name__ in old_names}


def _renamed_fields(described: dict[str, Any], old_class: Any, new_class: Any) -> dict[str, Any]:
    old_names = match_names(field_names(old_class._fields), field_names(new_class._fields))
    new_names = {old_name: new_name for new_name, old_name in old_names.items()}
    renamed = {}
    for name, options in described.items():
        if options["type"] == "Ref":
            drawn_relative = tuple(new_names.get(drawn, drawn) for drawn in options["drawn_relative"])
            options = {**options, "drawn_relative": drawn_relative}
        renamed[new_names.get(name, name)] = options
    return renamed


def _with_kind_names(options: Any, kind_names: dict[str, str]) -> Any:
    """A field's description, in which each Ref, even one in a List or a Dict, has its kind's new name."""
    if not isinstance(options, dict):
        return options
    if options.get("type") == "Ref":
        return {**options, "kind": kind_names.get(options["kind"], options["kind"])}
    return {key: _with_kind_names(value, kind_names) for key, value in options.items()}


def renames_of(schema: Schema) -> Renames:
    """What a recording keeps of `was=`, so that rules which still have the old names can follow it back."""
    renames = {}
    for key, cls in _keyed_classes(schema):
        renames[key] = class_names([cls])[cls.__name__]
        for name, field in cls._fields.items():
            renames[f"{key}.{name}"] = field.was
    return {key: formers for key, formers in renames.items() if formers}


def decode_renames(plain: object) -> Renames:
    """Check what `renames_of` gave, once it has come from a file. Raises `Malformed`."""
    renames = {}
    for key, was in shapes.mapping(plain, "the renames").items():
        try:
            renames[shapes.string(key, "what was renamed")] = former_names(was)
        except GameError as refusal:
            raise Malformed(str(refusal)) from None
    return renames


def restore_renames(built: Schema, renames: Renames) -> None:
    """Give a schema that `Schema.build` has just made the former names that its description left out."""
    for key, cls in _keyed_classes(built):
        set_former_class_names(cls, renames.get(key))
        for name, field in cls._fields.items():
            field.was = renames.get(f"{key}.{name}", ())


def _keyed_classes(schema: Schema) -> Iterator[tuple[str, Any]]:
    for group, classes in _groups(schema).items():
        for cls in classes:
            yield f"{group}.{cls.__name__}", cls
