"""Wakes the event loop at a precise time. Its own timers count whole milliseconds, and may fire early."""

import asyncio
import threading
from collections.abc import Callable
from typing import Protocol

from truetick.timing.clocks import Clock
from truetick.timing.waiting import TimerFd, sleep_until

_COARSE_NS = 20_000_000  # A wait on a lock may overshoot by 16 ms on Windows. `time.sleep` does not.


class Alarm(Protocol):
    """Calls back once for each `set`, at that time or soon after."""

    name: str

    def set(self, at_ns: int) -> None: ...
    def close(self) -> None: ...


class TimerFdAlarm:
    name = "timerfd"

    def __init__(self, clock: Clock, callback: Callable[[], None]) -> None:
        """The callback must end by calling `set` or `close`, either of which clears the descriptor."""
        self._clock, self._timer = clock, TimerFd()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._timer.fd, callback)

    def set(self, at_ns: int) -> None:
        self._timer.arm(at_ns - self._clock.now_ns())

    def close(self) -> None:
        self._loop.remove_reader(self._timer.fd)
        self._timer.close()


class ThreadAlarm:
    """The portable one: a thread sleeps, and the loop goes on serving sockets meanwhile."""

    name = "thread"

    def __init__(self, clock: Clock, callback: Callable[[], None]) -> None:
        self._clock, self._callback = clock, callback
        self._loop = asyncio.get_running_loop()
        self._at_ns = 0
        self._armed, self._closed = threading.Semaphore(0), threading.Event()
        self._thread = threading.Thread(target=self._run, name="truetick-alarm", daemon=True)
        self._thread.start()

    def set(self, at_ns: int) -> None:
        self._at_ns = at_ns
        self._armed.release()

    def _run(self) -> None:
        while self._armed.acquire():
            if self._closed.wait(max(0, self._at_ns - _COARSE_NS - self._clock.now_ns()) / 1e9):
                return
            sleep_until(self._clock, self._at_ns)
            self._loop.call_soon_threadsafe(self._ring)

    def _ring(self) -> None:
        if not self._closed.is_set():
            self._callback()

    def close(self) -> None:
        self._closed.set()
        self._armed.release()
        self._thread.join()


def make_alarm(clock: Clock, callback: Callable[[], None], *, portable: bool = False) -> Alarm:
    if not portable:
        try:
            return TimerFdAlarm(clock, callback)
        except OSError:
            pass
    return ThreadAlarm(clock, callback)
