"""The files that a game's rules consist of, and the digest that tells one version of them from another.

They are the rules file, its neighbours and its assets. A neighbour is a Python file that the rules import,
directly or not, and that lies in their package or in or below their folder. Neighbours are found by reading
the import statements, so no code runs.
"""

import ast
import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

import xxhash

from truetick.errors import GameError
from truetick.loading.assets import find_assets
from truetick.rules.game import Game

_PARSED_FILES_MAX = 256  # Over: those that were used longest ago are parsed again.

# Each client has a thread, and neither importing a file nor ast.parse on early 3.11 is thread-safe.
import_lock = threading.RLock()


def source_digest(game: type[Game], path: Path | None) -> str:
    """A digest of the rules file at `path`, its neighbours and its assets. It is empty if there is no file.

    Handshakes and recordings carry it, so the same files must give the same digest in every release.
    """
    if path is None or not path.is_file():
        return ""
    digest = xxhash.xxh3_64()
    for file in with_neighbours(path):
        digest.update(_content_digest(file))
    for asset in find_assets(game, path):
        if asset.name is not None:
            # No line of the rules names this file, so nothing else would show that it was renamed.
            digest.update(xxhash.xxh3_64_digest(asset.name.encode(errors="surrogatepass")))
        digest.update(_content_digest(Path(asset.file)))
    return digest.hexdigest()


def _content_digest(file: Path) -> bytes:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise GameError(f"cannot read {file}: {error.strerror}") from error
    # A copy to or from Windows may change the line endings and the byte order mark, but not the rules.
    return xxhash.xxh3_64_digest(content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n"))


def with_neighbours(path: Path) -> list[Path]:
    """The file, and then its neighbours in the order in which they are found."""
    package = _outermost_package(path)
    files = [path]
    # The list grows during the loop, so the imports of each neighbour are followed in their turn.
    for file in files:
        for name, folder in imports_of(file, path.parent):
            parts = name.split(".")
            # A built-in game lies in the engine's package, but the engine is no part of its rules.
            if parts[0] == package.name and package.name != "truetick":
                stem = package.parent.joinpath(*parts)
            else:
                stem = folder.joinpath(*parts)
            for candidate in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                if candidate.is_file() and candidate not in files and is_spelt_so(stem):
                    files.append(candidate)
    return files


def is_spelt_so(stem: Path) -> bool:
    """Whether a module has that name in that very case.

    Windows and macOS find `world.py` for the class in `from . import World`, and would digest it early.
    """
    try:
        names = {normalize("NFC", name) for name in os.listdir(stem.parent)}
    except OSError:
        return True
    wanted = normalize("NFC", stem.name)
    return wanted in names or f"{wanted}.py" in names


def _outermost_package(path: Path) -> Path:
    """The folder of the top-level package that the file is in, or an empty path if it is in none."""
    package = Path()
    for folder in path.parents:
        if not (folder / "__init__.py").is_file():
            break
        package = folder
    return package


def imports_of(file: Path, game_folder: Path) -> Iterator[tuple[str, Path]]:
    """Each dotted name that the file may import as a module, with the folder in which to look for it."""
    try:
        statements = _import_statements(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return  # Importing the file will say what is wrong with it.
    for node in statements:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, game_folder
        else:
            folder = game_folder
            if node.level:  # The number of leading dots in a relative import.
                folder = file.parents[node.level - 1]
            module = node.module or ""
            if module:
                yield module, folder
            for alias in node.names:  # In `from a import b`, b may be a module too.
                yield f"{module}.{alias.name}", folder


@lru_cache(maxsize=_PARSED_FILES_MAX)
def _import_statements(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    """Parsing is most of the cost of loading rules, and a sweep loads the same ones thousands of times."""
    with import_lock:
        tree = ast.parse(source)
    return [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
