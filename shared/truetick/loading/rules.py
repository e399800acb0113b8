"""Finds and loads a game's rules, and the files that stand beside them.

Code comes only from the built-in games or from what the user names, never from a server or a recording.
"""

import importlib
import importlib.util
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
from truetick.loading.sources import forget_bytecode, one_at_a_time, source_digest, with_neighbours
from truetick.rules.game import Game
from truetick.rules.schema import Schema
from truetick.text import brief

T = TypeVar("T")

BUILT_IN = ("arena", "pong", "swarm")

_loaded_files: set[str] = set()  # Module names that we took, and may give to another file of that name.


@dataclass(frozen=True)
class Identity:
    """What a server or a recording says about the rules that it ran."""

    name: str
    built_in: bool
    source: str  # A digest of the rules file, the neighbours that it imports, and its assets.


@dataclass(frozen=True)
class Rules:
    game: type[Game]
    schema: Schema
    identity: Identity
    module: ModuleType | None

    @classmethod
    def of(cls, game: type[Game], module: ModuleType | None = None) -> Self:
        module = module or sys.modules.get(game.__module__)
        path = _path(module)
        name = path.stem if path else game.__name__.lower()
        if path and name in ("__init__", "__main__"):
            name = path.parent.name
        built_in = module is not None and module.__name__ == f"truetick.games.{name}"
        return cls(game, Schema.of(game), Identity(name, built_in, source_digest(game, path)), module)

    @cached_property
    def files(self) -> list[Path]:
        """The rules file, and the neighbours that it imports."""
        path = _path(self.module)
        return with_neighbours(path) if path and path.is_file() else []

    @property
    def modules(self) -> list[ModuleType]:
        """Of those files."""
        files = set(map(str, self.files[1:]))
        neighbours = [m for m in list(sys.modules.values()) if getattr(m, "__file__", None) in files]
        return [self.module, *neighbours] if self.module else []

    def beside(self, suffix: str) -> Path:
        return self.files[0].with_name(f"{self.files[0].stem}_{suffix}.py")

    def companion(self, suffix: str, base: type[T]) -> type[T] | None:
        """The subclass of `base` in NAME_suffix.py beside the rules, if there is such a file."""
        if self.module is None or not self.files or not (beside := self.beside(suffix)).is_file():
            return None
        with loading(beside.name):
            if "." in self.module.__name__:
                return only_subclass(importlib.import_module(f"{self.module.__name__}_{suffix}"), base)
            return only_subclass(import_file(beside), base)


def load_rules(game: str | os.PathLike[str] | type[Game]) -> Rules:
    """`game` is a built-in name, a path to a rules file, an importable module, or a Game class."""
    if isinstance(game, type) and issubclass(game, Game):
        return Rules.of(game)
    if not isinstance(game, str | os.PathLike):
        raise TruetickError(f"a game is a name, a path or a subclass of tt.Game, not {brief(game)}")
    text = os.fspath(game)
    with loading(text):
        module = _import_game(text)
        return Rules.of(only_subclass(module, Game), module)


def load_rules_apart(game: str) -> Rules:
    """A private copy of the rules and their neighbours, to run beside another version of the same files."""
    known, path = dict(sys.modules), list(sys.path)
    try:
        return load_rules(game)
    finally:
        folders = tuple(f"{folder}{os.sep}" for folder in sys.path if folder not in path)
        for name in sys.modules.keys() - known.keys():
            if str(_path(sys.modules[name])).startswith(folders) and not _is_installed(sys.modules[name]):
                del sys.modules[name]
        sys.path[:] = path


def _is_installed(module: ModuleType) -> bool:
    """A virtual environment may lie inside the game's folder."""
    return "site-packages" in str(_path(module)) or module.__name__.startswith("truetick")


def built_in_rules(identity: Identity) -> Rules | None:
    """The built-in game that `identity` is, or is an exact copy of."""
    if identity.name not in BUILT_IN:
        return None
    rules = load_rules(identity.name)
    return rules if identity.built_in or identity.source == rules.identity.source else None


def only_subclass(module: ModuleType, base: type[T]) -> type[T]:
    found = [
        v for v in vars(module).values() if isinstance(v, type) and issubclass(v, base) and v is not base
    ]
    found = [cls for cls in found if cls.__module__ == module.__name__] or found
    leaves = {cls for cls in found if not any(other is not cls and issubclass(other, cls) for other in found)}
    if len(leaves) != 1:
        names = ", ".join(sorted(cls.__name__ for cls in leaves)) or "none"
        raise TruetickError(
            f"{_path(module) or module.__name__} must define one subclass of {base.__name__}, and has {names}"
        )
    return leaves.pop()


@contextmanager
def loading(what: str) -> Iterator[None]:
    """A slip in a declaration becomes one line with its place. Any other exception keeps its traceback."""
    try:
        with one_at_a_time:
            yield
    except GameError as error:
        frames = game_frames(traceback.extract_tb(error.__traceback__))
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else what
        raise GameError(f"{place}: {error}") from error
    except TruetickError:
        raise
    except Exception as error:
        raise GameCrash(error, what) from error


def _import_game(text: str) -> ModuleType:
    if text in BUILT_IN:
        return importlib.import_module(f"truetick.games.{text}")
    folder = () if os.path.isfile(Path(text, "__init__.py")) else [Path(text, f"{Path(text).name}.py")]
    for path in (Path(text), Path(f"{text}.py"), *folder):
        if path.suffix == ".py" and os.path.isfile(path):
            return import_file(path.resolve())
    if all(part.isidentifier() for part in text.split(".")) and not text.endswith(".py"):
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            return importlib.import_module(text)
        except ModuleNotFoundError as error:
            if not f"{text}.".startswith(f"{error.name}."):
                raise
    raise TruetickError(
        f"there is no game {text!r}: it is not a .py file, an importable module, "
        f"or a built-in game ({', '.join(BUILT_IN)})"
    )


def import_file(path: Path) -> ModuleType:
    """Import a file under its own name, so that `import NAME` in its neighbours gives the same module."""
    name = path.stem
    known = sys.modules.get(name)
    if known is not None and _path(known) == path:
        return known
    if name in sys.stdlib_module_names or (known is not None and name not in _loaded_files):
        raise TruetickError(f"{path.name} has the name of another Python module. Rename the file.")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    forget_bytecode(with_neighbours(path))
    sys.path[:] = [str(path.parent), *(folder for folder in sys.path if folder != str(path.parent))]
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    _loaded_files.add(name)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _path(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if file else None
