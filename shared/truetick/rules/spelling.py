"""Catches a misspelt hook, which the engine would otherwise just never call."""

import inspect
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from types import CodeType

from truetick.errors import GameError

_OTHER_ENGINES = {
    "visibility": "visible",
    "can_see": "visible",
    "update": "step",
    "tick": "step",
    "setup": "start",
    "init": "start",
    "render": "draw",
}


def check_spelling(cls: type, base: type, name: str, known: Sequence[str]) -> None:
    """Raise if `name` looks like one of those `known` that the class leaves as `base` has it."""
    if name.startswith("_") or hasattr(base, name) or _is_used(cls, name):
        return
    is_method = inspect.isfunction(vars(cls)[name])
    unset = [n for n in known if getattr(cls, n) is getattr(base, n)]
    unset = [n for n in unset if inspect.isfunction(getattr(base, n)) == is_method]
    stem = name.lower().removeprefix("on_").removeprefix("player_")
    if near := get_close_matches(_OTHER_ENGINES.get(stem, stem), unset, n=1, cutoff=0.75):
        raise GameError(
            f"{cls.__name__}.{name} is not {'a hook' if is_method else 'one of the attributes'}. "
            f"Did you mean {near[0]!r}? If it is your own, call it _{name}."
        )


def _is_used(cls: type, name: str) -> bool:
    """Whether some method mentions `name`, which makes it the author's own helper and no slip."""

    def names(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from names(constant)

    methods = (value for base in cls.__mro__ for value in vars(base).values() if inspect.isfunction(value))
    return any(name in names(method.__code__) for method in methods)
