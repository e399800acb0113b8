"""Ends the process even if the service has left a thread that never returns."""

import os
import sys
import threading
import time
import traceback
from contextlib import suppress

LINGER_SECONDS_MAX = 1.0  # For the service's threads, once all else is done.


def exit_without_waiting(status: int) -> None:
    """Python waits for threads as it exits, even for those of `asyncio.to_thread`. Put a limit on that."""

    def watch() -> None:
        time.sleep(LINGER_SECONDS_MAX)
        while not _is_waiting_for_threads():
            time.sleep(LINGER_SECONDS_MAX)
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)

    threading.Thread(target=watch, name="truetick-exit", daemon=True).start()


def _is_waiting_for_threads() -> bool:
    """Whether the program has run to its end, so that the main thread's outermost call is Python's own."""
    top = sys._current_frames().get(threading.main_thread().ident or 0)
    if top is None:
        return False
    frames = [frame for frame, _ in traceback.walk_stack(top)]
    return frames[-1].f_globals is vars(threading)
