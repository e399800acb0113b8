"""Applies `--keep` from a process of its own.

Listing and sorting 100,000 files is most of a second of Python. In any thread of the server, that would keep
the interpreter's lock from the ticks. So the server starts this module as a program, and writes it a line for
each round. It answers with a line, and exits when its input closes, as it does if the server is killed.
"""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from truetick import text
from truetick_server.storage.folder import Folder
from truetick_server.storage.retention import Retention, prune

log = logging.getLogger("truetick")

CORE_SHARE_MAX = 0.05  # Over: the rounds come less often.
RESTART_SECONDS = 30  # Before a process that has died is replaced.
_NICENESS = 19  # The lowest priority. It still gets a little of a core that is fully used.


class Pruner:
    """The server's end of that process. The disk's chores thread makes the only calls, except for `stop`."""

    def __init__(self, folder: Path, retention: Retention) -> None:
        self._folder = folder
        self._retention = retention
        self._process: subprocess.Popen[bytes] | None = None
        self._due_seconds = 0.0
        self._is_stopped = False

    def prune_if_due(self) -> None:
        """Have the folder pruned, and wait until it has been."""
        if time.monotonic() < self._due_seconds:
            return
        try:
            deleted, freed_bytes, cpu_seconds = self._ask()
        except OSError as error:
            self.close()
            self._due_seconds = time.monotonic() + RESTART_SECONDS
            if not self._is_stopped:
                log.warning("--keep could not run, and tries again in %d s: %s", RESTART_SECONDS, error)
            return
        self._due_seconds = time.monotonic() + float(cpu_seconds) / CORE_SHARE_MAX
        if int(deleted):
            recordings = text.count(int(deleted), "old recording")
            log.info("--keep deleted %s of %s", recordings, text.size(int(freed_bytes)))

    def _ask(self) -> list[bytes]:
        if self._process is None:
            self._process = self._start()
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(b"\n")
        answer = process.stdout.readline()
        if not answer:
            raise OSError(f"its process exited with status {process.wait()}")
        return answer.split()

    def _start(self) -> "subprocess.Popen[bytes]":
        bounds = [str(self._retention.size_bytes), str(self._retention.seconds)]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._folder, *bounds],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
        return process

    def stop(self) -> None:
        """Cut short the round that is under way, so that a server that is stopping need not wait for it."""
        self._is_stopped = True
        process = self._process
        if process is not None:
            process.kill()

    def close(self) -> None:
        """End the process, if there is one."""
        if self._process is not None:
            with self._process as process:
                process.kill()
            self._process = None


def main(path: str, size_bytes: str, seconds: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops us.
    if sys.platform == "linux":
        # Even at the lowest priority, a process may finish its time slice while a tick waits. One with this
        # policy gives way at once.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    folder = Folder(Path(path), game="", read_only=True)  # `--keep` covers every game in the folder.
    retention = Retention(float(size_bytes), float(seconds))
    for _ in sys.stdin.buffer:
        began_seconds = time.process_time()
        deleted, freed_bytes = prune(folder, retention)
        answer = f"{deleted} {freed_bytes} {time.process_time() - began_seconds}\n"
        with suppress(OSError):  # The server has gone, so the input ends too.
            os.write(sys.stdout.fileno(), answer.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
