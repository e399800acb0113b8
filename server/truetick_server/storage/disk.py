"""One thread writes every room's recording, so that a slow disk never holds up a tick.

It only compresses and writes bytes that are ready: any Python that it ran would make ticks late.
"""

import logging
import shutil
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from truetick import text
from truetick.errors import GameCrash, TruetickError
from truetick.packing import compressor
from truetick.protocol.server.limits import Limits
from truetick.recording import format
from truetick.recording.recorder import Recorder
from truetick.recording.writer import failed_start
from truetick_server.storage.claims import Claim
from truetick_server.storage.folder import Folder
from truetick_server.storage.keeping import Keep, prune
from truetick_server.storage.tape import Tape
from truetick_server.tuning import give_way

log = logging.getLogger("truetick")

# The tick asks for a write just after it has run, when that disturbs least. The thread also writes by
# itself, in case a tick is slow or never returns. Either way `kill -9` loses under a quarter of a second.
ASKED_EVERY_NS = 150_000_000
WRITE_SECONDS_MAX = 0.2
CLOSE_SECONDS_MAX = 10
CHORES_EVERY_SECONDS = 2
LOW_WARNING_EVERY_SECONDS = 60


class Disk:
    def __init__(self, folder: Folder, keep: Keep, limits: Limits) -> None:
        self.folder, self.keep, self._limits = folder, keep, limits
        self.tapes: list[Tape] = []  # The thread's own.
        self.free_bytes = 0
        self.is_low = False
        self._new: deque[Tape] = deque()
        self._asked_ns = 0
        self._warn_at = 0.0
        self._wake, self._closing = threading.Event(), threading.Event()
        # Chores have a thread too, because a large folder takes longer than a write may wait.
        self._threads = [
            threading.Thread(target=job, name="truetick-disk", daemon=True)
            for job in (self._write, self._do_chores)
        ]

    def add(self, recorder: Recorder, claim: Claim | None = None) -> Tape:
        """Until `start`, it writes at once, and raises if it cannot."""
        tape = Tape(self.folder, recorder, claim)
        if not self._threads[0].is_alive():
            tape.write_queued(compressor())
            if tape.failure is not None:
                log.warning("cannot record to %s: %s", self.folder.path, tape.failure)
        self._new.append(tape)
        return tape

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def after_tick(self, now_ns: int) -> None:
        if now_ns - self._asked_ns >= ASKED_EVERY_NS:
            self._asked_ns = now_ns
            self._wake.set()

    def hurry(self) -> None:
        self._wake.set()

    def _write(self) -> None:
        squeezer, last = compressor(), False
        if threading.current_thread() is self._threads[0]:
            give_way()
        while not last:
            self._wake.wait(WRITE_SECONDS_MAX)
            self._wake.clear()
            last = self._closing.is_set()
            self.tapes = self.tapes + [self._new.popleft() for _ in range(len(self._new))]
            for tape in self.tapes:
                closing = tape.closing
                tape.write_queued(squeezer)
                if closing:
                    tape.finish()
                    self.tapes = [other for other in self.tapes if other is not tape]
                    if tape.failure is not None and not tape.is_lost:
                        log.warning("the recording %s is incomplete: %s", tape.path, tape.failure)

    def _do_chores(self) -> None:
        while True:
            if self.keep != Keep():
                prune(self.folder, self.keep)
            with suppress(OSError):
                self.free_bytes = shutil.disk_usage(self.folder.path).free
                self.is_low = self.free_bytes < self._limits.disk_free_bytes_min
            if self.is_low and time.monotonic() >= self._warn_at:
                self._warn_at = time.monotonic() + LOW_WARNING_EVERY_SECONDS
                log.warning(
                    "THE DISK IS NEARLY FULL: %s is left for %s. Make room, or use --keep",
                    text.size(self.free_bytes),
                    self.folder.path,
                )
            if self._closing.wait(CHORES_EVERY_SECONDS):
                return

    def close(self) -> None:
        """Write what is left."""
        self._closing.set()
        self._wake.set()
        if self._threads[0].ident is None:
            self._write()
        else:
            self._threads[0].join(CLOSE_SECONDS_MAX)
        if self._threads[0].is_alive():
            log.warning("the disk is too slow: the end of the recordings in %s may be lost", self.folder.path)
        self.folder.close()

    def record_failed_start(self, header: format.Header, crash: GameCrash) -> Path:
        try:
            path, file = self.folder.create(header)
        except OSError as error:
            raise TruetickError(f"{crash}, and cannot be recorded: {error.strerror}") from crash
        with file, suppress(OSError):  # The game's error is the one to show.
            file.write(format.PREAMBLE.pack(format.MAGIC, format.VERSION))
            file.writelines(format.seal(chunk, compressor()) for chunk in failed_start(header, crash))
        return path
