"""Rows of plain values as a table for a terminal, or as CSV. In neither can a player's text act."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from truetick.errors import TruetickError
from truetick.recording.format import SUFFIX
from truetick.text import escaped

# What a spreadsheet would take for a truth value or a date, though it starts with a letter.
_NOT_TEXT = re.compile(
    r"(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.IGNORECASE
)
_AFTER_SEMICOLON = re.compile(r";(?=[\s\"]*[-+=@])")  # Where that separates cells, one could begin here.


def cell(value: Any) -> Any:
    """Text that a spreadsheet might run or convert gets a leading apostrophe."""
    if isinstance(value, list):
        value = json.dumps(value)
    elif not isinstance(value, str):
        return value
    elif value and (not value[0].isalpha() or _NOT_TEXT.match(value)):
        value = f"'{value}"
    return _AFTER_SEMICOLON.sub(";'", escaped(value))


class Csv:
    def __init__(self, file: TextIO, headings: Sequence[str]) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(headings)

    def add(self, row: Iterable[Any]) -> None:
        self._writer.writerow(map(cell, row))


def check_new(*paths: Path) -> None:
    """Before the work, which may be long."""
    if paths[0].suffix != SUFFIX:
        raise TruetickError(f"--output takes a file whose name ends in {SUFFIX}, not {paths[0]}")
    if not os.path.isdir(paths[0].parent):
        raise TruetickError(f"cannot write {paths[0]}: there is no such folder")
    for path in paths:
        if os.path.lexists(path):
            raise TruetickError(f"{path} exists already: remove it, or choose another --output")


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """The file, or for - standard output."""
    if str(path) == "-":
        yield sys.stdout
        return
    if path.suffix.lower() == SUFFIX:
        raise TruetickError(f"{path} is the name of a recording, so it is not written over")
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise TruetickError(f"cannot write {path}: {error.strerror}") from error
