"""Wakes the event loop at a precise time. Its own timers count whole milliseconds, and may fire early."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from truetick.timing.clocks import Clock
from truetick.timing.waiting import TimerFd, sleep_until

# On Windows a wait for an event may overshoot by 16 ms, and `time.sleep` does not. So the last stretch
# before an alarm is slept, although a sleep cannot be interrupted.
_FINAL_SLEEP_NS = 20_000_000


class Alarm(Protocol):
    """Calls back on the event loop once for each `set`, at that time or soon after.

    The ticker has one, and calls it only from the event loop's thread. It waits for the callback before it
    sets the alarm again. The callback must end by calling `set` or `close`, and none comes after `close`.
    """

    name: str  # `/stats` shows which kind is in use.

    def set(self, at_ns: int) -> None: ...
    def close(self) -> None: ...


class TimerFdAlarm:
    """The `Alarm` for Linux: a kernel timer, which the event loop watches as it does a socket.

    Once the timer has fired, its descriptor stays readable until the next `set` or `close`. A callback that
    called neither would be called again and again.
    """

    name = "timerfd"

    def __init__(self, clock: Clock, callback: Callable[[], None]) -> None:
        self._clock = clock
        self._timer = TimerFd()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._timer.fd, callback)

    def set(self, at_ns: int) -> None:
        self._timer.arm(at_ns - self._clock.now_ns())

    def close(self) -> None:
        self._loop.remove_reader(self._timer.fd)
        self._timer.close()


class ThreadAlarm:
    """The `Alarm` for any system: a thread sleeps, while the event loop goes on serving sockets."""

    name = "thread"

    def __init__(self, clock: Clock, callback: Callable[[], None]) -> None:
        self._clock = clock
        self._callback = callback
        self._loop = asyncio.get_running_loop()
        self._at_ns = 0
        self._armed = threading.Semaphore(0)  # Released once by each `set`, and by `close`.
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="truetick-alarm", daemon=True)
        self._thread.start()

    def set(self, at_ns: int) -> None:
        self._at_ns = at_ns
        self._armed.release()

    def close(self) -> None:
        self._closed.set()
        self._armed.release()
        self._thread.join()

    def _run(self) -> None:
        while True:
            self._armed.acquire()
            wait_ns = max(0, self._at_ns - _FINAL_SLEEP_NS - self._clock.now_ns())
            if self._closed.wait(wait_ns / 1e9):
                return
            sleep_until(self._clock, self._at_ns)
            self._loop.call_soon_threadsafe(self._ring)

    def _ring(self) -> None:
        # The alarm may have been closed while this call was waiting for its turn on the event loop.
        if not self._closed.is_set():
            self._callback()


def make_alarm(clock: Clock, callback: Callable[[], None], *, portable: bool = False) -> Alarm:
    """The most precise alarm that this system has, or with `portable` the one that every system has."""
    if not portable:
        with suppress(OSError):
            return TimerFdAlarm(clock, callback)
    return ThreadAlarm(clock, callback)
