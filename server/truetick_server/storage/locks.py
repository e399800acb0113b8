"""Advisory locks, which the system lets go of when a process dies."""

import errno
import os
import sys
from pathlib import Path


def try_lock(descriptor: int) -> bool:
    """False if another process has it. A file system with no locks counts as granting one."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES, errno.EDEADLK)
    return True


def mark_in_use(descriptor: int) -> None:
    """Windows needs no mark, as it will not delete an open file. Its lock would also shut readers out."""
    if sys.platform != "win32":
        try_lock(descriptor)


def delete_unless_in_use(path: Path) -> bool:
    try:
        if sys.platform != "win32":
            with path.open("rb") as file:
                if not try_lock(file.fileno()):
                    return False
        os.remove(path)
    except OSError:
        return False
    return True
