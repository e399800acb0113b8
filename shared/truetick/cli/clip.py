"""`truetick clip`: writes a range of ticks as a new recording, and says what it wrote."""

import logging
from pathlib import Path

import click

from truetick.cli.opening import clear_bar
from truetick.cli.output_files import check_new_recording
from truetick.cli.printing import print_json
from truetick.errors import GameCrash, RecordingError
from truetick.recording.format import SUFFIX
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick.replay import Recording
from truetick.replay.clip import clip
from truetick.text import printable, size

log = logging.getLogger("truetick")


def report_clip(recording: Recording, ticks: tuple[int, int], output: Path | None, as_json: bool) -> None:
    wanted_first, last = ticks
    path = output or Path(f"clip-{wanted_first}-{last}{SUFFIX}")
    check_new_recording(path)
    first = clip(recording, path, wanted_first, last)
    clear_bar(recording)
    if first < wanted_first:
        reason = "only the rules that recorded it can cut finer"
        if recording._same_rules and _had_something_cached(recording, wanted_first):
            reason = "what world.cached holds must be made again from there"
        log.info("it starts on the keyframe at tick %d, because %s", first, reason)
    with Reader.open(path) as written:  # Ticks that the original had lost are missing from the clip too.
        recording._warnings.warn_of_losses(summarise(written).gaps, [])
    size_bytes = path.stat().st_size
    if as_json:
        print_json({"file": str(path), "first_tick": first, "last_tick": last, "size_bytes": size_bytes})
    else:
        click.echo(printable(f"{path}: ticks {first} to {last}, {size(size_bytes)}"))


def _had_something_cached(recording: Recording, tick: int) -> bool:
    try:
        step, _ = recording._step_at(tick, quiet=True)
    except (GameCrash, RecordingError):
        return False
    return not step.simulation.cache.is_cold
