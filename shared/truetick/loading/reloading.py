"""Notices that a game's files were saved, and loads them again. A load that fails changes nothing."""

import importlib
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from truetick.errors import GameCrash, Stuck, TruetickError
from truetick.loading.assets import present_asset_files
from truetick.loading.modules import importing_afresh
from truetick.loading.rules import Rules, import_file, loading, only_subclass
from truetick.loading.sources import with_neighbours
from truetick.rules.game import Game

POLL_SECONDS = 0.15


class _FileVersion(NamedTuple):
    """What the file system tells of a file without reading it. Saving the file changes one of these."""

    modified_ns: int
    size_bytes: int
    inode: int


def _version_of(file: Path | str) -> _FileVersion | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return _FileVersion(status.st_mtime_ns, status.st_size, status.st_ino)


class FileWatch:
    """Tells whether some files have changed since the watch was made. They need not exist yet.

    Whoever reloads asks every POLL_SECONDS, and makes a new watch for each load.
    """

    def __init__(self, files: Iterable[Path], find_more: Callable[[], list[str]] = list) -> None:
        """`find_more` is called at each look, for files that may come and go, as those of a folder do."""
        self._files = list(files)
        self._find_more = find_more
        self._at_start = self._versions()
        self._at_last_poll = self._at_start

    def _versions(self) -> dict[Path | str, _FileVersion | None]:
        files: list[Path | str] = [*self._files, *self._find_more()]
        return {file: _version_of(file) for file in files}

    def is_stale(self) -> bool:
        """Whether any file has changed, even if it is still being written."""
        return self._versions() != self._at_start

    def was_saved(self) -> bool:
        """Whether the files have changed, and have then stayed the same from the last call to this one.

        An editor saves in several steps, and a file that is half written must not be loaded.
        """
        versions = self._versions()
        is_settled = versions == self._at_last_poll
        self._at_last_poll = versions
        return is_settled and versions != self._at_start


def watch_rules(rules: Rules, *others: Path) -> FileWatch:
    """Watch all that counts in the source digest, by the imports that the files have now, and `others`."""
    path = rules.files[0]
    return FileWatch([*with_neighbours(path), *others], lambda: present_asset_files(rules.game, path))


def companion_files(rules: Rules, suffix: str) -> list[Path]:
    """The file of the view or the bot, whether or not it exists yet, and those that only it imports."""
    files = with_neighbours(rules.companion_path(suffix))
    return [file for file in files if file not in rules.files]


def is_current(rules: Rules) -> bool:
    """Whether importing the rules by name would still give these, and not a version loaded since."""
    return rules.module is not None and sys.modules.get(rules.module.__name__) is rules.module


@contextmanager
def afresh(files: Collection[Path]) -> Iterator[None]:
    """Within this block, those files are imported anew. If it raises, the old modules are put back.

    A file that exits or hangs as it loads raises GameCrash, so that the process which reloads it lives on.
    """
    try:
        with importing_afresh(files):
            yield
    except (SystemExit, Stuck) as error:
        raise GameCrash(error, "a file that was loading") from error


@contextmanager
def reloaded(rules: Rules) -> Iterator[Rules]:
    """Gives the rules as the files now have them. If the block raises, it is as if they had not loaded."""
    assert rules.module is not None
    path = rules.files[0]
    module_name = rules.module.__name__
    # The view and the bot hold the classes of the old rules, so they must be imported again too.
    files = {
        *rules.files,
        *with_neighbours(path),
        *map(Path, present_asset_files(rules.game, path)),
        *companion_files(rules, "view"),
        *companion_files(rules, "bot"),
    }
    with afresh(files):
        with loading(path.name):
            if not path.is_file():
                raise TruetickError(f"{path} is gone")
            is_lone_file = module_name == path.stem
            module = import_file(path) if is_lone_file else importlib.import_module(module_name)
            new_rules = Rules.of(only_subclass(module, Game), module)
        yield new_rules


def log_entry_for(error: GameCrash | TruetickError) -> tuple[str, dict[str, str]]:
    """The line to log for an error, and the `extra` to log it with, which holds a crash's traceback."""
    if isinstance(error, GameCrash):
        return str(error), {"traceback": error.report()}
    return str(error), {}
