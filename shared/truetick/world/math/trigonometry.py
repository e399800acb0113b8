"""sin, cos and tan, and their inverses.

The series work only for small arguments, so each function first uses the circle's symmetry to make its
argument small. This is called range reduction. An angle loses its whole quarter turns, which only swap sine
with cosine and flip signs. A vector is mirrored until its angle is within π/8 of zero.

Each has a path for a float and a path for an array. The two must do the same operations in the same order.
"""

import math
from typing import Any

import numpy as np

from truetick.world.math import series
from truetick.world.math.arguments import N, check_domain, domain_error, real
from truetick.world.math.basic import ROUNDER, sqrt

ANGLE_MAX = 1e6  # Up to here the count of quarter turns fits in 20 bits, which the reduction relies on.

# π/2 is the sum of these three. The first two have at most 33 bits each, so multiplying them by a count of
# quarter turns is exact. Taking them away in turn loses no precision, even when almost nothing is left.
_HALF_PI_HIGH = float.fromhex("0x1.921fb544p+0")
_HALF_PI_MIDDLE = float.fromhex("0x1.0b4611a6p-34")
_HALF_PI_LOW = float.fromhex("0x1.3198a2e037073p-69")

_QUARTERS_PER_RADIAN = 2 / math.pi
_PI = math.pi
_HALF_PI = math.pi / 2
_QUARTER_PI = math.pi / 4
_TAN_EIGHTH_PI = 0.41421356237309503  # tan(π/8), the steepest slope that the arctangent's series takes.
_ANGLE_DOMAIN = f"a finite angle within ±{ANGLE_MAX:,.0f}, such as an Angle holds"


def sin(angle: N) -> N:
    """Return the sine of an angle in radians, which must be within ±1,000,000."""
    quarters, rest = _reduce("sin", angle)
    sine: N = _sine(quarters, rest)
    return sine


def cos(angle: N) -> N:
    """Return the cosine of an angle in radians, which must be within ±1,000,000."""
    quarters, rest = _reduce("cos", angle)
    cosine: N = _sine(quarters + 1, rest)  # A cosine is the sine of a quarter turn more.
    return cosine


def tan(angle: N) -> N:
    """Return the tangent of an angle in radians, which must be within ±1,000,000."""
    quarters, rest = _reduce("tan", angle)
    square = rest * rest
    sine = rest + rest * series.sine(square)
    cosine = 1 + series.cosine(square)
    # A half turn leaves a tangent as it is, and a quarter turn makes it −cosine/sine.
    odd = quarters % 2
    tangent: Any
    if type(rest) is not float:
        tangent = np.where(odd, -cosine, sine) / np.where(odd, sine, cosine)
    elif odd:
        tangent = -cosine / sine
    else:
        tangent = sine / cosine
    return tangent  # type: ignore[no-any-return]


def rotate(x: N, y: N, angle: N | float) -> tuple[N, N]:
    """Return (x, y) turned about the origin by an angle in radians, from the x axis toward the y axis.

    On a pygame screen, where y points down, that is clockwise.
    """
    if type(x) is not float or type(y) is not float:
        x = real(x)
        y = real(y)
    quarters, rest = _reduce("rotate", angle)
    sine = _sine(quarters, rest)
    cosine = _sine(quarters + 1, rest)
    return x * cosine - y * sine, x * sine + y * cosine


def _reduce(function: str, angle: Any) -> tuple[Any, Any]:
    """Split an angle into the nearest whole count of quarter turns, and the rest, which is within ±π/4."""
    if type(angle) is not float or not -ANGLE_MAX <= angle <= ANGLE_MAX:
        angle = real(angle)
        check_domain(function, _ANGLE_DOMAIN, angle, abs(angle) <= ANGLE_MAX)
    quarters = angle * _QUARTERS_PER_RADIAN + ROUNDER - ROUNDER
    rest = angle - quarters * _HALF_PI_HIGH - quarters * _HALF_PI_MIDDLE - quarters * _HALF_PI_LOW
    return quarters, rest


def _sine(quarters: Any, rest: Any) -> Any:
    """Return the sine of the angle that `_reduce` split.

    After 0, 1, 2 and 3 quarter turns, it is sin(rest), cos(rest), −sin(rest) and −cos(rest).
    """
    square = rest * rest
    if type(rest) is float:
        quadrant = int(quarters) & 3
        if quadrant == 0:
            return rest + rest * series.sine(square)
        if quadrant == 1:
            return 1 + series.cosine(square)
        if quadrant == 2:
            return -(rest + rest * series.sine(square))
        return -(1 + series.cosine(square))
    # The count's lowest bit chooses the series, and its next bit the sign.
    quadrants = quarters.astype(np.int64)
    values = np.where(quadrants & 1, 1 + series.cosine(square), rest + rest * series.sine(square))
    return np.where(quadrants & 2, -values, values)


def atan2(y: N, x: N | float) -> N:
    """Return the angle of the vector (x, y), in radians from −π to π. Note that y comes first.

    Both must be finite. The angle of (0, 0) is 0, and −0.0 counts as 0.
    """
    if type(y) is not float:
        y = real(y)
    if type(x) is not float:
        x = real(x)
    if type(y) is float and type(x) is float:
        return _atan2_of_floats(y, x)  # type: ignore[no-any-return]
    return _atan2_of_arrays(y, x)  # type: ignore[no-any-return]


def atan(slope: N) -> N:
    """Return the angle whose tangent is `slope`, in radians from −π/2 to π/2."""
    return atan2(slope, 1.0)


def asin(value: N) -> N:
    """Return the angle whose sine is `value`, in radians from −π/2 to π/2. `value` must be from −1 to 1."""
    sine, cosine = _with_other_side("asin", value)
    if type(sine) is float:
        return _atan2_of_floats(sine, cosine)  # type: ignore[no-any-return]
    return _atan2_of_arrays(sine, cosine)  # type: ignore[no-any-return]


def acos(value: N) -> N:
    """Return the angle whose cosine is `value`, in radians from 0 to π. `value` must be from −1 to 1."""
    cosine, sine = _with_other_side("acos", value)
    if type(sine) is float:
        return _atan2_of_floats(sine, cosine)  # type: ignore[no-any-return]
    return _atan2_of_arrays(sine, cosine)  # type: ignore[no-any-return]


def _with_other_side(function: str, side: Any) -> tuple[Any, Any]:
    """Given one side of a right triangle whose hypotenuse is 1, return that side and the other.

    The other is √(1 − side²). It is computed from (1 − side)(1 + side), which stays accurate near ±1.
    """
    if type(side) is float and -1 <= side <= 1:
        return side, math.sqrt((1 - side) * (1 + side))
    side = real(side)
    check_domain(function, "a number from −1 to 1, which tt.math.clamp can ensure", side, abs(side) <= 1)
    return side, sqrt((1 - side) * (1 + side))


def _atan2_of_floats(y: float, x: float) -> Any:
    """Mirror the vector to between 0 and π/4, find its angle there, and undo each mirroring in turn."""
    rise = abs(y)
    run = abs(x)
    if not rise < math.inf:
        raise domain_error("atan2", "finite numbers", y)
    if not run < math.inf:
        raise domain_error("atan2", "finite numbers", x)

    is_steep = rise > run
    if is_steep:
        slope = run / rise
    elif run == 0:
        slope = 0.0
    else:
        slope = rise / run

    if slope > _TAN_EIGHTH_PI:
        # Measure from the diagonal instead: atan(slope) = π/4 + atan((slope − 1)/(slope + 1)).
        slope = (slope - 1) / (slope + 1)
        angle = _QUARTER_PI + (slope + slope * series.arctangent(slope * slope))
    else:
        angle = slope + slope * series.arctangent(slope * slope)

    if is_steep:
        angle = _HALF_PI - angle
    if x < 0:
        angle = _PI - angle
    if y < 0:
        angle = -angle
    return angle


def _atan2_of_arrays(y: Any, x: Any) -> Any:
    """Do what `_atan2_of_floats` does, where one argument or both are arrays."""
    rise = abs(y)
    run = abs(x)
    check_domain("atan2", "finite numbers", y, rise < math.inf)
    check_domain("atan2", "finite numbers", x, run < math.inf)

    longer = np.maximum(rise, run)
    longer[longer == 0] = 1.0
    slope = np.minimum(rise, run) / longer

    from_diagonal = slope > _TAN_EIGHTH_PI
    slope = np.where(from_diagonal, (slope - 1) / (slope + 1), slope)
    # The mask counts as 1 or 0 here, which is quicker than choosing with np.where.
    angle = _QUARTER_PI * from_diagonal + (slope + slope * series.arctangent(slope * slope))

    angle = np.where(rise > run, _HALF_PI - angle, angle)
    angle = np.where(x < 0, _PI - angle, angle)
    return np.where(y < 0, -angle, angle)
