"""Counts how long a thread has really had, leaving out the time that it was frozen or denied a core.

The sentinel's process imports this module, so it imports nothing but the standard library.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

LOOK_SECONDS_MAX = 0.1
_LOOK_SECONDS_MIN = 0.005
_LOOKS_PER_LIMIT = 10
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
    now = time.monotonic()
    if sys.platform == "linux":
        with suppress(OSError), open(f"/proc/{process}/task/{native_thread}/stat", "rb") as file:
            # The thread's name comes first, in brackets, and may hold spaces.
            values = file.read().rpartition(b")")[2].split()
            user_and_system = int(values[11]) + int(values[12])
            return Reading(now, user_and_system / os.sysconf("SC_CLK_TCK"), values[0].decode())
    if process == os.getpid():
        return Reading(now, time.process_time(), "")
    if sys.platform != "win32":
        with suppress(OSError):
            listed = subprocess.run(
                ["ps", "-o", "state=", "-p", str(process)], capture_output=True, check=False
            )
            if listed.stdout.strip().startswith(b"T"):
                return Reading(now, 0, "T")
    return Reading(now, 0, "")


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

    def add(self, reading: Reading) -> None:
        last = self._last
        self._last = reading
        if reading.state in _STOPPED:
            return
        charge = min(reading.cpu_seconds - last.cpu_seconds, self._cpu_seconds_max)
        if reading.state != RUNNABLE:
            charge = max(charge, min(reading.clock_seconds - last.clock_seconds, self._waiting_seconds_max))
        self.seconds += charge
