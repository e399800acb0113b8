"""Shows what `truetick timing` measured, as tables or as a plot."""

from pathlib import Path
from typing import Any, NamedTuple

import click

from truetick.cli.plots import save_figure


class ReportColumn(NamedTuple):
    """One column of a printed table. Numbers are aligned to the right, and text to the left."""

    key: str
    heading: str
    number_format: str = ""  # Empty for a column of text.


_TABLES = {
    "clocks": (
        ReportColumn("name", "clock"),
        ReportColumn("stated_step_ns", "stated step, ns", ",.0f"),
        ReportColumn("smallest_step_ns", "smallest seen, ns", ",.0f"),
        ReportColumn("read_ns", "one read, ns", ",.0f"),
    ),
    "sleeps": (
        ReportColumn("method", "waiting"),
        ReportColumn("asked_ms", "asked, ms", "d"),
        ReportColumn("median_over_us", "median overshoot, us", ",.0f"),
        ReportColumn("worst_over_us", "worst, us", ",.0f"),
    ),
    "pacing": (
        ReportColumn("mode", "pacing"),
        ReportColumn("in_effect", "in effect"),
        ReportColumn("fps", "fps", ",.2f"),
        ReportColumn("median_error_ms", "median frame error, ms", ".3f"),
        ReportColumn("p99_error_ms", "p99, ms", ".3f"),
        ReportColumn("speed_percent", "speed, %", ".2f"),
    ),
}


def print_tables(results: dict[str, Any]) -> None:
    for name, columns in _TABLES.items():
        cells_by_column = [_cells(column, results[name]) for column in columns]
        for line in zip(*cells_by_column, strict=True):
            click.echo("   ".join(line))
        click.echo()
    click.echo(f"Waits and frames kept time by {results['clock']}.")


def _cells(column: ReportColumn, rows: list[dict[str, Any]]) -> list[str]:
    """Return a column's heading and values, padded to one width."""
    cells = [column.heading]
    cells += [format(row[column.key], column.number_format) for row in rows]
    width = max(map(len, cells))
    if column.number_format:
        return [cell.rjust(width) for cell in cells]
    return [cell.ljust(width) for cell in cells]


def save_plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7), layout="constrained")
    # The clocks and the sleeps are side by side, above the frames.
    clocks, sleeps, frames = figure.subplot_mosaic("cs;ff").values()

    names = [row["name"] for row in results["clocks"]]
    clocks.barh(names, [row["smallest_step_ns"] for row in results["clocks"]])
    clocks.set(title="Smallest step of each clock", xlabel="ns", xscale="log", xlim=(1, None))

    labels = [f"{row['method']}, {row['asked_ms']} ms" for row in results["sleeps"]]
    sleeps.barh(labels, [row["median_over_us"] for row in results["sleeps"]])
    sleeps.set(title="Median overshoot of a wait", xlabel="µs")

    for row in results["pacing"]:
        label = f"{row['mode']}: {row['in_effect']}, {row['fps']:.2f} fps"
        frames.plot(row["frame_ms"], linewidth=1, label=label)
    frames.set(title="Frame times", xlabel="frame", ylabel="ms", ylim=(0, None))
    frames.legend()
    save_figure(figure, path)
