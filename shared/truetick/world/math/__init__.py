"""`tt.math`: arithmetic that gives the same bits on every machine, for scalars and arrays alike.

It uses only what IEEE 754 fixes: + − × ÷, remainders, square roots, scaling by powers of two, comparisons.
Changing one operation here changes recorded games, so tests pin the bits.
"""

from truetick.world.math.exponential import exp, log, pow
from truetick.world.math.plain import (
    angle_diff,
    clamp,
    hypot,
    lerp,
    mean,
    normalize,
    sqrt,
    sum,
    wrap_diff,
)
from truetick.world.math.trigonometry import acos, asin, atan, atan2, cos, rotate, sin, tan

__all__ = [
    "acos",
    "angle_diff",
    "asin",
    "atan",
    "atan2",
    "clamp",
    "cos",
    "exp",
    "hypot",
    "lerp",
    "log",
    "mean",
    "normalize",
    "pow",
    "rotate",
    "sin",
    "sqrt",
    "sum",
    "tan",
    "wrap_diff",
]
