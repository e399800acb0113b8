"""`truetick new`: writes a small game from the files in template/."""

import importlib.util
import keyword
import re
import sys
import unicodedata
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from string import Template

from truetick.errors import TruetickError
from truetick.loading.rules import BUILT_IN
from truetick.windows import is_device_name, reason_of

NAME_CHARACTERS_MAX = 40
# The template defines or imports these, or Python does, so the game's class may not have one as its name.
_TAKEN_CLASS_NAMES = (
    "Coin",
    "Controls",
    "Runner",
    "Rig",
    "Network",
    "Frame",
    "View",
    "Callable",
    "None",
    "True",
    "False",
)


def write_game(folder: Path) -> str:
    """Write a game into the folder, and return the name of its rules file. No file is written over."""
    if folder.suffix == ".py":
        raise TruetickError(
            f"this makes a folder, so leave out the .py: truetick new {folder.with_suffix('')}"
        )
    name = _module_name(folder.absolute())
    texts = {folder / file_name: text for file_name, text in _filled_templates(name).items()}
    try:
        for path in sorted(texts):
            if path.exists():
                raise TruetickError(f"{path} exists already: choose another name, or move it away")
        for path in texts:
            path.parent.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise TruetickError(f"cannot write to {folder}: {reason_of(error)}") from error
    return f"{name}.py"


def _filled_templates(name: str) -> dict[str, str]:
    """Return the text of each of the game's files, by the file's name.

    In a template's name, NAME stands for the module. In its text, $name does, and $Name stands for the class.
    """
    texts = {}
    for path, source in _files_in(files(__name__) / "template"):
        file_name = path.removesuffix(".txt").replace("NAME", name)
        template = Template(source.read_text(encoding="utf-8"))
        texts[file_name] = template.substitute(name=name, Name=_class_name(name))
    return texts


def _files_in(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, Traversable]]:
    """Each file in or below the folder, with its relative path."""
    for child in folder.iterdir():
        if child.is_dir():
            yield from _files_in(child, f"{prefix}{child.name}/")
        else:
            yield prefix + child.name, child


def _module_name(folder: Path) -> str:
    """Return a name for the rules that Python can import, and that hides no other module."""
    # Python normalises the names in its source, so a file must have the normal form to be imported.
    normal = unicodedata.normalize("NFKC", folder.name).lower()
    name = re.sub(r"[\s.-]+", "_", normal).strip("_")
    if not name.isidentifier() or len(name) > NAME_CHARACTERS_MAX:
        raise TruetickError(
            f"{folder.name!r} cannot name a game: start with a letter, and use at most {NAME_CHARACTERS_MAX} "
            "letters, digits, spaces, - and _"
        )
    if is_device_name(name) or is_device_name(folder.name):
        raise TruetickError(f"Windows keeps the name {folder.name!r} for a device: choose another")
    reserved = (*BUILT_IN, *sys.stdlib_module_names, "conftest")
    if keyword.iskeyword(name) or name in reserved or _is_installed(name):
        raise TruetickError(
            f"{name!r} is the name of a built-in game or of something in Python: choose another"
        )
    return name


def _class_name(module_name: str) -> str:
    title = module_name.title().replace("_", "")
    # In a script that has no capitals, the class would have the same name as its module.
    if title in _TAKEN_CLASS_NAMES or title == module_name:
        return f"{title}Game"
    return title


def _is_installed(name: str) -> bool:
    if name in sys.modules:
        return True
    spec = importlib.util.find_spec(name)
    # Any folder on the path is found as a namespace package, which has no origin and hides nothing.
    return spec is not None and bool(spec.origin)
