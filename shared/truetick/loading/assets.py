"""Turns each entry of a game's `assets` into files. An entry is a file, a folder or a pattern.

A folder or a pattern must give the same files in the same order on every system, or two copies of one game
would have different digests. Python's `glob` does not: whether it minds case, and the order of its results,
depend on the system. So the folders are listed here, and the names are compared and sorted as plain text.
"""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from truetick.errors import GameError
from truetick.rules.game import Game
from truetick.text import brief

NAMES_MAX = 10_000  # How many files and folders the search for one entry may look at. Over: GameError.
_ANY_FOLDERS = "**"
_WILDCARD = re.compile(r"[*?\[]")

# What systems and editors leave in a folder unasked. The list decides digests, so it must never change.
_LITTER_PATTERNS = (
    *(".*", "*~", "~$*", "#*#", "*.bak", "*.orig", "*.rej", "*.swp", "*.tmp", "*___jb_*___"),
    *("*.blend[0-9]", "*.tiled-session", "__pycache__", "*.pyc"),
    *("thumbs.db", "desktop.ini", "*zone.identifier", "__macosx", "icon\r"),
)
_LITTER = re.compile("|".join(map(fnmatch.translate, _LITTER_PATTERNS)))


class Asset(NamedTuple):
    """One file that the rules read."""

    name: str | None
    """Its path as every system would write it, or None for a file that has an entry of its own."""
    file: str
    """Where it is. It is not a Path, because `--reload` makes these often and a Path is slow to make."""


def find_assets(game: type[Game], rules_file: Path) -> list[Asset]:
    """All the game's assets, in the order in which they count in the digest. A bad entry raises GameError."""
    if isinstance(game.assets, str | os.PathLike):
        raise GameError(f"{game.__name__}.assets must be a tuple of file names. For one alone, add a comma.")
    assets = []
    for entry in game.assets:
        if not isinstance(entry, str | os.PathLike):
            raise GameError(f"{game.__name__}.assets takes files, folders and patterns, not {brief(entry)}.")
        assets += _assets_of(os.fspath(entry), rules_file, f"{game.__name__}.assets")
    return assets


def present_asset_files(game: type[Game], rules_file: Path) -> list[str]:
    """The files that the assets of a game that has loaded match now. An entry that has gone bad has none."""
    files = []
    for entry in game.assets:
        with suppress(GameError):  # Loading the rules again will say what is wrong.
            files += [asset.file for asset in _assets_of(os.fspath(entry), rules_file, "assets")]
    return files


def _assets_of(entry: str, rules_file: Path, label: str) -> list[Asset]:
    # A file comes first, because its name may look like a pattern, as "level[1].txt" does.
    plain = rules_file.parent / entry
    if os.path.exists(plain) and not os.path.isdir(plain):
        return [Asset(None, str(plain))]

    search = _Search(f"{label} has {brief(entry)}")
    pattern = PurePath(entry.replace("\\", "/"))
    parts = pattern.parts[1:] if pattern.anchor else pattern.parts
    if not _WILDCARD.search(entry):
        # Only a folder will do. A file whose case is mistyped would be found above on Windows and here on
        # Linux, and would count differently.
        parts = (*parts, "*")
    found = sorted(set(search.under(rules_file.parent / pattern.anchor, (), parts)))
    if not found:
        raise GameError(f"{search.subject}, but there is no file that matches {plain}")
    rules_name = rules_file.name
    for asset in found:
        if asset.file.endswith(rules_name) and os.path.samefile(asset.file, rules_file):
            raise GameError(
                f"{search.subject}, which takes in the rules file. Name only the data that the rules read, "
                "or else the view, the recordings and the saves would count as rules too."
            )
    return found


class _Search:
    """One search of the disk, for one folder or pattern. It counts what it looks at, so that it ends soon."""

    def __init__(self, subject: str) -> None:
        self.subject = subject  # How an error about this entry begins.
        self._listings: dict[Path, list[os.DirEntry[str]]] = {}
        self._names_seen = 0

    def under(self, folder: Path, names: tuple[str, ...], parts: tuple[str, ...]) -> Iterator[Asset]:
        """The files that the remaining `parts` of the pattern match in a folder, to which `names` led."""
        if not parts:  # The pattern has matched this folder, and so takes all that is in it.
            parts = ("*",)
        part, rest = parts[0], parts[1:]
        if part == "..":
            yield from self.under(folder / part, (*names, part), rest)
            return
        if part == _ANY_FOLDERS and rest:
            yield from self.under(folder, names, rest)
            for child in self._matches(folder, "*"):
                if _is_folder_to_enter(child):
                    yield from self.under(folder / child.name, (*names, _composed(child.name)), parts)
            return
        for child in self._matches(folder, part):
            child_names = (*names, _composed(child.name))
            if _is_folder_to_enter(child):
                yield from self.under(folder / child.name, child_names, rest)
            elif not rest and _is_file(child):
                yield Asset("/".join(child_names), child.path)

    def _matches(self, folder: Path, part: str) -> Iterator[os.DirEntry[str]]:
        """What one part of a pattern matches in a folder. Litter matches only if it is named in full."""
        wanted = _composed(part).lower()
        is_pattern = _WILDCARD.search(part) is not None
        for child in self._listing(folder):
            name = _composed(child.name).lower()
            if name == wanted or (is_pattern and fnmatch.fnmatchcase(name, wanted) and not is_litter(name)):
                yield child

    def _listing(self, folder: Path) -> list[os.DirEntry[str]]:
        if folder not in self._listings:
            listing = []
            try:
                with os.scandir(folder) as children:
                    for child in children:
                        listing.append(child)
                        self._count_name()
            except OSError as error:
                raise GameError(f"cannot read {folder}: {error.strerror}") from error
            self._listings[folder] = listing
        return self._listings[folder]

    def _count_name(self) -> None:
        self._names_seen += 1
        if self._names_seen > NAMES_MAX:
            raise GameError(
                f"{self.subject}, which means looking through over {NAMES_MAX:,} files and folders. "
                "Name a smaller folder."
            )


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that systems and editors leave unasked."""
    return _LITTER.match(name.lower()) is not None


def _is_folder_to_enter(child: os.DirEntry[str]) -> bool:
    """Whether it is a folder, and not a link back to one that the search has come through."""
    if not child.is_symlink():
        return child.is_dir()
    if not os.path.isdir(child):
        return False
    return not any(os.path.samefile(child, folder) for folder in Path(child).parents)


def _is_file(child: os.DirEntry[str]) -> bool:
    """The listing knows this already, except of a link. Its method would raise for one that is a circle."""
    if child.is_symlink():
        return os.path.isfile(child)
    return child.is_file()


def _composed(name: str) -> str:
    """The name with each accented letter as one character. macOS may store the letter and accent apart."""
    return unicodedata.normalize("NFC", name)
