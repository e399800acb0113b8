"""The log of one run of a packed game, which has no terminal to print to."""

import io
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TextIO

LOGS_MAX = 10  # Over: the oldest is deleted.
LOG_BYTES_MAX = 1_000_000  # Over: it starts again, because the latest lines are what explains a crash.
_STARTED_AGAIN = b"(The log was full, and what came before this was dropped.)\n"


class _BoundedFile(io.FileIO):
    """A file to append to, which never grows past the limit. A full disk does not stop the game."""

    def write(self, data: bytes) -> int:  # type: ignore[override]
        kept = data[-(LOG_BYTES_MAX - len(_STARTED_AGAIN)) :]
        with suppress(OSError):
            if os.fstat(self.fileno()).st_size + len(kept) > LOG_BYTES_MAX:
                self.truncate(0)
                super().write(_STARTED_AGAIN)
            super().write(kept)
        return len(data)


def open_log(folder: Path) -> TextIO:
    """Begin a new log in the folder. Each run has its own, since two copies of a game may run at once."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("run-*.log"), reverse=True)[LOGS_MAX - 1 :]:
        with suppress(OSError):  # On Windows, a copy that is still running keeps its log.
            old.unlink()
    path = folder / f"run-{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}.log"
    file = _BoundedFile(str(path), "a")
    return io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", write_through=True)
