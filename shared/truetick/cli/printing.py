"""Prints the results of a command, as JSON or as a table."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click

from truetick.text import printable

CELL_CHARACTERS_MAX = 60  # On a terminal. JSON and CSV have the whole value.


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result), file=click.get_current_context().meta["stdout"])


def print_table(rows: dict[str, object]) -> None:
    width = max(map(len, rows))
    for name, value in rows.items():
        click.echo(printable(f"{name:<{width}}  {value}"))


def shown(value: Any) -> str:
    """Floats have all their digits."""
    text = printable(value if isinstance(value, str) else repr(value))
    return text if len(text) <= CELL_CHARACTERS_MAX else text[: CELL_CHARACTERS_MAX - 3] + "..."


def print_rows(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [list(map(shown, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
