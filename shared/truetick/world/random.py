"""The world's seeded random numbers.

numpy promises a stable stream only for PCG64's raw 64-bit words, so the mapping from words to values is our
own. Each value takes exactly one word. An array therefore equals that many scalar draws, and the whole state
is the seed and a count.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np

from truetick.errors import GameError, UnknownNameError
from truetick.text import brief
from truetick.world import math as exact
from truetick.world.fields import Column
from truetick.world.math.numbers import real
from truetick.world.values import INT_MAX, INT_MIN

T = TypeVar("T")
Shape: TypeAlias = int | tuple[int, ...]

L = TypeVar("L", list[Any], Column)

_UNIT, _HALF_UNIT = 2.0**-53, 2.0**-32


def _shape(size: Any, *values: Any) -> Any:
    """`size`, or else the shape of the values. They must fit in it, or several would share one draw."""
    if size is not None and all(type(value) is float for value in values):
        return size
    shapes = [np.shape(value) for value in values]
    wanted = () if size is None else tuple(np.atleast_1d(size).tolist())
    with suppress(TypeError, ValueError):
        if (shape := np.broadcast_shapes(wanted, *shapes)) == wanted or size is None:
            return shape
    raise GameError(f"world.random cannot fit values of the shapes {shapes} to the size {size}.")


class Random:
    """`world.random`."""

    def __init__(self, seed: int, drawn: int = 0) -> None:
        self._words = np.random.PCG64(seed)
        self._words.advance(drawn)
        self._drawn = drawn

    def _word(self) -> int:
        self._drawn += 1
        return int(self._words.random_raw())

    def _array(self, size: Shape) -> Column:
        try:
            words: Column = self._words.random_raw(size)
        except (TypeError, ValueError):
            raise GameError(f"`size` takes a count of 0 or more, or a tuple of them, not {size!r}.") from None
        self._drawn += words.size
        return words

    @overload
    def uniform(self, low: float = 0.0, high: float = 1.0, size: None = None) -> float: ...
    @overload
    def uniform(self, low: float | Column = 0.0, high: float | Column = 1.0, *, size: Shape) -> Column: ...
    @overload
    def uniform(self, low: float | Column, high: float | Column, size: Shape) -> Column: ...
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Shape | None = None) -> Any:
        """A float from `low` to `high`, or an array of them."""
        low, high = real(low), real(high)
        if size is None and type(low) is type(high) is float:
            return (self._word() >> 11) * ((high - low) * _UNIT) + low
        words = self._array(_shape(size, low, high))
        words >>= np.uint64(11)
        values = words.view(np.int64).astype(np.float64)
        values *= (high - low) * _UNIT
        values += low
        return values

    @overload
    def integers(self, low: int, high: int | None = None, size: None = None) -> int: ...
    @overload
    def integers(self, low: int, high: int | None = None, *, size: Shape) -> Column: ...
    @overload
    def integers(self, low: int, high: int | None, size: Shape) -> Column: ...
    def integers(self, low: int, high: int | None = None, size: Shape | None = None) -> Any:
        """An int from `low` up to but not including `high`, or an array of them. One bound is `high`."""
        low, high = (0, low) if high is None else (low, high)
        whole = isinstance(low, int | np.integer) and isinstance(high, int | np.integer)
        if not whole or not INT_MIN <= low < high <= INT_MAX:
            raise GameError(f"world.random.integers needs two ints with low < high, not {low} and {high}.")
        span = int(high) - int(low)
        if size is None:
            return int(low) + self._word() % span
        return (self._array(size) % np.uint64(span)).view(np.int64) + np.int64(low)

    @overload
    def normal(self, mean: float = 0.0, deviation: float = 1.0, size: None = None) -> float: ...
    @overload
    def normal(
        self, mean: float | Column = 0.0, deviation: float | Column = 1.0, *, size: Shape
    ) -> Column: ...
    @overload
    def normal(self, mean: float | Column, deviation: float | Column, size: Shape) -> Column: ...
    def normal(self, mean: Any = 0.0, deviation: Any = 1.0, size: Shape | None = None) -> Any:
        """A float on a bell curve, or an array of them: Box and Muller's, from one word's halves."""
        mean, deviation = real(mean), real(deviation)
        single = size is None and type(mean) is type(deviation) is float
        word: Any = self._word() if single else self._array(_shape(size, mean, deviation))
        length = exact.sqrt(-2 * exact.log(((word >> 32) + 0.5) * _HALF_UNIT))
        return length * exact.cos((word & 0xFFFFFFFF) * (math.tau * _HALF_UNIT)) * deviation + mean

    @overload
    def chance(self, probability: float, size: None = None) -> bool: ...
    @overload
    def chance(self, probability: Column, size: None = None) -> Column: ...
    @overload
    def chance(self, probability: float | Column, size: Shape) -> Column: ...
    def chance(self, probability: Any, size: Shape | None = None) -> Any:
        """True that share of the time, or an array of such."""
        share = real(probability)
        if share != share if type(share) is float else np.isnan(share).any():
            raise GameError("world.random.chance needs a probability, not NaN.")
        if size is None and type(share) is float:
            return self.uniform() < share
        return self.uniform(size=_shape(size, share)) < share

    @overload
    def choice(self, items: Sequence[T], *, weights: Sequence[float] | Column | None = None) -> T: ...
    @overload
    def choice(self, items: Column, *, weights: Sequence[float] | Column | None = None) -> Any: ...
    @overload
    def choice(
        self, items: Sequence[T], size: int, *, weights: Sequence[float] | Column | None = None
    ) -> list[T]: ...
    @overload
    def choice(
        self, items: Column, size: int, *, weights: Sequence[float] | Column | None = None
    ) -> Column: ...
    def choice(self, items: Any, size: Any = None, *, weights: Any = None) -> Any:
        """One item of a list, tuple, string or array. With `size`, that many, which may repeat."""
        if not isinstance(items, Sequence | np.ndarray) or not len(items):
            raise GameError("world.random.choice needs a list or tuple with something in it.")
        if np.ndim(size):
            raise GameError(
                f"world.random.choice takes a count as its size, not {brief(size)}. Name weights=."
            )
        places: Any
        if weights is None:
            places = self.integers(0, len(items), size)
        else:
            shares = np.asarray(real(weights))
            if shares.shape != (len(items),) or not (shares.min() >= 0 and 1e-300 < shares.max() < 1e300):
                raise GameError(
                    f"weights takes a number from 0 for each item, not all 0, and not {brief(weights)}."
                )
            bounds = shares.cumsum()
            places = bounds.searchsorted(self.uniform(0, bounds[-1], size), side="right")
            places = np.minimum(places, shares.nonzero()[0][-1])
        if size is None or isinstance(items, np.ndarray):
            return items[places]
        return [items[place] for place in places.ravel().tolist()]

    def shuffle(self, items: L) -> L:
        """Shuffle a list or an array in place, and return it. Items sort by a word that each takes."""
        if not isinstance(items, list | np.ndarray):
            raise GameError(
                f"world.random.shuffle changes a list or array. Give it list(...), not {brief(items)}."
            )
        order = self._array(len(items)).argsort(kind="stable")
        items[:] = [items[place] for place in order.tolist()] if isinstance(items, list) else items[order]
        return items

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt name.

        def __getattr__(self, name):
            known = ", ".join(method for method in dir(Random) if not method.startswith("_"))
            raise UnknownNameError(f"world.random has no {name!r}. It has {known}.")
