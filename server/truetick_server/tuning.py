"""What a server asks of Python and of the system, so that its ticks are punctual.

The system may refuse any of these requests, and the server then runs without it.
"""

import contextlib
import ctypes
import gc
import os
import platform
import struct
import sys

FREED_BYTES_KEPT_MAX = 64 * 2**20  # Over: the allocator gives freed memory back to the kernel.
# How many new objects start a search for reference cycles. One snapshot for a crowd makes thousands.
GARBAGE_OBJECTS_MAX = 20_000
SLICE_NS = 100_000  # The time slice that the ticks' thread asks the scheduler for.
# On a core that it shares with the ticks, the disk's writer thread then gets a quarter rather than half.
DISK_NICENESS = 5

# Parameters of glibc's `mallopt`.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

# Python has no wrapper for Linux's `sched_setattr`, so it is called by its number on each architecture.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_SCHED_FLAG_RESET_ON_FORK = 1
_THIS_THREAD = 0
_NO_FLAGS = 0


def tune_process() -> None:
    """Prepare to run ticks. Call it from the thread that will tick."""
    gc.set_threshold(GARBAGE_OBJECTS_MAX)
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        _keep_freed_memory(libc)
        _wake_promptly(libc)


def lower_thread_priority() -> None:
    """Lower the calling thread's priority. Only Linux does so without lowering the whole process's."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(DISK_NICENESS)


def _keep_freed_memory(libc: ctypes.CDLL) -> None:
    """Make the allocator reuse large blocks.

    By default glibc gives each large array back to the kernel as it is freed, so every tick would pay for
    the page faults of getting that memory again.
    """
    mallopt = getattr(libc, "mallopt", None)
    if mallopt is not None:  # Some C libraries have none.
        mallopt(_M_MMAP_THRESHOLD, FREED_BYTES_KEPT_MAX // 2)
        mallopt(_M_TRIM_THRESHOLD, FREED_BYTES_KEPT_MAX)


def _wake_promptly(libc: ctypes.CDLL) -> None:
    """Ask for short time slices.

    From Linux 6.12, a thread that has them gets the core as soon as it wakes. Its share of the core is the
    same as before.
    """
    if sys.platform != "linux":
        return
    is_64_bit = sys.maxsize > 2**32
    call_number = _SCHED_SETATTR.get(platform.machine())
    if not is_64_bit or call_number is None:
        return
    if os.sched_getscheduler(_THIS_THREAD) != os.SCHED_OTHER:
        return  # Whoever started the server chose another policy, which is left alone.
    attributes = _SCHED_ATTR.pack(
        _SCHED_ATTR.size,
        os.SCHED_OTHER,
        _SCHED_FLAG_RESET_ON_FORK,
        os.nice(0),  # The niceness stays as it is.
        0,  # The priority, which this policy does not use.
        SLICE_NS,
        0,  # The deadline, likewise.
        0,  # The period, likewise.
    )
    libc.syscall(call_number, _THIS_THREAD, attributes, _NO_FLAGS)
