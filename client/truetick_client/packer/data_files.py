"""Chooses which files of a game's folder, other than its code, go to the players.

A view does not declare what it reads, and the folder also holds what must never leave the author's machine.
So a file goes if it is one of the rules' assets, if it is a picture, sound, font or map, or if the code
names it or a folder that it is in.
"""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from truetick.errors import TruetickError
from truetick.loading.assets import is_litter
from truetick_client.packer.code_files import strings_in

NAMES_MAX = 50_000  # How many files and folders a game's folder may have. Over: TruetickError.
_KEY_SEARCH_BYTES = 65_536


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())), re.IGNORECASE)


_MEDIA = _any_of(
    "*.png *.jpg *.jpeg *.gif *.bmp *.webp *.svg *.tga *.qoi *.wav *.ogg *.mp3 *.flac *.opus *.mid *.midi "
    "*.xm *.it *.s3m *.ttf *.otf *.ttc *.tmx *.tsx *.tx *.tmj *.tsj *.ldtk *.ldtkl"
)
_NOTICES = _any_of("license* licence* copying* credits* notice* ofl.txt")
_PRIVATE = _any_of(
    "*.ttr *.ttr.* saves.sqlite* *.secret *.pem *.key *.p12 *.pfx id_rsa* id_ed25519* *.env .env*"
)
# A game may well have `secret_level.txt`, so one of these does go if it is among the assets.
_MAYBE_PRIVATE = _any_of("*secret* *token* *password* *credential* key keys key.* keys.* *[_-]key *[_-]key.*")
_LEFT_BY_A_RUN = _any_of("*.sqlite* *.db *.db-* *.log *.zip")
_FOREIGN_FOLDERS = _any_of("recordings *-service node_modules site-packages *.egg-info")
_BUILD_FOLDERS = ("build", "dist")  # Only at the top, since `sounds/build` is likely to be the game's.
_ENDS_IN_A_SUFFIX = re.compile(r".*\.\w+")


class Data(NamedTuple):
    """The files that were chosen."""

    files: list[Path]
    withheld: list[Path]  # The code could mean these, but they look private or are the service's.


def choose_data(
    folder: Path, code: Iterable[Path], assets: Iterable[Path], server_code: Iterable[Path] = ()
) -> Data:
    """`server_code` stays out, and so does what it names, though that be in a folder which `code` names.

    Raises if an asset is private, because the rules' digest would be another without it.
    """
    files = {Path(os.path.normpath(asset)) for asset in assets}
    for asset in sorted(files):
        if _is_private(asset):
            raise TruetickError(
                f"{asset} is among the game's assets, but a key, a recording or a save is never packed. "
                "Move it, or leave it out of `assets`."
            )
    mentions = _Mentions(strings_in(code))
    server_mentions = _Mentions(strings_in(server_code))
    withheld = []
    for file in _files_under(folder):
        if file in files or file.suffix == ".py":
            continue
        if is_media(file) or _NOTICES.match(file.name):
            if not _is_private(file):
                files.add(file)
        elif mentions.closeness(file.relative_to(folder)):
            path = file.relative_to(folder)
            is_the_servers = server_mentions.closeness(path) > mentions.closeness(path)
            looks_private = _MAYBE_PRIVATE.match(file.name) or _LEFT_BY_A_RUN.match(file.name)
            if is_the_servers or looks_private or _is_private(file):
                withheld.append(file)
            else:
                files.add(file)
    return Data(sorted(files), sorted(withheld))


def is_media(file: Path) -> bool:
    return _MEDIA.match(file.name) is not None


def _is_private(file: Path) -> bool:
    if _PRIVATE.match(file.name) or _PRIVATE.match(file.resolve().name):
        return True
    try:
        with file.open("rb") as opened:
            return b"PRIVATE KEY-----" in opened.read(_KEY_SEARCH_BYTES)
    except OSError as error:
        raise TruetickError(f"cannot read {file}: {error.strerror}") from error


class _Mentions:
    """The names of files and folders, and the patterns such as `level*.txt`, that are in a game's code."""

    def __init__(self, strings: Iterable[str]) -> None:
        self._names: set[str] = set()
        self._patterns: set[str] = set()
        for text in strings:
            if "://" in text or "\n" in text:
                continue
            parts = re.split(r"[/\\]", _plain(text))
            names = {part for part in parts if "*" not in part} - {"", ".", ".."}
            self._names |= names
            last = parts[-1]
            if last.startswith("."):  # As in `name + ".txt"`.
                self._patterns.add(f"*{last}")
            elif not names:  # With `levels/*.txt` the folder goes, and other text files need not.
                self._patterns.add(last)
        self._patterns = set(filter(_ENDS_IN_A_SUFFIX.fullmatch, self._patterns))

    def closeness(self, path: Path) -> int:
        """0 if nothing leads to that file. It is more for a deeper folder, and most for its own name."""
        parts = [_plain(part) for part in path.parts]
        if parts[-1] in self._names:
            return len(parts) + 1
        if any(fnmatch.fnmatchcase(parts[-1], pattern) for pattern in self._patterns):
            return len(parts)
        return max((depth for depth, part in enumerate(parts, start=1) if part in self._names), default=0)


def _plain(name: str) -> str:
    """Windows and macOS find a file whatever its case, and however its accents are written."""
    return unicodedata.normalize("NFC", name).lower()


def _files_under(top: Path) -> Iterator[Path]:
    """All but litter and hidden files, and those in an environment or in a folder that a tool has made."""
    names_seen = 0
    for name, folder_names, file_names in os.walk(top, followlinks=True):
        folder = Path(name)
        names_seen += len(folder_names) + len(file_names)
        if names_seen > NAMES_MAX:
            raise TruetickError(
                f"{top} has over {NAMES_MAX:,} files and folders. Put the game in a folder of its own."
            )
        if folder == top:
            folder_names[:] = [child for child in folder_names if child not in _BUILD_FOLDERS]
        folder_names[:] = [child for child in folder_names if _is_the_games(folder / child)]
        for child in file_names:
            if not is_litter(child) and os.path.isfile(folder / child):
                yield folder / child


def _is_the_games(folder: Path) -> bool:
    if is_litter(folder.name) or _FOREIGN_FOLDERS.match(folder.name):
        return False
    if os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta"):
        return False
    is_a_circle = folder.is_symlink() and any(os.path.samefile(folder, above) for above in folder.parents)
    return not is_a_circle
