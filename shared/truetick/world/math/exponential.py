"""exp, log and pow. Each has a path for a float and one for an array, with the same operations."""

import math
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.world.math import series
from truetick.world.math.numbers import ROUNDER, N, check, real

EXPONENT_MAX = 709.0
EXPONENT_MIN = -708.0  # Under it the result is 0, because systems round the tiniest floats differently.
WHOLE_POWER_MAX = 64  # Up to here, a whole power is made by multiplying, and is exact where it can be.

# ln 2 in two parts, the first so short that its multiples are exact.
_LN2_1 = float.fromhex("0x1.62e42feep-1")
_LN2_2 = float.fromhex("0x1.a39ef35793c76p-33")
_PER_LN2 = float.fromhex("0x1.71547652b82fep+0")
_ROOT_HALF = math.sqrt(0.5)


def exp(value: N) -> N:
    power: Any = value
    if type(power) is not float or not EXPONENT_MIN <= power <= EXPONENT_MAX:
        power = real(value)
        check("exp", f"a number up to {EXPONENT_MAX:g}", power, power <= EXPONENT_MAX)
        if type(power) is not float:
            twos, scaled = _exp_parts(np.maximum(power, EXPONENT_MIN))
            return np.ldexp(scaled, twos.astype(np.int32)) * (power >= EXPONENT_MIN)  # type: ignore[no-any-return]
        if power < EXPONENT_MIN:
            return 0.0  # type: ignore[return-value]
    twos, scaled = _exp_parts(power)
    result: Any = math.ldexp(scaled, int(twos))
    return result  # type: ignore[no-any-return]


def _exp_parts(power: Any) -> tuple[Any, Any]:
    twos = power * _PER_LN2 + ROUNDER - ROUNDER
    rest = power - twos * _LN2_1 - twos * _LN2_2
    return twos, 1 + (rest + rest * series.exponential(rest))


def log(value: N) -> N:
    """The natural logarithm."""
    number: Any = value
    if type(number) is not float or not 0 < number < math.inf:
        number = real(value)
        check("log", "a finite number above 0", number, (number > 0) & (number < math.inf))
    fraction: Any
    fraction, twos = math.frexp(number) if type(number) is float else np.frexp(number)
    small = fraction < _ROOT_HALF
    rest, twos = fraction + fraction * small - 1, twos - small
    ratio = rest / (2 + rest)
    logarithm: N = twos * _LN2_1 + (rest - (ratio * (rest - series.logarithm(ratio * ratio)) - twos * _LN2_2))
    return logarithm


def pow(base: N, exponent: N | float) -> N:
    x: Any = base if type(base) is float else real(base)
    y: Any = exponent if type(exponent) is float else real(exponent)
    power: N = _power(x, y) if type(x) is type(y) is float else _powers(*np.broadcast_arrays(x, y))
    return power


def _no_power(x: float, y: float) -> GameError:
    return GameError(f"tt.math.pow({x!r}, {y!r}) has no real result under 8e307.")


def _power(x: float, y: float) -> Any:
    whole = y % 1 == 0
    if x - x + (y - y) != 0 or (x < 0 and not whole) or (x == 0 and y < 0):
        raise _no_power(x, y)
    if whole and -WHOLE_POWER_MAX <= y <= WHOLE_POWER_MAX:
        power, square, bits = 1.0, x, int(abs(y))
        while bits:
            if bits & 1:
                power *= square
            square, bits = square * square, bits >> 1
        power = power if y >= 0 else 1 / power if power else math.inf
        if power - power != 0:
            raise _no_power(x, y)
        return power
    if x == 0 or y == 0.5:
        return math.sqrt(abs(x))
    if (exponent := y * log(abs(x))) > EXPONENT_MAX:
        raise _no_power(x, y)
    return -exp(exponent) if x < 0 and y % 2 else exp(exponent)


def _powers(x: Any, y: Any) -> Any:
    with np.errstate(all="ignore"):
        whole = y % 1 == 0
        bad = ~(np.isfinite(x) & np.isfinite(y)) | ((x < 0) & ~whole) | ((x == 0) & (y < 0))
        multiplied = whole & (np.abs(y) <= WHOLE_POWER_MAX)
        power, square, bits = np.ones(x.shape), x, np.where(multiplied, np.abs(y), 0).astype(np.int64)
        while bits.any():
            power = np.where(bits & 1, power * square, power)
            square, bits = square * square, bits >> 1
        power = np.where(y >= 0, power, 1 / power)
        if not multiplied.all():
            rooted = (x == 0) | (y == 0.5)
            exponent = np.where(bad | rooted | multiplied, 0, y * log(np.where(bad | rooted, 1, np.abs(x))))
            bad |= exponent > EXPONENT_MAX
            general = exp(np.minimum(exponent, EXPONENT_MAX)) * np.where((x < 0) & (y % 2 != 0), -1, 1)
            power = np.where(multiplied, power, np.where(rooted, np.sqrt(np.abs(x)), general))
    if (bad := bad | ~np.isfinite(power)).any():
        raise _no_power(x[bad].flat[0].item(), y[bad].flat[0].item())
    return power
