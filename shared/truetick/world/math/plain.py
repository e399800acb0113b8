"""What needs no series."""

import math
from collections.abc import Iterable, Set
from typing import Any, overload

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.math.numbers import ROUNDER, N, check, real


@overload
def clamp(value: Column, low: float | Column, high: float | Column) -> Column: ...
@overload
def clamp(value: int, low: int, high: int) -> int: ...
@overload
def clamp(value: float, low: float, high: float) -> float: ...
def clamp(value: Any, low: Any, high: Any) -> Any:
    """`value`, or the nearer bound if it lies outside them."""
    below, above = value < low, value > high
    if isinstance(below, np.ndarray) or isinstance(above, np.ndarray):
        return np.where(below, low, np.where(above, high, value))  # Not np.clip, whose zeros vary in sign.
    return low if below else high if above else value


def lerp(start: N, end: N | float, share: Any) -> N:
    """The point that lies `share` of the way from `start` to `end`."""
    if not type(start) is type(end) is type(share) is float:
        start, end, share = real(start), real(end), real(share)
    point: N = start + (end - start) * share
    return point


def sqrt(value: N) -> N:
    number = value if type(value) is float else real(value)
    check("sqrt", "a number from 0", number, number >= 0)
    root: Any = math.sqrt(number) if type(number) is float else np.sqrt(number)
    return root  # type: ignore[no-any-return]


def hypot(x: N, y: N | float) -> N:
    """The length of (x, y)."""
    across: Any = x if type(x) is float else real(x)
    up: Any = y if type(y) is float else real(y)
    square = across * across + up * up
    length: Any = math.sqrt(square) if type(square) is float else np.sqrt(square)
    return length  # type: ignore[no-any-return]


def normalize(x: N, y: N) -> tuple[N, N]:
    """(x, y) scaled to length 1. (0, 0) stays as it is."""
    if not type(x) is type(y) is float:
        x, y = real(x), real(y)
    length = hypot(x, y)
    divisor: Any = length + (length == 0)
    return x / divisor, y / divisor


def wrap_diff(value: N, start: N | float, wrap: float) -> N:
    """The shortest way from `start` to `value` in a range that wraps, from −wrap/2 to wrap/2."""
    change = value - start if type(value) is type(start) is float else real(value) - real(start)
    check("wrap_diff", "a wrap above 0", wrap, wrap > 0)
    short: N = change - float(wrap) * (change / float(wrap) + ROUNDER - ROUNDER)
    return short


def angle_diff(angle: N, start: N | float) -> N:
    """The shortest turn from `start` to `angle`, from −π to π."""
    return wrap_diff(angle, start, math.tau)


@overload
def sum(values: Iterable[float] | Column, axis: None = None) -> float: ...
@overload
def sum(values: Column, axis: int) -> Any: ...
def sum(values: Any, axis: int | None = None) -> Any:
    """From first to last. numpy's and Python's own sums each change their order between versions."""
    values = _ordered(values, axis)
    if isinstance(values, list):
        total = 0.0
        for value in values:
            total += value
        return total
    if not values.size:
        return real(values.sum(axis))
    return real(values.cumsum(axis).take(-1, axis)) + 0.0


@overload
def mean(values: Iterable[float] | Column, axis: None = None) -> float: ...
@overload
def mean(values: Column, axis: int) -> Any: ...
def mean(values: Any, axis: Any = None) -> Any:
    values = _ordered(values, axis)
    count = len(values) if isinstance(values, list) else values.size if axis is None else values.shape[axis]
    if not count:
        raise GameError("tt.math.mean needs at least one value.")
    return sum(values, axis) / count


def _ordered(values: Any, axis: int | None) -> Any:
    """A list of floats, or an array that has that axis."""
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
