"""What a server asks of Python and of the system, so that its ticks are punctual. All may be refused."""

import contextlib
import ctypes
import gc
import os
import platform
import struct
import sys

FREED_BYTES_KEPT_MAX = 64 * 2**20
GARBAGE_OBJECTS_MAX = 20_000  # New objects between searches for cycles. A crowd's snapshot makes thousands.
SLICE_NS = 100_000
DISK_NICENESS = 5  # Where it shares a core with the ticks, it gets a quarter and not half.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_RESET_ON_FORK = 1


def tune_process(files: int) -> None:
    """Call from the thread that will run the ticks."""
    gc.set_threshold(GARBAGE_OBJECTS_MAX)
    _allow_open_files(files)
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        _keep_freed_memory(libc)
        _wake_promptly(libc)


def give_way() -> None:
    """Lower this thread's priority. Only on Linux does a thread have its own."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.nice(DISK_NICENESS)


def _keep_freed_memory(libc: ctypes.CDLL) -> None:
    """glibc gives each large freed array back to the kernel, so every tick would fault its pages in anew."""
    if mallopt := getattr(libc, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, FREED_BYTES_KEPT_MAX // 2)
        mallopt(_M_TRIM_THRESHOLD, FREED_BYTES_KEPT_MAX)


def _wake_promptly(libc: ctypes.CDLL) -> None:
    """From Linux 6.12, a thread with short slices gets the core as it wakes. Its share is the same."""
    if sys.platform == "linux" and sys.maxsize > 2**32 and os.sched_getscheduler(0) == os.SCHED_OTHER:
        wanted = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, _RESET_ON_FORK, os.nice(0), 0, SLICE_NS, 0, 0)
        if number := _SCHED_SETATTR.get(platform.machine()):
            libc.syscall(number, 0, wanted, 0)


def _allow_open_files(wanted: int) -> None:
    """Many systems start a process with a limit of 256 or 1,024, which it may raise."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
