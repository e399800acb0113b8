"""The other answers that a suspect could have given, on another machine or in another process.

These functions only work out values. The probe decides when to use them.
"""

import dataclasses
import enum
import operator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

NUDGE = 1 + 2.0**-20  # Far more than a last bit, which a short run would often round away.
_EXACT_STEPS = 2**10


def hash_varies(value: object) -> bool:
    """Whether the value's hash differs between processes. That of a number or an entity does not."""
    if isinstance(value, tuple | frozenset):
        return any(hash_varies(item) for item in value)
    hashed_by = type(value).__hash__
    if dataclasses.is_dataclass(value) and hashed_by is not object.__hash__:
        return any(hash_varies(getattr(value, field.name)) for field in dataclasses.fields(value))
    return value is None or hashed_by in (str.__hash__, bytes.__hash__, object.__hash__, enum.Enum.__hash__)


def is_floating(result: object) -> bool:
    """Whether it is a float, a complex number, or an array of either."""
    if not isinstance(result, float | complex | np.inexact | np.ndarray):
        return False
    return np.result_type(result).kind in "fc"


def inexact_items(result: Any) -> Any:
    """For a float, or each float of an array, whether it looks rounded.

    Results such as cos(0) and pow(2, 3) are exact on every machine. They are told by being round numbers:
    whole numbers of 1/1024ths, or such a number times a power of two.
    """
    size = np.abs(result)
    mantissa, _ = np.frexp(size)
    steps = np.stack([size, mantissa]) * _EXACT_STEPS
    return (np.rint(steps) != steps).all(axis=0)


def nudged_vector_result(vector: Any, result: Any) -> Any:
    """Nudge what a method of a pygame vector gave. One that gave None changed the vector itself."""
    if result is None:
        vector *= NUDGE
        return None
    if isinstance(result, tuple):  # A length and an angle, from `as_polar`.
        return result[0], result[1] * NUDGE
    result *= NUDGE  # A vector, or from `angle_to` a float.
    return result


class Orders(NamedTuple):
    """Two results of `argsort` or `argpartition` that are both correct."""

    stable: Any  # With ties in the order in which they came.
    other: Any


def possible_orders(function: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Orders | None:
    """Two results that this call of `argsort` or `argpartition` may give. None if it asks to be stable."""
    holder = getattr(function, "__self__", None)
    values: Any
    if isinstance(holder, np.ndarray):
        values = holder
        options = arguments
    elif arguments:
        values = arguments[0]
        options = arguments[1:]
    else:
        values = named.get("a")
        options = ()

    # numpy goes by the first letter of `kind`, and "stable" and "mergesort" are the stable ones.
    kinds = [option for option in (named.get("kind"), *options) if isinstance(option, str)]
    if named.get("stable") or any(kind[:1] in "sm" for kind in kinds):
        return None

    is_partition = function.__name__ == "argpartition"
    from_axis_on = options[1:] if is_partition else options  # `argpartition` takes `kth` before `axis`.
    axis = -1
    if "axis" in named:
        axis = named["axis"]
    elif from_axis_on and type(from_axis_on[0]) is int:
        axis = from_axis_on[0]
    if axis is None:
        values = np.ravel(values)
        axis = -1
    values = np.asarray(values)

    stable = values.argsort(axis, kind="stable")
    # Sorting the values back to front, and counting from the other end, reverses each group of ties.
    other = values.shape[axis] - 1 - np.flip(values, axis).argsort(axis, kind="stable")
    if is_partition and values.ndim == 1:
        # Each side of the pivot may come in any order. With several pivots, only the ties are reversed.
        with suppress(TypeError):
            kth = named["kth"] if "kth" in named else options[0]
            pivot = operator.index(kth) % len(values)
            other = np.concatenate([other[:pivot][::-1], other[pivot : pivot + 1], other[pivot + 1 :][::-1]])
    return Orders(stable, other)
