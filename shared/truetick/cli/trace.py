"""`truetick trace`: shows how one field changed, over a range of ticks or line by line within one."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from truetick.cli.csv_writer import CsvWriter
from truetick.cli.output_files import is_stdout, text_output
from truetick.cli.plots import check_plot, save_figure
from truetick.cli.printing import cell_text, differing_cell_texts, print_json
from truetick.errors import TruetickError
from truetick.replay.tables import plain, without_clash
from truetick.replay.watch import LOAD, FieldValue, FieldWatch, FieldWrite, TickSample
from truetick.text import printable
from truetick.world.array_field import Array
from truetick.world.fields import Choice, Float, Number

CHANGES_KEPT_MAX = 1_000_000  # For --json and --plot. Over: an error that asks for fewer ticks.
CELLS_SHOWN_MAX = 3  # Of a grid.
_NO_ENTITY = "(none)"


def report_trace(
    watch: FieldWatch, ticks: tuple[int, int], csv: Path | None, plot: Path | None, as_json: bool
) -> None:
    """Follow the field over a range of ticks. With no other output chosen, print each change as it comes."""
    first, last = ticks
    field = watch.kind._columns[watch.name]
    if plot is not None:
        check_plot(plot)
        if not isinstance(field, Number | Choice) or isinstance(field, Array):
            raise TruetickError(f"{field.label} is not a number or a Choice, so it cannot be plotted")
    if as_json and csv is not None and is_stdout(csv):
        raise TruetickError("--json and --csv - cannot both have standard output")

    kept: list[TickSample] = []
    with ExitStack() as stack:
        writer = None
        if csv is not None:
            headings = ["tick", "id", without_clash(watch.name, ("tick", "id", "hook")), "hook"]
            writer = CsvWriter(stack.enter_context(text_output(csv)), headings)
        changes = _changes(watch, first, last, writer, every_tick=plot is not None)
        if as_json or plot is not None:
            kept = _keep(changes)
        elif writer is None:
            _print_changes(changes, field.label)
        else:
            for _change in changes:  # The CSV is written as the ticks run.
                pass

    if plot is not None:
        _save_plot(plot, field.label, kept, last, stepped=not isinstance(field, Float))
    if as_json:
        listed = [{"tick": one.tick, **_value_facts(one.after), "hooks": one.hooks} for one in kept]
        print_json({"field": field.label, "changes": listed})


def _changes(
    watch: FieldWatch, first: int, last: int, writer: CsvWriter | None, *, every_tick: bool
) -> Iterator[TickSample]:
    """Yield the ticks on which the field changed, and give the writer a row for every tick on the way.

    A timer is yielded when it is set and when it runs out, and with `every_tick` also while it runs.
    Raises at the end if the entity never existed.
    """
    before = None
    has_changed = False
    for sample in watch.samples(first, last):
        now = sample.after
        if writer is not None and now is not None:
            writer.add((sample.tick, now.id, plain(now.value), " ".join(sample.hooks)))
        only_counts_down = watch.is_timer and not every_tick and _is_running_on(before, now)
        # One hook may have put back what another changed.
        if (now != before and not only_counts_down) or sample.hooks:
            yield sample
            before = now
            has_changed = True
    if not has_changed:
        raise TruetickError(f"there is no such {watch.kind.__name__} from tick {first} to {last}")


def _is_running_on(before: FieldValue | None, now: FieldValue | None) -> bool:
    return before is not None and now is not None and before.id == now.id and now.value > 0


def _keep(changes: Iterator[TickSample]) -> list[TickSample]:
    kept: list[TickSample] = []
    for change in changes:
        if len(kept) == CHANGES_KEPT_MAX:
            raise TruetickError(f"it changes over {CHANGES_KEPT_MAX:,} times: use --from and --to, or --csv")
        kept.append(change)
    return kept


def _print_changes(changes: Iterator[TickSample], label: str) -> None:
    before = None
    for place, (tick, now, hooks) in enumerate(changes):
        if place == 0:  # The headings wait for a first change, so that an error is printed alone.
            _print_line("tick", "id", label, "hook")
        entity_id = "" if now is None else now.id
        shown = _changed_cells(before, now)
        if not shown:
            _, shown = _value_texts(before, now)
        _print_line(tick, entity_id, shown, ", ".join(hooks))
        before = now


def _print_line(tick: object, id: object, value: str, hooks: str) -> None:
    click.echo(f"{tick:>8}  {id:>6}  {value:<22}  {hooks}".rstrip())


def _save_plot(path: Path, label: str, changes: list[TickSample], last: int, *, stepped: bool) -> None:
    """Plot the field up to tick `last`. A `stepped` line jumps from value to value, and any other slopes."""
    from matplotlib.figure import Figure

    ticks: list[int] = []
    values: list[Any] = []
    for change in [*changes, changes[-1]._replace(tick=last)]:
        if ticks and not stepped and change.tick - 1 > ticks[-1]:
            # The field stood still until the tick before this change, so keep the line level that far.
            ticks.append(change.tick - 1)
            values.append(values[-1])
        ticks.append(change.tick)
        if change.after is None:
            values.append(math.nan)  # matplotlib leaves a gap for this.
        else:
            values.append(plain(change.after.value))
    if any(isinstance(value, str) for value in values):  # An axis of a Choice's names can hold no NaN.
        values = [value if isinstance(value, str) else _NO_ENTITY for value in values]

    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(ticks, values, drawstyle="steps-post" if stepped else "default", linewidth=1)
    axes.set(xlabel="tick", ylabel=label)
    axes.grid(alpha=0.3)
    save_figure(figure, path)


def report_writes(watch: FieldWatch, label: str, tick: int, as_json: bool) -> None:
    """Print each line of the game that changed the field on one tick."""
    writes = watch.writes(tick)
    if not writes and watch.current is None:
        raise TruetickError(f"there is no such {watch.kind.__name__} on tick {tick}")
    if as_json:
        listed = [write_facts(write) for write in writes]
        print_json({"field": label, "tick": tick, **_value_facts(watch.current), "writes": listed})
    elif writes:
        for write in writes:
            click.echo(f"{label} {describe_write(write)}")
    else:
        click.echo(f"{label} did not change on tick {tick}: it stayed {_value_text(watch.current)}")


def describe_change(write: FieldWrite) -> str:
    before, after = (text or '""' for text in _value_texts(write.before, write.after))
    return _changed_cells(write.before, write.after) or f"{before} -> {after}"


def describe_write(write: FieldWrite) -> str:
    """Say in words what a write changed, and which hook and line made it."""
    change = describe_change(write)
    if write.hook == LOAD:
        return f"{change} when the engine loaded the player's saved values"
    if write.file is None:
        return f"{change} in {write.hook}, by the engine when the hook had returned"
    return printable(f"{change} in {write.hook}, at {short_path(write.file)}:{write.line}: {write.source}")


def short_path(file: str) -> str:
    """Return a path from the working folder, if the file is in that."""
    if Path(file).is_relative_to(Path.cwd()):
        return os.path.relpath(file)
    return file


def write_facts(write: FieldWrite) -> dict[str, Any]:
    """Return a write as `--json` shows it."""
    return {
        "hook": write.hook,
        "file": write.file,
        "line": write.line,
        "source": write.source,
        "before": _value_facts(write.before)["value"],
        "after": _value_facts(write.after)["value"],
    }


def _value_facts(state: FieldValue | None) -> dict[str, Any]:
    if state is None:
        return {"id": None, "value": None}
    value = plain(state.value)
    if isinstance(value, float) and not math.isfinite(value):
        value = repr(value)  # Within a hook a column may hold NaN or infinity, which JSON cannot.
    return {"id": state.id, "value": value}


def _value_text(state: FieldValue | None) -> str:
    if state is None:
        return _NO_ENTITY
    return cell_text(plain(state.value))


def _value_texts(before: FieldValue | None, after: FieldValue | None) -> tuple[str, str]:
    """Return both values. Long ones are cut so that the change shows."""
    if before is None or after is None:
        return _value_text(before), _value_text(after)
    return differing_cell_texts(plain(before.value), plain(after.value))


def _changed_cells(before: FieldValue | None, after: FieldValue | None) -> str:
    """Say where two grids differ, or return "" for any other field. A whole grid is too long to print."""
    if before is None or after is None or not isinstance(before.value, list):
        return ""
    old = np.array(before.value)
    new = np.array(after.value)
    cells = [tuple(cell) for cell in np.argwhere(old != new).tolist()]
    text = ", ".join(f"{list(cell)} {old[cell]} -> {new[cell]}" for cell in cells[:CELLS_SHOWN_MAX])
    if len(cells) > CELLS_SHOWN_MAX:
        text += f" and {len(cells) - CELLS_SHOWN_MAX:,} more"
    return text
