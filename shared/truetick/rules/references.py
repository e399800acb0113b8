"""Checks a game's Refs, which can be done only once all of its kinds are known."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from truetick.errors import GameError
from truetick.text import brief, suggest
from truetick.world.entity import Entity
from truetick.world.fields import Field, Float
from truetick.world.keywords import is_saved
from truetick.world.message import Message
from truetick.world.ref_field import Ref


def check_references(kinds: Sequence[type[Entity]], messages: Iterable[type[Message]]) -> None:
    """Raise `GameError` for a Ref that could never work."""
    by_name = {kind.__name__: kind for kind in kinds}
    classes: list[type[Entity | Message]] = [*kinds, *messages]
    for declared in classes:
        for name, field in declared._fields.items():
            for ref in field.refs:
                _check_ref(f"{declared.__name__}.{name}", declared, field, ref, by_name)


def _check_ref(
    label: str, declared: type, field: Field[Any], ref: Ref[Any], kinds: Mapping[str, type[Entity]]
) -> None:
    if ref.kind not in kinds:
        raise GameError(
            f"{label} refers to {ref.kind}, which is not in the game's `entities`. {suggest(ref.kind, kinds)}"
        )
    if is_saved(declared):
        raise GameError(
            f"{label}: a saved kind cannot hold a Ref, because the entity stays behind when the player goes "
            "to another room. Keep the Ref on a kind that is not saved."
        )
    if not ref.drawn_relative:
        return
    if not issubclass(declared, Entity) or field is not ref:
        raise GameError(f"{label}: only a Ref that is itself a field of an entity takes `drawn_relative`.")
    if ref.visible != "all":
        raise GameError(f"{label} has `drawn_relative`, which every client needs, so it cannot be hidden.")
    for name in ref.drawn_relative:
        for kind in (declared, kinds[ref.kind]):
            drawn = kind._fields.get(name)
            if not isinstance(drawn, Float) or drawn.visible != "all":
                raise GameError(
                    f"{label} has {brief(name)} in `drawn_relative`, so {kind.__name__} needs a Float "
                    "of that name that is not hidden."
                )
