"""The world's seeded random numbers.

numpy promises a stable stream only for PCG64's raw 64-bit words, so the mapping from words to values is our
own. Each value takes exactly one word. An array therefore equals that many scalar draws, and the whole state
is the seed and a count.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np

from truetick.errors import GameError, UnknownNameError
from truetick.world.fields import Column
from truetick.world.values import INT_MAX, INT_MIN

T = TypeVar("T")
Shape: TypeAlias = int | tuple[int, ...]

_UNIT = 2.0**-53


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
        if size is None:
            if not isinstance(low, np.ndarray) and not isinstance(high, np.ndarray):
                return (self._word() >> 11) * ((float(high) - float(low)) * _UNIT) + float(low)
            size = np.broadcast(low, high).shape
        words = self._array(size)
        words >>= np.uint64(11)
        values = words.view(np.int64).astype(np.float64)
        values *= np.subtract(high, low, dtype=np.float64) * _UNIT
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

    def chance(self, probability: float) -> bool:
        """True that share of the time."""
        if math.isnan(probability):
            raise GameError("world.random.chance needs a probability, not NaN.")
        return bool(self.uniform() < probability)

    def choice(self, items: Sequence[T]) -> T:
        """One item of a list, tuple, string or array."""
        if not isinstance(items, Sequence | np.ndarray) or not len(items):
            raise GameError("world.random.choice needs a list or tuple with something in it.")
        return items[self.integers(len(items))]

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt name.

        def __getattr__(self, name):
            known = ", ".join(method for method in dir(Random) if not method.startswith("_"))
            raise UnknownNameError(f"world.random has no {name!r}. It has {known}.")
