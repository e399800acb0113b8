"""Finds state that a game keeps outside its world, where no recording holds it."""

import enum
import random
from collections import deque
from collections.abc import Iterator, Mapping
from types import FunctionType, GeneratorType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.loading.rules import Rules
from truetick.rules.game import Game
from truetick.world.entity import Entity

_DEPTH_MAX = 6
_ITEMS_MAX = 10_000  # Looked at in one container. Its length always counts.
_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.generic, enum.Enum)
_THE_ENGINES = ("truetick.world", "truetick.rules", "truetick.loading", "truetick.simulation")
_STATELESS = ("logging", "typing", *_THE_ENGINES)


class Place(NamedTuple):
    holder: object
    name: str

    @property
    def value(self) -> object:
        """As it is stored, and not as a descriptor would give it."""
        stored = getattr(self.holder, "__dict__", {})
        return stored[self.name] if self.name in stored else getattr(self.holder, self.name, None)

    def set(self, value: object) -> None:
        if isinstance(self.holder, Game):  # It is frozen.
            vars(self.holder)[self.name] = value
        else:
            setattr(self.holder, self.name, value)


class Outside:
    """Takes note of the rules' globals, class attributes, closures and default arguments."""

    def __init__(self, rules: Rules, game: Game | None = None) -> None:
        self.cost = 0  # How many values the last look took in.
        self._modules, self._game = rules.modules, game
        self._before = self.prints()

    def changed(self) -> list[str]:
        """What has changed since, in words such as "the global `count` in pong.py"."""
        return [label for label, now in self.prints().items() if self._before.get(label) != now]

    def has_changed(self, label: str) -> bool:
        place = self.places().get(label)
        return place is not None and self._print(place.value, _DEPTH_MAX) != self._before.get(label)

    def places(self) -> dict[str, Place]:
        places = dict(place for module in self._modules for place in _places(module))
        for name in vars(self._game) if self._game else ():
            places[f"the attribute `self.{name}`"] = Place(self._game, name)
        return places

    def prints(self) -> dict[str, int]:
        self.cost = 0
        return {label: self._print(place.value, _DEPTH_MAX) for label, place in self.places().items()}

    def _print(self, value: Any, depth: int) -> int:
        self.cost += 1
        if isinstance(value, _ATOMS):
            return hash((value, value == -1) if isinstance(value, int) else repr(value))
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.cost += value.size // 1000
            return xxh3_64_intdigest(value.tobytes())
        if isinstance(value, Entity):
            return value.id
        if not depth or isinstance(value, type | ModuleType) or type(value).__module__.startswith(_STATELESS):
            return 0
        items = _contents(value)
        seen = zip(items, range(_ITEMS_MAX), strict=False)
        return hash((len(items), *(self._print(item, depth - 1) for item, _ in seen)))


def _contents(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple | set | frozenset | deque | bytearray):
        return value
    if type(value) is random.Random:
        return [hash(value.getstate()[1])]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state.items()
    if isinstance(value, GeneratorType):
        return [value.gi_frame.f_lasti, dict(value.gi_frame.f_locals)] if value.gi_frame else []
    if type(value).__module__.startswith(("itertools", "pygame")):
        return [repr(value), *(tuple(value) if type(value).__module__ == "pygame.math" else ())]
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    return [*getattr(value, "__dict__", {}).items(), *(getattr(value, name, None) for name in slots)]


def _places(module: ModuleType) -> Iterator[tuple[str, Place]]:
    for name, value in list(vars(module).items()):
        ours = getattr(value, "__module__", None) == module.__name__
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        if isinstance(value, FunctionType):
            yield from _kept_by(value, name) if ours else ()
        elif not isinstance(value, type):
            yield f"the global `{name}` in {module.__name__.rpartition('.')[2]}.py", Place(module, name)
        elif ours and not issubclass(value, enum.Enum):
            for attribute, member in list(vars(value).items()):
                if isinstance(function := getattr(member, "__func__", member), FunctionType):
                    yield from _kept_by(function, f"{name}.{attribute}")
                elif not (
                    attribute.startswith("__")
                    or isinstance(member, property)
                    or _is_declared(value, attribute)
                ):
                    yield f"the class attribute `{name}.{attribute}`", Place(value, attribute)


def _is_declared(kind: type, attribute: str) -> bool:
    """Whether it is what the engine made of a class's fields."""
    return attribute.startswith("_") and any(
        attribute in vars(base) for base in kind.__mro__ if base.__module__.startswith(_THE_ENGINES)
    )


def _kept_by(function: FunctionType, name: str) -> Iterator[tuple[str, Place]]:
    for attribute, what in (
        ("__defaults__", "a default"),
        ("__kwdefaults__", "a keyword's default"),
        ("__dict__", "an attribute"),
    ):
        if getattr(function, attribute):
            yield f"{what} of `{name}`", Place(function, attribute)
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            if not isinstance(cell.cell_contents, type):
                yield f"`{variable}` in the closure of `{name}`", Place(cell, "cell_contents")
        except ValueError:  # Not yet assigned.
            continue
