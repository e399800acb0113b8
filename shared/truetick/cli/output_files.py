"""Checks and opens the files that commands write. No recording is ever written over."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from truetick.errors import TruetickError
from truetick.recording.format import SUFFIX
from truetick.windows import reason_of


def is_stdout(path: Path) -> bool:
    return str(path) == "-"


def check_new_recording(path: Path, *files_beside: Path) -> None:
    """Raise unless a recording and those other files can be made. Call it before work that may be long."""
    if path.suffix != SUFFIX:
        raise TruetickError(f"--output takes a file whose name ends in {SUFFIX}, not {path}")
    if not os.path.isdir(path.parent):
        raise TruetickError(f"cannot write {path}: there is no such folder")
    for new in (path, *files_beside):
        if os.path.lexists(new):
            raise TruetickError(f"{new} exists already: remove it, or choose another --output")


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """Open the file to write text, or for "-" give standard output."""
    if is_stdout(path):
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            # A pipe gets what a file would. Windows would give it an encoding that lacks most scripts.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield sys.stdout
        return
    if path.suffix.lower() == SUFFIX:
        raise TruetickError(f"{path} is the name of a recording, so it is not written over")
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise TruetickError(f"cannot write {path}: {reason_of(error)}") from error
