"""A game's constants that the command line may override."""

import math
from typing import Any, Generic, Literal, Self, TypeVar, overload

from truetick.errors import GameError, TruetickError
from truetick.text import brief

S = TypeVar("S", bool, int, float, str)

_TRUTHS = {"true": True, "yes": True, "on": True, "1": True}
_TRUTHS |= {"false": False, "no": False, "off": False, "0": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}


class Setting(Generic[S]):
    """A class attribute of a game that `--set name=value` overrides and recordings store."""

    def __init__(
        self,
        default: S,
        visible: Literal["all", "server"] = "all",
        *,
        min: float | None = None,
        max: float | None = None,
    ) -> None:
        if type(default) not in _WANTED:
            raise GameError(f"A Setting holds a bool, int, float or str, not {brief(default)}.")
        if visible not in ("all", "server"):
            raise GameError(f"A Setting takes visible='all' or 'server', not {brief(visible)}.")
        if (min, max) != (None, None) and not (
            all(type(value) in (int, float) for value in (default, min or 0, max or 0))
            and _within(default, min, max)
        ):
            raise GameError("A Setting's min and max are numbers, with its default between them.")
        self.default: S = default
        self.min, self.max = min, max
        self.visible = visible
        self.name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, game: None, owner: type) -> Self: ...
    @overload
    def __get__(self, game: object, owner: type) -> S: ...
    def __get__(self, game: object, owner: type) -> Any:
        # The values that a game may see are in its instance dictionary, which Python tries first.
        if game is None:
            return self
        raise GameError(f"The setting {self.name} is visible='server', so a client cannot read it.")

    def _clean(self, value: object) -> S:
        """`value`, or the text that spells it, as the type of the default."""
        kind = type(self.default)
        result: Any = value
        try:
            if isinstance(value, str):
                result = _TRUTHS[value.lower()] if kind is bool else kind(value)
            elif kind is float and type(value) is int:
                result = float(value)
            if kind is str:
                result.encode()
        except (AttributeError, KeyError, ValueError):
            result = None
        if (
            type(result) is not kind
            or (isinstance(result, float) and not math.isfinite(result))
            or (isinstance(result, int) and not -(2**63) <= result < 2**63)
        ):
            raise TruetickError(f"the setting {self.name} takes {_WANTED[kind]}, not {brief(value)}")
        if not _within(result, self.min, self.max):
            bound = f"at least {self.min}" if _within(result, None, self.max) else f"at most {self.max}"
            raise TruetickError(f"the setting {self.name} takes {bound}, not {brief(value)}")
        return result


def _within(value: Any, low: float | None, high: float | None) -> bool:
    return (low is None or value >= low) and (high is None or value <= high)
