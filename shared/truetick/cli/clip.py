"""`truetick clip`."""

import logging
from pathlib import Path

import click

from truetick.cli.opening import clear_bar
from truetick.cli.output_files import check_new
from truetick.cli.printing import print_json
from truetick.recording.format import SUFFIX
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick.replay import Recording
from truetick.replay.clip import clip
from truetick.text import printable, size

log = logging.getLogger("truetick")


def report_clip(recording: Recording, ticks: tuple[int, int], output: Path | None, as_json: bool) -> None:
    path = output or Path("clip-{}-{}{}".format(*ticks, SUFFIX))
    check_new(path)
    first = clip(recording, path, *ticks)
    clear_bar(recording)
    if first < ticks[0]:
        log.info(
            "it starts on the keyframe at tick %d, because only the rules that recorded it can cut finer",
            first,
        )
    with Reader.open(path) as written:
        recording._warn_of_losses(summarise(written).gaps, [])
    size_bytes = path.stat().st_size
    if as_json:
        return print_json(
            {"file": str(path), "first_tick": first, "last_tick": ticks[1], "size_bytes": size_bytes}
        )
    click.echo(printable(f"{path}: ticks {first} to {ticks[1]}, {size(size_bytes)}"))
