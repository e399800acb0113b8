"""The functions of `tt.math` that are a few exact operations each, and need no series."""

import math
from collections.abc import Iterable, Set
from typing import Any, overload

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.math.arguments import N, check_domain, real

# Floats of this size are exactly 1 apart, so `x + ROUNDER - ROUNDER` rounds x to the nearest whole number,
# for any x within ±2⁵¹. Unlike `round` or `np.rint`, it is the same code for a float and for an array.
ROUNDER = 1.5 * 2**52


@overload
def clamp(value: Column, low: float | Column, high: float | Column) -> Column: ...
@overload
def clamp(value: int, low: int, high: int) -> int: ...
@overload
def clamp(value: float, low: float, high: float) -> float: ...
@twinned()
def clamp(value: Any, low: Any, high: Any) -> Any:
    """Return `value`, or the nearer of `low` and `high` if it lies outside them. Ints stay ints."""
    below = value < low
    above = value > high
    if below is False and above is False:  # The usual case: a plain number that is within them.
        return value
    if isinstance(below, np.ndarray) or isinstance(above, np.ndarray):
        # With np.clip, whether a zero comes out as 0.0 or −0.0 would depend on the machine.
        return np.where(below, low, np.where(above, high, value))
    if below:
        return low
    if above:
        return high
    return value


def lerp(start: N, end: N | float, share: Any) -> N:
    """Return the point that lies `share` of the way from `start` to `end`: 0.5 is half way."""
    if type(start) is not float or type(end) is not float or type(share) is not float:
        start = real(start)
        end = real(end)
        share = real(share)
    point: N = start + (end - start) * share
    return point


def sqrt(value: N) -> N:
    """Return the square root of `value`, which must not be negative."""
    number: Any = value
    if type(number) is not float:
        number = real(number)
    check_domain("sqrt", "a number from 0", number, number >= 0)
    if type(number) is float:
        return math.sqrt(number)  # type: ignore[return-value]
    return np.sqrt(number)  # type: ignore[no-any-return]


@twinned()
def hypot(x: N, y: N | float) -> N:
    """Return the length of the vector (x, y)."""
    if type(x) is not float:
        x = real(x)
    if type(y) is not float:
        y = real(y)
    square: Any = x * x + y * y
    if type(square) is float:
        return math.sqrt(square)  # type: ignore[return-value]
    return np.sqrt(square)  # type: ignore[no-any-return]


def normalize(x: N, y: N) -> tuple[N, N]:
    """Return the vector (x, y) scaled to length 1. (0, 0) stays as it is."""
    if type(x) is not float or type(y) is not float:
        x = real(x)
        y = real(y)
    length: Any = hypot(x, y)
    if type(length) is not float:
        length[length == 0] = 1.0
    elif length == 0:
        length = 1.0
    return x / length, y / length


def wrap_diff(value: N, start: N | float, wrap: float) -> N:
    """Return the shortest way from `start` to `value` in a range that wraps, from −wrap/2 to wrap/2.

    In a world 800 wide, `wrap_diff(790, 10, 800)` is −20: it is shorter to go left, across the edge.
    """
    if type(value) is not float or type(start) is not float:
        value = real(value)
        start = real(start)
    change = value - start
    check_domain("wrap_diff", "a wrap above 0", wrap, wrap > 0)
    period = float(wrap)
    laps = change / period + ROUNDER - ROUNDER
    shortest: N = change - period * laps
    return shortest


def angle_diff(angle: N, start: N | float) -> N:
    """Return the shortest turn from `start` to `angle`, in radians from −π to π."""
    return wrap_diff(angle, start, math.tau)


@overload
def sum(values: Iterable[float] | Column, axis: None = None) -> float: ...
@overload
def sum(values: Column, axis: int) -> Any: ...
def sum(values: Any, axis: int | None = None) -> Any:
    """Add up an array, or any iterable but a set, from first to last. `axis` is as in numpy.

    A sum of floats depends on how it is added up, and both numpy's `sum` and Python's have changed their
    method between versions.
    """
    values = _in_order(values, axis)
    if isinstance(values, list):
        total = 0.0
        for value in values:
            total += value
        return total
    if not values.size:
        return real(values.sum(axis))
    # A running total has to go in order, so its last entry is the sum that we want. Adding 0.0 turns −0.0
    # into 0.0, as starting from 0.0 does in the loop above.
    return real(values.cumsum(axis).take(-1, axis)) + 0.0


@overload
def mean(values: Iterable[float] | Column, axis: None = None) -> float: ...
@overload
def mean(values: Column, axis: int) -> Any: ...
def mean(values: Any, axis: Any = None) -> Any:
    """Return the average of one value or more, added up as `tt.math.sum` does. `axis` is as in numpy."""
    values = _in_order(values, axis)
    if isinstance(values, list):
        count = len(values)
    elif axis is None:
        count = values.size
    else:
        count = values.shape[axis]
    if not count:
        raise GameError("tt.math.mean needs at least one value.")
    return sum(values, axis) / count


def _in_order(values: Any, axis: int | None) -> Any:
    """Return the values as a flat list of floats, or else as a float64 array that has that axis."""
    if isinstance(values, Set):
        raise GameError("A set has no fixed order to add it up in. Give sorted(values).")
    if not isinstance(values, np.ndarray):
        values = [value if type(value) is float else real(value) for value in values]
        if axis is None and all(type(value) is float for value in values):
            return values
    array = np.atleast_1d(real(values))
    if axis is not None and not -array.ndim <= axis < array.ndim:
        raise GameError(f"Values of the shape {array.shape} have no axis {axis}.")
    return array
