"""Gathers the licences of Python and of the libraries in a program, since most ask to go with each copy."""

import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distribution, packages_distributions
from pathlib import Path

_LICENCE = re.compile(r"(licen[cs]e|copying|notice|lgpl)(?!.*\.pyc?$)", re.IGNORECASE)
_RULE = "=" * 79


def licences_of(modules: Iterable[str]) -> str:
    """One text for them all. `modules` has the name of each module, or the path of a compiled one."""
    providers = packages_distributions()
    names = {"truetick", "pyinstaller"}
    for module in modules:
        names.update(providers.get(re.split(r"[./\\]", module)[0], ()))
    sections = [_section(f"Python {sys.version.split()[0]}, https://www.python.org", _pythons_licence())]
    for name in sorted(names, key=str.lower):
        library = distribution(name)
        sections.append(_section(f"{name} {library.version}", _licence_of(library)))
    return "This program includes the following software.\n" + "".join(sections)


def _section(title: str, texts: Iterable[str]) -> str:
    return f"\n{_RULE}\n{title}\n{_RULE}\n\n" + "\n".join(texts)


def _pythons_licence() -> Iterator[str]:
    for folder in (sysconfig.get_path("stdlib"), sys.base_prefix):
        for file in sorted(Path(folder).glob("LICENSE*.txt")):
            yield file.read_text(encoding="utf-8", errors="replace")


def _licence_of(library: Distribution) -> Iterator[str]:
    """What its metadata says of the licence and of where its source is, and then each licence file."""
    for key in ("License-Expression", "License", "Home-page", "Project-URL"):
        yield from (f"{key}: {value}" for value in library.metadata.get_all(key, []))
    for file in library.files or []:
        path = Path(str(file.locate()))
        is_in_metadata = file.parts[0].endswith(".dist-info") and "licenses" in file.parts
        if (is_in_metadata or _LICENCE.match(file.name)) and path.is_file():
            yield f"\n--- {file}\n\n{path.read_text(encoding='utf-8', errors='replace')}"
