"""Waits until a deadline, more precisely than a sleep or an event loop's timer can.

The operating system wakes a sleeper a little late, by an amount that varies. So we ask to be woken a little
early, and then spin: read the clock in a tight loop until the deadline comes.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable

from truetick.timing.clocks import FINE_NS, Clock

SPIN_NS_MIN = 100_000
SPIN_NS_MAX = 1_500_000
SPIN_SHARE_MAX = 0.05  # Spinning keeps a core busy, so it may take only this share of the time.

# The places of the delay in Linux's `struct itimerspec`. Before it comes a repeat interval, which stays zero.
_DELAY_SECONDS = 2
_DELAY_NANOSECONDS = 3


class SpinMargin:
    """How long before each deadline to wake, as `ns`. Whoever sleeps reports each wake-up to `woke`.

    The margin follows how late this machine's wake-ups are, so a punctual machine spins very little.
    """

    def __init__(self, period_ns: float, clock: Clock) -> None:
        """`period_ns` is the usual time from one deadline to the next."""
        self._ns_max = min(SPIN_NS_MAX, int(period_ns * SPIN_SHARE_MAX))
        if clock.resolution_ns > FINE_NS:
            # Spinning on a coarse clock would last until its next step, however near the deadline is.
            self._ns_max = 0
        self.ns = min(self._ns_max, 2 * SPIN_NS_MIN)

    def woke(self, late_ns: int) -> None:
        """Adjust the margin, given how long after the time that was asked for the wake-up came.

        A wake-up that overshoots the margin adds a tenth to it, and any other takes off a thousandth. So it
        settles where one wake-up in a hundred overshoots. One that no margin could cover does not add to it.
        """
        wanted_ns = self.ns * 999 // 1000
        if self.ns < late_ns <= self._ns_max:
            wanted_ns = self.ns * 11 // 10
        self.ns = min(self._ns_max, max(SPIN_NS_MIN, wanted_ns))


def spin_until(clock: Clock, deadline_ns: int) -> int:
    """Keep reading the clock until the deadline, and return the last reading."""
    read_clock = clock.now_ns
    now_ns = read_clock()
    while now_ns < deadline_ns:
        now_ns = read_clock()
    return now_ns


def sleep_until(clock: Clock, deadline_ns: int, margin: SpinMargin | None = None) -> int:
    """Block this thread until the deadline, spinning for the last `margin` of it. Return the time then."""
    wake_ns = deadline_ns
    if margin is not None:
        wake_ns -= margin.ns
    while True:
        left_ns = wake_ns - clock.now_ns()
        if left_ns <= 0:
            return spin_until(clock, deadline_ns)
        time.sleep(left_ns / 1e9)
        if margin is not None:
            margin.woke(clock.now_ns() - wake_ns)


class TimerFd:
    """Linux's timer as a file descriptor, which an event loop can wait on to the microsecond.

    An event loop's own timers are good only to about a millisecond. Have the loop watch `fd` for reading,
    and call `arm` for each deadline.
    """

    fd: int
    _settime: Callable[..., int]
    _itimerspec: "ctypes.Array[ctypes.c_long]"

    def __init__(self) -> None:
        """Create the timer. Raises OSError on a system that has no such thing."""
        if sys.platform != "linux":
            raise OSError("timerfd is Linux's alone")
        libc = ctypes.CDLL(None, use_errno=True)  # os.timerfd_create needs Python 3.13.
        self._settime = libc.timerfd_settime
        self._itimerspec = (ctypes.c_long * 4)()
        self.fd = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), "timerfd_create failed")

    def arm(self, delay_ns: int | None) -> None:
        """Make `fd` readable after the delay, or never if it is None.

        Arming also clears the last expiry, so there is never a need to read from `fd`.
        """
        # To Linux a delay of zero means never, so a real delay is made at least one nanosecond.
        total_ns = 0 if delay_ns is None else max(1, delay_ns)
        spec = self._itimerspec
        spec[_DELAY_SECONDS], spec[_DELAY_NANOSECONDS] = divmod(total_ns, 10**9)
        if self._settime(self.fd, 0, spec, None):
            raise OSError(ctypes.get_errno(), "timerfd_settime failed")

    def close(self) -> None:
        os.close(self.fd)
