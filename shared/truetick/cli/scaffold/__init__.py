"""`truetick new`: writes a small game from the files in template/."""

import importlib.util
import keyword
import re
import sys
import unicodedata
from importlib.resources import files
from pathlib import Path
from string import Template

from truetick.errors import TruetickError
from truetick.loading.rules import BUILT_IN

NAME_CHARACTERS_MAX = 40
_TAKEN_CLASSES = (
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


def module_name(folder: Path) -> str:
    """Python normalises the names in its source, so a file must have the normal form to be imported."""
    name = re.sub(r"[\s.-]+", "_", unicodedata.normalize("NFKC", folder.name).lower()).strip("_")
    if not name.isidentifier() or len(name) > NAME_CHARACTERS_MAX:
        raise TruetickError(
            f"{folder.name!r} cannot name a game: start with a letter, and use at most {NAME_CHARACTERS_MAX} "
            "letters, digits, spaces, - and _"
        )
    if (
        keyword.iskeyword(name)
        or name in (*BUILT_IN, *sys.stdlib_module_names, "conftest")
        or _is_installed(name)
    ):
        raise TruetickError(
            f"{name!r} is the name of a built-in game or of something in Python: choose another"
        )
    return name


def _is_installed(name: str) -> bool:
    return name in sys.modules or bool((spec := importlib.util.find_spec(name)) and spec.origin)


def write_game(folder: Path) -> str:
    """Return the name of its rules file. Nothing that exists is written over."""
    if folder.suffix == ".py":
        raise TruetickError(
            f"this makes a folder, so leave out the .py: truetick new {folder.with_suffix('')}"
        )
    name = module_name(folder.absolute())
    title = name.title().replace("_", "")
    words = {"name": name, "Name": f"{title}Game" if title in (*_TAKEN_CLASSES, name) else title}
    texts = {
        folder / source.name.removesuffix(".txt").replace("NAME", name): source.read_text(encoding="utf-8")
        for source in (files(__name__) / "template").iterdir()
    }
    try:
        if taken := sorted(path for path in texts if path.exists()):
            raise TruetickError(f"{taken[0]} exists already: choose another name, or move it away")
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                file.write(Template(text).substitute(words))
    except OSError as error:
        raise TruetickError(f"cannot write to {folder}: {error.strerror}") from error
    return f"{name}.py"
