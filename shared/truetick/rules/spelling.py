"""Catches a misspelt hook, which the engine would otherwise just never call."""

import inspect
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from types import CodeType

from truetick.errors import GameError

# Names that an author may bring from another engine, and our name for each.
_SYNONYMS = {
    "visibility": "visible",
    "can_see": "visible",
    "update": "step",
    "tick": "step",
    "setup": "start",
    "init": "start",
    "render": "draw",
}
_SIMILARITY_MIN = 0.75  # On difflib's scale, where 1 means equal.


def check_spelling(cls: type, base: type, name: str, known: Sequence[str]) -> None:
    """Raise if `name`, which the author's class `cls` defines, looks meant for one of `base`'s `known` names.

    A false alarm would refuse a correct game. So a name passes if any method uses it, and it is compared only
    with the known names that the class has not overridden: a method with hooks, and a value with attributes.
    """
    if name.startswith("_") or hasattr(base, name) or _is_used(cls, name):
        return
    is_method = inspect.isfunction(vars(cls)[name])
    candidates = []
    for known_name in known:
        default = getattr(base, known_name)
        if getattr(cls, known_name) is default and inspect.isfunction(default) == is_method:
            candidates.append(known_name)

    stem = name.lower().removeprefix("on_").removeprefix("player_")
    matches = get_close_matches(_SYNONYMS.get(stem, stem), candidates, n=1, cutoff=_SIMILARITY_MIN)
    if matches:
        what = "a hook" if is_method else "one of the attributes"
        raise GameError(
            f"{cls.__name__}.{name} is not {what}. "
            f"Did you mean {matches[0]!r}? If it is your own, call it _{name}."
        )


def _is_used(cls: type, name: str) -> bool:
    """Return whether some method mentions `name`, which shows that the author meant to define it."""
    for base in cls.__mro__:
        for member in vars(base).values():
            if inspect.isfunction(member) and name in _names_in(member.__code__):
                return True
    return False


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the attributes and globals that code mentions, nested functions and comprehensions included."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
