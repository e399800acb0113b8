"""`truetick export`."""

import json
import logging
from contextlib import ExitStack
from pathlib import Path

from truetick.cli.output_files import Csv, text_output
from truetick.errors import TruetickError
from truetick.replay import Recording
from truetick.replay.tables import Tables, after
from truetick.text import count

log = logging.getLogger("truetick")


def export(
    recording: Recording, tables: Tables, ticks: tuple[int, int], every: int, format: str, output: Path
) -> None:
    leading = ["tick"] if format == "csv" else ["kind", "tick"]
    headings = {name: after(leading, columns) for name, columns in tables.headings.items()}
    written = 0
    with ExitStack() as stack:
        if format == "jsonl":
            file = stack.enter_context(text_output(output))
        else:
            paths = _csv_paths(list(headings), output)
            sheets = {
                name: Csv(stack.enter_context(text_output(path)), headings[name])
                for name, path in paths.items()
            }
        for moment in recording.moments(*ticks):
            for name, columns in headings.items():
                if (moment.tick - ticks[0]) % every and not tables.is_of_happenings(name):
                    continue
                for row in tables.rows(moment, name):
                    written += 1
                    if format == "csv":
                        sheets[name].add((moment.tick, *row))
                    else:
                        named = dict(zip(columns, (name, moment.tick, *row), strict=True))
                        file.write(json.dumps(named) + "\n")
    if str(output) != "-":
        log.info("wrote %s to %s", count(written, "row"), output)


def _csv_paths(names: list[str], output: Path) -> dict[str, Path]:
    if str(output) == "-" or output.suffix.lower() == ".csv":
        if len(names) != 1:
            raise TruetickError(
                f"a CSV file holds one table: choose a --kind of {', '.join(names)}; "
                "or name a folder with --output, or use --format jsonl"
            )
        return {names[0]: output}
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TruetickError(f"cannot make the folder {output}: {error.strerror}") from error
    paths: dict[str, Path] = {}
    for name in names:  # Some file systems take Players.csv and players.csv for one file.
        twins = sum(other.lower() == name.lower() for other in paths)
        paths[name] = output / f"{name}{'_' * twins}.csv"
    return paths
