"""Comparisons and checks on whole columns, written to be quick for short ones as well as long."""

import numpy as np

from truetick.errors import Malformed
from truetick.world.fields import Column

_COPY_TO_COMPARE_BELOW = 4096  # For fewer values, copying the bytes costs less than numpy's comparison does.


def same_integers(ours: Column, theirs: Column) -> bool:
    """Whether two int64 columns are equal."""
    if ours is theirs:
        return True
    if len(ours) != len(theirs):
        return False
    if len(ours) < _COPY_TO_COMPARE_BELOW:
        return ours.tobytes() == theirs.tobytes()
    return bool((ours == theirs).all())


def is_ascending(values: Column) -> bool:
    """Whether each value is greater than the one before it."""
    return len(values) < 2 or not np.count_nonzero(values[1:] <= values[:-1])


def check_range(values: Column, what: str, least: float | None, most: float | None) -> None:
    """Raise Malformed unless every value is within the bounds that are given. NaN is within none."""
    if not values.size:
        return
    # On a short column, argmin takes a fraction of the time that min does. Both stop at a NaN.
    if least is not None:
        lowest = values.item(values.argmin())
        if not lowest >= least:
            raise Malformed(f"{what} must be at least {least}, not {lowest}")
    if most is not None:
        highest = values.item(values.argmax())
        if not highest <= most:
            raise Malformed(f"{what} must be at most {most}, not {highest}")


def check_finite_floats(values: Column, what: str) -> None:
    """Raise Malformed for NaN or infinity."""
    if np.count_nonzero(np.isfinite(values)) != values.size:
        raise Malformed(f"{what} must be finite")
