"""`truetick trace`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import numpy as np

from truetick.cli.output_files import Csv, text_output
from truetick.cli.plots import check_plot, save_figure
from truetick.cli.printing import print_json, shown
from truetick.errors import TruetickError
from truetick.replay.tables import plain, unused
from truetick.replay.watch import FieldWatch, Reading, Sample, Write
from truetick.text import printable
from truetick.world.fields import Array, Choice, Float, Number

CHANGES_KEPT_MAX = 1_000_000  # For --json and --plot.
CELLS_SHOWN_MAX = 3


def report_trace(
    watch: FieldWatch, ticks: tuple[int, int], csv: Path | None, plot: Path | None, as_json: bool
) -> None:
    field = watch.kind._columns[watch.name]
    if plot is not None:
        check_plot(plot)
        if not isinstance(field, Number | Choice) or isinstance(field, Array):
            raise TruetickError(f"{field.label} is not a number or a Choice, so it cannot be plotted")
    if as_json and str(csv) == "-":
        raise TruetickError("--json and --csv - cannot both have standard output")
    changes: list[Sample] = []
    before, seen = None, False
    with ExitStack() as stack:
        headings = ["tick", "id", unused(watch.name, ("tick", "id", "hook")), "hook"]
        sheet = None if csv is None else Csv(stack.enter_context(text_output(csv)), headings)
        for sample in watch.samples(*ticks):
            tick, reading, hooks = sample
            if sheet and reading:
                sheet.add((tick, reading.id, plain(reading.value), " ".join(hooks)))
            if reading == before and not hooks:
                continue
            if as_json or plot:
                if len(changes) == CHANGES_KEPT_MAX:
                    raise TruetickError(
                        f"it changes over {CHANGES_KEPT_MAX:,} times: use --from and --to, or --csv"
                    )
                changes.append(sample)
            elif not sheet:
                if not seen:
                    _print_line("tick", "id", field.label, "hook")
                _print_line(
                    tick,
                    reading.id if reading else "",
                    _cells(before, reading) or _words(reading),
                    ", ".join(hooks),
                )
            before, seen = reading, True
    if not seen:
        raise TruetickError("there is no such {} from tick {} to {}".format(watch.kind.__name__, *ticks))
    if plot is not None:
        _save_plot(plot, field.label, changes, ticks[1], stepped=not isinstance(field, Float))
    if as_json:
        listed = [{"tick": tick, **_facts(reading), "hooks": hooks} for tick, reading, hooks in changes]
        print_json({"field": field.label, "changes": listed})


def _print_line(tick: object, id: object, value: str, hooks: str) -> None:
    click.echo(f"{tick:>8}  {id:>6}  {value:<22}  {hooks}".rstrip())


def _words(reading: Reading | None) -> str:
    return "(none)" if reading is None else shown(plain(reading.value))


def _cells(before: Reading | None, after: Reading | None) -> str:
    """Where two grids differ. Printed whole, they would be cut off before that."""
    if not (before and after and isinstance(before.value, list)):
        return ""
    old, new = np.array(before.value), np.array(after.value)
    cells = [tuple(cell) for cell in np.argwhere(old != new).tolist()]
    changes = ", ".join(f"{list(cell)} {old[cell]} -> {new[cell]}" for cell in cells[:CELLS_SHOWN_MAX])
    return changes + f" and {len(cells) - CELLS_SHOWN_MAX:,} more" * (len(cells) > CELLS_SHOWN_MAX)


def _facts(reading: Reading | None) -> dict[str, Any]:
    return {"id": reading and reading.id, "value": reading and _finite(plain(reading.value))}


def _finite(value: Any) -> Any:
    """Within a hook a column may hold NaN, which JSON cannot."""
    return repr(value) if isinstance(value, float) and value - value != 0 else value


def _save_plot(path: Path, label: str, changes: list[Sample], last: int, *, stepped: bool) -> None:
    from matplotlib.figure import Figure

    points: list[tuple[int, Any]] = []
    for tick, reading, _ in [*changes, changes[-1]._replace(tick=last)]:
        if points and not stepped and tick - 1 > points[-1][0]:
            points.append((tick - 1, points[-1][1]))
        points.append((tick, plain(reading.value) if reading else float("nan")))
    if any(isinstance(value, str) for _, value in points):
        points = [(tick, value if isinstance(value, str) else "(none)") for tick, value in points]
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), drawstyle="steps-post" if stepped else "default", linewidth=1)
    axes.set(xlabel="tick", ylabel=label)
    axes.grid(alpha=0.3)
    save_figure(figure, path)


def describe(write: Write) -> str:
    change = _cells(write.before, write.after) or f"{_words(write.before)} -> {_words(write.after)}"
    change += f" in {write.hook}"
    if write.file is None:
        return f"{change}, by the engine when the hook had returned"
    return printable(f"{change}, at {_short(write.file)}:{write.line}: {write.source}")


def write_facts(write: Write) -> dict[str, Any]:
    values = {"before": _facts(write.before)["value"], "after": _facts(write.after)["value"]}
    return {"hook": write.hook, "file": write.file, "line": write.line, "source": write.source, **values}


def _short(file: str) -> str:
    return os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else file


def print_writes(label: str, tick: int, writes: list[Write], reading: Reading | None, as_json: bool) -> None:
    if not writes and reading is None:
        raise TruetickError(f"there is no such {label.partition('.')[0]} on tick {tick}")
    if as_json:
        return print_json(
            {"field": label, "tick": tick, **_facts(reading), "writes": list(map(write_facts, writes))}
        )
    if not writes:
        click.echo(f"{label} did not change on tick {tick}: it stayed {_words(reading)}")
    for write in writes:
        click.echo(f"{label} {describe(write)}")
