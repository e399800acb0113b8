"""The functions whose results can differ between runs or machines, and what to use instead."""

import random
from typing import Any, NamedTuple

import numpy as np

import truetick.world.math


class Suspect(NamedTuple):
    handler: str  # The probe's method.
    name: str
    instead: str = ""


def _words(text: str) -> set[str]:
    return set(text.split())


_CLOCKS = _words("time monotonic perf_counter process_time thread_time clock_gettime")
_CALENDAR = _words("localtime gmtime ctime asctime strftime")
_READ_THE_TIME = _CLOCKS | {f"{name}_ns" for name in _CLOCKS} | _CALENDAR
_TRANSCENDENTAL = _words("""
    sin cos tan asin acos atan atan2 arcsin arccos arctan arctan2
    sinh cosh tanh asinh acosh atanh arcsinh arccosh arctanh
    exp exp2 expm1 log log2 log10 log1p logaddexp pow power float_power cbrt hypot dist
    erf erfc gamma lgamma sinc angle interp logspace geomspace phase polar rect
""")
_SUMS = _words("sum mean average std var nansum nanmean")
_PRODUCTS = _words("dot vdot inner matmul einsum tensordot vecdot sumprod convolve correlate")
_VECTOR_TURNS = _words("rotate rotate_rad rotate_ip rotate_rad_ip angle_to slerp from_polar as_polar")
_CONSUMERS = _words("""
    list tuple iter enumerate zip map filter min max sorted join extend fromkeys deque chain fromiter
    combinations permutations product islice cycle Counter defaultdict field partial reduce sort starmap
    vectorize
""")
_CONSUMER_MODULES = {"", *_words("builtins itertools functools _functools collections dataclasses numpy")}
_GENERATORS = (
    random.Random,
    np.random.RandomState,
    np.random.PCG64,
    np.random.MT19937,
    np.random.default_rng,
)
_RENAMED = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "power": "pow"}
_RENAMED |= {"dist": "hypot", "norm": "hypot", "angle_to": "atan2", "average": "mean"}


def _instead(name: str) -> str:
    name = "rotate" if name.startswith("rotate") else _RENAMED.get(name, name)
    return f"tt.math.{name}" if name in truetick.world.math.__all__ else "tt.math and plain arithmetic"


def identify(function: Any) -> Suspect | None:
    name, holder = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(holder, np.ufunc):
        name, function = "sum" if holder is np.add and name == "reduce" else holder.__name__, holder
    module = "numpy" if isinstance(function, np.ufunc) else getattr(function, "__module__", None) or ""
    return (
        _chance(function, module, name, holder)
        or _arithmetic(module, name, holder)
        or _order(module, name, holder)
    )


def _chance(function: Any, module: str, name: str, holder: Any) -> Suspect | None:
    if (module == "time" and name in _READ_THE_TIME) or (module, name) == ("pygame.time", "get_ticks"):
        return Suspect("clock", f"{module}.{name}")
    if isinstance(holder, type) and holder.__module__ == "datetime" and name in ("now", "utcnow", "today"):
        return Suspect("clock", f"{holder.__name__}.{name}")
    if name == "urandom" or (module, name) in (("uuid", "uuid1"), ("uuid", "uuid4")):
        return Suspect("entropy", f"{'os' if name == 'urandom' else module}.{name}")
    if isinstance(holder, random.SystemRandom) or (module == "secrets" and name != "compare_digest"):
        return Suspect("entropy", f"secrets.{name}")
    if any(function is generator for generator in _GENERATORS) or function in (random.seed, np.random.seed):
        return Suspect("seeding", f"{'np.' * module.startswith('numpy')}random.{name}() with no seed")
    # A random.Random of the game's own, with a seed, is fair. numpy promises no such stream.
    if holder is vars(random)["_inst"]:
        return Suspect("draw", f"random.{name}")
    if holder is vars(np.random.mtrand)["_rand"] or isinstance(holder, np.random.Generator):
        return Suspect("draw", f"np.random.{name}")
    return None


def _arithmetic(module: str, name: str, holder: Any) -> Suspect | None:
    of_numpy = module.startswith("numpy") or isinstance(holder, np.ndarray)
    label = f"np.{name}" if of_numpy else f"{module}.{name}".removeprefix("builtins.")
    if (of_numpy or module in ("math", "cmath", "builtins")) and name in _TRANSCENDENTAL:
        handler = "raised" if (module, name) == ("builtins", "pow") else "inexact"
        return Suspect(handler, label, _instead(name))
    is_product = (of_numpy or module == "math") and name in _PRODUCTS
    if is_product or module.startswith(("numpy.linalg", "numpy.fft")):
        return Suspect("inexact", label, _instead(name))
    if (of_numpy or module == "builtins") and name in _SUMS:
        return Suspect("total", f"{label} of floats", _instead(name))
    if type(holder).__module__ == "pygame.math" and name in _VECTOR_TURNS:
        return Suspect("inexact", f"{type(holder).__name__}.{name}", _instead(name))
    if isinstance(holder, random.Random) and (name == "gauss" or name.endswith("variate")):
        return Suspect("inexact", f"Random.{name}", "world.random")
    if of_numpy and name in ("argsort", "argpartition"):
        return Suspect("ranking", label)
    return None


def _order(module: str, name: str, holder: Any) -> Suspect | None:
    if (module, name) == ("builtins", "hash"):
        return Suspect("salted", "hash() of text")
    if isinstance(holder, set) and name == "pop":
        return Suspect("popped", "a set")
    return Suspect("consumer", "a set") if module in _CONSUMER_MODULES and name in _CONSUMERS else None
