"""`tt.math`: arithmetic that gives the same bits on every machine, for scalars and arrays alike.

It uses only what IEEE 754 fixes: + − × ÷, remainders, square roots and comparisons.
"""

import math
from typing import Any, TypeVar

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column

__all__ = ["angle_diff", "atan2", "clamp", "cos", "hypot", "lerp", "normalize", "sin"]

N = TypeVar("N", float, Column)

ANGLE_MAX = 1e6

_ROUNDER = 1.5 * 2**52  # Adding this and taking it away again rounds to a whole number.
# π/2 in three parts, the first two so short that their multiples are exact.
_QUARTER_1 = float.fromhex("0x1.921fb544p+0")
_QUARTER_2 = float.fromhex("0x1.0b4611a6p-34")
_QUARTER_3 = float.fromhex("0x1.3198a2e037073p-69")
# Taylor series in x², highest term first, less their leading 1.
_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1))
_ATAN = tuple((-1) ** n / (2 * n + 1) for n in range(11, 0, -1))


def clamp(value: N, low: float, high: float) -> N:
    """`value`, or the nearer bound if it lies outside them."""
    if isinstance(value, np.ndarray):
        return np.minimum(np.maximum(value, low), high)
    return low if value < low else high if value > high else value


def lerp(start: N, end: N | float, share: Any) -> N:
    """The point that lies `share` of the way from `start` to `end`."""
    point: N = start + (end - start) * share
    return point


def hypot(x: N, y: N | float) -> N:
    """The length of (x, y)."""
    square = x * 1.0 * x + y * 1.0 * y
    length: N = math.sqrt(square) if type(square) is float else _sqrt(square)
    return length


def normalize(x: N, y: N) -> tuple[N, N]:
    """(x, y) scaled to length 1. (0, 0) stays as it is."""
    length = hypot(x, y)
    divisor: Any = length + (length == 0)
    return x / divisor, y / divisor


def angle_diff(angle: N, start: N | float) -> N:
    """The shortest turn from `start` to `angle`, from −π to π."""
    turn: N = (angle - start + math.pi) % math.tau - math.pi
    return turn


def sin(angle: N) -> N:
    value: N = _sine(angle, 0)
    return value


def cos(angle: N) -> N:
    value: N = _sine(angle, 1)
    return value


def atan2(y: N, x: N | float) -> N:
    """The angle of (x, y), from −π to π. That of (0, 0) is 0."""
    across: Any = abs(x * 1.0)
    up: Any = abs(y * 1.0)
    steep = up > across
    longer = _pick(steep, up, across)
    slope = _pick(steep, across, up) / (longer + (longer == 0))
    for _ in range(2):  # Halve the angle twice, so that a short series will do.
        slope = slope / (1 + _sqrt(1 + slope * slope))
    angle = 4 * (slope + slope * _series(_ATAN, slope * slope))
    angle = _pick(steep, math.pi / 2 - angle, angle)
    angle = _pick(x < 0, math.pi - angle, angle)
    signed: N = _pick(y < 0, -angle, angle)
    return signed


def _sine(angle: Any, quarters_ahead: int) -> Any:
    is_array = isinstance(angle, np.ndarray)
    angle = angle.astype(np.float64, copy=False) if is_array else float(angle)
    within = abs(angle) <= ANGLE_MAX
    if not (within.all() if is_array else within):
        raise GameError(
            f"tt.math.sin and cos take a finite angle within ±{ANGLE_MAX:,.0f}. Keep it in an Angle."
        )
    quarters = angle * (2 / math.pi) + _ROUNDER - _ROUNDER
    rest = angle - quarters * _QUARTER_1 - quarters * _QUARTER_2 - quarters * _QUARTER_3
    quadrant, square = (quarters + quarters_ahead) % 4, rest * rest
    if is_array:
        value = np.where(quadrant % 2, 1 + _series(_COS, square), rest + rest * _series(_SIN, square))
        return np.where(quadrant < 2, value, -value)
    value = 1 + _series(_COS, square) if quadrant % 2 else rest + rest * _series(_SIN, square)
    return value if quadrant < 2 else -value


def _series(terms: tuple[float, ...], square: Any) -> Any:
    total = 0.0
    for term in terms:
        total = (total + term) * square
    return total


def _sqrt(value: Any) -> Any:
    return np.sqrt(value) if isinstance(value, np.ndarray) else math.sqrt(value)


def _pick(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no) if isinstance(condition, np.ndarray) else yes if condition else no
