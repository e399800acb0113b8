"""Finds state that a game keeps outside its world, where no recording holds it."""

import enum
import random
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.simulation.game import Game
from truetick.simulation.rules import Rules
from truetick.world.entity import Entity

_DEPTH_MAX = 6
_ITEMS_MAX = 10_000  # Looked at in one container. Its length always counts.
_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.generic, enum.Enum)


class Outside:
    """Takes note of the rules' globals, class attributes, closures and default arguments."""

    def __init__(self, rules: Rules, game: Game | None = None) -> None:
        self._modules, self._game = rules.modules, game
        self._before = self._prints()

    def changed(self) -> list[str]:
        """What has changed since, in words such as "the global `count` in pong"."""
        return [label for label, now in self._prints().items() if self._before.get(label) != now]

    def _prints(self) -> dict[str, int]:
        places = dict(place for module in self._modules for place in _places(module))
        for name, value in vars(self._game).items() if self._game else ():
            places[f"the attribute `self.{name}`"] = value
        return {label: _fingerprint(value, _DEPTH_MAX) for label, value in places.items()}


def _places(module: ModuleType) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(module).items()):
        ours = getattr(value, "__module__", None) == module.__name__
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        if isinstance(value, FunctionType):
            yield from _kept_by(value, name) if ours else ()
        elif not isinstance(value, type):
            yield f"the global `{name}` in {module.__name__.rpartition('.')[2]}.py", value
        elif ours and not issubclass(value, enum.Enum):
            for attribute, member in list(vars(value).items()):
                if isinstance(function := getattr(member, "__func__", member), FunctionType):
                    yield from _kept_by(function, f"{name}.{attribute}")
                elif not attribute.startswith("__") and not isinstance(member, property):
                    yield f"the class attribute `{name}.{attribute}`", member


def _kept_by(function: FunctionType, name: str) -> Iterator[tuple[str, object]]:
    yield f"a default argument of `{name}`", (function.__defaults__, function.__kwdefaults__)
    yield f"an attribute of the function `{name}`", vars(function)
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield f"`{variable}` in the closure of `{name}`", cell.cell_contents
        except ValueError:  # Not yet assigned.
            continue


def _fingerprint(value: Any, depth: int) -> int:
    if isinstance(value, _ATOMS):
        return hash(repr(value) if not isinstance(value, int) else (value, value == -1))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return xxh3_64_intdigest(value.tobytes())
    if isinstance(value, Entity):
        return value.id
    if not depth or isinstance(value, type | ModuleType | FunctionType):
        return 0
    items: Any
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, list | tuple | set | frozenset | deque | bytearray):
        items = value
    elif isinstance(value, random.Random):
        return hash(value.getstate()) if type(value) is random.Random else 0
    elif isinstance(value, np.random.Generator):
        items = value.bit_generator.state.items()
    elif type(value).__module__ == "itertools":
        return hash(repr(value))
    elif type(value).__module__.partition(".")[0] in ("logging", "typing") or _is_the_engines(value):
        return 0
    else:
        items = getattr(value, "__dict__", {}).items()
    seen = zip(items, range(_ITEMS_MAX), strict=False)
    return hash((len(items), *(_fingerprint(item, depth - 1) for item, _ in seen)))


def _is_the_engines(value: object) -> bool:
    return type(value).__module__.startswith(("truetick.world", "truetick.simulation"))
