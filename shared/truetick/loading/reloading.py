"""Notices that a game's files were saved, and loads them again. A load that fails changes nothing."""

import importlib
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from truetick.errors import GameCrash, Stuck, TruetickError
from truetick.loading.rules import Rules, import_file, loading, only_subclass
from truetick.loading.sources import forget_bytecode, one_at_a_time, with_neighbours
from truetick.rules.game import Game

POLL_SECONDS = 0.15


class FileWatch:
    def __init__(self, files: Iterable[Path]) -> None:
        self._files = list(files)
        self._taken = self._seen = self._stamps()

    def _stamps(self) -> list[tuple[int, int, int] | None]:
        return list(map(_stamp, self._files))

    def is_stale(self) -> bool:
        return self._stamps() != self._taken

    def was_saved(self) -> bool:
        """Once the files have changed and then stood still between two calls. An editor saves in steps."""
        before, self._seen = self._seen, self._stamps()
        return self._taken != self._seen == before


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def rules_files(rules: Rules) -> list[Path]:
    """All that counts in the source digest, as the files now stand."""
    path = rules.files[0]
    return [*with_neighbours(path), *(path.parent / asset for asset in rules.game.assets)]


def companion_files(rules: Rules, suffix: str) -> list[Path]:
    """The view or the bot, whether or not there is one yet, and what only it imports."""
    return [file for file in with_neighbours(rules.beside(suffix)) if file not in rules.files]


@contextmanager
def afresh(files: Collection[Path]) -> Iterator[None]:
    """Within this, those files are imported anew. If it raises, the old modules are put back."""
    names = set(map(str, files))

    def take_out() -> dict[str, object]:
        loaded = [name for name, module in list(sys.modules.items()) if _file_of(module) in names]
        return {name: sys.modules.pop(name) for name in loaded}

    with one_at_a_time:
        old = take_out()
        forget_bytecode(files)
        importlib.invalidate_caches()
        try:
            yield
        except BaseException as error:
            take_out()
            sys.modules.update(old)  # type: ignore[arg-type]
            if isinstance(error, SystemExit | Stuck):
                raise GameCrash(error, "a file that was loading") from error
            raise


def is_current(rules: Rules) -> bool:
    """Whether importing them by name would still give these."""
    return rules.module is not None and sys.modules.get(rules.module.__name__) is rules.module


def _file_of(module: object) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return str(Path(file).resolve()) if isinstance(file, str) and "site-packages" not in file else file


@contextmanager
def reloaded(rules: Rules) -> Iterator[Rules]:
    """The rules as the files now have them. If the block raises, it is as if they had not been loaded."""
    assert rules.module is not None
    path, name = rules.files[0], rules.module.__name__
    files = {
        *rules.files,
        *rules_files(rules),
        *companion_files(rules, "view"),
        *companion_files(rules, "bot"),
    }
    with afresh(files):
        with loading(path.name):
            if not path.is_file():
                raise TruetickError(f"{path} is gone")
            module = import_file(path) if name == path.stem else importlib.import_module(name)
            new = Rules.of(only_subclass(module, Game), module)
        yield new


def complaint(error: GameCrash | TruetickError) -> tuple[str, dict[str, str]]:
    """A log's line, and its `extra`."""
    return str(error), {"traceback": error.report()} if isinstance(error, GameCrash) else {}
