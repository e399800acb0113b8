"""`tt.math`: arithmetic that gives the same bits on every machine.

Use these in a game's rules in place of `math.sin`, `np.exp` and the like, whose last bit depends on the
processor and the library. One different bit is enough to make a replay drift away from its recording.

Each function takes numbers or numpy arrays, works in float64, and gives the same bits for both. Given a value
outside its domain, it raises `tt.GameError`.
"""

# The functions are built only from operations whose result IEEE 754 fixes exactly: + − × ÷, remainders,
# square roots, scaling by powers of two, and comparisons. Each operation rounds, so reordering or regrouping
# them changes the result, and with it every recorded game. Tests pin the bits.

from truetick.world.math.basic import (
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
from truetick.world.math.exponential import exp, log, pow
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
