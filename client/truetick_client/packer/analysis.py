"""What our hook asks PyInstaller to add to a program: the whole engine, and the games that a script uses."""

import ast
import importlib
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.assets import find_assets
from truetick.loading.modules import search_first
from truetick.loading.rules import loading
from truetick.rules.game import Game
from truetick_client.packer.code_files import folders_of, module_name, nodes_of, strings_in, with_imports
from truetick_client.packer.data_files import choose_data

_ENGINE = ("truetick", "truetick_server", "truetick_client")


def needs_of(
    scripts: list[str], users: dict[str, str | None]
) -> tuple[list[str], list[tuple[str, str]], list[str]]:
    """The modules to import, each file to copy with its folder, and the modules to keep as source.

    `users` has the file of each module that imports truetick. A game may be among them that is not in a
    script's folder, such as one that pip has installed.
    """
    script_files = [Path(name).resolve() for name in scripts]
    starts = [(script, script.parent, script.parent) for script in script_files]
    for module, name in users.items():
        file = Path(name or "").resolve()
        is_foreign = module.partition(".")[0] not in _ENGINE and file not in script_files
        if is_foreign and file.suffix == ".py" and _may_define_a_game(file):
            starts.append((file, *folders_of(file, module)))

    own_modules = []
    copies = []
    for start, root, folder in starts:
        code = _code_of(start, root)
        importable = [file for file in code if file not in script_files]
        assets = list(_assets_of(importable, root))
        for asset in assets:
            if not asset.is_relative_to(root):
                raise TruetickError(f"the asset {asset} is outside {root}: move it into that folder")
        for file in [*code, *choose_data(folder, code, assets).files]:
            copies.append((str(file), str(file.parent.relative_to(root))))
        own_modules += [module_name(file, root) for file in importable]
    return [*_engine_modules(), *own_modules], copies, own_modules


def _engine_modules() -> Iterator[str]:
    """Exports, commands and built-in games are imported by name, so no import statement leads to them."""
    for package in _ENGINE:
        spec = importlib.util.find_spec(package)
        assert spec is not None
        assert spec.origin is not None
        folder = Path(spec.origin).parent
        for file in sorted(folder.rglob("*.py")):
            if (file.parent / "__init__.py").is_file():
                yield module_name(file, folder.parent)


def _code_of(start: Path, root: Path) -> list[Path]:
    """The file, then all that it imports or names as `host("camp.py")` does, and their companions."""
    in_folder = {file.name: file for file in root.glob("*.py")}
    code = with_imports([start], root)
    for text in strings_in(code):
        named = in_folder.get(f"{text.removesuffix('.py')}.py")
        if named is not None and _may_define_a_game(named):
            code.append(named)
    for file in list(code):
        companions = (file.with_name(f"{file.stem}_{suffix}.py") for suffix in ("view", "service"))
        code += [companion for companion in companions if companion.is_file()]
    return with_imports(code, root)


def _assets_of(code: list[Path], root: Path) -> Iterator[Path]:
    """Only rules are imported to ask them. Any other file might open a window and never return."""
    search_first(str(root))
    for file in filter(_may_define_a_game, code):
        with loading(file.name):
            module = importlib.import_module(module_name(file, root))
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, Game) and value.__module__ == module.__name__:
                yield from (Path(os.path.normpath(asset.file)) for asset in find_assets(value, file))


def _may_define_a_game(file: Path) -> bool:
    """Whether it has a class that extends `Game`, or that extends another and has `assets`."""
    for node in nodes_of(file):
        if isinstance(node, ast.ClassDef) and node.bases:
            bases = {ast.unparse(base).rpartition(".")[2] for base in node.bases}
            lines = (ast.unparse(line) for line in node.body if isinstance(line, ast.Assign | ast.AnnAssign))
            if "Game" in bases or any(line.startswith(("assets =", "assets:")) for line in lines):
                return True
    return False
