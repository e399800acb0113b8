"""Prints a command's results, as JSON or as a table.

Results may quote a player's text, so control characters are escaped before they reach a terminal.
"""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any

import click

from truetick.text import printable

CELL_CHARACTERS_MAX = 60  # On a terminal. JSON and CSV have the whole value.
_ELLIPSIS = "..."
_LEAD_CHARACTERS_MAX = 24  # Shown before the place where two long values first differ.
_TAIL_CHARACTERS = 14  # Shown of the end of such a value.


def reserve_stdout_for_json(context: click.Context) -> None:
    """Send whatever else is printed during the command, as by the game, to stderr."""
    context.meta["stdout"] = sys.stdout
    context.with_resource(redirect_stdout(sys.stderr))


def print_json(result: dict[str, Any]) -> None:
    """Print one line of JSON, to the stdout that `--json` has reserved."""
    click.echo(json.dumps(result), file=click.get_current_context().meta["stdout"])


def print_error(message: str) -> None:
    click.echo(f"truetick: {printable(message)}", err=True)


def print_table(rows: dict[str, object]) -> None:
    """Print each name and its value on a line, with the values aligned."""
    width = max(map(len, rows))
    for name, value in rows.items():
        click.echo(printable(f"{name:<{width}}  {value}"))


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print the headings and the rows, indented, in aligned columns."""
    table = [list(map(cell_text, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = []
    for cells in table:
        padded = [text.ljust(width) for text, width in zip(cells, widths, strict=True)]
        lines.append("  " + "  ".join(padded).rstrip())
    click.echo("\n".join(lines))


def cell_text(value: Any) -> str:
    """Return a value as a terminal's table shows it. A float has all its digits, and long text is cut."""
    text = printable(_whole_text(value))
    if len(text) > CELL_CHARACTERS_MAX:
        return text[: CELL_CHARACTERS_MAX - len(_ELLIPSIS)] + _ELLIPSIS
    return text


def differing_cell_texts(old: Any, new: Any) -> tuple[str, str]:
    """Return two values as cells that show where they first differ, which `cell_text` could cut off."""
    old_text = _whole_text(old)
    new_text = _whole_text(new)
    if old_text == new_text or max(len(old_text), len(new_text)) <= CELL_CHARACTERS_MAX:
        return cell_text(old), cell_text(new)
    shared = _shared_beginning(old_text, new_text)
    start = max(len(shared) - _LEAD_CHARACTERS_MAX, 0)
    comma = shared.find(", ", start)
    if start and comma >= 0:  # Begin with a whole item of a list or dict.
        start = comma
    return printable(_excerpt(old_text, start)), printable(_excerpt(new_text, start))


def _shared_beginning(one: str, other: str) -> str:
    for index, (ours, theirs) in enumerate(zip(one, other, strict=False)):
        if ours != theirs:
            return one[:index]
    return one[: len(other)]


def _excerpt(text: str, start: int) -> str:
    """Return the text from `start`, cut to fit a cell. Its end is kept, since that is where a list grows."""
    if start:
        text = _ELLIPSIS + text[start:]
    if len(text) <= CELL_CHARACTERS_MAX:
        return text
    gap = f" {_ELLIPSIS} "
    head = text[: CELL_CHARACTERS_MAX - len(gap) - _TAIL_CHARACTERS]
    return head + gap + text[-_TAIL_CHARACTERS:]


def _whole_text(value: Any) -> str:
    return value if isinstance(value, str) else repr(value)
