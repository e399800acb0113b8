"""Writes a recording on a thread of its own, so that a slow disk never holds up a tick.

The thread only compresses and writes bytes that are ready: any Python that it ran would make ticks late.
"""

import itertools
import logging
import os
import re
import threading
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from truetick.errors import GameCrash, TruetickError
from truetick.packing import compressor
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.recording.writer import failed_start
from truetick.simulation.rules import Rules
from truetick.simulation.setup import Setup

log = logging.getLogger("truetick")

# The tick asks for a write just after it has run, when that disturbs least. The thread also writes by
# itself, in case a tick is slow or never returns. Either way `kill -9` loses under a quarter of a second.
ASKED_EVERY_NS = 150_000_000
WRITE_SECONDS_MAX = 0.2
CLOSE_SECONDS_MAX = 10


class RecordingFile:
    def __init__(self, folder: Path, recorder: Recorder) -> None:
        self.written_bytes = 0
        self.failure: str | None = None
        self._recorder = recorder
        self.path, self._file = _create(folder, recorder.header)
        self._compressor = compressor()
        self._asked_ns = 0
        self._wake, self._closing = threading.Event(), False
        self._write(format.PREAMBLE.pack(format.MAGIC, format.VERSION))
        self._write_queued()
        if self.failure is not None:
            self._file.close()
            raise TruetickError(f"cannot record to {self.path}: {self.failure}")
        self._thread = threading.Thread(target=self._run, name="truetick-recorder", daemon=True)
        self._thread.start()

    def after_tick(self, now_ns: int) -> None:
        if now_ns - self._asked_ns >= ASKED_EVERY_NS:
            self._asked_ns = now_ns
            self._wake.set()

    def _run(self) -> None:
        while not self._closing:
            self._wake.wait(WRITE_SECONDS_MAX)
            self._wake.clear()
            self._write_queued()
        self._write_queued()
        try:
            with self._file:
                os.fsync(self._file.fileno())
        except OSError as error:
            self.failure = self.failure or error.strerror

    def _write_queued(self) -> None:
        for chunk in self._recorder.drain():
            if self.failure is None and len(chunk.payload) > format.CHUNK_BYTES_MAX * 0.99:
                self.failure = "the world is too large for the recording format"
            if self.failure is None:
                self._write(format.seal(chunk, self._compressor))

    def _write(self, data: bytes) -> None:
        left = memoryview(data)
        try:
            while left:
                written = self._file.write(left)
                self.written_bytes += written
                left = left[written:]
        except OSError as error:
            self.failure = error.strerror

    def close(self) -> None:
        """Write what is left."""
        self._closing = True
        self._wake.set()
        self._thread.join(CLOSE_SECONDS_MAX)
        if self._thread.is_alive():
            log.warning("the disk is too slow: the end of %s may be lost", self.path)


def new_header(rules: Rules, setup: Setup, room: str, *, snapshots: bool) -> format.Header:
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return format.Header(rules.identity, rules.schema.describe(), setup, room, started, snapshots)


def record_failed_start(folder: Path, rules: Rules, setup: Setup, crash: GameCrash) -> Path:
    header = new_header(rules, setup, "main", snapshots=False)
    path, file = _create(folder, header)
    with file, suppress(OSError):  # The game's error is the one to show.
        file.write(format.PREAMBLE.pack(format.MAGIC, format.VERSION))
        file.writelines(format.seal(chunk, compressor()) for chunk in failed_start(header, crash))
    return path


def _create(folder: Path, header: format.Header) -> tuple[Path, FileIO]:
    """A new file. One that exists is never opened for writing."""
    started = datetime.fromisoformat(header.started)
    stem = re.sub(r"[^\w.-]", "_", f"{header.game.name}-{header.room}-{started:%Y%m%d-%H%M%S}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = folder / f"{stem}{f'-{number}' * (number > 1)}{format.SUFFIX}"
            try:
                return path, FileIO(path, "x")
            except FileExistsError:
                continue
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise TruetickError(
            f"cannot record to {folder}: {cause}. Choose a folder with --record, or use --no-record"
        ) from error
    raise AssertionError("unreachable")
