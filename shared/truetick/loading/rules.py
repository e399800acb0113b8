"""Turns the name of a game, or the path to its file, into `Rules`: the game, loaded and ready to run.

Code comes only from the built-in games or from what the user names, never from a server or a recording.
"""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Self, TypeVar

from truetick.errors import GameCrash, GameError, TruetickError, game_frames
from truetick.loading.modules import (
    forget_bytecode,
    importing_privately,
    module_path,
    run_as_module,
    search_also,
    search_first,
)
from truetick.loading.sources import import_lock, source_digest, with_neighbours
from truetick.rules.game import Game
from truetick.rules.schema import Schema
from truetick.text import brief

T = TypeVar("T")

BUILT_IN = ("arena", "pong", "swarm")

# The module names that `import_file` has given out. It may give one of these to another file of that name.
_names_given_to_files: set[str] = set()


@dataclass(frozen=True)
class Identity:
    """What a server or a recording says about the rules that it ran."""

    name: str
    built_in: bool
    source: str  # A digest of the rules file, the neighbours that it imports, and its assets.


@dataclass(frozen=True)
class Rules:
    """One version of a game: the author's class, what it declares, and where it came from.

    `load_rules` makes one. It never changes: reloading a game makes another.
    """

    game: type[Game]
    schema: Schema
    identity: Identity
    module: ModuleType | None

    @classmethod
    def of(cls, game: type[Game], module: ModuleType | None = None) -> Self:
        """The rules of a class that is imported already. `module` defaults to the one that defines it."""
        if module is None:
            module = sys.modules.get(game.__module__)
        path = module_path(module)
        if path is None:
            name = game.__name__.lower()
        elif path.stem in ("__init__", "__main__"):
            name = path.parent.name
        else:
            name = path.stem
        built_in = module is not None and module.__name__ == f"truetick.games.{name}"
        schema = Schema.of(game)
        identity = Identity(name, built_in, source_digest(game, path))
        return cls(game, schema, identity, module)

    @cached_property
    def files(self) -> list[Path]:
        """The rules file, and then the neighbours that it imports. Empty for a game that has no file."""
        path = module_path(self.module)
        if path is None or not path.is_file():
            return []
        return with_neighbours(path)

    @property
    def modules(self) -> list[ModuleType]:
        """The module of the rules file, and then those of its neighbours that are imported."""
        if self.module is None:
            return []
        neighbour_files = {str(file) for file in self.files[1:]}
        modules = [self.module]
        for module in list(sys.modules.values()):
            if getattr(module, "__file__", None) in neighbour_files:
                modules.append(module)
        return modules

    def companion_path(self, suffix: str) -> Path:
        """Where a companion would be: NAME_view.py or NAME_bot.py, beside the rules file."""
        rules_file = self.files[0]
        return rules_file.with_name(f"{rules_file.stem}_{suffix}.py")

    def companion(self, suffix: str, base: type[T]) -> type[T] | None:
        """The subclass of `base` in NAME_suffix.py beside the rules, if there is such a file."""
        if self.module is None or not self.files:
            return None
        path = self.companion_path(suffix)
        if not path.is_file():
            return None
        with loading(path.name):
            is_in_package = "." in self.module.__name__
            if is_in_package:
                module = importlib.import_module(f"{self.module.__name__}_{suffix}")
            else:
                module = import_file(path)
            return only_subclass(module, base)


def load_rules(game: str | os.PathLike[str] | type[Game]) -> Rules:
    """Load a game, given a built-in name, a path to a rules file, an importable module, or a Game class."""
    if isinstance(game, type) and issubclass(game, Game):
        return Rules.of(game)
    if not isinstance(game, str | os.PathLike):
        raise TruetickError(f"a game is a name, a path or a subclass of tt.Game, not {brief(game)}")
    name = os.fspath(game)
    with loading(name):
        module = _import_game(name)
        return Rules.of(only_subclass(module, Game), module)


def load_rules_apart(game: str) -> Rules:
    """Load a private copy of the rules and their neighbours, to run beside another version of them."""
    with importing_privately():
        return load_rules(game)


def built_in_rules(identity: Identity) -> Rules | None:
    """The built-in game that `identity` is, or is an exact copy of."""
    if identity.name not in BUILT_IN:
        return None
    rules = load_rules(identity.name)
    if identity.built_in or identity.source == rules.identity.source:
        return rules
    return None


def _import_game(name: str) -> ModuleType:
    """Import the first that exists: a built-in game, a file, or a module of that name."""
    if name in BUILT_IN:
        return importlib.import_module(f"truetick.games.{name}")
    path = find_rules_file(name)
    if path is not None:
        return import_file(path)
    is_module_name = all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py")
    if is_module_name:
        search_also(os.getcwd())
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            # The game may exist and import something that does not. The author needs that traceback.
            game_is_missing = name == error.name or name.startswith(f"{error.name}.")
            if not game_is_missing:
                raise
    raise TruetickError(
        f"there is no game {name!r}: it is not a .py file, an importable module, "
        f"or a built-in game ({', '.join(BUILT_IN)})"
    )


def find_rules_file(name: str) -> Path | None:
    """The file that the user means: `tag.py` is itself, and `tag` is tag.py or else tag/tag.py."""
    given = Path(name)
    candidates = [given, Path(f"{name}.py")]
    is_package = os.path.isfile(given / "__init__.py")
    if not is_package:
        candidates.append(given / f"{given.name}.py")
    for path in candidates:
        if path.suffix == ".py" and os.path.isfile(path):
            return path.resolve()
    return None


def import_file(path: Path) -> ModuleType:
    """Import a file under its own name, so that `import NAME` in its neighbours gives the same module."""
    name = path.stem
    imported = sys.modules.get(name)
    if imported is not None and module_path(imported) == path:
        return imported
    is_taken = imported is not None and name not in _names_given_to_files
    if is_taken or name in sys.stdlib_module_names:
        raise TruetickError(f"{path.name} has the name of another Python module. Rename the file.")
    forget_bytecode(with_neighbours(path))
    search_first(str(path.parent))
    _names_given_to_files.add(name)
    return run_as_module(name, path)


def only_subclass(module: ModuleType, base: type[T]) -> type[T]:
    """The one subclass of `base` that a module offers. Raises if there is none, or no way to choose.

    A class that the module defines wins over one that it imports, and a class wins over its own bases.
    """
    candidates: list[type[T]] = []
    for value in vars(module).values():
        # `isinstance` would ask the value for its class, and a weak proxy that is dead raises at that.
        if issubclass(type(value), type) and issubclass(value, base) and value is not base:
            candidates.append(value)
    defined_here = [cls for cls in candidates if cls.__module__ == module.__name__]
    if defined_here:
        candidates = defined_here
    leaves = set()
    for cls in candidates:
        if not any(other is not cls and issubclass(other, cls) for other in candidates):
            leaves.add(cls)
    if len(leaves) != 1:
        place = module_path(module) or module.__name__
        names = ", ".join(sorted(cls.__name__ for cls in leaves)) or "none"
        raise TruetickError(f"{place} must define one subclass of {base.__name__}, and has {names}")
    return leaves.pop()


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Wraps the import of an author's file, called `what`, and blames the author for what it raises.

    A mistake in a declaration becomes one line that names its place. Anything else keeps its traceback.
    """
    try:
        with import_lock:
            yield
    except GameError as error:
        place = what
        frames = game_frames(traceback.extract_tb(error.__traceback__))
        if frames:
            place = f"{frames[-1].filename}:{frames[-1].lineno}"
        raise GameError(f"{place}: {error}") from error
    except TruetickError:
        raise
    except Exception as error:
        raise GameCrash(error, what) from error
