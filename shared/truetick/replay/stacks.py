"""Copies the game's part of Python's stack, with its local variables, so that it can be shown later."""

import linecache
import math
import reprlib
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

from truetick.rules.game import Game
from truetick.rules.inputs import Inputs
from truetick.world.setting import python_number
from truetick.world.values import INT_MAX, INT_MIN
from truetick.world.world import World

STACK_DEPTH_MAX = 50  # Over: the outermost calls are left out.
LOCALS_MAX = 100  # Of one call.
VALUE_CHARACTERS_MAX = 300

LocalValue = bool | int | float | str | None

_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = VALUE_CHARACTERS_MAX
_repr.maxlist = _repr.maxtuple = _repr.maxset = _repr.maxdict = 12


class Call(NamedTuple):
    """One function of the game's that was running."""

    file: str
    line: int
    function: str
    source: str
    locals: dict[str, LocalValue]  # A number, a truth value or None is itself. Anything else is its repr.


def copy_stack(innermost: FrameType, line: int, is_game_file: Callable[[str], bool]) -> list[Call]:
    """Return the calls from the hook down to that frame, which is taken to be on that line."""
    calls: list[Call] = []
    frame: FrameType | None = innermost
    while frame is not None and len(calls) < STACK_DEPTH_MAX:
        file = frame.f_code.co_filename
        if is_game_file(file):
            number = line if frame is innermost else frame.f_lineno
            source = linecache.getline(file, number).strip()
            calls.append(Call(file, number, frame.f_code.co_name, source, _copy_locals(frame)))
        elif frame.f_code.co_name == "run_hook":  # What lies beyond is the user's own tool or test.
            break
        frame = frame.f_back
    return calls[::-1]


def _copy_locals(frame: FrameType) -> dict[str, LocalValue]:
    """The game, its world and the inputs are the same in every call, and are left out."""
    values = {}
    for name, value in list(frame.f_locals.items())[:LOCALS_MAX]:
        if name.isidentifier() and not isinstance(value, Game | World | Inputs):
            values[name] = _copy_value(python_number(value))
    return values


def _copy_value(value: object) -> LocalValue:
    if value is None or type(value) is bool:
        return value
    if (type(value) is int and INT_MIN <= value <= INT_MAX) or (
        type(value) is float and math.isfinite(value)
    ):
        return value
    text = " ".join(map(str.strip, _repr.repr(value).splitlines()))
    if len(text) > VALUE_CHARACTERS_MAX:
        return text[:VALUE_CHARACTERS_MAX] + "..."
    return text
