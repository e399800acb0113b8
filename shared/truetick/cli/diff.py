"""`truetick diff`."""

import logging
from contextlib import ExitStack, suppress
from typing import Any

import click

from truetick.cli.printing import print_json, print_rows
from truetick.cli.progress import Progress
from truetick.cli.trace import describe, write_facts
from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import built_in_rules, load_rules_apart
from truetick.recording.reader import Reader
from truetick.replay import Recording
from truetick.replay.compare import Comparison, Side, compare
from truetick.replay.tables import plain
from truetick.replay.watch import FieldWatch, Write
from truetick.text import clock_time, printable

log = logging.getLogger("truetick")

WRITES_SHOWN_MAX = 5


def report_diff(path: str, other: str | None, game: str | None, old: str | None, as_json: bool) -> bool:
    """Return whether they are the same."""
    with ExitStack() as stack:

        def opened(path: str, game: str | None) -> Recording:
            reader = stack.enter_context(Reader.open(path))
            return Recording._of(
                reader, built_in_rules(reader.header.game) if game is None else load_rules_apart(game)
            )

        if other is not None:
            sides = Side(opened(path, old or game), True), Side(opened(other, game), True)
            names = (path, other)
        else:
            sides = Side(opened(path, old), old is None), Side(opened(path, game), False)
            names = ("old rules", "new rules") if old else ("recorded", "today's rules")
        first = sides[0].recording
        with Progress(first.first_tick, first.last_tick) as progress:
            first._progress = progress
            result = compare(*sides)
        writes = _blame(sides[1], result)
    if result.crash:
        click.echo(result.crash.report(), err=True)
    if as_json:
        print_json(_facts(result, writes))
    else:
        _print(result, names, writes, sides)
    if gaps := result.lost or sides[0].recording._lost or sides[1].recording._lost:
        lost = ", ".join(f"{a} to {b}" for a, b in gaps)
        if result.tick is None:
            raise RecordingError(f"ticks {lost} are lost to damage, and were not compared")
        log.warning("ticks %s are lost to damage, and were not compared", lost)
    return result.tick is None


def _blame(side: Side, result: Comparison) -> list[Write]:
    """The lines of the new rules that wrote the first field that differs."""
    if not side.as_recorded and result.tick and result.differences and (entity := result.differences[0].id):
        label = result.differences[0].field.partition("[")[0].replace(".alive", ".id")
        with suppress(GameCrash, TruetickError):
            return FieldWatch(side.recording, label, entity, None).writes(result.tick, quiet=True)
    return []


def _facts(result: Comparison, writes: list[Write]) -> dict[str, Any]:
    return {
        "same": result.tick is None and not result.lost,
        "lost": result.lost,
        "compared": [result.first, result.last],
        "tick": result.tick,
        "fields": result.fields,
        "values_tick": result.values_tick,
        "rounded": result.rounded,
        "differences": [{name: plain(v) for name, v in one._asdict().items()} for one in result.differences],
        "writes": list(map(write_facts, writes)),
        "causes": result.causes,
        "error": result.crash and str(result.crash),
    }


def _print(result: Comparison, names: tuple[str, str], writes: list[Write], sides: tuple[Side, Side]) -> None:
    if result.tick is None:
        click.echo(
            f"the same from tick {result.first} to {result.last}" + ", where whole" * bool(result.lost)
        )
        for name, side in zip(names, sides, strict=True):
            if side.recording.last_tick > result.last:
                click.echo(printable(f"{name} goes on to tick {side.recording.last_tick}"))
    elif result.crash:
        click.echo(f"the same until {result.crash}")
    else:
        when = clock_time(result.tick / sides[0].recording.tick_rate)
        fields = ", ".join(result.fields) or "some field"
        click.echo(f"tick {result.tick} ({when}) is the first that differs, in {fields}")
        if result.rounded or result.values_tick != result.tick:
            found = (
                f"on tick {result.values_tick}{', rounded' * result.rounded}"
                if result.differences
                else "on no tick"
            )
            click.echo(f"the file alone shows it {found}. For exact values, name the old rules with --old")
        if result.differences:
            rows = [(name, id or "", plain(old), plain(new)) for name, id, old, new in result.differences]
            print_rows(("field", "id", *names), rows)
        if more := result.total - len(result.differences):
            click.echo(f"  and {more:,} more")
    for write in writes[-WRITES_SHOWN_MAX:]:
        click.echo(f"{result.differences[0].field} {describe(write)}")
    for cause in result.causes:
        click.echo(printable(f"note: {cause}"))
