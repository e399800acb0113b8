"""A small process beside a server, which ends it if a room's native code hangs with the interpreter's lock.

No thread of the server can run then. A timer inside the server could end it, but would also go off after the
server was merely frozen, as by Ctrl+Z. Another process can tell the two apart.

The sentinel maps the server's running note, in which the watchdog shows life at each look. Its standard input
is a pipe from the server, on which `faulthandler` writes the stacks, and which closes when the server dies.
This module imports nothing heavy, so that the process stays small.
"""

import ctypes
import faulthandler
import json
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from truetick_server.hosting.effort import RUNNABLE, Effort, look_seconds, read_thread
from truetick_server.storage.running import NOTE_BYTES, NoteMemory, RunningNote, Slot

# It waits this much longer than the hook's limit, which gives the watchdog its chance. Any more, and a
# cluster would take the room over before there was a verdict on it.
GRACE_SECONDS = 0.25
SILENCE_SECONDS_MIN = 2.0  # However low the limit is, a process is not ended for less than this.
_STACK_SECONDS = 0.1  # For the server to write its stacks, and for the log to take them.
_STACK_LINES_MAX = 400  # Over: the first are dropped. The thread that runs the ticks comes last.
_FIRST_PROCESS = 1


class Sentinel:
    """The server's handle on its sentinel. The watchdog makes it, and only one may be open in a process."""

    def __init__(self, note: RunningNote, limit_seconds: float, log_format: str) -> None:
        """Raises OSError if the process cannot be started."""
        if note.file is None or getattr(sys, "frozen", False):
            raise OSError("there is no file to share, or no Python to run")
        self._limit_seconds = limit_seconds
        command = [
            sys.executable,
            "-S",
            "-P",
            "-m",
            __name__,
            str(os.getpid()),
            str(limit_seconds),
            log_format,
        ]
        with ExitStack() as stack:
            # It is opened again, because whoever inherited our descriptor would hold our lock after we died.
            shared: IO[bytes] = stack.enter_context(note.path.open("r+b")) if note.path else note.file
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=shared,
                env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
                start_new_session=True,  # So that a terminal's Ctrl+C is for the server alone.
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR2, self._pipe)
            if os.getpid() == _FIRST_PROCESS:
                # Nothing inside a container can kill its first process, so that must exit by itself. The
                # handler is a function of C, and so needs no lock.
                libc = ctypes.CDLL(None)
                libc.signal(signal.SIGUSR1, libc._exit)

    def put_off(self) -> None:
        """Call it at each look. Windows has no signal to ask for the stacks, so a timer writes them there."""
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(self._limit_seconds, file=self._pipe)

    def close(self) -> None:
        if sys.platform == "win32":
            faulthandler.cancel_dump_traceback_later()
        else:
            faulthandler.unregister(signal.SIGUSR2)
        self._pipe.close()
        self._process.kill()
        self._process.wait()


# The sentinel's own process


def _watch(server: int, limit_seconds: float, log_format: str) -> None:
    note = NoteMemory(mmap.mmap(sys.stdout.fileno(), NOTE_BYTES))
    stacks: deque[bytes] = deque(maxlen=_STACK_LINES_MAX)
    threading.Thread(target=_read_until_the_server_dies, args=(stacks,), daemon=True).start()
    silence_seconds_max = max(limit_seconds + GRACE_SECONDS, SILENCE_SECONDS_MIN)
    while True:
        stacks.clear()
        suspects = _wait_out_silence(server, note, silence_seconds_max)
        if suspects:
            _end_server(server, suspects, stacks, silence_seconds_max, log_format)
            return


def _read_until_the_server_dies(stacks: deque[bytes]) -> None:
    with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
        stacks.extend(pipe)
    os._exit(0)


def _wait_out_silence(server: int, note: NoteMemory, seconds_max: float) -> list[Slot]:
    """Return nothing once the server shows life, or else the slots that may be why it has not."""
    pause_seconds = look_seconds(seconds_max)
    alive_ns = note.alive_ns
    time.sleep(2 * pause_seconds)
    efforts: dict[Slot, Effort] = {}
    while note.alive_ns == alive_ns and not note.is_debugged:
        readings = {slot: read_thread(server, slot.native_thread) for slot in note.slots if slot.is_busy}
        if not readings:
            break
        for slot, reading in readings.items():
            efforts.setdefault(slot, Effort(seconds_max, reading)).add(reading)
        # A thread that runs while the others cannot is the one with the lock, and those only wait for it.
        suspects = [slot for slot in readings if readings[slot].state == RUNNABLE] or list(readings)
        if all(efforts[slot].seconds >= seconds_max for slot in suspects) and note.alive_ns == alive_ns:
            return suspects
        if sys.platform != "win32":
            os.kill(server, signal.SIGURG)  # See `_on_signal` in interrupting.py.
        time.sleep(pause_seconds)
    return []


def _end_server(server: int, suspects: list[Slot], stacks: deque[bytes], seconds: float, style: str) -> None:
    if len(suspects) == 1:
        suspects[0].mark_hung()
    try:
        if sys.platform != "win32":
            os.kill(server, signal.SIGUSR2)
        time.sleep(_STACK_SECONDS)
        stack_text = b"".join(list(stacks)).decode(errors="replace").rstrip()
        # Whoever reads the log may have stopped, and that must not keep the server alive.
        writer = threading.Thread(target=_log, args=(suspects, seconds, stack_text, style), daemon=True)
        writer.start()
        writer.join(_STACK_SECONDS)
    finally:
        if sys.platform == "win32":
            os.kill(server, signal.SIGTERM)
        else:
            os.kill(server, signal.SIGUSR1 if server == _FIRST_PROCESS else signal.SIGKILL)


def _log(suspects: list[Slot], seconds: float, stack_text: str, style: str) -> None:
    who = " or ".join(f"room {slot.room!r} on tick {slot.tick}" for slot in suspects)
    message = f"{who} has hung in native code for {seconds:g} s, so the server is being ended"
    text = f"truetick: error: {message}\n{stack_text}"
    if style == "json":
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = {"time": now, "level": "error", "message": message, "traceback": stack_text}
        if len(suspects) == 1:
            line["room"] = suspects[0].room
        text = json.dumps(line)
    os.write(sys.stderr.fileno(), f"{text}\n".encode())


if __name__ == "__main__":
    with suppress(ProcessLookupError):  # The server has died by itself.
        _watch(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
    os._exit(0)
