"""File locks, by which servers keep out of each other's way. Any thread may call these.

The system releases a lock when its file is closed or its process dies, so a `kill -9` leaves none behind.
"""

import errno
import os
import sys
from pathlib import Path

_ALREADY_LOCKED = (errno.EAGAIN, errno.EACCES, errno.EDEADLK)  # Systems differ in which they report.


def try_lock(descriptor: int) -> bool:
    """Lock an open file without waiting, and return False if somebody else has locked it.

    On a file system that has no locks this returns True, so that a server can still record there.
    """
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _ALREADY_LOCKED
    return True


def is_locked(descriptor: int) -> bool:
    """Whether somebody holds the lock of `try_lock`. Several may ask at once. Close the file afterwards."""
    if sys.platform == "win32":  # It has no shared locks.
        return not try_lock(descriptor)
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno in _ALREADY_LOCKED
    return False


def mark_in_use(descriptor: int) -> None:
    """Protect a file from `delete_unless_in_use` until it is closed.

    Windows never deletes an open file, so it needs no lock. There, a lock would also shut out readers.
    """
    if sys.platform != "win32":
        try_lock(descriptor)


def delete_unless_in_use(path: Path) -> bool:
    """Delete a file unless a server is writing it, and return whether it was deleted."""
    try:
        if sys.platform != "win32":
            with path.open("rb") as file:
                if not try_lock(file.fileno()):
                    return False
        os.remove(path)
    except OSError:
        return False
    return True
