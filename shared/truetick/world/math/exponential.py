"""exp, log and pow.

Scaling a float by a power of two is exact. So `exp` and `log` each split off a power of two, which leaves
a small part that a short series can handle. `pow` multiplies where it can, and otherwise uses those two.

Each has a path for a float and a path for an array. The two must do the same operations in the same order.
"""

import math
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.world.math import series
from truetick.world.math.arguments import N, check_domain, real
from truetick.world.math.basic import ROUNDER

EXPONENT_MAX = 709.0  # exp(710) is too large for a float.
EXPONENT_MIN = -708.0  # Under it the result is 0, because systems round the tiniest floats differently.
WHOLE_POWER_MAX = 64  # Up to here, a whole power is made by multiplying, and is exact where it can be.

# ln 2 is the sum of these two. The first has so few bits that multiplying it by any float's exponent is
# exact, and the second holds the bits that follow. Together they are more precise than one float can be.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_ONE_OVER_LN2 = float.fromhex("0x1.71547652b82fep+0")
_SQRT_HALF = math.sqrt(0.5)


def exp(value: N) -> N:
    """Return e to the power of `value`, which may be up to 709. Under −708 the result is 0."""
    power: Any = value
    if type(power) is not float or not EXPONENT_MIN <= power <= EXPONENT_MAX:
        power = real(value)
        check_domain("exp", f"a number up to {EXPONENT_MAX:g}", power, power <= EXPONENT_MAX)
    result: Any
    if type(power) is not float:
        twos, factor = _split_exp(np.maximum(power, EXPONENT_MIN))
        result = np.ldexp(factor, twos.astype(np.int32))
        result[power < EXPONENT_MIN] = 0.0
    elif power < EXPONENT_MIN:
        result = 0.0
    else:
        twos, factor = _split_exp(power)
        result = math.ldexp(factor, int(twos))
    return result  # type: ignore[no-any-return]


def _split_exp(power: Any) -> tuple[Any, Any]:
    """Return a whole number `twos` and a factor near 1, such that exp(power) = 2**twos × factor.

    With power = twos × ln 2 + rest, the factor is exp(rest), and `rest` is within ±ln(2)/2.
    """
    twos = power * _ONE_OVER_LN2 + ROUNDER - ROUNDER
    rest = power - twos * _LN2_HIGH - twos * _LN2_LOW
    return twos, 1 + (rest + rest * series.exponential(rest))


def log(value: N) -> N:
    """Return the natural logarithm of `value`, which must be finite and above 0."""
    number: Any = value
    if type(number) is not float or not 0 < number < math.inf:
        number = real(value)
        check_domain("log", "a finite number above 0", number, (number > 0) & (number < math.inf))

    # Write the number as 2**twos × fraction, so that its logarithm is twos × ln 2 + ln(fraction). `frexp`
    # gives a fraction from ½ to 1. Doubling the small ones puts it between √½ and √2, as near 1 as can be.
    fraction: Any
    twos: Any
    if type(number) is float:
        fraction, twos = math.frexp(number)
        if fraction < _SQRT_HALF:
            fraction += fraction
            twos -= 1
    else:
        fraction, twos = np.frexp(number)
        # The mask counts as 1 or 0 here, which is quicker than choosing with np.where.
        is_small = fraction < _SQRT_HALF
        fraction += fraction * is_small
        twos -= is_small

    # The fraction equals (1 + ratio)/(1 − ratio), which is the form that the series takes. Its leading term,
    # 2 × ratio, equals rest − ratio × rest. That form is the more accurate, since `rest` is exact.
    rest = fraction - 1
    ratio = rest / (2 + rest)
    correction = ratio * (rest - series.logarithm(ratio * ratio))
    logarithm: N = twos * _LN2_HIGH + (rest - (correction - twos * _LN2_LOW))
    return logarithm


def pow(base: N, exponent: N | float) -> N:
    """Return `base` to the power of `exponent`. Use it in place of `**` on floats.

    The result must be a real number under 8e307, so a negative base needs a whole exponent.
    """
    x: Any = base
    y: Any = exponent
    if type(x) is not float:
        x = real(x)
    if type(y) is not float:
        y = real(y)
    if type(x) is float and type(y) is float:
        return _pow_of_floats(x, y)  # type: ignore[no-any-return]
    return _pow_of_arrays(*np.broadcast_arrays(x, y))  # type: ignore[no-any-return]


def _pow_error(x: float, y: float) -> GameError:
    return GameError(f"tt.math.pow({x!r}, {y!r}) has no real result under 8e307.")


def _pow_of_floats(x: float, y: float) -> Any:
    """Return x**y: by multiplying for a small whole y, as a root for y = ½, and else as exp(y × ln |x|)."""
    is_whole = y % 1 == 0
    is_finite = math.isfinite(x) and math.isfinite(y)
    if not is_finite or (x < 0 and not is_whole) or (x == 0 and y < 0):
        raise _pow_error(x, y)

    if is_whole and -WHOLE_POWER_MAX <= y <= WHOLE_POWER_MAX:
        # Square repeatedly to get x, x², x⁴ and so on, and multiply in those whose bit is set in |y|.
        power = 1.0
        square = x
        bits = int(abs(y))
        while bits:
            if bits & 1:
                power *= square
            square *= square
            bits >>= 1
        if y < 0:
            if power == 0:
                raise _pow_error(x, y)
            power = 1 / power
        if not math.isfinite(power):
            raise _pow_error(x, y)
        return power

    if x == 0 or y == 0.5:  # Zero has no logarithm, but its root is the right answer for any such y.
        return math.sqrt(abs(x))

    exponent = y * log(abs(x))
    if exponent > EXPONENT_MAX:
        raise _pow_error(x, y)
    if x < 0 and y % 2 != 0:
        return -exp(exponent)
    return exp(exponent)


def _pow_of_arrays(x: Any, y: Any) -> Any:
    """Do what `_pow_of_floats` does, for two arrays of one shape.

    Each method runs on whole arrays, and masks pick each element's result. A method may overflow on the
    elements that are not meant for it, so numpy's warnings are off.
    """
    with np.errstate(all="ignore"):
        is_whole = y % 1 == 0
        is_finite = np.isfinite(x) & np.isfinite(y)
        invalid = ~is_finite | ((x < 0) & ~is_whole) | ((x == 0) & (y < 0))

        by_multiplying = is_whole & (np.abs(y) <= WHOLE_POWER_MAX)
        power = np.ones(x.shape)
        square = x
        bits = np.where(by_multiplying, np.abs(y), 0).astype(np.int64)
        while bits.any():
            power = np.where(bits & 1, power * square, power)
            square = square * square
            bits >>= 1
        power = np.where(y >= 0, power, 1 / power)

        if not by_multiplying.all():
            by_root = (x == 0) | (y == 0.5)
            # `log` and `exp` raise outside their domains, so give them harmless values where they are unused.
            logarithm = log(np.where(invalid | by_root, 1, np.abs(x)))
            exponent = np.where(invalid | by_root | by_multiplying, 0, y * logarithm)
            invalid |= exponent > EXPONENT_MAX
            sign = np.where((x < 0) & (y % 2 != 0), -1, 1)
            general = exp(np.minimum(exponent, EXPONENT_MAX)) * sign
            general = np.where(by_root, np.sqrt(np.abs(x)), general)
            power = np.where(by_multiplying, power, general)

    invalid |= ~np.isfinite(power)
    if invalid.any():
        raise _pow_error(x[invalid].flat[0].item(), y[invalid].flat[0].item())
    return power
