"""Polynomials that stand in for sin, cos, atan, exp and log near zero, for floats and arrays alike.

Each is accurate to float64's precision, but only on a short interval, so callers first reduce their argument
to that interval. Each leaves out its series' leading term, which the caller adds last: the rounding errors
made here then fall on a small correction, and hardly touch the result.

They are evaluated by Horner's rule, which starts from the highest power and alternately multiplies by `s` and
adds the next coefficient. The steps are written out because a loop would double their cost.
"""

from typing import Any


def sine(s: Any) -> Any:
    """Return sin(x)/x − 1 for |x| ≤ π/4, where s is x².

    This is Taylor's series: −s/3! + s²/5! − … + s⁸/17!.
    """
    p = (1 / 355_687_428_096_000 * s - 1 / 1_307_674_368_000) * s
    p = ((p + 1 / 6_227_020_800) * s - 1 / 39_916_800) * s
    p = ((p + 1 / 362_880) * s - 1 / 5_040) * s
    return ((p + 1 / 120) * s - 1 / 6) * s


def cosine(s: Any) -> Any:
    """Return cos(x) − 1 for |x| ≤ π/4, where s is x².

    This is Taylor's series: −s/2! + s²/4! − … + s⁸/16!.
    """
    p = (1 / 20_922_789_888_000 * s - 1 / 87_178_291_200) * s
    p = ((p + 1 / 479_001_600) * s - 1 / 3_628_800) * s
    p = ((p + 1 / 40_320) * s - 1 / 720) * s
    return ((p + 1 / 24) * s - 1 / 2) * s


def arctangent(s: Any) -> Any:
    """Return atan(x)/x − 1 for |x| ≤ tan(π/8), where s is x².

    Taylor's series, −s/3 + s²/5 − …, would need about twice as many terms. These coefficients are a Chebyshev
    fit, made by mpmath's `chebyfit`, which spreads the error evenly over the interval.
    """
    p = (-0.0191659065063043 * s + 0.03922268882347632) * s
    p = ((p - 0.05085139148706638) * s + 0.05858089538610203) * s
    p = ((p - 0.06664504610032648) * s + 0.0769218270524632) * s
    p = ((p - 0.09090904557214267) * s + 0.11111111014741562) * s
    p = ((p - 0.1428571428466014) * s + 0.1999999999999549) * s
    return (p - 0.3333333333333333) * s


def exponential(s: Any) -> Any:
    """Return (exp(s) − 1)/s − 1 for |s| ≤ ln(2)/2.

    This is Taylor's series: s/2! + s²/3! + … + s¹²/13!.
    """
    p = (1 / 6_227_020_800 * s + 1 / 479_001_600) * s
    p = ((p + 1 / 39_916_800) * s + 1 / 3_628_800) * s
    p = ((p + 1 / 362_880) * s + 1 / 40_320) * s
    p = ((p + 1 / 5_040) * s + 1 / 720) * s
    p = ((p + 1 / 120) * s + 1 / 24) * s
    return ((p + 1 / 6) * s + 1 / 2) * s


def logarithm(s: Any) -> Any:
    """Return ln((1 + x)/(1 − x))/x − 2 for |x| ≤ 0.172, where s is x².

    This is Taylor's series: 2s/3 + 2s²/5 + … + 2s¹⁰/21.
    """
    p = (2 / 21 * s + 2 / 19) * s
    p = ((p + 2 / 17) * s + 2 / 15) * s
    p = ((p + 2 / 13) * s + 2 / 11) * s
    p = ((p + 2 / 9) * s + 2 / 7) * s
    return ((p + 2 / 5) * s + 2 / 3) * s
