"""What `truetick timing` measured, as tables or as a plot."""

from pathlib import Path
from typing import Any

import click

from truetick.cli.plots import save_figure

# Each table's columns: the key, its heading, and its format.
_TABLES = {
    "clocks": (
        ("name", "clock", ""),
        ("stated_step_ns", "stated step, ns", ",.0f"),
        ("smallest_step_ns", "smallest seen, ns", ",.0f"),
        ("read_ns", "one read, ns", ",.0f"),
    ),
    "sleeps": (
        ("method", "waiting", ""),
        ("asked_ms", "asked, ms", "d"),
        ("median_over_us", "median overshoot, us", ",.0f"),
        ("worst_over_us", "worst, us", ",.0f"),
    ),
    "pacing": (
        ("mode", "pacing", ""),
        ("in_effect", "in effect", ""),
        ("fps", "fps", ",.2f"),
        ("median_error_ms", "median frame error, ms", ".3f"),
        ("p99_error_ms", "p99, ms", ".3f"),
        ("speed_percent", "speed, %", ".2f"),
    ),
}


def print_tables(results: dict[str, Any]) -> None:
    for name, columns in _TABLES.items():
        cells = [
            [heading, *(format(row[key], spec) for row in results[name])] for key, heading, spec in columns
        ]
        padded = [
            [(cell.rjust if spec else cell.ljust)(max(map(len, column))) for cell in column]
            for column, (_, _, spec) in zip(cells, columns, strict=True)
        ]
        click.echo("\n".join("   ".join(row) for row in zip(*padded, strict=True)) + "\n")
    click.echo(f"Waits and frames kept time by {results['clock']}.")


def save_plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7), layout="constrained")
    clocks, sleeps, frames = figure.subplot_mosaic("cs;ff").values()
    clocks.barh(
        [row["name"] for row in results["clocks"]], [row["smallest_step_ns"] for row in results["clocks"]]
    )
    clocks.set(title="Smallest step of each clock", xlabel="ns", xscale="log", xlim=(1, None))
    labels = [f"{row['method']}, {row['asked_ms']} ms" for row in results["sleeps"]]
    sleeps.barh(labels, [row["median_over_us"] for row in results["sleeps"]])
    sleeps.set(title="Median overshoot of a wait", xlabel="µs")
    for row in results["pacing"]:
        frames.plot(
            row["frame_ms"], linewidth=1, label=f"{row['mode']}: {row['in_effect']}, {row['fps']:.2f} fps"
        )
    frames.set(title="Frame times", xlabel="frame", ylabel="ms", ylim=(0, None))
    frames.legend()
    save_figure(figure, path)
