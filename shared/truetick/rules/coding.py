"""How the value of an input's field becomes a code, which is a small integer, and back again.

Both ends turn codes into values with the same arithmetic, so the server, a predicting client and a replay
all see the same bits. A code cannot express NaN or infinity, and checking one takes only a comparison.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Bool, Choice, Column, Field, Float, Int

_CODES_PER_TURN = 65536  # For a float that wraps.
_AXIS_SCALE = 32767.0
# How many steps a bounded float's range may span. Rounding each end outwards still leaves it within 16 bits.
_RANGE_STEPS_MAX = 65533


class Coding(NamedTuple):
    """How one field's values map to the codes from `low` to `high`."""

    low: int
    high: int
    encode: Callable[[Any], int]
    decode: Callable[[Any], Any]
    decode_column: Callable[[Column], Column]


def coding_of(field: Field[Any]) -> Coding:
    """Return the coding of any field but an Axis. Raises GameError for one that cannot be an input."""
    if isinstance(field, Bool):
        return _bool_coding(field)
    if isinstance(field, Choice):
        return _choice_coding(field)
    if isinstance(field, Float) and field.wrap is not None:
        return _wrapped_coding(field, field.wrap)
    if not isinstance(field, Float | Int):
        raise GameError(
            f"{field.label} cannot be an input. Use Axis, Button, Press, Choice, Angle, or a Float or Int "
            "with min and max. Send anything else as a Command."
        )
    if field.min is None or field.max is None:
        raise GameError(f"{field.label} needs bounds to be an input: give it min= and max=.")
    if isinstance(field, Int):
        return Coding(field.min, field.max, encode=field.clean, decode=int, decode_column=np.copy)
    return _scaled_coding(field, _power_of_two_scale(field))


def axis_coding(field: Float) -> Coding:
    """Return the coding of an Axis. Only −1, 0 and 1 need to stay exact, so it can use all 16 bits."""
    return _scaled_coding(field, _AXIS_SCALE)


def _bool_coding(field: Bool) -> Coding:
    def encode(value: Any) -> int:
        return int(field.clean(value))

    def decode_column(codes: Column) -> Any:
        return codes != 0

    return Coding(0, 1, encode, bool, decode_column)


def _choice_coding(field: Choice[Any]) -> Coding:
    def encode(value: Any) -> int:
        return field.to_plain(field.clean(value))

    members = field.clean_column(field.members)
    return Coding(0, len(members) - 1, encode, decode=members.item, decode_column=members.take)


def _wrapped_coding(field: Float, wrap: float) -> Coding:
    step = wrap / _CODES_PER_TURN
    if step == 0:
        raise GameError(f"{field.label}: 16 bits cannot cover the range from 0 to {wrap}.")

    def encode(value: Any) -> int:
        return round(field.clean(value) / step) % _CODES_PER_TURN

    def decode(code_or_column: Any) -> Any:
        return code_or_column * step

    return Coding(0, _CODES_PER_TURN - 1, encode, decode, decode)


def _power_of_two_scale(field: Float) -> float:
    """Return the most codes per unit that the range allows. A power of two keeps whole numbers exact."""
    span = field.max - field.min
    furthest = max(abs(field.min), abs(field.max))
    if not 1e-9 < span < 1e18 or furthest > span * 1e9:
        raise GameError(f"{field.label}: 16 bits cannot cover the range from {field.min} to {field.max}.")
    _, exponent = math.frexp(_RANGE_STEPS_MAX / span)
    return math.ldexp(0.5, exponent)


def _scaled_coding(field: Float, scale: float) -> Coding:
    """Return the coding in which a code is the value times `scale`, rounded."""
    low = field.min
    high = field.max
    lowest_code: int = math.floor(low * scale)
    highest_code: int = math.ceil(high * scale)
    # A value beyond the bounds is clamped, where the field's own `clean` would refuse it.
    unbounded = Float()
    unbounded.label = field.label

    def encode(value: Any) -> int:
        if type(value) is float and low < value < high:  # The usual case, which needs no cleaning.
            return round(value * scale)
        number = unbounded.clean(value)
        if number <= low:
            return lowest_code
        if number >= high:
            return highest_code
        return round(number * scale)

    def divide(codes: Column) -> Column:
        return codes / scale

    if lowest_code / scale == low and highest_code / scale == high:
        # The bound method is `code / scale`, without the cost of calling a Python function.
        return Coding(lowest_code, highest_code, encode, scale.__rtruediv__, divide)

    # The outermost codes lie a little beyond the bounds, so decoding has to clamp too.
    def decode(code: int) -> Any:
        return min(max(code / scale, low), high)

    def decode_column(codes: Column) -> Any:
        return np.minimum(np.maximum(codes / scale, low), high)

    return Coding(lowest_code, highest_code, encode, decode, decode_column)
