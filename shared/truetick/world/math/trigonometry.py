"""Sines and their inverses. Each has a path for a float and one for an array, with the same operations."""

import math
from typing import Any

import numpy as np

from truetick.world.math import series
from truetick.world.math.numbers import ROUNDER, N, check, outside, real
from truetick.world.math.plain import sqrt

ANGLE_MAX = 1e6

# π/2 in three parts, the first two so short that their multiples are exact.
_QUARTER_1 = float.fromhex("0x1.921fb544p+0")
_QUARTER_2 = float.fromhex("0x1.0b4611a6p-34")
_QUARTER_3 = float.fromhex("0x1.3198a2e037073p-69")
_PER_QUARTER, _PI, _HALF_PI, _QUARTER_PI = 2 / math.pi, math.pi, math.pi / 2, math.pi / 4
_TAN_EIGHTH = 0.41421356237309503
_ANGLES = f"a finite angle within ±{ANGLE_MAX:,.0f}, such as an Angle holds"


def _reduced(name: str, angle: Any) -> tuple[Any, Any]:
    """The nearest count of quarter turns, and what is left."""
    if type(angle) is not float or not -ANGLE_MAX <= angle <= ANGLE_MAX:
        angle = real(angle)
        check(name, _ANGLES, angle, abs(angle) <= ANGLE_MAX)
    quarters = angle * _PER_QUARTER + ROUNDER - ROUNDER
    return quarters, angle - quarters * _QUARTER_1 - quarters * _QUARTER_2 - quarters * _QUARTER_3


def _sine(quarters: Any, rest: Any) -> Any:
    square = rest * rest
    if type(rest) is float:
        quadrant = int(quarters) & 3
        value = 1 + series.cosine(square) if quadrant & 1 else rest + rest * series.sine(square)
        return -value if quadrant & 2 else value
    quadrant = quarters.astype(np.int64)
    value = np.where(quadrant & 1, 1 + series.cosine(square), rest + rest * series.sine(square))
    return np.where(quadrant & 2, -value, value)


def sin(angle: N) -> N:
    quarters, rest = _reduced("sin", angle)
    value: N = _sine(quarters, rest)
    return value


def cos(angle: N) -> N:
    quarters, rest = _reduced("cos", angle)
    value: N = _sine(quarters + 1, rest)
    return value


def tan(angle: N) -> N:
    quarters, rest = _reduced("tan", angle)
    square = rest * rest
    up, across = rest + rest * series.sine(square), 1 + series.cosine(square)
    if type(rest) is float:
        value: N = -across / up if quarters % 2 else up / across
    else:
        value = np.where(quarters % 2, -across, up) / np.where(quarters % 2, up, across)
    return value


def rotate(x: N, y: N, angle: N | float) -> tuple[N, N]:
    """(x, y) turned about the origin, from the x axis toward the y axis."""
    if not type(x) is type(y) is float:
        x, y = real(x), real(y)
    quarters, rest = _reduced("rotate", angle)
    up, across = _sine(quarters, rest), _sine(quarters + 1, rest)
    return x * across - y * up, x * up + y * across


def atan2(y: N, x: N | float) -> N:
    """The angle of (x, y), from −π to π. That of (0, 0) is 0, and −0.0 counts as 0."""
    up: Any = y if type(y) is float else real(y)
    across: Any = x if type(x) is float else real(x)
    angle: N = _angle(up, across) if type(up) is type(across) is float else _angles(up, across)
    return angle


def _angle(y: float, x: float) -> Any:
    up, across = abs(y), abs(x)
    if not (up < math.inf and across < math.inf):
        raise outside("atan2", "finite numbers", x if up < math.inf else y)
    slope = across / up if up > across else up / (across or 1.0)
    if slope > _TAN_EIGHTH:
        slope = (slope - 1) / (slope + 1)
        angle = _QUARTER_PI + (slope + slope * series.arctangent(slope * slope))
    else:
        angle = slope + slope * series.arctangent(slope * slope)
    if up > across:
        angle = _HALF_PI - angle
    if x < 0:
        angle = _PI - angle
    return -angle if y < 0 else angle


def _angles(y: Any, x: Any) -> Any:
    for values in (y, x):
        check("atan2", "finite numbers", values, abs(values) < math.inf)
    up, across = np.abs(y), np.abs(x)
    longer = np.maximum(up, across)
    slope = np.minimum(up, across) / (longer + (longer == 0))
    past_eighth = slope > _TAN_EIGHTH
    slope = np.where(past_eighth, (slope - 1) / (slope + 1), slope)
    angle = _QUARTER_PI * past_eighth + (slope + slope * series.arctangent(slope * slope))
    angle = np.where(up > across, _HALF_PI - angle, angle)
    angle = np.where(x < 0, _PI - angle, angle)
    return np.where(y < 0, -angle, angle)


def atan(slope: N) -> N:
    return atan2(slope, 1.0)


def _other_side(name: str, value: Any) -> tuple[Any, Any]:
    """A right triangle's two sides, given one of them and a hypotenuse of 1."""
    if type(value) is float and -1 <= value <= 1:
        return value, math.sqrt((1 - value) * (1 + value))
    value = real(value)
    check(name, "a number from −1 to 1, which tt.math.clamp can ensure", value, abs(value) <= 1)
    return value, sqrt((1 - value) * (1 + value))


def asin(value: N) -> N:
    up, across = _other_side("asin", value)
    angle: N = _angle(up, across) if type(up) is float else _angles(up, across)
    return angle


def acos(value: N) -> N:
    across, up = _other_side("acos", value)
    angle: N = _angle(up, across) if type(up) is float else _angles(up, across)
    return angle
