"""Finds state that a game keeps outside its world, where no recording holds it.

It lists every place where the rules could keep a value, and takes a fingerprint of each: a hash of the value
and of what that holds. If a fingerprint changes while ticks run, the game keeps state there.
"""

import enum
import random
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from types import FunctionType, GeneratorType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.loading.rules import Rules
from truetick.rules.game import Game
from truetick.world.entity import Entity

_DEPTH_MAX = 6  # Of containers within containers. What lies deeper is not looked at.
_ITEMS_MAX = 10_000  # That are looked at in one container. Its length always counts.
_CELLS_PER_VALUE = 1000  # Hashing this many cells of an array costs about as much as one other value.
_ATOMS = (bool, int, float, complex, str, bytes, type(None), np.generic, enum.Enum)
ENGINE_MODULES = ("truetick.world", "truetick.rules", "truetick.loading", "truetick.simulation")
_IGNORED_MODULES = ("logging", "typing", *ENGINE_MODULES)  # Their objects hold no state of the game's.
_FUNCTION_ATTRIBUTES = {
    "__defaults__": "a default",
    "__kwdefaults__": "a keyword's default",
    "__dict__": "an attribute",
}


class Place(NamedTuple):
    """An attribute of a module, class, function, closure cell or game, in which a value can be kept."""

    holder: object
    name: str

    @property
    def value(self) -> object:
        """The value as it is stored, and not as a descriptor would give it."""
        stored = getattr(self.holder, "__dict__", {})
        if self.name in stored:
            return stored[self.name]
        return getattr(self.holder, self.name, None)

    def set(self, value: object) -> None:
        if isinstance(self.holder, Game):  # A game refuses `setattr` once it has been made.
            vars(self.holder)[self.name] = value
        else:
            setattr(self.holder, self.name, value)


class Outside:
    """Watches the rules' globals, class attributes, closures and default arguments, and the game's `self`.

    `verify`, `check` and the replay tools make one before they run ticks, and ask it later what has changed.
    Each place has a label, which is words such as "the global `count` in pong.py".
    """

    def __init__(self, rules: Rules, game: Game | None = None) -> None:
        self.cost = 0  # How many values went into the last fingerprints.
        self._modules = rules.modules
        self._game = game
        self.before = self.fingerprints()  # As they were when this was made.

    def changed(self) -> list[str]:
        """The labels of the places that have changed since this was made."""
        return [label for label, now in self.fingerprints().items() if self.before.get(label) != now]

    def has_changed(self, label: str) -> bool:
        place = self.places().get(label)
        if place is None:
            return False
        return self._fingerprint(place.value, _DEPTH_MAX) != self.before.get(label)

    def places(self) -> dict[str, Place]:
        """Every place that there is now, by its label."""
        places: dict[str, Place] = {}
        for module in self._modules:
            places.update(_places_in_module(module))
        if self._game:
            for name in vars(self._game):
                places[f"the attribute `self.{name}`"] = Place(self._game, name)
        return places

    def fingerprints(self) -> dict[str, int]:
        """The fingerprint of each place, by its label. They can be compared only within one process."""
        self.cost = 0
        return {label: self._fingerprint(place.value, _DEPTH_MAX) for label, place in self.places().items()}

    def _fingerprint(self, value: Any, depth: int) -> int:
        self.cost += 1
        if isinstance(value, int):
            return hash((value, value == -1))  # Python gives -1 and -2 the same hash.
        if isinstance(value, _ATOMS):
            return hash(repr(value))
        if isinstance(value, np.ndarray) and value.dtype != object:
            self.cost += value.size // _CELLS_PER_VALUE
            return xxh3_64_intdigest(value.tobytes())
        if isinstance(value, Entity):
            return value.id
        if depth == 0 or isinstance(value, type | ModuleType):
            return 0
        if type(value).__module__.startswith(_IGNORED_MODULES):
            return 0
        items = _contents(value)
        count = len(items)
        fingerprints = [self._fingerprint(item, depth - 1) for item in islice(items, _ITEMS_MAX)]
        return hash((count, *fingerprints))


def _contents(value: Any) -> Collection[Any]:
    """The values that make up an object's state."""
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple | set | frozenset | deque | bytearray):
        return value
    if type(value) is random.Random:
        _version, words, _gauss_next = value.getstate()
        return [hash(words)]
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state.items()
    if isinstance(value, GeneratorType):
        if value.gi_frame is None:  # It has finished.
            return []
        return [value.gi_frame.f_lasti, dict(value.gi_frame.f_locals)]
    # These are written in C, and show their state only in their repr. A vector's repr is rounded.
    module = type(value).__module__
    if module == "pygame.math":
        return [repr(value), *value]
    if module.startswith(("itertools", "pygame")):
        return [repr(value)]
    contents = list(getattr(value, "__dict__", {}).items())
    for base in type(value).__mro__:
        contents += [getattr(value, name, None) for name in vars(base).get("__slots__", ())]
    return contents


def _places_in_module(module: ModuleType) -> Iterator[tuple[str, Place]]:
    """Its globals, and the places in the functions and classes that it defines rather than imports."""
    file_name = module.__name__.rpartition(".")[2] + ".py"
    for name, value in list(vars(module).items()):
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        if not isinstance(value, FunctionType | type):
            yield f"the global `{name}` in {file_name}", Place(module, name)
        elif getattr(value, "__module__", None) != module.__name__:
            continue
        elif isinstance(value, FunctionType):
            yield from _places_in_function(value, name)
        elif not issubclass(value, enum.Enum):
            yield from _places_in_class(value, name)


def _places_in_class(cls: type, name: str) -> Iterator[tuple[str, Place]]:
    for attribute, member in list(vars(cls).items()):
        function = getattr(member, "__func__", member)  # A static or class method wraps its function.
        if isinstance(function, FunctionType):
            yield from _places_in_function(function, f"{name}.{attribute}")
        elif attribute.startswith("__") or isinstance(member, property) or _is_the_engines(cls, attribute):
            continue
        else:
            yield f"the class attribute `{name}.{attribute}`", Place(cls, attribute)


def _is_the_engines(cls: type, attribute: str) -> bool:
    """Whether the engine put this attribute on the author's class, as it does `_fields`."""
    if not attribute.startswith("_"):
        return False
    engine_bases = [base for base in cls.__mro__ if base.__module__.startswith(ENGINE_MODULES)]
    return any(attribute in vars(base) for base in engine_bases)


def _places_in_function(function: FunctionType, name: str) -> Iterator[tuple[str, Place]]:
    for attribute, what in _FUNCTION_ATTRIBUTES.items():
        if getattr(function, attribute):
            yield f"{what} of `{name}`", Place(function, attribute)
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            continue
        if not isinstance(value, type):
            yield f"`{variable}` in the closure of `{name}`", Place(cell, "cell_contents")
