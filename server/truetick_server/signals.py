"""How a server process is told to stop, even while the game's code has hung it."""

import asyncio
import contextlib
import math
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from types import FrameType

from truetick.errors import Stuck
from truetick.loading.rules import import_file
from truetick.simulation.hooks import run_hook
from truetick.simulation.sight import Sight
from truetick_server.console import on_console_closing, wait_for_end_of_stdin

STUCK_SECONDS_MAX = 3  # Without a tick, after being told to stop. Over: the game's code is broken into.
SIGNAL_ECHO_SECONDS = 0.5  # Signals within this count as one. `timeout`, for one, sends two.
_CALLERS_OF_THE_GAME = (run_hook.__code__, Sight.of.__code__, import_file.__code__)


class StopSignals:
    """Sets `asked` on SIGINT or SIGTERM, so that the server stops in order, between two ticks.

    Windows has no SIGTERM from outside. There, Ctrl-Break and closing the console's window do the same.

    A hook that never returns would keep it from ever doing so. A second signal therefore raises `Stuck` into
    the game's code, and if ticks have stopped, a thread sends that signal itself.
    """

    def __init__(self, count_ticks: Callable[[], int], *, stop_with_stdin: bool) -> None:
        self.asked = asyncio.Event()
        self.last_input = ""  # What the parent wrote before it closed our input: see protocol/parent.py.
        self._loop = asyncio.get_running_loop()
        self._count_ticks = count_ticks
        self._first_asked_at = math.inf
        # One signal's handler can break into another's, so it may take no lock, as a threading.Event would.
        self._requests = SimpleQueue[None]()
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        if sys.platform == "win32":
            signal.signal(signal.SIGBREAK, self._on_signal)
        on_console_closing(self._ask)
        threading.Thread(target=self._insist_when_stuck, daemon=True).start()
        if stop_with_stdin:
            threading.Thread(target=self._ask_at_end_of_stdin, daemon=True).start()

    def _ask(self) -> None:
        self._first_asked_at = min(self._first_asked_at, time.monotonic())
        self._requests.put(None)
        with contextlib.suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self.asked.set)

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        insists = time.monotonic() - self._first_asked_at > SIGNAL_ECHO_SECONDS
        if insists and _is_in_the_game(frame):
            raise Stuck("the server was told to stop, and this hook did not return")
        self._ask()

    def _insist_when_stuck(self) -> None:
        """A node that is handing its rooms on takes a while to stop too, but it ticks meanwhile."""
        self._requests.get()
        while True:
            ticks_before = self._count_ticks()
            time.sleep(STUCK_SECONDS_MAX)
            if self._count_ticks() == ticks_before:
                break
        signal.raise_signal(signal.SIGINT)

    def _ask_at_end_of_stdin(self) -> None:
        self.last_input = wait_for_end_of_stdin()
        self._ask()


def _is_in_the_game(frame: FrameType | None) -> bool:
    return any(caller.f_code in _CALLERS_OF_THE_GAME for caller, _ in traceback.walk_stack(frame))
