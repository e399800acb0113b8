"""Starts and stops the sentinel: a small process that ends the server if a room hangs in native code.

Native code can keep the interpreter's lock, and then no thread of the server can run. A timer of the system's
could end the server, but it would also go off after the server was merely frozen, as by Ctrl+Z. Another
process can tell the two apart. Its program is sentinel_process.py.
"""

import ctypes
import faulthandler
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from truetick_server.hosting import sentinel_process
from truetick_server.storage.running import RunningNote

_TIMER_SECONDS_MAX = 86_400  # Windows cannot wait for just any time.


class Sentinel:
    """The server's handle on its sentinel. The watchdog makes it, and only one may be open in a process."""

    def __init__(self, note: RunningNote, limit_seconds: float, log_format: str) -> None:
        """Raises OSError if the process cannot be started."""
        if note.file is None:
            raise OSError("there is no file to share with the sentinel")
        self._limit_seconds = limit_seconds
        with ExitStack() as stack:
            # It is opened again, because whoever inherited our descriptor would hold our lock after we died.
            shared: IO[bytes] = stack.enter_context(note.path.open("r+b")) if note.path else note.file
            self._process = subprocess.Popen(
                [*_command(), str(os.getpid()), str(limit_seconds), log_format],
                stdin=subprocess.PIPE,
                stdout=shared,
                start_new_session=True,  # So that a terminal's Ctrl+C and Ctrl+Z are for the server alone.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # Likewise on Windows.
            )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR2, self._pipe)
            if os.getpid() == sentinel_process.FIRST_PROCESS:
                # Nothing inside a container can kill its first process, so that must exit by itself. The
                # handler is a function of C, and so needs no lock.
                libc = ctypes.CDLL(None)
                libc.signal(signal.SIGUSR1, libc._exit)

    def put_off(self) -> None:
        """Call it at each look. Windows has no signal to ask for the stacks, so a timer writes them there."""
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(min(self._limit_seconds, _TIMER_SECONDS_MAX), file=self._pipe)

    def close(self) -> None:
        if sys.platform == "win32":
            faulthandler.cancel_dump_traceback_later()
        else:
            faulthandler.unregister(signal.SIGUSR2)
        self._pipe.close()
        self._process.kill()
        self._process.wait()


def _command() -> list[str]:
    """What runs `sentinel_process.main`. Leaving out `site` and the rest of the engine keeps it small."""
    if not sys.executable:
        raise OSError("there is no Python to run the sentinel with")
    if hasattr(sys, "_MEIPASS"):  # PyInstaller made this program, and our hook lets it run a module.
        return [sys.executable, "-m", sentinel_process.__name__]
    if getattr(sys, "frozen", False):
        # `sys.executable` is then the whole program, which would start another server.
        raise OSError("a packaged program has no Python to run the sentinel with")
    program = (
        f"import sys; sys.path.append({str(Path(__file__).parents[2])!a}); "
        f"from {sentinel_process.__name__} import main; main(*sys.argv[1:])"
    )
    return [sys.executable, "-S", "-P", "-c", program]
