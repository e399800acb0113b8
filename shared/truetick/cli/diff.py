"""`truetick diff`: opens two runs, and prints where they first differ."""

import logging
from contextlib import ExitStack
from typing import Any

import click

from truetick.cli.printing import differing_cell_texts, print_json, print_rows
from truetick.cli.progress import Progress
from truetick.cli.trace import describe_write, write_facts
from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import built_in_rules, load_rules_apart
from truetick.recording.reader import Reader
from truetick.recording.rerun import recorded_rules
from truetick.replay import Recording
from truetick.replay.compare import Comparison, Side, compare
from truetick.replay.tables import plain
from truetick.replay.watch import FieldWatch, FieldWrite
from truetick.text import clock_time, printable

log = logging.getLogger("truetick")

WRITES_SHOWN_MAX = 5  # The latest ones.


def report_diff(
    path: str,
    other_path: str | None,
    game: str | None,
    old_game: str | None,
    kept_rules: bool,
    as_json: bool,
) -> bool:
    """Compare two recordings, or one with what rules make of it. Return whether the runs are the same.

    With `kept_rules`, a side that stands for a recording is run by the rules that made it.
    """
    if kept_rules and old_game:
        raise TruetickError("--as-recorded and --old both say which the old rules are, so give only one")
    with ExitStack() as stack:
        if other_path is not None:
            old = Side(_open(stack, path, old_game or game, kept_rules), as_recorded=True)
            new = Side(_open(stack, other_path, game, kept_rules), as_recorded=True)
            names = (path, other_path)
        else:
            old = Side(_open(stack, path, old_game, kept_rules), as_recorded=old_game is None)
            new = Side(_open(stack, path, game, kept_rules and game is None), as_recorded=False)
            names = ("old rules", "new rules") if old_game else ("recorded", "today's rules")
        with Progress(old.recording.first_tick, old.recording.last_tick) as progress:
            old.recording._progress = progress
            result = compare(old, new)
        writes = _writes_of_first_difference(new, result)

    if result.crash:
        click.echo(result.crash.report(), err=True)
    if as_json:
        print_json(_diff_facts(result, writes))
    else:
        _print_diff(result, (old, new), names, writes)

    same = result.tick is None
    gaps = result.lost or old.recording._warnings.lost or new.recording._warnings.lost
    if gaps:
        ranges = ", ".join(f"{first} to {last}" for first, last in gaps)
        message = f"ticks {ranges} are lost to damage, and were not compared"
        if same:  # They might differ on the lost ticks, so this is no verdict.
            raise RecordingError(message)
        log.warning("%s", message)
    return same


def _open(stack: ExitStack, path: str, game: str | None, kept_rules: bool) -> Recording:
    """Open one side. Its rules are loaded apart, since the other side's modules may have the same names."""
    reader = stack.enter_context(Reader.open(path))
    if kept_rules:
        return Recording._of(reader, recorded_rules(reader, game))
    if game is None:
        return Recording._of(reader, built_in_rules(reader.header.game))
    return Recording._of(reader, load_rules_apart(game))


def _writes_of_first_difference(new: Side, result: Comparison) -> list[FieldWrite]:
    """Return the lines of the new rules that wrote the first field that differs, if they can be found."""
    if new.as_recorded or not result.tick or not result.differences:
        return []
    difference = result.differences[0]
    if not difference.id:
        return []
    # A cell is watched as its whole grid. A spawn or a despawn shows as a change of the entity's id.
    label = difference.field.partition("[")[0].replace(".alive", ".id")
    try:
        return FieldWatch(new.recording, label, difference.id, None).writes(result.tick, quiet=True)
    except (GameCrash, TruetickError):  # The comparison stands, even if that tick cannot be run again.
        return []


def _diff_facts(result: Comparison, writes: list[FieldWrite]) -> dict[str, Any]:
    differences = [
        {"field": one.field, "id": one.id, "old": plain(one.old), "new": plain(one.new)}
        for one in result.differences
    ]
    return {
        "same": result.tick is None and not result.lost,
        "lost": result.lost,
        "compared": [result.first, result.last],
        "tick": result.tick,
        "fields": result.fields,
        "values_tick": result.values_tick,
        "rounded": result.rounded,
        "differences": differences,
        "writes": [write_facts(write) for write in writes],
        "causes": result.causes,
        "error": str(result.crash) if result.crash else None,
    }


def _print_diff(
    result: Comparison, sides: tuple[Side, Side], names: tuple[str, str], writes: list[FieldWrite]
) -> None:
    if result.tick is None:
        _print_agreement(result, sides, names)
    elif result.crash:
        click.echo(f"the same until {result.crash}")
    else:
        when = clock_time(result.tick / sides[0].recording.tick_rate)
        fields = ", ".join(result.fields) or "some field"
        click.echo(f"tick {result.tick} ({when}) is the first that differs, in {fields}")
        _print_values(result, names)
    for write in writes[-WRITES_SHOWN_MAX:]:
        click.echo(f"{result.differences[0].field} {describe_write(write)}")
    for cause in result.causes:
        click.echo(printable(f"note: {cause}"))


def _print_agreement(result: Comparison, sides: tuple[Side, Side], names: tuple[str, str]) -> None:
    line = f"the same from tick {result.first} to {result.last}"
    if result.lost:
        line += ", where whole"
    click.echo(line)
    for name, side in zip(names, sides, strict=True):
        if side.recording.last_tick > result.last:
            click.echo(printable(f"{name} goes on to tick {side.recording.last_tick}"))


def _print_values(result: Comparison, names: tuple[str, str]) -> None:
    if result.rounded or result.values_tick != result.tick:
        if not result.differences:
            where = "on no tick"
        elif result.rounded:
            where = f"on tick {result.values_tick}, rounded"
        else:
            where = f"on tick {result.values_tick}"
        click.echo(f"the file alone shows it {where}. For exact values, use --as-recorded or --old")
    if result.differences:
        rows = [
            (one.field, one.id or "", *differing_cell_texts(plain(one.old), plain(one.new)))
            for one in result.differences
        ]
        print_rows(("field", "id", *names), rows)
    unlisted = result.total - len(result.differences)
    if unlisted:
        click.echo(f"  and {unlisted:,} more")
