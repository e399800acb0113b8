"""Writes CSV that is safe to open in a spreadsheet, although players chose some of the text in it.

A spreadsheet runs a cell such as `=1+1` as a formula, and turns `007` or `Mar 5` into a number or a date.
An apostrophe at the start of a cell makes it stay text.
"""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from truetick.text import escaped

# What a spreadsheet would take for a truth value or a date, though it starts with a letter.
_NOT_TEXT = re.compile(
    r"(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d", re.IGNORECASE
)
# In some locales a semicolon separates cells, so a formula could begin after one.
_SEMICOLON_BEFORE_FORMULA = re.compile(r";(?=[\s\"]*[-+=@])")


class CsvWriter:
    """One CSV table. It writes the headings when it is made, and passes every value through `safe_cell`."""

    def __init__(self, file: TextIO, headings: Sequence[str]) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(headings)

    def add(self, row: Iterable[Any]) -> None:
        self._writer.writerow(map(safe_cell, row))


def safe_cell(value: Any) -> Any:
    """Return a plain value as its cell should hold it. A list or a dict becomes JSON."""
    if isinstance(value, list | dict):
        value = json.dumps(value)
    elif not isinstance(value, str):
        return value
    elif value and (not value[0].isalpha() or _NOT_TEXT.match(value)):
        value = f"'{value}"
    return _SEMICOLON_BEFORE_FORMULA.sub(";'", escaped(value))
