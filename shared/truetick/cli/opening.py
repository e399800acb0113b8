"""Opens a recording for a command, with a progress bar on whatever is then run."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from truetick.cli.progress import Progress
from truetick.recording.reader import Reader
from truetick.replay import Recording

log = logging.getLogger("truetick")


@contextmanager
def opened(
    path: str, game: str | None, *, from_start: bool = False, streaming: bool = False
) -> Iterator[Recording]:
    """Open a recording for the length of a `with`.

    `from_start` makes every run begin on the first tick. `streaming` says that results are printed as they
    come, so that on a terminal a bar would be in their way.
    """
    hidden = streaming and sys.stdout.isatty()
    with (
        Recording(path, game) as recording,
        Progress(recording.first_tick, recording.last_tick, hidden=hidden) as progress,
    ):
        if os.path.isdir(path) and recording._reader.header.part > 1:
            note = "this is the newest part, from tick %d. `truetick info %s --all` lists the earlier ones"
            log.info(note, recording.first_tick, path)
        recording._progress = progress
        recording._from_start = from_start
        yield recording


def progress_over(reader: Reader) -> Progress:
    """Return a bar from the first keyframe to the last, for a command that reads the file by itself."""
    ticks = reader.index.ticks or [0]
    return Progress(ticks[0], ticks[-1])


def clear_bar(recording: Recording) -> None:
    """Take the bar off the screen, before printing while the recording is still open."""
    if isinstance(recording._progress, Progress):
        recording._progress.clear()
