"""The optional compiled module, which has a quicker twin of each function that a steady tick spends time in.

The plain Python function says what is to be done, and is marked with `@twinned`. Its twin, in Cython, has
the same name with `_` for any dot. A twin does only the usual case. For all else, which includes every
mistake, it calls the plain function before it has changed anything. So both give the same errors.

truetick works the same without the module, and TRUETICK_PURE=1 turns it off.
"""

import functools
import importlib
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])


def sources_checksum() -> int:
    """It is 0 where there are no sources, as in a packed game."""
    checksum = 0
    for path in sorted(Path(__file__).parent.glob("*.p[xy][ix]")):
        checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum


def _load() -> tuple[ModuleType | None, str]:
    """Return the module if it is to be used, and what to tell an operator about it."""
    if os.environ.get("TRUETICK_PURE", "").strip().lower() not in ("", "0", "false", "no", "off"):
        return None, "plain Python, because TRUETICK_PURE is set"
    try:
        module = importlib.import_module(f"{__name__}._twins")
    except ModuleNotFoundError:
        return None, "plain Python, because truetick was installed without a C compiler and Python's headers"
    except ImportError as error:
        return None, f"plain Python, because the compiled module does not load: {error}"
    if sources_checksum() not in (0, module.SOURCES_CHECKSUM):  # As after a `git pull` in a checkout.
        return None, "plain Python, because the compiled module is out of date: install truetick again"
    return module, "the compiled module"


_module, IN_USE = _load()
IS_COMPILED = _module is not None


def twinned(**needs: object) -> Callable[[T], T]:
    """Replace a function or class with its compiled twin, if the module is in use.

    The module imports nothing of truetick's. `needs` hands it the classes and constants that the twin uses.
    """

    def replace(plain: T) -> T:
        if _module is None:
            return plain
        name = "_".join(part.strip("_") for part in plain.__qualname__.split("."))
        vars(_module).update(needs)
        setattr(_module.plain, name, plain)
        twin: T = getattr(_module, name)
        if not isinstance(plain, type):
            functools.update_wrapper(twin, plain)
        return twin

    return replace


@twinned()
def quicken_reads(kind: type, *, has_cells: bool = False) -> None:
    """The twin gives a class that has a `__getattr__` a quicker way to read its attributes.

    With `has_cells` it is a kind of entity. Python reads the same values unaided, so there is nothing to do.
    """
