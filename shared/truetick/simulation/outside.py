"""Finds state that a game keeps outside its world, where no recording holds it.

It lists every place where the rules could keep a value, and takes a fingerprint of each: a hash of the value
and of what that holds. If a fingerprint changes while ticks run, the game keeps state there.

A place may hold any object at all, and merely looking at one can run its code: a weak proxy raises once its
object is gone, even for `isinstance`. So values are told apart by `type`, and one that raises when it is read
counts as unchanging. State in such an object still shows, as a run from a keyframe that differs.
"""

import enum
import random
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from types import FunctionType, GeneratorType, GenericAlias, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.loading.rules import Rules
from truetick.rules.game import Game
from truetick.world.entity import Entity
from truetick.world.fields import Field

_DEPTH_MAX = 6  # Of containers within containers. What lies deeper is not looked at.
_ITEMS_MAX = 10_000  # That are looked at in one container. Its length always counts.
_CLASSES_CACHED_MAX = 256
_CELLS_PER_VALUE = 1000  # Hashing this many cells of an array costs about as much as one other value.
_ATOMS = (float, complex, str, bytes, type(None), np.generic, enum.Enum)
_SEQUENCES = (list, tuple, set, frozenset, deque, bytearray)
_DEFINITIONS = (type, GenericAlias, ModuleType)
_OPAQUE = 0  # The fingerprint of a value that is not looked into.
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
        # By id and depth, each container that has been met and its fingerprint. Without this, objects that
        # refer to each other would be gone through again for every path between them.
        self._met: dict[tuple[int, int], tuple[object, int]] = {}
        self.before = self.fingerprints()  # As they were when this was made.

    def changed(self) -> list[str]:
        """The labels of the places that have changed since this was made."""
        return [label for label, now in self.fingerprints().items() if self.before.get(label) != now]

    def has_changed(self, label: str) -> bool:
        place = self.places().get(label)
        if place is None:
            return False
        return self._fingerprint_of(place) != self.before.get(label)

    def places(self) -> dict[str, Place]:
        """Every place that there is now, by its label."""
        places: dict[str, Place] = {}
        for module in self._modules:
            places.update(_places_in_module(module))
        if self._game is not None:
            for name in vars(self._game):
                places[f"the attribute `self.{name}`"] = Place(self._game, name)
        return places

    def fingerprints(self) -> dict[str, int]:
        """The fingerprint of each place, by its label. They can be compared only within one process."""
        self.cost = 0
        return {label: self._fingerprint_of(place) for label, place in self.places().items()}

    def _fingerprint_of(self, place: Place) -> int:
        fingerprint = self._fingerprint(place.value, _DEPTH_MAX)
        self._met.clear()
        return fingerprint

    def _fingerprint(self, value: Any, depth: int) -> int:
        self.cost += 1
        cls = type(value)
        if cls is int or cls is bool:
            return hash((value, value == -1))  # Python gives -1 and -2 the same hash.
        if issubclass(cls, Entity):
            return int(value.id)
        key = (id(value), depth)
        if key in self._met:
            return self._met[key][1]
        try:
            own, items = self._read(value, depth)
        except Exception:  # It was the object's own code that raised, and that may raise anything.
            return _OPAQUE
        if not items:
            return own
        fingerprint = hash((own, *[self._fingerprint(item, depth - 1) for item in items]))
        self._met[key] = (value, fingerprint)  # The value is kept, so that no other is given its id.
        return fingerprint

    def _read(self, value: Any, depth: int) -> tuple[int, list[Any]]:
        """A hash of the value itself, and the values that it holds. This may run the object's own code."""
        cls = type(value)
        if issubclass(cls, _ATOMS):
            return hash(repr(value)), []
        if issubclass(cls, int):
            return hash(hex(value)), []
        if issubclass(cls, np.ndarray) and value.dtype != object:
            self.cost += value.size // _CELLS_PER_VALUE
            return xxh3_64_intdigest(value.tobytes()), []
        if depth == 0 or issubclass(cls, _DEFINITIONS) or cls.__module__.startswith(_IGNORED_MODULES):
            return _OPAQUE, []
        items = list(islice(_contents(value), _ITEMS_MAX))
        if len(items) == _ITEMS_MAX and hasattr(cls, "__len__"):
            return len(value), items
        return len(items), items


def _contents(value: Any) -> Iterable[Any]:
    """The values that make up an object's state."""
    if isinstance(value, _SEQUENCES):
        return value
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, np.ndarray):
        return value.flat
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
        if "__slots__" in vars(base):
            # The class's own names are used, because `__slots__` may be one string, or hold private names.
            slots = [name for name, member in vars(base).items() if type(member) is MemberDescriptorType]
            contents += [getattr(value, name, None) for name in slots]
    return contents


def _places_in_module(module: ModuleType) -> Iterator[tuple[str, Place]]:
    """Its globals, and the places in the functions and classes that it defines rather than imports."""
    file_name = module.__name__.rpartition(".")[2] + ".py"
    for name, value in list(vars(module).items()):
        if name.startswith("__") or issubclass(type(value), ModuleType):
            continue
        if not issubclass(type(value), (FunctionType, type)):
            yield f"the global `{name}` in {file_name}", Place(module, name)
        elif getattr(value, "__module__", None) != module.__name__:
            continue
        elif type(value) is FunctionType:
            yield from _places_in_function(value, name)
        elif not issubclass(value, enum.Enum):
            yield from _places_in_class(value, name)


def _places_in_class(cls: type, name: str) -> Iterator[tuple[str, Place]]:
    members = vars(cls)
    for attribute in _authors_attributes(cls, tuple(members)):
        member = members[attribute]
        if issubclass(type(member), (staticmethod, classmethod, MethodType)):
            member = member.__func__
        if type(member) is FunctionType:
            yield from _places_in_function(member, f"{name}.{attribute}")
        elif not attribute.startswith("__"):
            yield f"the class attribute `{name}.{attribute}`", Place(cls, attribute)


@lru_cache(_CLASSES_CACHED_MAX)  # The check lists the places after every tick.
def _authors_attributes(cls: type, attributes: tuple[str, ...]) -> list[str]:
    """Those of a class's attributes that may be a method of the author's, or hold state."""
    engine_bases = [base for base in cls.__mro__ if base.__module__.startswith(ENGINE_MODULES)]
    chosen = []
    for attribute in attributes:
        member_type = type(vars(cls)[attribute])
        # The engine puts some on the author's class, as it does `_fields`.
        is_the_engines = attribute.startswith("_") and any(attribute in vars(base) for base in engine_bases)
        if member_type is FunctionType or not (is_the_engines or issubclass(member_type, (property, Field))):
            chosen.append(attribute)
    return chosen


def _places_in_function(function: FunctionType, name: str) -> Iterator[tuple[str, Place]]:
    for attribute, what in _FUNCTION_ATTRIBUTES.items():
        if getattr(function, attribute):
            yield f"{what} of `{name}`", Place(function, attribute)
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:  # The variable has not been assigned yet.
            continue
        if not issubclass(type(value), type):
            yield f"`{variable}` in the closure of `{name}`", Place(cell, "cell_contents")
