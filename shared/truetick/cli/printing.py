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
    text = printable(value if isinstance(value, str) else repr(value))
    if len(text) > CELL_CHARACTERS_MAX:
        return text[: CELL_CHARACTERS_MAX - len(_ELLIPSIS)] + _ELLIPSIS
    return text
