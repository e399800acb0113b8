"""Runs a connection's event loop in the background, and lends it to a program that is waiting anyway."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from truetick.protocol.client.endings import Disconnected

WAIT_SECONDS_MAX = 0.1  # At a time, so that Ctrl-C works on Windows.
_STANDBY_SECONDS = 0.05  # With no loan for this long, the thread takes the loop back.


def running_loop() -> asyncio.AbstractEventLoop | None:
    """The one that this thread is running, if any."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class NetworkThread:
    """Runs one coroutine to its end, on a loop of its own.

    Passing a message to another thread and back takes as long as a round trip to a server on this machine.
    So a program that is stepping runs the loop itself while it waits, and the thread stands by.
    """

    def __init__(self, work: Coroutine[Any, Any, None], on_end: Callable[[Exception], None]) -> None:
        """`on_end` is called on the thread, with what the coroutine raised."""
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(work)
        self._task.add_done_callback(lambda _: self._loop.stop())
        self._on_end = on_end
        self._turn = threading.Lock()  # Whoever holds it may run the loop.
        self._is_wanted = False  # Whether the program has asked for the loop since the thread last looked.
        self._is_lent = False
        self._woken = threading.Event()  # For a program that cannot borrow the loop.
        self._thread = threading.Thread(target=self._run, name="truetick-network", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        ending: Exception = Disconnected("the client is closed")
        try:
            while not self._task.done():
                with self._turn:
                    if not (self._is_wanted or self._task.done()):
                        self._loop.run_forever()
                if self._is_wanted:
                    self._is_wanted = False
                    time.sleep(_STANDBY_SECONDS)
            self._task.result()
        except Exception as error:
            ending = error
        except (asyncio.CancelledError, SystemExit):  # A handler of SIGTERM may hit a task on the lent loop.
            pass
        finally:
            with self._turn:
                self._loop.close()
            self._on_end(ending)
            self._woken.set()

    def wait(self, first: Callable[[], object]) -> None:
        """Have the loop call `first`, and return after `wake` or the end. It may also return too soon."""
        if running_loop():  # As in a notebook. A thread cannot run two.
            self._call_soon(first)
            self._woken.wait(WAIT_SECONDS_MAX)
            self._woken.clear()
            return
        self._is_wanted = True
        if not self._turn.acquire(blocking=False):
            self._call_soon(self._loop.stop)
            if not self._turn.acquire(timeout=WAIT_SECONDS_MAX):
                return
        try:
            if not (self._task.done() or self._loop.is_closed()):
                self._is_lent = True
                self._loop.call_soon(first)
                self._loop.run_forever()
                return
        finally:
            self._is_lent = False
            self._turn.release()
        self._thread.join()

    def wake(self) -> None:
        """Call it on the loop."""
        if self._is_lent:
            self._loop.stop()
        else:
            self._woken.set()

    def interrupt(self) -> None:
        """Make `wait` return soon. A signal's handler may call it."""
        self._call_soon(self.wake)

    def cancel(self) -> None:
        self._call_soon(self._task.cancel)

    def _call_soon(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(callback)

    def join(self) -> None:
        self._thread.join()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()
