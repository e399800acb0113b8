"""Stands between a game and each suspect, in a process of the check's own.

A calm run gives each suspect one repeatable answer. At a disturbed site it gives another, as a different run
or machine could. A site is guilty only if the world then differs. So a clock that is read for a log is no
fault, and `math.sin` is caught even on a machine where it never varies.
"""

import dataclasses
import enum
import operator
import os
import random
import sys
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from inspect import isroutine
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from truetick.checking.suspects import Suspect, identify

_NUDGE = 1 + 2.0**-20  # Far more than a last bit, which a short run would often round away.
_EXACT_STEPS = 2**10  # A result with so few bits, or a whole number of these fractions, is exact.
_CLOCK_STEPS = (0.0371, 90_001.3, 7.7)  # Seconds from one reading to the next.
_ORDERED_SUM_MAX = 7  # numpy adds this few from first to last.
_THE_ENGINES = ("truetick.world", "truetick.rules", "truetick.loading", "truetick.simulation")

Function = Callable[..., Any]


class Probe:
    def __init__(self, files: Collection[str], now: float) -> None:
        self.sites: list[tuple[str, int]] = []  # File and line, by number.
        self.met: dict[int, tuple[str, Suspect]] = {}  # The cause that each site could be.
        self._files, self._now = files, now
        self._known: dict[tuple[object, ...], Suspect | None] = {}
        self.begin((), 0)

    def begin(self, disturbed: Collection[int], way: int) -> None:
        """Call before loading the game for each run."""
        self._disturbed, self._way, self._readings = disturbed, way, 0
        self._seeded: set[str] = set()  # The shared generators that the game has seeded, in this hook.

    def call_hook(self, hook: Function, *arguments: object) -> None:
        self._seeded.clear()
        hook(*arguments)

    def _another_seed(self, site: int, suspect: Suspect) -> int:
        self._readings += 1
        return self._readings << 8 | (self._way + 1) * self._meet(site, "random", suspect)

    def _meet(self, site: int, cause: str, suspect: Suspect) -> bool:
        self.met[site] = (cause, suspect)
        return site in self._disturbed

    # What the rewritten code calls

    def callee(self, site: int, function: Any) -> Any:
        plain = function.__func__ if type(function) is MethodType else function
        if type(plain) is FunctionType and (
            plain.__code__.co_filename in self._files or (plain.__module__ or "").startswith(_THE_ENGINES)
        ):
            return function
        key = (
            site,
            type(function),
            getattr(function, "__name__", None),
            type(getattr(function, "__self__", None)),
        )
        if key not in self._known:
            self._known[key] = identify(function)
        suspect = self._known[key]
        return partial(getattr(self, f"_{suspect.handler}"), site, suspect, function) if suspect else function

    def ordered(self, site: int, items: Any) -> Any:
        if not isinstance(items, set | frozenset) or len(items) < 2 or not any(map(_is_salted, items)):
            return items
        disturbed = self._meet(site, "set order", Suspect("", "a set"))
        ordered = sorted(items, key=repr, reverse=disturbed)
        if disturbed and self._way:
            random.Random(self._way).shuffle(ordered)
        return ordered

    def power(self, site: int, base: Any, exponent: Any, how: Function = operator.pow) -> Any:
        if isinstance(base, np.ndarray) and type(exponent) in (int, float) and exponent in (-1, 0.5, 1, 2):
            return how(base, exponent)  # numpy makes these by plain arithmetic.
        instead = {2: "x * x", 0.5: "math.sqrt"}.get(exponent) if type(exponent) in (int, float) else None
        return self._inexact(site, Suspect("", "** of floats", instead or "tt.math.pow"), how, base, exponent)

    def matmul(self, site: int, left: Any, right: Any, how: Function = operator.matmul) -> Any:
        suspect = Suspect("", "@ of floats", "tt.math.sum, or tt.math.rotate")
        return self._inexact(site, suspect, how, left, right)

    def power_in_place(self, site: int, base: Any, exponent: Any) -> Any:
        return self.power(site, base, exponent, operator.ipow)

    def matmul_in_place(self, site: int, left: Any, right: Any) -> Any:
        return self.matmul(site, left, right, operator.imatmul)

    # Stand-ins

    def _clock(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        name, self._readings = function.__name__, self._readings + 1
        takes_time = name in ("localtime", "gmtime", "ctime", "asctime", "strftime")
        if takes_time and len(arguments) > (name == "strftime"):
            return function(*arguments)
        passed = self._readings * 1e-4
        if self._meet(site, "clock", suspect):  # Later, and from a little faster to days at a time.
            passed += (1 + self._way) * 104729.37 + min(self._readings * _CLOCK_STEPS[self._way % 3], 1e9)
        now = self._now + passed
        if name in ("asctime", "strftime"):
            return function(*arguments, sys.modules["time"].localtime(now))
        if takes_time:
            return function(now)
        if name in ("now", "utcnow", "today"):
            return function.__self__.fromtimestamp(now, *arguments, **named)
        return int(now * 1e9) if name.endswith("_ns") else int(passed * 1e3) if name == "get_ticks" else now

    def _entropy(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        source, real = random.Random(self._another_seed(site, suspect)).randbytes, os.urandom
        vars(os)["urandom"] = vars(random)["_urandom"] = source
        try:
            if function is uuid.uuid1:
                return uuid.uuid4()
            return (source if function is real else function)(*arguments, **named)
        finally:
            vars(os)["urandom"] = vars(random)["_urandom"] = real

    def _seeding(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if all(value is None for value in (*arguments, *named.values())):
            return function(self._another_seed(site, suspect))
        if function.__name__ == "seed":
            self._seeded.add(suspect.name.rpartition(".")[0])
        return function(*arguments, **named)

    def _draw(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """numpy does not promise what a Generator makes of a seed."""
        own = isinstance(function.__self__, np.random.Generator)
        seeded = not own and suspect.name.rpartition(".")[0] in self._seeded
        if not seeded and self._meet(site, "stream" if own else "random", suspect):
            if function.__name__ == "random" and not arguments and not named and self._way in (1, 2):
                return (0.0, 1 - 2**-53)[self._way - 1]  # For `random() < 0.001`.
            for _ in range(self._way + 1):
                function.__self__.random()
        return function(*arguments, **named)

    def _raised(self, site: int, _: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if len(arguments) == 2 and not named:
            return self.power(site, *arguments)
        return function(*arguments, **named)

    def _inexact(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        if type(holder := getattr(function, "__self__", None)).__module__ == "pygame.math":
            square = function.__name__ in ("rotate", "rotate_ip") and arguments and arguments[0] % 90 == 0
            if not square and self._meet(site, "math", suspect):
                turned: Any = holder if result is None else result
                turned = (
                    (turned[0], turned[1] * _NUDGE) if isinstance(turned, tuple) else turned.__imul__(_NUDGE)
                )
                result = None if result is None else turned
        elif (
            isinstance(result, float | complex | np.inexact | np.ndarray)
            and np.result_type(result).kind in "fc"
        ):
            with np.errstate(all="ignore"):
                steps = np.stack([np.abs(result), np.frexp(np.abs(result))[0]]) * _EXACT_STEPS
                inexact = (np.rint(steps) != steps).all(axis=0)
                if inexact.any() and self._meet(site, "math", suspect):
                    result *= np.where(inexact, _NUDGE, 1) if isinstance(result, np.ndarray) else _NUDGE
        return result

    def _total(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if function is sum:
            arguments = (list(self.ordered(site, arguments[0])), *arguments[1:])
            if len(arguments[0]) + len(arguments) + len(named) > 3:  # Python 3.12 began to compensate.
                return self._inexact(site, suspect, sum, *arguments, **named)
            return sum(*arguments, **named)
        result, holder = function(*arguments, **named), getattr(function, "__self__", None)
        values = holder if isinstance(holder, np.ndarray) else arguments[0] if arguments else ()
        if np.size(values) <= _ORDERED_SUM_MAX * np.size(result):
            return result
        return self._inexact(site, suspect, lambda: result)

    def _ranking(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        result, holder = function(*arguments, **named), getattr(function, "__self__", None)
        values: Any
        rest: list[Any]
        values, *rest = (
            (holder, *arguments) if isinstance(holder, np.ndarray) else (*arguments, named.get("a"))
        )
        partial_order = function.__name__ == "argpartition"
        after_kth = rest[1:] if partial_order else rest
        axis = named.get("axis", after_kth[0] if after_kth and type(after_kth[0]) is int else -1)
        asked = [value for value in (named.get("kind"), *rest) if isinstance(value, str)]
        if named.get("stable") or any(kind[:1] in "sm" for kind in asked):
            return result
        values, axis = (np.ravel(values), -1) if axis is None else (np.asarray(values), axis)
        calm = values.argsort(axis, kind="stable")
        other = values.shape[axis] - 1 - np.flip(values, axis).argsort(axis, kind="stable")
        if partial_order and values.ndim == 1:  # Each side of the pivot may come in any order.
            with suppress(TypeError, KeyError):
                pivot = operator.index(named["kth"] if "kth" in named else rest[0]) % len(values)
                other = np.concatenate(
                    [other[:pivot][::-1], other[pivot : pivot + 1], other[pivot + 1 :][::-1]]
                )
        return other if (other != calm).any() and self._meet(site, "sort", suspect) else calm

    def _salted(self, site: int, suspect: Suspect, function: Any, /, value: Any) -> Any:
        hashed = function(value)
        disturbed = _is_salted(value) and self._meet(site, "hash", suspect)
        return hashed + 12345 + self._way if disturbed else hashed

    def _popped(self, site: int, _: Suspect, function: Any, /) -> Any:
        if isinstance(items := self.ordered(site, function.__self__), set):
            return function()
        function.__self__.remove(items[0])
        return items[0]

    def _consumer(self, site: int, _: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        def passed(value: Any) -> Any:
            is_function = isroutine(value) or isinstance(value, np.ufunc)
            return self.callee(site, value) if is_function else self.ordered(site, value)

        return function(*map(passed, arguments), **{name: passed(value) for name, value in named.items()})


def _is_salted(value: object) -> bool:
    """Whether its hash differs between processes. That of a number or an entity does not."""
    if isinstance(value, tuple | frozenset):
        return any(map(_is_salted, value))
    if dataclasses.is_dataclass(value) and type(value).__hash__ is not object.__hash__:
        return any(_is_salted(getattr(value, field.name)) for field in dataclasses.fields(value))
    hashed_by = type(value).__hash__
    return value is None or hashed_by in (str.__hash__, bytes.__hash__, object.__hash__, enum.Enum.__hash__)
