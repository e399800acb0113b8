"""Every argument becomes a Python float or a float64 array, so that its own type has no say in the result."""

from typing import Any, TypeVar

import numpy as np

from truetick.errors import GameError
from truetick.text import brief
from truetick.world.fields import Column

N = TypeVar("N", float, Column)

ROUNDER = 1.5 * 2**52  # Adding this and taking it away again rounds to a whole number.


def real(value: Any) -> Any:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return float(value)
    if isinstance(value, np.ndarray | list | tuple) and (array := np.asarray(value)).dtype.kind in "biuf":
        return array.astype(np.float64, copy=False) if array.ndim else float(array)
    raise GameError(f"Expected a number or an array of numbers, not {brief(value)}.")


def outside(name: str, domain: str, value: Any, within: Any = False) -> GameError:
    """An error and not NaN, whose bits differ between machines."""
    if isinstance(value, np.ndarray):
        value = np.broadcast_to(value, within.shape)[~within].flat[0].item()
    return GameError(f"tt.math.{name} takes {domain}, not {value!r}.")


def check(name: str, domain: str, value: Any, within: Any) -> None:
    if within is not True and not np.all(within):
        raise outside(name, domain, value, within)
