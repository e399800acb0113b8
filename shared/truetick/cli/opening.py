"""Opens a recording for a command, with a progress bar on whatever is then run."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from truetick.cli.progress import Progress
from truetick.loading.kept import kept_game
from truetick.recording.format import PREAMBLE
from truetick.recording.reader import Reader
from truetick.recording.rerun import GameSource
from truetick.replay import Recording

log = logging.getLogger("truetick")


@contextmanager
def opened(
    path: str, game: str | None, as_recorded: bool, *, from_start: bool = False, streaming: bool = False
) -> Iterator[Recording]:
    """Open a recording for the length of a `with`.

    `from_start` makes every run begin on the first tick. `streaming` says that results are printed as they
    come, so that on a terminal a bar would be in their way.
    """
    hidden = streaming and sys.stdout.isatty()
    with (
        Recording(path, game_to_load(path, game, as_recorded)) as recording,
        Progress(recording.first_tick, recording.last_tick, hidden=hidden) as progress,
    ):
        if os.path.isdir(path) and recording._reader.header.part > 1:
            note = "this is the newest part, from tick %d. `truetick info %s --all` lists the earlier ones"
            log.info(note, recording.first_tick, path)
        recording._progress = progress
        if from_start:
            recording._fixed_start = PREAMBLE.size
        yield recording


def game_to_load(path: str, game: str | None, as_recorded: bool) -> GameSource | None:
    """With `--as-recorded`, the kept copy is imported as any game is, so that its view can import it too."""
    if not as_recorded:
        return game
    with Reader.open(path) as reader:
        return kept_game(reader.header.game, reader.header.commit, Path(reader.name), game)


def progress_over(reader: Reader) -> Progress:
    """Return a bar from the first keyframe to the last, for a command that reads the file by itself."""
    ticks = reader.index.ticks or [0]
    return Progress(ticks[0], ticks[-1])


def clear_bar(recording: Recording) -> None:
    """Take the bar off the screen, before printing while the recording is still open."""
    if isinstance(recording._progress, Progress):
        recording._progress.clear()
