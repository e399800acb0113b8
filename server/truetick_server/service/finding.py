"""Whether a game has a service, and importing it.

A game may have a file NAME_service.py that has nothing to do with the engine, and importing that could do
anything. So its text is read first, and it is imported only if that defines a subclass of `Service`.
"""

import ast
import inspect
from pathlib import Path

from truetick.errors import TruetickError
from truetick.loading.reloading import companion_files
from truetick.loading.rules import Rules
from truetick.loading.sources import import_lock
from truetick_server.service.api import Service

SUFFIX = "service"
_PACKAGE = "truetick_server"
_PARAMETERS = {"start": (), "stop": (), "opened": ("room",), "event": ("room", "event", "key")}


def service_files(rules: Rules) -> list[Path]:
    """NAME_service.py, whether or not it exists, and the files that only it imports."""
    if rules.identity.built_in or not rules.files:
        return []
    return companion_files(rules, SUFFIX)


def has_service(rules: Rules) -> bool:
    """No code runs. The subclass may be in a file that NAME_service.py imports, as a shared base is."""
    return any(_defines_a_service(file) for file in service_files(rules))


def _defines_a_service(file: Path) -> bool:
    try:
        source = file.read_bytes()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise TruetickError(f"cannot read {file}: {error.strerror}") from None
    if _PACKAGE.encode() not in source.replace(b"\0", b""):  # An editor may have saved it as UTF-16.
        return False
    try:
        with import_lock:
            nodes = list(ast.walk(ast.parse(source, file)))
    except (SyntaxError, ValueError):
        return True  # It is meant to be one, and importing it will say what is wrong with it.
    spellings = _spellings_of_service(nodes)
    bases = [base for node in nodes if isinstance(node, ast.ClassDef) for base in node.bases]
    return any(ast.unparse(base) in spellings for base in bases)


def _spellings_of_service(nodes: list[ast.AST]) -> set[str]:
    """What a file calls `truetick_server.Service`, going by its imports."""
    spellings = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name == _PACKAGE:
                    spellings.add(f"{alias.asname or _PACKAGE}.Service")
        elif isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == _PACKAGE:
            for alias in node.names:
                if alias.name in ("Service", "*"):
                    spellings.add(alias.asname or "Service")
    return spellings


def import_service(rules: Rules) -> type[Service]:
    """Raises GameCrash if the file does, and TruetickError if the class could not be called as it will be."""
    found = rules.companion(SUFFIX, Service)
    if found is None:
        raise TruetickError(f"{rules.companion_path(SUFFIX)} is gone")
    for name, parameters in _PARAMETERS.items():
        if not _can_be_awaited(found, name, parameters):
            wanted = ", ".join(["self", *parameters])
            raise TruetickError(f"{found.__name__}.{name} must be written `async def {name}({wanted})`")
    return found


def _can_be_awaited(service: type[Service], name: str, parameters: tuple[str, ...]) -> bool:
    method = inspect.getattr_static(service, name)
    if not inspect.isfunction(method) or hasattr(method, "__wrapped__"):
        return True  # Only calling it can tell what a decorator has made of it.
    try:
        inspect.signature(method).bind("self", *parameters)
    except TypeError:
        return False
    return inspect.iscoroutinefunction(method)
