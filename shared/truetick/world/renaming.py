"""`was=`: the names that a field or a class had before, and which old name stands for which new one.

A rename can be followed in both directions. Going forward, the new side says what it was called. Going back
to earlier rules, it is the old side that says so.
"""

from collections.abc import Iterable, Mapping
from typing import TypeAlias
from weakref import WeakKeyDictionary

from truetick.errors import GameError
from truetick.text import brief

Was: TypeAlias = str | tuple[str, ...] | None  # As an author writes it.
Names: TypeAlias = Mapping[str, tuple[str, ...]]  # Some fields or classes: each name, with its former ones.

FORMER_NAMES_MAX = 16  # Of one field or class. Over: the declaration is refused.

# These are kept apart from the classes, because any attribute could clash with one of the author's.
_FORMER_CLASS_NAMES: WeakKeyDictionary[type, tuple[str, ...]] = WeakKeyDictionary()


def former_names(was: object) -> tuple[str, ...]:
    """Check what was given as `was=`, and return it as a tuple. Raises `GameError`."""
    if was is None:
        return ()
    names = tuple(was) if isinstance(was, tuple | list) else (was,)
    are_names = all(type(name) is str and name.isidentifier() for name in names)
    if not are_names or len(names) > FORMER_NAMES_MAX:
        raise GameError(
            f'`was` takes the old name in quotes, such as was="hp", or a tuple of up to {FORMER_NAMES_MAX}, '
            f"not {brief(was)}."
        )
    return tuple(dict.fromkeys(names))


def set_former_class_names(cls: type, was: object) -> None:
    """Take a class's `was=`. A subclass does not inherit it, since it is another kind."""
    _FORMER_CLASS_NAMES[cls] = former_names(was)


def class_names(classes: Iterable[type]) -> Names:
    """The name of each class, with its former ones."""
    return {cls.__name__: _FORMER_CLASS_NAMES.get(cls, ()) for cls in classes}


def check_unambiguous(names: Names, prefix: str = "") -> None:
    """Raise `GameError` if old data under some name could belong to two of these."""
    heirs: dict[str, str] = {}
    for name, formers in names.items():
        for former in formers:
            if former in names:
                raise GameError(
                    f"{prefix}{name} has was={former!r}, but {prefix}{former} still exists. "
                    "`was` is for a name that is no longer in use."
                )
            if former in heirs:
                raise GameError(f"{prefix}{heirs[former]} and {prefix}{name} both have was={former!r}.")
            heirs[former] = name


def match_names(old: Names, new: Names) -> dict[str, str]:
    """For each new name that has one, the old name that means the same thing. No old name is used twice.

    A name that both sides have matches itself. Of the rest, two match if one was called as the other is, or
    if both were once called the same. Where several would do, the first in `was` is taken.
    """
    matches = {name: name for name in new if name in old}
    unmatched = {name: formers for name, formers in old.items() if name not in new}
    for name, formers in new.items():
        if name in matches:
            continue
        candidates = [former for former in formers if former in unmatched]
        for old_name, old_formers in unmatched.items():
            if not {name, *formers}.isdisjoint(old_formers):
                candidates.append(old_name)
        if candidates:
            matches[name] = candidates[0]
            del unmatched[candidates[0]]
    return matches
