"""Writes every room's recording from one thread, so that a slow disk never holds up a tick.

That thread does little but compress and write bytes that are ready. Both let other threads run meanwhile,
whereas Python code would compete with the ticks for the interpreter's lock and make them late.
"""

import logging
import shutil
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import zstandard

from truetick import text
from truetick.errors import GameCrash, TruetickError
from truetick.loading.kept import commit_of, keep_rules
from truetick.loading.rules import Rules
from truetick.packing import compressor
from truetick.protocol.server.limits import Limits
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.recording.writer import failed_start
from truetick_server.storage.claims import Claim
from truetick_server.storage.folder import Folder
from truetick_server.storage.pruner import Pruner
from truetick_server.storage.recording_files import RecordingFiles
from truetick_server.storage.retention import Retention
from truetick_server.tuning import lower_thread_priority

log = logging.getLogger("truetick")

# A tick asks for a write just after it has run, when the next tick is furthest away.
ASKED_EVERY_NS = 150_000_000
# The writer thread also wakes by itself, in case a tick is slow or never returns.
WRITE_SECONDS_MAX = 0.2
CLOSE_SECONDS_MAX = 10  # Over: the server stops waiting for the writer thread, and logs a warning.
CHORES_EVERY_SECONDS = 2
LOW_WARNING_EVERY_SECONDS = 60


class Disk:
    """Runs the two threads that look after a server's recordings. A server that records has one.

    The writer thread moves what each room has queued into its files. The chores thread has `--keep` applied
    and watches the free space. They are separate because listing a large folder takes longer than a write
    may wait.

    Only the event loop's thread may call the public methods. It may also read `recordings`, which the
    writer thread sets, and `free_bytes` and `is_low`, which the chores thread sets.

    A `kill -9` loses only what was still queued. While the disk keeps up, that is less than a quarter of a
    second of each room.
    """

    def __init__(self, folder: Folder, retention: Retention, limits: Limits) -> None:
        self.folder = folder
        self.retention = retention
        # The list is replaced and never changed in place, so another thread can loop over it without a lock.
        self.recordings: list[RecordingFiles] = []
        self.free_bytes = 0
        self.is_low = False
        self._limits = limits
        self._kept_rules: Rules | None = None
        self._commit = ""  # Of those rules.
        self._pruner = Pruner(folder.path, retention)
        self._added: deque[RecordingFiles] = deque()  # The writer thread moves these into `recordings`.
        self.asked_ns = 0  # When a tick last woke the writer thread.
        self._next_warning_seconds = 0.0
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._writer_thread = threading.Thread(target=self._run_writer, name="truetick-disk", daemon=True)
        self._chores_thread = threading.Thread(target=self._run_chores, name="truetick-disk", daemon=True)

    def add(self, recorder: Recorder, claim: Claim | None = None) -> RecordingFiles:
        """Begin to write what that recorder queues.

        Before `start`, the first write happens in this call, so that a starting server has its file at once
        or warns that it cannot record.
        """
        files = RecordingFiles(self.folder, recorder, claim)
        if not self._writer_thread.is_alive():
            files.write_queued(compressor())
            if files.failure is not None:
                log.warning("cannot record to %s: %s", self.folder.path, files.failure)
        self._added.append(files)
        return files

    def with_rules_kept(self, header: format.Header, rules: Rules) -> format.Header:
        """Keep a copy of the rules that a recording is about to run, and name their commit in its header.

        This waits for the disk, but only when the rules are new: at the start, or on a reload.
        """
        if rules is not self._kept_rules:
            self._kept_rules = rules
            self._commit = commit_of(rules)
            try:
                keep_rules(rules, self.folder.path)
            except TruetickError as error:
                log.warning("cannot keep a copy of the rules for --as-recorded: %s", error)
        return replace(header, commit=self._commit)

    def start(self) -> None:
        self._writer_thread.start()
        self._chores_thread.start()

    def after_tick(self, now_ns: int) -> None:
        """Wake the writer thread if a write is due."""
        if now_ns - self.asked_ns >= ASKED_EVERY_NS:
            self.asked_ns = now_ns
            self._wake.set()

    def write_soon(self) -> None:
        """Wake the writer thread now."""
        self._wake.set()

    def close(self) -> None:
        """Write what is still queued, stop both threads, and release the folder. This blocks."""
        self._closing.set()
        self._wake.set()
        self._pruner.stop()
        never_started = self._writer_thread.ident is None
        if never_started:
            self._write_until_closed()
        else:
            self._writer_thread.join(CLOSE_SECONDS_MAX)
        if self._writer_thread.is_alive():
            log.warning("the disk is too slow: the end of the recordings in %s may be lost", self.folder.path)
        self.folder.close()

    def record_failed_start(self, header: format.Header, crash: GameCrash) -> Path:
        """Write the whole recording of a game that raised before its first tick, and return its path."""
        try:
            path, file = self.folder.create(header)
        except OSError as error:
            raise TruetickError(f"{crash}, and cannot be recorded: {error.strerror}") from crash
        with file, suppress(OSError):  # A failed write must not hide the game's own error.
            file.write(header.preamble())
            file.writelines(format.seal(chunk, compressor()) for chunk in failed_start(header, crash))
        return path

    # The writer thread

    def _run_writer(self) -> None:
        lower_thread_priority()
        self._write_until_closed()

    def _write_until_closed(self) -> None:
        chunk_compressor = compressor()
        is_last_round = False
        while not is_last_round:
            self._wake.wait(WRITE_SECONDS_MAX)
            self._wake.clear()
            # Look before writing, so that the last round sees everything that was queued before `close`.
            is_last_round = self._closing.is_set()
            added = [self._added.popleft() for _ in range(len(self._added))]
            self.recordings = self.recordings + added
            for files in self.recordings:
                self._write_recording(files, chunk_compressor)

    def _write_recording(self, files: RecordingFiles, chunk_compressor: zstandard.ZstdCompressor) -> None:
        # Look before writing. A room that closes during the write may queue more, and needs another round.
        was_closing = files.closing
        files.write_queued(chunk_compressor)
        if not was_closing:
            return
        files.finish()
        self.recordings = [other for other in self.recordings if other is not files]
        if files.failure is not None and not files.is_lost:
            log.warning("the recording %s is incomplete: %s", files.path, files.failure)

    # The chores thread

    def _run_chores(self) -> None:
        keep_everything = Retention()
        while True:
            self._check_free_space()
            if self.retention != keep_everything:
                self._pruner.prune_if_due()
            if self._closing.wait(CHORES_EVERY_SECONDS):
                self._pruner.close()
                return

    def _check_free_space(self) -> None:
        with suppress(OSError):
            self.free_bytes = shutil.disk_usage(self.folder.path).free
            self.is_low = self.free_bytes < self._limits.disk_free_bytes_min
        if self.is_low and time.monotonic() >= self._next_warning_seconds:
            self._next_warning_seconds = time.monotonic() + LOW_WARNING_EVERY_SECONDS
            log.warning(
                "THE DISK IS NEARLY FULL: %s is left for %s. Make room, or use --keep",
                text.size(self.free_bytes),
                self.folder.path,
            )
