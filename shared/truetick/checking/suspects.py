"""The suspects: functions whose results can differ between runs or machines, and what to use instead."""

import random
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

import truetick.world.math


class Family(Enum):
    """Suspects that vary in the same way. The probe has one stand-in for each family."""

    CLOCK = auto()  # time.time, datetime.now
    ENTROPY = auto()  # os.urandom, uuid.uuid4
    SEEDING = auto()  # random.seed, np.random.default_rng
    DRAW = auto()  # random.choice, np.random.normal
    POWER = auto()  # pow
    INEXACT = auto()  # math.sin, np.dot
    SUM = auto()  # sum, np.mean
    ARGSORT = auto()  # np.argsort, np.argpartition
    HASH = auto()  # hash
    SET_POP = auto()  # set.pop
    CONSUMER = auto()  # list, map, min


class Suspect(NamedTuple):
    """One function or operator that may be to blame."""

    family: Family
    name: str  # As the author is told it.
    instead: str = ""  # What to use in its place, for the causes whose advice names something.


def _words(text: str) -> set[str]:
    return set(text.split())


_CLOCKS = _words("time monotonic perf_counter process_time thread_time clock_gettime")
_CALENDAR = _words("localtime gmtime ctime asctime strftime")
_TIME_FUNCTIONS = _CLOCKS | {f"{name}_ns" for name in _CLOCKS} | _CALENDAR
_TRANSCENDENTAL = _words("""
    sin cos tan asin acos atan atan2 arcsin arccos arctan arctan2
    sinh cosh tanh asinh acosh atanh arcsinh arccosh arctanh
    exp exp2 expm1 log log2 log10 log1p logaddexp pow power float_power cbrt hypot dist
    erf erfc gamma lgamma sinc angle interp logspace geomspace phase polar rect
""")
_SUMS = _words("sum mean average std var nansum nanmean")
_PRODUCTS = _words("dot vdot inner matmul einsum tensordot vecdot sumprod convolve correlate")
_VECTOR_TURNS = _words("rotate rotate_rad rotate_ip rotate_rad_ip angle_to slerp from_polar as_polar")
# These go through a collection in order, or call a function that they are given.
_CONSUMERS = _words("""
    list tuple iter enumerate zip map filter min max sorted join extend fromkeys deque chain fromiter
    combinations permutations product islice cycle Counter defaultdict field partial reduce sort starmap
    vectorize
""")
_CONSUMER_MODULES = {"", *_words("builtins itertools functools _functools collections dataclasses numpy")}
_GENERATOR_MAKERS = (
    random.Random,
    np.random.RandomState,
    np.random.PCG64,
    np.random.MT19937,
    np.random.default_rng,
)
# The function of tt.math that does the job of another, where their names differ.
_NAME_IN_TT_MATH = {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "angle_to": "atan2",
    "power": "pow",
    "dist": "hypot",
    "norm": "hypot",
    "average": "mean",
}


def identify(function: Any) -> Suspect | None:
    """The suspect that this callable is, if it is one. How the game imported it makes no difference."""
    name = getattr(function, "__name__", "")
    holder = getattr(function, "__self__", None)  # For a method, its object.
    if isinstance(holder, np.ufunc):
        # A method such as np.exp.at is as exact as its ufunc. The exception is np.add.reduce, which is a sum.
        is_sum = holder is np.add and name == "reduce"
        name = "sum" if is_sum else holder.__name__
        function = holder
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, np.ufunc):
        module = "numpy"
    return (
        _as_clock(module, name, holder)
        or _as_chance(function, module, name, holder)
        or _as_arithmetic(module, name, holder)
        or _as_order(module, name, holder)
    )


def _as_clock(module: str, name: str, holder: Any) -> Suspect | None:
    if (module == "time" and name in _TIME_FUNCTIONS) or (module, name) == ("pygame.time", "get_ticks"):
        return Suspect(Family.CLOCK, f"{module}.{name}")
    if isinstance(holder, type) and holder.__module__ == "datetime" and name in ("now", "utcnow", "today"):
        return Suspect(Family.CLOCK, f"{holder.__name__}.{name}")
    return None


def _as_chance(function: Any, module: str, name: str, holder: Any) -> Suspect | None:
    if name == "urandom":
        return Suspect(Family.ENTROPY, "os.urandom")
    if module == "uuid" and name in ("uuid1", "uuid4"):
        return Suspect(Family.ENTROPY, f"uuid.{name}")
    if isinstance(holder, random.SystemRandom) or (module == "secrets" and name != "compare_digest"):
        return Suspect(Family.ENTROPY, f"secrets.{name}")
    if any(function is maker for maker in _GENERATOR_MAKERS) or function in (random.seed, np.random.seed):
        package = "np.random" if module.startswith("numpy") else "random"
        return Suspect(Family.SEEDING, f"{package}.{name}() with no seed")
    # The functions of `random` and `np.random` are methods of one hidden generator each. A random.Random
    # that the game seeds for itself is no suspect. A numpy Generator is, because its numbers may change
    # with numpy's version.
    if holder is vars(random)["_inst"]:
        return Suspect(Family.DRAW, f"random.{name}")
    if holder is vars(np.random.mtrand)["_rand"] or isinstance(holder, np.random.Generator):
        return Suspect(Family.DRAW, f"np.random.{name}")
    return None


def _as_arithmetic(module: str, name: str, holder: Any) -> Suspect | None:
    is_numpys = module.startswith("numpy") or isinstance(holder, np.ndarray)
    label = f"np.{name}" if is_numpys else f"{module}.{name}".removeprefix("builtins.")
    if (module, name) == ("builtins", "pow"):
        return Suspect(Family.POWER, label, _replacement_for(name))
    if (is_numpys or module in ("math", "cmath", "builtins")) and name in _TRANSCENDENTAL:
        return Suspect(Family.INEXACT, label, _replacement_for(name))
    is_product = (is_numpys or module == "math") and name in _PRODUCTS
    if is_product or module.startswith(("numpy.linalg", "numpy.fft")):
        return Suspect(Family.INEXACT, label, _replacement_for(name))
    if (is_numpys or module == "builtins") and name in _SUMS:
        return Suspect(Family.SUM, f"{label} of floats", _replacement_for(name))
    if type(holder).__module__ == "pygame.math" and name in _VECTOR_TURNS:
        return Suspect(Family.INEXACT, f"{type(holder).__name__}.{name}", _replacement_for(name))
    if isinstance(holder, random.Random) and (name == "gauss" or name.endswith("variate")):
        return Suspect(Family.INEXACT, f"Random.{name}", "world.random")  # These call log, exp or cos.
    if is_numpys and name in ("argsort", "argpartition"):
        return Suspect(Family.ARGSORT, label)
    return None


def _as_order(module: str, name: str, holder: Any) -> Suspect | None:
    if (module, name) == ("builtins", "hash"):
        return Suspect(Family.HASH, "hash() of text")
    if isinstance(holder, set) and name == "pop":
        return Suspect(Family.SET_POP, "a set")
    if module in _CONSUMER_MODULES and name in _CONSUMERS:
        return Suspect(Family.CONSUMER, "a set")
    return None


def _replacement_for(name: str) -> str:
    """What to use in place of the inexact function of that name."""
    if name.startswith("rotate"):
        name = "rotate"
    name = _NAME_IN_TT_MATH.get(name, name)
    if name in truetick.world.math.__all__:
        return f"tt.math.{name}"
    return "tt.math and plain arithmetic"
