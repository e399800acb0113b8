"""The program of the sentinel, which sentinel.py starts beside a server.

Its standard output is the server's running note, in which the watchdog shows life at each look. Its standard
input is a pipe from the server, on which `faulthandler` writes the stacks, and which closes when the server
dies. It imports nothing heavy, so that it stays small.
"""

import mmap
import os
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from truetick_server.hosting.effort import (
    LOOK_SECONDS_MAX,
    RUNNABLE,
    Effort,
    is_crowded_out,
    read_process,
    read_thread,
)
from truetick_server.storage.running import NOTE_BYTES, NoteMemory, Slot

FIRST_PROCESS = 1
SILENCE_SECONDS_MIN = 2.0  # However low the limit is, a process is not ended for less than this.
_STACK_SECONDS = 0.1  # For the server to write its stacks, and for the log to take them.
_STACK_LINES_MAX = 400  # Over: the first are dropped. The thread that runs the ticks comes last.
_CALLERS_OF_HOOKS = (" in run_hook", " in _blaming_the_game")
_ALL_THREADS = -1
_START_TICK = 0  # What a slot says while the game's `start` runs.


def main(server: str, limit_seconds: str, log_format: str) -> None:
    """Watch the process with that id until it dies, or has to be ended. This never returns."""
    note = NoteMemory(mmap.mmap(sys.stdout.fileno(), NOTE_BYTES))
    stacks: deque[bytes] = deque(maxlen=_STACK_LINES_MAX)
    threading.Thread(target=_read_until_the_server_dies, args=(stacks,), daemon=True).start()
    seconds_max = max(float(limit_seconds), SILENCE_SECONDS_MIN)
    with suppress(ProcessLookupError):  # The server has died by itself.
        suspects: list[Slot] = []
        while not suspects:
            stacks.clear()
            suspects = _wait_out_silence(int(server), note, seconds_max)
        _end_server(int(server), suspects, stacks, seconds_max, log_format)
    os._exit(0)


def _read_until_the_server_dies(stacks: deque[bytes]) -> None:
    with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
        stacks.extend(pipe)
    os._exit(0)


def _pause(server: int) -> None:
    time.sleep(LOOK_SECONDS_MAX)
    # The pipe stays open after the server's death if the game has forked, which it cannot on Windows.
    if sys.platform != "win32" and os.getppid() != server:
        raise ProcessLookupError


def _wait_out_silence(server: int, note: NoteMemory, seconds_max: float) -> list[Slot]:
    """Return nothing once the server shows life, or else the slots that may be why it has not."""
    alive_ns = note.alive_ns
    _pause(server)
    effort = None
    cpu_before: dict[int, float] = {}
    while note.alive_ns == alive_ns and not note.is_debugged:
        busy = [slot for slot in note.slots if slot.is_busy]
        if not busy or any(slot.tick == _START_TICK for slot in busy):
            break
        if effort is None:
            effort = Effort(seconds_max, read_process(server))
            cpu_before = _cpu_seconds(server, note.slots)
        else:
            effort.add(read_process(server))
            # The silence began at least one pause before the first reading.
            if LOOK_SECONDS_MAX + effort.seconds >= seconds_max and note.alive_ns == alive_ns:
                return _suspects_among(server, _not_crowded_out(server, busy, cpu_before, seconds_max))
            if sys.platform != "win32":
                os.kill(server, signal.SIGURG)  # See `_on_signal` in interrupting.py.
        _pause(server)
    return []


def _cpu_seconds(server: int, slots: Iterable[Slot]) -> dict[int, float]:
    """For how long each slot's thread has computed, and under `_ALL_THREADS` the whole process."""
    threads = {slot.native_thread for slot in slots if slot.is_busy}
    seconds = {thread: read_thread(server, thread).cpu_seconds for thread in threads}
    return seconds | {_ALL_THREADS: read_process(server).cpu_seconds}


def _not_crowded_out(server: int, busy: list[Slot], before: dict[int, float], seconds: float) -> list[Slot]:
    """A hook is not to blame if it has only waited while another thread, such as the service's, computed."""
    spent = {thread: now - before.get(thread, 0) for thread, now in _cpu_seconds(server, busy).items()}
    process_seconds = spent[_ALL_THREADS]
    return [
        slot
        for slot in busy
        if not is_crowded_out(spent.get(slot.native_thread, 0), process_seconds, seconds)
    ]


def _suspects_among(server: int, busy: list[Slot]) -> list[Slot]:
    """A thread that runs while the others cannot is the one with the lock, and those only wait for it."""
    return [slot for slot in busy if read_thread(server, slot.native_thread).state == RUNNABLE] or busy


def _end_server(server: int, suspects: list[Slot], stacks: deque[bytes], seconds: float, style: str) -> None:
    if len(suspects) == 1:
        suspects[0].mark_hung()
    try:
        if sys.platform != "win32":
            os.kill(server, signal.SIGUSR2)
        time.sleep(_STACK_SECONDS)
        stack_text = _in_hooks(stacks)
        if len(suspects) == 1:
            suspects[0].note_place(_place_in(stack_text))
        line = _log_line(suspects, seconds, stack_text, style)
        # Whoever reads the log may have stopped, and that must not keep the server alive.
        writer = threading.Thread(target=os.write, args=(sys.stderr.fileno(), line), daemon=True)
        writer.start()
        writer.join(_STACK_SECONDS)
    finally:
        if sys.platform == "win32":
            os.kill(server, signal.SIGTERM)
        else:
            os.kill(server, signal.SIGUSR1 if server == FIRST_PROCESS else signal.SIGKILL)


def _in_hooks(stacks: deque[bytes]) -> str:
    """The stacks of the threads that are inside a hook, or if there is none, of all."""
    threads = b"".join(list(stacks)).decode(errors="replace").replace("\r", "").rstrip().split("\n\n")
    in_hooks = [stack for stack in threads if any(caller in stack for caller in _CALLERS_OF_HOOKS)]
    return "\n\n".join(in_hooks or threads)


def _place_in(stack_text: str) -> str:
    """The author's innermost line. A recording gets shared, so this has the file's name and no path."""
    in_hook, call, _ = stack_text.partition(" in call_hook")
    if not call:
        return ""
    hooks_lines = re.findall(r'File "(.+)", line (\d+) in ', in_hook)
    libraries = (os.path.dirname(os.__file__), "site-packages", f"{os.sep}truetick{os.sep}world{os.sep}")
    own = [(path, line) for path, line in hooks_lines if not any(part in path for part in libraries)]
    if getattr(sys, "frozen", False):  # There, only the game's files have whole paths.
        own = [(path, line) for path, line in hooks_lines if os.path.isabs(path)]
    for path, line in own or hooks_lines[-1:]:
        return f"{os.path.basename(path)}:{line}"
    return ""


def _log_line(suspects: list[Slot], seconds: float, stack_text: str, style: str) -> bytes:
    who = " or ".join(f"room {slot.room!r} on tick {slot.tick}" for slot in suspects)
    message = f"{who} has hung in native code for {seconds:g} s, so the server is being ended"
    if style != "json":
        return f"truetick: error: {message}\n{stack_text}\n".encode()
    # These are imported only now, since nearly every sentinel does without them.
    import json
    from datetime import UTC, datetime

    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    line = {"time": now, "level": "error", "message": message, "traceback": stack_text}
    if len(suspects) == 1:
        line["room"] = suspects[0].room
    return f"{json.dumps(line)}\n".encode()


if __name__ == "__main__":
    main(*sys.argv[1:])
