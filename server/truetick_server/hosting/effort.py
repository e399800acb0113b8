"""Counts how long a thread has really had, leaving out the time that it was frozen or denied a core.

The sentinel's process imports this module, so it imports nothing but the standard library.
"""

import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

LOOK_SECONDS_MAX = 0.1
_LOOK_SECONDS_MIN = 0.005
_LOOKS_PER_LIMIT = 10
_CLOCK_TICKS_PER_SECOND = 100  # The unit of time in /proc.
_BUSY_SHARE = 0.25  # Of a stretch of time. Threads that have computed for more than this were busy in it.
_CROWDED_OUT_SHARE = 0.1  # Of a wait beside busy threads. It counts a little, so that a real hang still ends.
RUNNABLE = "R"
_STOPPED = ("T", "t")  # By a signal, or by a debugger such as gdb.


def look_seconds(limit_seconds: float) -> float:
    """How often to look at a hook that has that limit."""
    return max(_LOOK_SECONDS_MIN, min(LOOK_SECONDS_MAX, limit_seconds / _LOOKS_PER_LIMIT))


class Reading(NamedTuple):
    """How a thread stands at one moment."""

    clock_seconds: float
    cpu_seconds: float
    state: str  # The system's letter for it, or empty if the system does not say.


def read_thread(process: int, native_thread: int) -> Reading:
    """Only Linux tells of a single thread. Elsewhere the whole process stands in for it."""
    if sys.platform == "linux":
        with suppress(OSError):
            return _read_stat(f"/proc/{process}/task/{native_thread}/stat")
    return read_process(process)


def read_process(process: int) -> Reading:
    """All of its threads as one, which is runnable if any is: the others may be waiting for that one."""
    if sys.platform == "linux":
        with suppress(OSError):
            whole = _read_stat(f"/proc/{process}/stat")
            for thread in os.listdir(f"/proc/{process}/task"):
                if _read_stat(f"/proc/{process}/task/{thread}/stat").state == RUNNABLE:
                    return whole._replace(state=RUNNABLE)
            return whole
    if process == os.getpid():
        return Reading(time.monotonic(), time.process_time(), "")
    if sys.platform != "win32":
        import subprocess  # Only here, so that a sentinel on Linux is smaller.

        with suppress(OSError):
            listed = subprocess.run(["ps", "-o", "state=", "-p", str(process)], capture_output=True)
            if listed.stdout.strip().startswith(b"T"):
                return Reading(time.monotonic(), 0, "T")
    return Reading(time.monotonic(), 0, "")


def _read_stat(path: str) -> Reading:
    with open(path, "rb") as file:
        # The thread's name comes first, in brackets, and may hold spaces.
        values = file.read().rpartition(b")")[2].split()
    user_and_system = int(values[11]) + int(values[12])
    return Reading(time.monotonic(), user_and_system / _CLOCK_TICKS_PER_SECOND, values[0].decode())


class Effort:
    """Adds up the time that one thread has had, from readings that are taken `look_seconds` apart.

    A thread that wants a core is charged only for the time that it got one, and a thread that waits for
    something else is charged by the clock. A reading that comes late shows that whoever takes it was held up
    too, so that stretch counts for little. No single stretch can use up the limit.
    """

    def __init__(self, limit_seconds: float, first: Reading) -> None:
        self.seconds = 0.0
        self._last = first
        self._waiting_seconds_max = 2 * look_seconds(limit_seconds)
        # While a virtual machine is paused, its system may think that the thread is running.
        self._cpu_seconds_max = limit_seconds / 2

    def add(self, reading: Reading, process_cpu_seconds: float = 0) -> None:
        """`process_cpu_seconds` is how long all threads have computed since the last reading.

        Give it if another thread may keep the interpreter to itself, which this one then has to wait for.
        """
        last = self._last
        self._last = reading
        if reading.state in _STOPPED:
            return
        passed = reading.clock_seconds - last.clock_seconds
        cpu_seconds = reading.cpu_seconds - last.cpu_seconds
        charge = min(cpu_seconds, passed, self._cpu_seconds_max)
        if reading.state != RUNNABLE:
            waited = min(passed, self._waiting_seconds_max)
            if is_crowded_out(cpu_seconds, process_cpu_seconds, passed):
                waited *= _CROWDED_OUT_SHARE
            charge = max(charge, waited)
        self.seconds += charge


def is_crowded_out(cpu_seconds: float, process_cpu_seconds: float, seconds: float) -> bool:
    """Whether a thread had little of a stretch of time in which the process's other threads were busy."""
    others_seconds = process_cpu_seconds - cpu_seconds
    return others_seconds > _BUSY_SHARE * seconds and cpu_seconds < _BUSY_SHARE * others_seconds
