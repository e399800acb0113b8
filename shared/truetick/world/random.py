"""The world's seeded random numbers.

They come from PCG64, numpy's standard generator, which turns a seed into an endless stream of 64-bit words.
numpy promises never to change that stream, but makes no such promise about how its own `uniform` or `normal`
turn words into values. So we take the raw words, and turn them into values ourselves.

Each value takes exactly one word. An array therefore equals that many single draws. PCG64 can also jump to
any place in its stream at once, so the whole state to save is the seed and the count of words drawn.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError, UnknownNameError
from truetick.text import brief
from truetick.world.containers.list_value import ListValue
from truetick.world.fields import Column
from truetick.world.math.arguments import real
from truetick.world.math.basic import sqrt
from truetick.world.math.exponential import log
from truetick.world.math.trigonometry import cos
from truetick.world.values import INT_MAX, INT_MIN

T = TypeVar("T")
L = TypeVar("L", list[Any], ListValue[Any], Column)
Shape: TypeAlias = int | tuple[int, ...]

# A float holds 53 bits, so `uniform` drops a word's lowest 11, and scales the rest to between 0 and 1.
_SPARE_BITS = 11
_SCALE_53_BITS = 2.0**-53

# `normal` needs two random numbers, so it splits its word in half, and scales each half likewise.
_HALF_WORD_BITS = 32
_LOW_HALF_MASK = 0xFFFFFFFF
_SCALE_32_BITS = 2.0**-32

# The largest weight must lie between these, so that the weights' total neither vanishes nor overflows.
_WEIGHT_MIN = 1e-300
_WEIGHT_MAX = 1e300

_INTEGERS = (int, np.integer)


@twinned()
def _floats_from(words: Column, spare_bits: int, scale: Any, low: Any) -> Column:
    """These are the operations of one `uniform` float, done in place to spare large arrays the copies."""
    words >>= np.uint64(spare_bits)
    values = words.view(np.int64).astype(np.float64)
    values *= scale
    values += low
    return values


class Random:
    """`world.random`: random numbers that come out the same when the game is replayed.

    Use it in place of Python's `random` and `np.random`, which a recording knows nothing about. Give a method
    `size=`, a count or a shape, to draw many values at once.
    """

    def __init__(self, seed: int, drawn: int = 0) -> None:
        """Start the stream for that seed, as it stands after `drawn` words."""
        self._generator = np.random.PCG64(seed)
        self._generator.advance(drawn)
        self._drawn = drawn

    def _draw_word(self) -> int:
        self._drawn += 1
        return int(self._generator.random_raw())

    def _draw_words(self, size: Shape) -> Column:
        try:
            words: Column = self._generator.random_raw(size)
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
        """Return a float from `low` to `high`, all equally likely. With `size`, return an array of them."""
        low = real(low)
        high = real(high)
        if size is None and type(low) is float and type(high) is float:
            return (self._draw_word() >> _SPARE_BITS) * ((high - low) * _SCALE_53_BITS) + low
        words = self._draw_words(_result_shape(size, low, high))
        return _floats_from(words, _SPARE_BITS, (high - low) * _SCALE_53_BITS, low)

    @overload
    def integers(self, low: int, high: int | None = None, size: None = None) -> int: ...
    @overload
    def integers(self, low: int, high: int | None = None, *, size: Shape) -> Column: ...
    @overload
    def integers(self, low: int, high: int | None, size: Shape) -> Column: ...
    def integers(self, low: int, high: int | None = None, size: Shape | None = None) -> Any:
        """Return an int from `low` up to but not including `high`. With `size`, return an array of them.

        The bounds work as in `range`: `integers(1, 7)` rolls a die, and `integers(6)` gives 0 to 5.
        """
        if high is None:
            high = low
            low = 0
        are_whole = isinstance(low, _INTEGERS) and isinstance(high, _INTEGERS)
        if not are_whole or not INT_MIN <= low < high <= INT_MAX:
            raise GameError(f"world.random.integers needs two ints with low < high, not {low} and {high}.")
        # A remainder favours the low values, by under span/2⁶⁴. Drawing again would remove that bias, but
        # then a value would no longer take exactly one word.
        span = int(high) - int(low)
        if size is None:
            return int(low) + self._draw_word() % span
        offsets = self._draw_words(size) % np.uint64(span)
        return offsets.view(np.int64) + np.int64(low)

    @overload
    def normal(self, mean: float = 0.0, deviation: float = 1.0, size: None = None) -> float: ...
    @overload
    def normal(
        self, mean: float | Column = 0.0, deviation: float | Column = 1.0, *, size: Shape
    ) -> Column: ...
    @overload
    def normal(self, mean: float | Column, deviation: float | Column, size: Shape) -> Column: ...
    def normal(self, mean: Any = 0.0, deviation: Any = 1.0, size: Shape | None = None) -> Any:
        """Return a float on a bell curve around `mean`. With `size`, return an array of them.

        About two in three fall within one `deviation` of the mean, and none falls beyond 6.8.
        """
        mean = real(mean)
        deviation = real(deviation)
        word: Any
        if size is None and type(mean) is float and type(deviation) is float:
            word = self._draw_word()
        else:
            word = self._draw_words(_result_shape(size, mean, deviation))
        # The Box-Muller method: a point at a uniform angle, and at a distance of √(−2 ln u) for a uniform u,
        # has an x that is normally distributed. The 0.5 keeps u above zero, which has no logarithm.
        u = ((word >> _HALF_WORD_BITS) + 0.5) * _SCALE_32_BITS
        distance = sqrt(-2 * log(u))
        angle = (word & _LOW_HALF_MASK) * (math.tau * _SCALE_32_BITS)
        return distance * cos(angle) * deviation + mean

    @overload
    def chance(self, probability: float, size: None = None) -> bool: ...
    @overload
    def chance(self, probability: Column, size: None = None) -> Column: ...
    @overload
    def chance(self, probability: float | Column, size: Shape) -> Column: ...
    def chance(self, probability: Any, size: Shape | None = None) -> Any:
        """Return True with that probability: `chance(0.25)` is true one time in four.

        With `size`, or an array of probabilities, return an array of bools.
        """
        share = real(probability)
        has_nan = math.isnan(share) if type(share) is float else np.isnan(share).any()
        if has_nan:
            raise GameError("world.random.chance needs a probability, not NaN.")
        if size is None and type(share) is float:
            return self.uniform() < share
        return self.uniform(size=_result_shape(size, share)) < share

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
        """Return one item of a list, tuple, string or array. With `size`, return that many, which may repeat.

        `weights` has a number for each item: with `weights=[3, 1]`, the first comes three times as often.
        """
        if not isinstance(items, Sequence | np.ndarray) or not len(items):
            raise GameError("world.random.choice needs a list or tuple with something in it.")
        if np.ndim(size):
            raise GameError(
                f"world.random.choice takes a count as its size, not {brief(size)}. Name weights=."
            )
        indexes: Any
        if weights is None:
            indexes = self.integers(0, len(items), size)
        else:
            indexes = self._weighted_indexes(weights, len(items), size)
        if size is None or isinstance(items, np.ndarray):
            return items[indexes]
        return [items[index] for index in indexes.ravel().tolist()]

    def _weighted_indexes(self, weights: Any, count: int, size: Any) -> Any:
        """Lay the weights end to end, draw a point along them, and return the index that it falls in."""
        shares = np.asarray(real(weights))
        if shares.shape != (count,) or not (shares.min() >= 0 and _WEIGHT_MIN < shares.max() < _WEIGHT_MAX):
            raise GameError(
                f"weights takes a number from 0 for each item, not all 0, and not {brief(weights)}."
            )
        ends = shares.cumsum()
        indexes = ends.searchsorted(self.uniform(0, ends[-1], size), side="right")
        # Rounding can put the point on the very end, which belongs to the last item that has any weight.
        last_possible = shares.nonzero()[0][-1]
        return np.minimum(indexes, last_possible)

    def shuffle(self, items: L) -> L:
        """Shuffle a list or an array in place, and return it."""
        if not isinstance(items, list | ListValue | np.ndarray):
            raise GameError(
                f"world.random.shuffle changes a list or array. Give it list(...), not {brief(items)}."
            )
        # Each item draws one word, and the items are sorted by their words.
        order = self._draw_words(len(items)).argsort(kind="stable")
        if isinstance(items, ListValue):
            items._reorder(order.tolist())
        elif isinstance(items, list):
            items[:] = [items[index] for index in order.tolist()]
        else:
            items[:] = items[order]
        return items

    if not TYPE_CHECKING:  # Hidden, so that a type checker still reports a misspelt name.

        def __getattr__(self, name):
            known = ", ".join(method for method in dir(Random) if not method.startswith("_"))
            raise UnknownNameError(f"world.random has no {name!r}. It has {known}.")


def _result_shape(size: Any, *parameters: Any) -> Any:
    """Return the shape of the array to draw: `size` if it is given, and else that of the parameters.

    The parameters must fit within `size`. If they were larger, numpy would repeat one draw across several
    values.
    """
    if size is not None and all(type(parameter) is float for parameter in parameters):
        return size
    shapes = [np.shape(parameter) for parameter in parameters]
    wanted = () if size is None else tuple(np.atleast_1d(size).tolist())
    try:
        shape = np.broadcast_shapes(wanted, *shapes)
    except (TypeError, ValueError):
        shape = None
    if shape is None or (size is not None and shape != wanted):
        raise GameError(f"world.random cannot fit values of the shapes {shapes} to the size {size}.")
    return shape
