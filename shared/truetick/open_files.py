"""The system's limit on how many files a process may have open, which counts sockets too."""

import contextlib
import sys


def allow_open_files(wanted: int) -> int:
    """Raise the limit, which often starts at only 256 or 1,024. Return how many of those wanted it allows."""
    if sys.platform == "win32":
        return wanted
    import resource

    # A process may raise its soft limit as far as its hard one. A negative limit means that there is none.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < 0 or soft >= wanted:
        return wanted
    asked = wanted if hard < 0 else min(wanted, hard)
    while asked > soft:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (asked, hard))
            return asked
        asked //= 2  # macOS has a ceiling of its own, below the hard limit that it reports.
    return soft
