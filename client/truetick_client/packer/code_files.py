"""Finds a game's Python files, and what they import and name, by reading them. None of their code runs."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.sources import imports_of, is_spelt_so

_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[0-9]*[sd]")
_TEST = re.compile(r"test_.*|.*_test|conftest")


def with_imports(files: Iterable[Path], root: Path, *, but_for: Collection[Path] = ()) -> list[Path]:
    """Those files, and then all in `root` that they import, directly or not.

    A package comes whole, since a game may import its levels by name, but without its tests and `but_for`.
    """
    found = list(dict.fromkeys(files))
    own_folders = {folder for file in found for folder in file.parents}
    # The list grows during the loop, so the imports of each file are followed in their turn.
    for file in found:
        needed = list(_imported_by(file, root))
        if file.name == "__init__.py" and file.parent not in own_folders:
            inside = sorted([*file.parent.glob("*.py"), *file.parent.glob("*/__init__.py")])
            needed += [other for other in inside if _may_be_imported(other) and other not in but_for]
        found += [other for other in dict.fromkeys(needed) if other not in found]
    return found


def _may_be_imported(file: Path) -> bool:
    return file.stem.isidentifier() and not _TEST.fullmatch(file.stem) and file.is_file()


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    """The files of its import statements, with the `__init__.py` of each package on the way to them."""
    for name, folder in imports_of(file, root):
        for part in filter(None, name.split(".")):
            folder = folder / part
            for candidate in (folder.with_name(f"{part}.py"), folder / "__init__.py"):
                if candidate.is_file() and is_spelt_so(folder):
                    yield candidate
    for folder in file.parents:
        if not (folder / "__init__.py").is_file():
            break
        yield folder / "__init__.py"


def library_imports(files: Iterable[Path], root: Path) -> list[str]:
    """The import statements by which those files reach outside `root`, such as `import pytmx`."""
    statements = set()
    for file in files:
        for node in nodes_of(file):
            if isinstance(node, ast.Import):
                modules = [alias.name for alias in node.names]
                statements |= {f"import {name}" for name in modules if not _is_in(root, name)}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                if node.module == "__future__" or _is_in(root, node.module):
                    continue
                statements.add(f"import {node.module}")
                names = [alias.name for alias in node.names if alias.name != "*"]
                statements |= {f"from {node.module} import {name}" for name in names}
    return sorted(statements)


def _is_in(root: Path, module: str) -> bool:
    first = module.partition(".")[0]
    return (root / f"{first}.py").is_file() or (root / first / "__init__.py").is_file()


def strings_in(files: Iterable[Path]) -> set[str]:
    """The text in their code. Where a value is to be filled in, as in an f-string, it has a `*`."""
    strings = set()
    for file in files:
        pieces: set[ast.AST] = set()  # Of f-strings, which the walk comes to before their pieces.
        for node in nodes_of(file):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
                strings.add(_PLACEHOLDER.sub("*", node.value))
            elif isinstance(node, ast.JoinedStr):
                pieces.update(node.values)
                parts = (str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
                strings.add("".join(parts))
    return strings


def nodes_of(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(file.read_bytes(), file)))
    except OSError as error:
        raise TruetickError(f"cannot read {file}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise TruetickError(f"{file} is not valid Python: {error}") from error


def folders_of(rules_file: Path, module: str) -> tuple[Path, Path]:
    """Where imports look to find that module, and the game's folder: its outermost package, if it has one."""
    depth = module.count(".") + (rules_file.name == "__init__.py")
    return rules_file.parents[depth], rules_file.parents[max(depth - 1, 0)]


def module_name(file: Path, root: Path) -> str:
    """The name by which a file is imported, if `root` is where imports look."""
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
