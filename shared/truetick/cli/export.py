"""`truetick export`: writes the tables of each tick as CSV, JSON Lines or Parquet."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from truetick.cli.csv_writer import CsvWriter
from truetick.cli.output_files import is_stdout, text_output
from truetick.cli.parquet_files import ParquetFiles
from truetick.errors import TruetickError
from truetick.replay import Moment, Recording
from truetick.replay.tables import Tables, join_headings
from truetick.text import count
from truetick.windows import is_device_name
from truetick.world.arrow import pyarrow

log = logging.getLogger("truetick")

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet", ".pq": "parquet"}  # By suffix.

# For each table on each tick: the table's name, and each row with its tick.
Batches = Iterator[tuple[str, Iterator[tuple[int, Sequence[Any]]]]]


def write_export(
    recording: Recording, tables: Tables, ticks: tuple[int, int], every: int, format: str | None, output: Path
) -> None:
    """Write each row as its tick runs, so that a recording of any length fits in memory."""
    if format is None:
        format = _FORMATS.get(output.suffix.lower(), "csv")
    wanted = _wanted(recording, tables, ticks, every)
    if format == "parquet":
        written = _write_parquet(recording, wanted, tables, output)
    else:
        batches = ((name, tables.timed_rows(moment, name)) for name, moment in wanted)
        write = _write_json_lines if format == "jsonl" else _write_csv
        written = write(batches, tables, output)
    if not is_stdout(output):
        log.info("wrote %s to %s", count(written, "row"), output)


def _wanted(
    recording: Recording, tables: Tables, ticks: tuple[int, int], every: int
) -> Iterator[tuple[str, Moment]]:
    """Yield the state on `every` so many ticks. An event or command happens only once, so none is skipped."""
    first, last = ticks
    due_tick = first
    for moment in recording.moments(first, last):
        # Stored snapshots are not on every tick, so the first one at or after each due tick stands in for it.
        is_sampled = moment.tick >= due_tick
        if is_sampled:
            due_tick = moment.tick + every - (moment.tick - first) % every
        for name in tables.headings:
            if is_sampled or tables.holds_messages(name):
                yield name, moment


def _write_json_lines(batches: Batches, tables: Tables, output: Path) -> int:
    """Write every table to one file, with an object for each row. Return how many rows there were."""
    keys = {name: join_headings(["kind", "tick"], columns) for name, columns in tables.headings.items()}
    written = 0
    with text_output(output) as file:
        for name, rows in batches:
            for tick, row in rows:
                named = dict(zip(keys[name], (name, tick, *row), strict=True))
                file.write(json.dumps(named) + "\n")
                written += 1
    return written


def _write_csv(batches: Batches, tables: Tables, output: Path) -> int:
    """Write each table to a file of its own. Return how many rows there were."""
    written = 0
    with ExitStack() as stack:
        writers = {}
        for name, path in _csv_paths(list(tables.headings), output).items():
            file = stack.enter_context(text_output(path))
            writers[name] = CsvWriter(file, join_headings(["tick"], tables.headings[name]))
        for name, rows in batches:
            for tick, row in rows:
                writers[name].add((tick, *row))
                written += 1
    return written


def _write_parquet(
    recording: Recording, wanted: Iterator[tuple[str, Moment]], tables: Tables, output: Path
) -> int:
    """Write each table to a file of its own, a batch at a time. Return how many rows there were."""
    pyarrow()  # If it is missing, say so before any folder is made.
    if is_stdout(output):
        raise TruetickError("Parquet is not text, so name a file or a folder for it with --output")
    names = list(tables.headings)
    if len(names) == 1 and _FORMATS.get(output.suffix.lower()) == "parquet":
        paths = {names[0]: output}
    else:
        paths = _paths_in_folder(names, output, ".parquet")
        log.info("a Parquet file holds one table, so %s is a folder with a file for each", output)
    try:
        with ParquetFiles(paths, {name: recording._batcher(tables, name) for name in names}) as files:
            for name, moment in wanted:
                files.add(name, moment)
            return files.finish()
    except OSError as error:
        raise TruetickError(f"cannot write {output}: {error.strerror or error}") from error


def _csv_paths(names: list[str], output: Path) -> dict[str, Path]:
    """Return the file for each table. An `output` that does not name a CSV file is made as a folder."""
    if is_stdout(output) or output.suffix.lower() == ".csv":
        if len(names) != 1:
            raise TruetickError(
                f"a CSV file holds one table: choose a --kind of {', '.join(names)}; "
                "or name a folder with --output, or use --format jsonl"
            )
        return {names[0]: output}
    return _paths_in_folder(names, output, ".csv")


def _paths_in_folder(names: list[str], output: Path, suffix: str) -> dict[str, Path]:
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TruetickError(f"cannot make the folder {output}: {error.strerror}") from error
    paths: dict[str, Path] = {}
    for name in names:
        # Some file systems take Players.csv and players.csv for one file, so the later gets an underscore.
        clashes = [other for other in paths if other.lower() == name.lower()]
        stem = name + "_" * len(clashes)
        if is_device_name(stem):
            stem += "_"
        paths[name] = output / f"{stem}{suffix}"
    return paths
