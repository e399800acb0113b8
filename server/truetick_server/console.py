"""Hears that whoever started the server has gone: its standard input has closed, or its console window."""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Callable

_READ_BYTES = 4096
_PEEK_SECONDS = 0.05
_CLOSE_EVENT = 2
_SHUTDOWN_EVENT = 6
_GRACE_SECONDS = 20  # The longest that Windows lets a handler take. For a closed window it allows 5.
_handlers: list[object] = []  # Windows holds only their addresses, so they must never be freed.


def wait_for_end_of_stdin() -> str:
    """Return the last thing that was written there. Call it in a thread of its own."""
    last = b""
    with contextlib.suppress(OSError):  # A broken pipe, or no input at all.
        while True:
            _wait_until_readable()
            data = os.read(0, _READ_BYTES)
            if not data:
                break
            last = data
    return last.decode(errors="replace").strip()


def _wait_until_readable() -> None:
    """On Windows, a read that waits on a pipe holds up every other use of it.

    Some DLLs, such as scipy's, ask about standard input as they load, so importing one would never end.
    """
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        # For a pipe that has closed, and for what is no pipe, this raises. The read then knows what to do.
        with contextlib.suppress(OSError):
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                time.sleep(_PEEK_SECONDS)


def on_console_closing(stop: Callable[[], None]) -> None:
    """Have Windows call `stop`, in a new thread, when the console's window is closed or the machine stops."""
    if sys.platform == "win32":

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)  # type: ignore[untyped-decorator]
        def handle(event: int) -> bool:
            if event not in (_CLOSE_EVENT, _SHUTDOWN_EVENT):
                return False
            stop()
            time.sleep(_GRACE_SECONDS)  # Windows ends the process as soon as this returns.
            return True

        _handlers.append(handle)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handle, True)
