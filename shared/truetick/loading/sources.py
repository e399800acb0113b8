"""The files that a game's rules consist of, and the digest that tells one version of them from another."""

import ast
import importlib.util
import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import xxhash

from truetick.errors import GameError
from truetick.rules.game import Game

# Each client has a thread, and neither importing a file nor ast.parse on early 3.11 is thread-safe.
one_at_a_time = threading.RLock()


def source_digest(game: type[Game], path: Path | None) -> str:
    if path is None or not path.is_file():
        return ""
    if isinstance(game.assets, str):
        raise GameError(f"{game.__name__}.assets must be a tuple of file names. For one alone, add a comma.")
    digest = xxhash.xxh3_64()
    for file in [*with_neighbours(path), *(path.parent / asset for asset in game.assets)]:
        try:
            # Line endings and the byte order mark change on the way to or from Windows. The rules do not.
            digest.update(
                xxhash.xxh3_64_digest(file.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n"))
            )
        except OSError as error:
            raise GameError(f"cannot read {file}: {error.strerror}") from error
    return digest.hexdigest()


def with_neighbours(path: Path) -> list[Path]:
    """The file, and those in its package or in or below its folder that it imports, directly or not."""
    files, package = [path], Path()
    for parent in takewhile(lambda folder: (folder / "__init__.py").is_file(), path.parents):
        package = parent
    for file in files:
        try:
            with one_at_a_time:
                tree = ast.parse(file.read_bytes(), file)
        except (OSError, SyntaxError, ValueError):  # Importing it will say what is wrong.
            continue
        for node in ast.walk(tree):
            names, folder = [], path.parent
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
                folder = file.parents[node.level - 1] if node.level else folder
            for name in filter(None, names):
                parts = name.split(".")
                stem = (package.parent if parts[0] == package.name != "truetick" else folder).joinpath(*parts)
                candidates = (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")
                files.extend(found for found in candidates if found.is_file() and found not in files)
    return files


def forget_bytecode(files: Iterable[Path]) -> None:
    """Python trusts it if the size and the second match, as they may after an edit or under `git bisect`."""
    for file in files:
        with suppress(OSError):
            os.remove(importlib.util.cache_from_source(str(file)))
