"""Stands between a game and each suspect, in the process of the "disturb" trial.

At a site that is left alone, a suspect gives one repeatable answer. At a disturbed site it gives another, as
a different run or machine could. So `math.sin` is caught even on a machine where it never varies.
`disturbing.py` tells how the trial uses this, and what a suspect and a site are.
"""

import operator
import os
import random
import sys
import uuid
from collections.abc import Callable, Collection
from functools import partial
from inspect import isroutine
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from truetick.checking.answers import (
    NUDGE,
    hash_varies,
    inexact_items,
    is_floating,
    nudged_vector_result,
    possible_orders,
)
from truetick.checking.suspects import Family, Suspect, identify
from truetick.simulation.outside import ENGINE_MODULES

# The seconds between readings of a clock. A disturbed one also runs later, and from a little faster to
# days at a time. The numbers are not round, so that the second, the hour and the day all change.
_CLOCK_STEP_SECONDS = 1e-4
_DISTURBED_CLOCK_START_SECONDS = 104729.37
_DISTURBED_CLOCK_STEPS_SECONDS = (0.0371, 90_001.3, 7.7)
_DISTURBED_CLOCK_GAIN_SECONDS_MAX = 1e9
# These read the clock only if they are not given a time. Here is the place of that argument.
_TIME_ARGUMENT = {"localtime": 0, "gmtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}

# What `random()` gives in two of the ways, so that a rare branch such as `random() < 0.001` is taken.
_EXTREME_DRAWS = {1: 0.0, 2: 1 - 2**-53}
_HASH_SHIFT = 12345
_NUMPY_ORDERED_SUM_MAX = 7  # numpy adds this few numbers from first to last, on every machine.
_PYTHON_PLAIN_SUM_MAX = 2  # With more numbers than this, `sum` rounds differently from Python 3.12 on.

_SET = Suspect(Family.CONSUMER, "a set")
_MATMUL = Suspect(Family.INEXACT, "@ of floats", "tt.math.sum, or tt.math.rotate")
_INSTEAD_OF_POWER = {2: "x * x", 0.5: "math.sqrt"}  # By exponent.

Function = Callable[..., Any]


class Site(NamedTuple):
    """Where a rewritten call, loop or operator is in the game's code."""

    file: str
    line: int


class Use(NamedTuple):
    """What a site was seen to use, and the cause to report if that turns out to change the world."""

    cause: str
    suspect: Suspect


class Probe:
    """Answers for every suspect that the rewritten game uses. The trial's process has just one.

    Two runs that begin with the same disturbed sites and the same way get the same answers.
    """

    def __init__(self, files: Collection[str], now: float) -> None:
        """`files` are the game's own. `now` is the time at which its clocks start."""
        self.sites: list[Site] = []  # A site's number is its place in this list.
        self.met: dict[int, Use] = {}  # The sites that have given an answer which could have been another.
        self._files = files
        self._now = now
        self._identified: dict[tuple[object, ...], Suspect | None] = {}
        self._stand_ins: dict[Family, Function] = {
            Family.CLOCK: self._clock,
            Family.ENTROPY: self._entropy,
            Family.SEEDING: self._seeding,
            Family.DRAW: self._draw,
            Family.POWER: self._pow,
            Family.INEXACT: self._inexact,
            Family.SUM: self._sum,
            Family.ARGSORT: self._argsort,
            Family.HASH: self._hash,
            Family.SET_POP: self._set_pop,
            Family.CONSUMER: self._consumer,
        }
        self.begin((), 0)

    def begin(self, disturbed: Collection[int], way: int) -> None:
        """Start a run in which those sites are disturbed in that way. Call this before loading the game."""
        self._disturbed = disturbed
        self._way = way
        self._readings = 0  # How many times and seeds have been given out, so that each is new.
        self._seeded: set[str] = set()  # Which of "random" and "np.random" the game has seeded in this hook.

    def call_hook(self, hook: Function, *arguments: object) -> object:
        """Call one of the game's hooks. A seed from an earlier one does not count: no keyframe holds it."""
        self._seeded.clear()
        return hook(*arguments)

    def _meet(self, site: int, cause: str, suspect: Suspect) -> bool:
        """Note that a site's answer could have been another. Return whether to disturb it."""
        self.met[site] = Use(cause, suspect)
        return site in self._disturbed

    # What the rewritten code calls

    def callee(self, site: int, function: Any) -> Any:
        """What to call in place of `function`: itself, or a stand-in if it is a suspect."""
        unbound = function.__func__ if type(function) is MethodType else function
        if type(unbound) is FunctionType:
            if unbound.__code__.co_filename in self._files:
                return function
            if (unbound.__module__ or "").startswith(ENGINE_MODULES):
                return function
        # A bound method is a new object each time, so the function itself would be no use as a key.
        holder = getattr(function, "__self__", None)
        key = (site, type(function), getattr(function, "__name__", None), type(holder))
        if key not in self._identified:
            self._identified[key] = identify(function)
        suspect = self._identified[key]
        if suspect is None:
            return function
        return partial(self._stand_ins[suspect.family], site, suspect, function)

    def ordered(self, site: int, items: Any) -> Any:
        """What to go through in place of `items`: themselves, or a list for a set whose order can vary."""
        if not isinstance(items, set | frozenset) or len(items) < 2:
            return items
        if not any(hash_varies(item) for item in items):
            return items
        disturbed = self._meet(site, "set order", _SET)
        ordered = sorted(items, key=repr, reverse=disturbed)
        if disturbed and self._way > 0:
            random.Random(self._way).shuffle(ordered)
        return ordered

    def power(self, site: int, base: Any, exponent: Any, operation: Function = operator.pow) -> Any:
        instead = "tt.math.pow"
        if type(exponent) in (int, float):
            if isinstance(base, np.ndarray) and exponent in (-1, 0.5, 1, 2):
                return operation(base, exponent)  # numpy works these out by exact arithmetic.
            instead = _INSTEAD_OF_POWER.get(exponent, instead)
        return self._inexact(site, Suspect(Family.POWER, "** of floats", instead), operation, base, exponent)

    def power_in_place(self, site: int, base: Any, exponent: Any) -> Any:
        return self.power(site, base, exponent, operator.ipow)

    def matmul(self, site: int, left: Any, right: Any) -> Any:
        return self._inexact(site, _MATMUL, operator.matmul, left, right)

    def matmul_in_place(self, site: int, left: Any, right: Any) -> Any:
        return self._inexact(site, _MATMUL, operator.imatmul, left, right)

    # The stand-ins. Each is given the site, the suspect, the real function, and the game's arguments.

    def _clock(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Tell a made-up time, in the form that the real function would."""
        name = function.__name__
        self._readings += 1
        if name in _TIME_ARGUMENT and len(arguments) > _TIME_ARGUMENT[name]:
            return function(*arguments)
        elapsed = self._readings * _CLOCK_STEP_SECONDS
        if self._meet(site, "clock", suspect):
            step = _DISTURBED_CLOCK_STEPS_SECONDS[self._way % len(_DISTURBED_CLOCK_STEPS_SECONDS)]
            gain = min(self._readings * step, _DISTURBED_CLOCK_GAIN_SECONDS_MAX)
            elapsed += (1 + self._way) * _DISTURBED_CLOCK_START_SECONDS + gain
        now = self._now + elapsed
        if name in ("asctime", "strftime"):
            # Only `timing` may import `time`. The game has imported it, since it is calling this function.
            return function(*arguments, sys.modules["time"].localtime(now))
        if name in _TIME_ARGUMENT:
            return function(now)
        if name in ("now", "utcnow", "today"):
            return function.__self__.fromtimestamp(now, *arguments, **named)
        if name == "get_ticks":
            return int(elapsed * 1e3)
        if name.endswith("_ns"):
            return int(now * 1e9)
        return now

    def _next_seed(self, site: int, suspect: Suspect) -> int:
        """A seed to use in place of the system's randomness. Its low byte says how the site is disturbed."""
        self._readings += 1
        seed = self._readings << 8
        if self._meet(site, "random", suspect):
            seed |= self._way + 1
        return seed

    def _entropy(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Make the call with `os.urandom`, which all of these rest on, replaced by seeded bytes."""
        seeded_urandom = random.Random(self._next_seed(site, suspect)).randbytes
        real_urandom = os.urandom
        _set_urandom(seeded_urandom)
        try:
            if function is uuid.uuid1:  # It would read the clock and the network address too.
                return uuid.uuid4()
            if function is real_urandom:
                return seeded_urandom(*arguments, **named)
            return function(*arguments, **named)
        finally:
            _set_urandom(real_urandom)

    def _seeding(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Supply a seed if the game gives none."""
        if all(value is None for value in (*arguments, *named.values())):
            return function(self._next_seed(site, suspect))
        if function.__name__ == "seed":
            self._seeded.add(_module_of(suspect))
        return function(*arguments, **named)

    def _draw(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Disturb a random draw by throwing some numbers away first."""
        generator = function.__self__
        if isinstance(generator, np.random.Generator):
            # A seed does not help here, because numpy does not promise what a Generator makes of one.
            disturbed = self._meet(site, "stream", suspect)
        elif _module_of(suspect) in self._seeded:
            disturbed = False
        else:
            disturbed = self._meet(site, "random", suspect)
        if disturbed:
            is_plain_random = function.__name__ == "random" and not arguments and not named
            if is_plain_random and self._way in _EXTREME_DRAWS:
                return _EXTREME_DRAWS[self._way]
            for _ in range(self._way + 1):
                generator.random()
        return function(*arguments, **named)

    def _pow(self, site: int, _: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Treat `pow(x, y)` as `x ** y`. With a modulus it takes only integers, and is exact."""
        if len(arguments) == 2 and not named:
            return self.power(site, *arguments)
        return function(*arguments, **named)

    def _inexact(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Disturb a result by nudging it, unless it is exact on every machine."""
        result = function(*arguments, **named)
        holder = getattr(function, "__self__", None)
        if type(holder).__module__ != "pygame.math":
            return self._nudged(site, suspect, result)
        # pygame turns a vector through right angles exactly.
        is_exact = function.__name__ in ("rotate", "rotate_ip") and arguments and arguments[0] % 90 == 0
        if not is_exact and self._meet(site, "math", suspect):
            return nudged_vector_result(holder, result)
        return result

    def _nudged(self, site: int, suspect: Suspect, result: Any) -> Any:
        if not is_floating(result):
            return result
        with np.errstate(all="ignore"):
            is_inexact = inexact_items(result)
            if is_inexact.any() and self._meet(site, "math", suspect):
                if isinstance(result, np.ndarray):
                    result *= np.where(is_inexact, NUDGE, 1)  # In place, since the game may have given `out`.
                else:
                    result *= NUDGE
        return result

    def _sum(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Nudge a sum that is long enough for machines to add it up differently."""
        if function is sum:
            items = list(self.ordered(site, arguments[0]))
            start = arguments[1:]
            result = sum(items, *start, **named)
            is_short = len(items) + len(start) + len(named) <= _PYTHON_PLAIN_SUM_MAX
        else:
            result = function(*arguments, **named)
            values: Any = getattr(function, "__self__", None)
            if not isinstance(values, np.ndarray):
                values = arguments[0] if arguments else ()
            is_short = np.size(values) <= _NUMPY_ORDERED_SUM_MAX * np.size(result)
        if is_short:
            return result
        return self._nudged(site, suspect, result)

    def _argsort(self, site: int, suspect: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Disturb a sort that is not stable by reversing its ties."""
        result = function(*arguments, **named)  # This also raises for bad arguments, as the game expects.
        orders = possible_orders(function, arguments, named)
        if orders is None:
            return result
        if (orders.other != orders.stable).any() and self._meet(site, "sort", suspect):
            return orders.other
        return orders.stable

    def _hash(self, site: int, suspect: Suspect, function: Any, /, value: Any) -> Any:
        hashed = function(value)
        if hash_varies(value) and self._meet(site, "hash", suspect):
            return hashed + _HASH_SHIFT + self._way
        return hashed

    def _set_pop(self, site: int, _: Suspect, function: Any, /) -> Any:
        """Pop the item that a loop over the set would come to first."""
        the_set = function.__self__
        items = self.ordered(site, the_set)
        if items is the_set:
            return function()
        the_set.remove(items[0])
        return items[0]

    def _consumer(self, site: int, _: Suspect, function: Any, /, *arguments: Any, **named: Any) -> Any:
        """Watch the arguments of a call such as `list(a_set)` or `map(math.sin, angles)`.

        Its loop and its calls happen in code that is not rewritten.
        """

        def watched(value: Any) -> Any:
            if isroutine(value) or isinstance(value, np.ufunc):
                return self.callee(site, value)
            return self.ordered(site, value)

        watched_arguments = [watched(value) for value in arguments]
        watched_named = {name: watched(value) for name, value in named.items()}
        return function(*watched_arguments, **watched_named)


def _module_of(suspect: Suspect) -> str:
    """The module in a suspect's name: "np.random" for "np.random.normal"."""
    return suspect.name.rpartition(".")[0]


def _set_urandom(function: Function) -> None:
    vars(os)["urandom"] = function
    vars(random)["_urandom"] = function  # `random` took a reference of its own when it was imported.
