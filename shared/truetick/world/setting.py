"""A game's constants that the command line, or whoever opens a room, may override."""

import math
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, Generic, Literal, Self, TypeVar, overload

import numpy as np

from truetick.errors import GameError, TruetickError
from truetick.text import brief
from truetick.world.values import INT_MAX, INT_MIN, is_unicode

S = TypeVar("S", bool, int, float, str)

BOOL_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
# The types that a setting may have, and what an error message calls each.
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


class Setting(Generic[S]):
    """A constant of your game that whoever starts it can change, with `--set name=value`.

        class Swarm(tt.Game):
            bodies = tt.Setting(1000, min=1)

    Hooks read it as `self.bodies`. It stays the same for the whole game, and the recording stores it, so a
    replay uses the same value.
    """

    def __init__(
        self,
        default: S,
        visible: Literal["all", "server"] = "all",
        *,
        min: float | None = None,
        max: float | None = None,
        choices: Iterable[S] | None = None,
        set_by: Literal["server", "player"] = "server",
    ) -> None:
        """Declare a setting with the type of `default`: a bool, int, float or str.

        `min` and `max` bound a number, and `choices` lists all the values that are allowed. With
        `set_by="player"`, whoever opens a room may choose the value for that room. With `visible="server"`,
        clients are not sent the value, so `control` cannot read it there.
        """
        default = python_number(default)
        min = python_number(min)
        max = python_number(max)
        if type(default) not in _TYPE_WORDS:
            raise GameError(f"A Setting holds a bool, int, float or str, not {brief(default)}.")
        if visible not in ("all", "server"):
            raise GameError(f"A Setting takes visible='all' or 'server', not {brief(visible)}.")
        if set_by not in ("server", "player"):
            raise GameError(f"A Setting takes set_by='server' or 'player', not {brief(set_by)}.")
        if set_by == "player" and visible == "server":
            raise GameError("A Setting that players choose is listed with its room, so it cannot be hidden.")
        if min is not None or max is not None:
            if choices is not None:
                raise GameError("A Setting takes either choices, or min and max.")
            are_numbers = all(type(value) in (int, float) for value in (default, min or 0, max or 0))
            if not are_numbers or not _is_within(default, min, max):
                raise GameError("A Setting's min and max are numbers, with its default between them.")
        self.default: S = default
        self.min = min
        self.max = max
        self.choices: tuple[S, ...] | None = None if choices is None else _checked_choices(choices, default)
        self.set_by = set_by
        self.visible = visible
        self.name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, game: None, owner: type) -> Self: ...
    @overload
    def __get__(self, game: object, owner: type) -> S: ...
    def __get__(self, game: object, owner: type) -> Any:
        if game is None:
            return self
        # `Game._create` puts the values in the game's instance dictionary, where Python looks first. So a
        # read gets this far only for a value that the game was not given.
        raise GameError(f"The setting {self.name} is visible='server', so a client cannot read it.")

    def _clean(self, value: object) -> S:
        """Return `value`, or what the text `value` spells, as the type of the default. Raise if it is not."""
        wanted = type(self.default)
        result: S = _converted(value, wanted)
        if type(result) is not wanted or not _can_be_recorded(result):
            raise TruetickError(f"the setting {self.name} takes {_TYPE_WORDS[wanted]}, not {brief(value)}")
        if not _is_within(result, None, self.max):
            raise TruetickError(f"the setting {self.name} takes at most {self.max}, not {brief(value)}")
        if not _is_within(result, self.min, None):
            raise TruetickError(f"the setting {self.name} takes at least {self.min}, not {brief(value)}")
        if self.choices is None or result in self.choices:
            return result
        alike = [choice for choice in self.choices if _folded(choice) == _folded(result)]
        if len(alike) != 1:
            allowed = ", ".join(map(brief, self.choices))
            raise TruetickError(f"the setting {self.name} takes one of {allowed}, not {brief(value)}")
        return alike[0]


def _checked_choices(choices: Iterable[S], default: S) -> tuple[S, ...]:
    """Return the choices as values of the default's type, or raise GameError."""
    wanted = type(default)
    if isinstance(choices, str) or not isinstance(choices, Iterable):
        raise GameError(f"A Setting's choices are a tuple of values, not {brief(choices)}.")
    values = []
    for choice in choices:
        value = choice if isinstance(choice, str) else _converted(choice, wanted)
        if type(value) is not wanted or not _can_be_recorded(value):
            words = _TYPE_WORDS[wanted]
            raise GameError(f"Like its default, each choice of a Setting is {words}, not {brief(choice)}.")
        values.append(value)
    if default not in values:
        raise GameError(f"A Setting's default must be one of its choices, and {brief(default)} is not.")
    return tuple(dict.fromkeys(values))


def _folded(value: object) -> object:
    """Text without the differences that a person who types it does not mean: case, spaces and composition."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip().casefold()
    return value


_NUMPY_VALUES = (np.generic, np.ndarray)


def python_number(value: Any) -> Any:
    """Turn a numpy scalar, or an array with no dimensions, into Python's own. All else stays as it is."""
    if isinstance(value, _NUMPY_VALUES) and value.ndim == 0:
        return value.item()
    return value


def _converted(value: object, wanted: type) -> Any:
    """Parse text as the `wanted` type, and widen an int to a float. Anything else comes back as it is."""
    value = python_number(value)
    if isinstance(value, str):
        if wanted is bool:
            return BOOL_WORDS.get(value.lower(), value)
        try:
            return wanted(value)
        except ValueError:
            return value
    if wanted is float and type(value) is int and abs(value) <= sys.float_info.max:
        return float(value)
    return value


def _can_be_recorded(value: bool | int | float | str) -> bool:
    if isinstance(value, str):
        return is_unicode(value)
    if isinstance(value, float):
        return math.isfinite(value)
    return INT_MIN <= value <= INT_MAX


def _is_within(value: Any, low: float | None, high: float | None) -> bool:
    return (low is None or value >= low) and (high is None or value <= high)
