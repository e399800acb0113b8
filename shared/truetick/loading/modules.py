"""The changes that the engine makes to what Python imports.

Python runs a file once, keeps the module in `sys.modules`, and gives that to every later import. To reload a
game, to check it, or to run two versions side by side, its files must run again. So their modules are
forgotten: taken out of `sys.modules`. Code that already holds a forgotten module can go on using it.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from truetick.loading.sources import import_lock

Modules = dict[str, ModuleType]  # By name, as in `sys.modules`.


def module_path(module: ModuleType | None) -> Path | None:
    """The file that a module came from, if any, with symbolic links resolved."""
    file = getattr(module, "__file__", None)
    if not file:
        return None
    return Path(file).resolve()


# Where imports look


def set_search_path(folders: Iterable[str]) -> None:
    """Make imports look in those folders, and no others."""
    sys.path[:] = folders


def search_first(folder: str) -> None:
    """Make imports look in that folder before any other."""
    others = [other for other in sys.path if other != folder]
    set_search_path([folder, *others])


def search_also(folder: str) -> None:
    """Make imports look in that folder after the others, unless they look there already."""
    if folder not in sys.path:
        sys.path.append(folder)


# Forgetting


def forget_modules(is_unwanted: Callable[[str, ModuleType], bool]) -> Modules:
    """Forget each module for which `is_unwanted(name, module)` holds. Return them, to put back later."""
    forgotten = {}
    for name, module in list(sys.modules.items()):
        if is_unwanted(name, module):
            forgotten[name] = sys.modules.pop(name)
    return forgotten


def forget_files(files: Iterable[Path | str]) -> Modules:
    """Forget and return the modules that came from those files."""
    paths = {str(file) for file in files}

    def is_from_files(name: str, module: ModuleType) -> bool:
        # Asking a lazy module for an attribute can make it load, so look in its dictionary instead.
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str):
            return False
        if file in paths:
            return True
        # Resolving links is slow, so it is skipped for the many modules of installed libraries.
        return "site-packages" not in file and os.path.realpath(file) in paths

    return forget_modules(is_from_files)


def forget_bytecode(files: Iterable[Path]) -> None:
    """Delete Python's compiled copies of those files.

    Python trusts a copy if the file's size and the second of its last change match. They can match by
    chance after a quick edit, or under `git bisect`.
    """
    for file in files:
        with suppress(OSError):
            os.remove(importlib.util.cache_from_source(str(file)))


# Importing in unusual ways


def run_as_module(name: str, path: Path) -> ModuleType:
    """Run a file as the module of that name. If it raises, no module has the name afterwards."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


@contextmanager
def importing_afresh(files: Collection[Path]) -> Iterator[None]:
    """Within this block, those files are imported anew. If it raises, the old modules are put back."""
    with import_lock:
        old_modules = forget_files(files)
        forget_bytecode(files)
        importlib.invalidate_caches()
        try:
            yield
        except BaseException:
            forget_files(files)
            sys.modules.update(old_modules)
            raise


@contextmanager
def importing_privately() -> Iterator[None]:
    """After this block, the folders that it added to the search path are gone, and so are their modules."""
    known_modules = dict(sys.modules)
    search_path = list(sys.path)
    try:
        yield
    finally:
        new_folders = tuple(f"{folder}{os.sep}" for folder in sys.path if folder not in search_path)

        def is_private(name: str, module: ModuleType) -> bool:
            if known_modules.get(name) is module:
                return False
            file = str(module_path(module))
            if not file.startswith(new_folders):
                return False
            # A virtual environment, with the engine in it, may lie inside the game's folder.
            return "site-packages" not in file and not module.__name__.startswith("truetick")

        for name in forget_modules(is_private):
            if name in known_modules:  # A file of the same name in another folder had been loaded before.
                sys.modules[name] = known_modules[name]
        set_search_path(search_path)


def import_with_substitute(name: str, replaced: str, substitute: ModuleType) -> ModuleType:
    """Import a private copy of the module `name`, which gets `substitute` where it imports `replaced`.

    `replaced` is the full name of a module in a package, and must be imported already.
    """

    def is_part_of_it(other_name: str, module: ModuleType) -> bool:
        return other_name.startswith(name)

    original = sys.modules[replaced]
    usual_modules = forget_modules(is_part_of_it)
    try:
        _set_submodule(replaced, substitute)
        return importlib.import_module(name)
    finally:
        _set_submodule(replaced, original)
        forget_modules(is_part_of_it)
        sys.modules.update(usual_modules)


def _set_submodule(name: str, module: ModuleType) -> None:
    """Make both `import package.name` and `from package import name` give that module."""
    package, _, attribute = name.rpartition(".")
    sys.modules[name] = module
    setattr(sys.modules[package], attribute, module)


def replace_compiler(files: Collection[str], compile_file: Callable[[str], CodeType]) -> None:
    """Make imports of those files run the code that `compile_file` gives, for the rest of this process."""
    usual_get_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        file = os.path.realpath(loader.path)
        if file in files:
            return compile_file(file)
        return usual_get_code(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
