"""Converts and checks the arguments of the `tt.math` functions.

Every argument becomes a Python float or a float64 array, so that its own type has no say in the result.
Callers test `type(value) is float` before they call `real`, which saves a call in the commonest case.
"""

from typing import Any, TypeVar

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.fields import Column

N = TypeVar("N", float, Column)  # A float in gives a float out, and an array in gives an array out.

_SCALARS = (int, float, np.integer, np.floating, np.bool_)
_SEQUENCES = (np.ndarray, list, tuple)
_NUMERIC_KINDS = "biuf"  # numpy's codes for bools, signed integers, unsigned integers and floats.


def real(value: Any) -> Any:
    """Return a number as a Python float, and an array, list or tuple of numbers as a float64 array."""
    if isinstance(value, _SCALARS):
        return float(value)
    if isinstance(value, _SEQUENCES):
        array = np.asarray(value)
        if array.dtype.kind in _NUMERIC_KINDS:
            if array.ndim == 0:
                return float(array)
            return array.astype(np.float64, copy=False)
    raise GameError(f"Expected a number or an array of numbers, not {brief(value)}.")


def check_domain(function: str, domain: str, value: Any, is_valid: Any) -> None:
    """Raise unless `is_valid`, which is a bool for a float and a mask for an array, is true throughout.

    We raise where other libraries return NaN, because the bits of a NaN differ between machines.
    """
    if is_valid is True or np.all(is_valid):
        return
    if isinstance(value, np.ndarray):
        invalid = np.broadcast_to(value, is_valid.shape)[~is_valid]
        value = invalid.flat[0].item()
    raise domain_error(function, domain, value)


def domain_error(function: str, domain: str, value: object) -> GameError:
    """Return the error for a value that a function does not take. `domain` says in words what it does."""
    return GameError(f"tt.math.{function} takes {domain}, not {value!r}.")
