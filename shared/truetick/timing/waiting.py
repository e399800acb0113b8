"""Waiting until a deadline, more precisely than a sleep or an event loop's timer can."""

import ctypes
import os
import sys
import time
from collections.abc import Callable

from truetick.timing.clocks import FINE_NS, Clock

SPIN_NS_MIN, SPIN_NS_MAX = 100_000, 1_500_000
SPIN_SHARE_MAX = 0.05  # Of a core.


class SpinMargin:
    """How long before each deadline to wake, and spin for the rest. It follows how late wake-ups are."""

    def __init__(self, period_ns: float, clock: Clock) -> None:
        # Spinning on a coarse clock would last until its next step, however near the deadline is.
        self._most_ns = min(SPIN_NS_MAX, int(period_ns * SPIN_SHARE_MAX)) * (clock.resolution_ns <= FINE_NS)
        self.ns = min(self._most_ns, 2 * SPIN_NS_MIN)

    def woke(self, late_ns: int) -> None:
        """It settles where one wake-up in a hundred is later, of those that any margin could cover."""
        wanted_ns = self.ns * 11 // 10 if self.ns < late_ns <= self._most_ns else self.ns * 999 // 1000
        self.ns = min(self._most_ns, max(SPIN_NS_MIN, wanted_ns))


def spin_until(clock: Clock, deadline_ns: int) -> int:
    now_ns = clock.now_ns
    while (now := now_ns()) < deadline_ns:
        pass
    return now


def sleep_until(clock: Clock, deadline_ns: int, margin: SpinMargin | None = None) -> int:
    """Block this thread, and return the time on waking."""
    wake_ns = deadline_ns - (margin.ns if margin else 0)
    while (left_ns := wake_ns - clock.now_ns()) > 0:
        time.sleep(left_ns / 1e9)
        if margin:
            margin.woke(clock.now_ns() - wake_ns)
    return spin_until(clock, deadline_ns)


class TimerFd:
    """Linux's timer as a file descriptor, which an event loop can wait on to the microsecond."""

    fd: int
    _settime: Callable[..., int]
    _spec: "ctypes.Array[ctypes.c_long]"

    def __init__(self) -> None:
        """Raises OSError where there is no such thing."""
        if sys.platform != "linux":
            raise OSError("timerfd is Linux's alone")
        libc = ctypes.CDLL(None, use_errno=True)  # os.timerfd_create needs Python 3.13.
        self._settime = libc.timerfd_settime
        self._spec = (ctypes.c_long * 4)()  # An interval, which stays zero, then the delay.
        self.fd = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), "timerfd_create failed")

    def arm(self, delay_ns: int | None) -> None:
        """Become readable after the delay, or never. Until then it is not, so there is no need to read."""
        self._spec[2], self._spec[3] = (0, 0) if delay_ns is None else divmod(max(1, delay_ns), 10**9)
        if self._settime(self.fd, 0, self._spec, None):
            raise OSError(ctypes.get_errno(), "timerfd_settime failed")

    def close(self) -> None:
        os.close(self.fd)
