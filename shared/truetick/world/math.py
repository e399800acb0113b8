"""`tt.math`: arithmetic that gives the same bits on every machine, for scalars and arrays alike."""

from typing import Any, TypeVar

import numpy as np

from truetick.world.fields import Column

__all__ = ["clamp", "lerp"]

N = TypeVar("N", float, Column)


def clamp(value: N, low: float, high: float) -> N:
    """`value`, or the nearer bound if it lies outside them."""
    if isinstance(value, np.ndarray):
        return np.minimum(np.maximum(value, low), high)
    return low if value < low else high if value > high else value


def lerp(start: N, end: N | float, share: Any) -> N:
    """The point that lies `share` of the way from `start` to `end`."""
    point: N = start + (end - start) * share
    return point
