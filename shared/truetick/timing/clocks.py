"""The machine's clocks. Everything else in the core is told the time."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from truetick.errors import TruetickError

log = logging.getLogger("truetick")

FINE_NS = 1000  # A clock that steps by more than this is worth a warning.


@dataclass(frozen=True)
class Clock:
    name: str
    now_ns: Callable[[], int]
    resolution_ns: float
    monotonic: bool = True


def utc_now() -> str:
    """The date and time, in ISO 8601."""
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())


def clock_sources() -> list[Clock]:
    """In order of preference, where resolutions tie."""

    def system(name: Literal["perf_counter", "monotonic"], read: Callable[[], int]) -> Clock:
        info = time.get_clock_info(name)
        return Clock(name, read, info.resolution * 1e9, info.monotonic)

    return [
        system("perf_counter", time.perf_counter_ns),
        system("monotonic", time.monotonic_ns),
        # As a millisecond tick counter is.
        Clock("coarse", lambda: time.monotonic_ns() // 10**6 * 10**6, 1e6),
    ]


def named_clock(name: str | None = None) -> Clock:
    """The source that the user chose, or else the best."""
    return choose_clock([clock for clock in clock_sources() if name in (None, clock.name)])


def choose_clock(sources: Sequence[Clock]) -> Clock:
    """The finest clock that never goes back."""
    usable = [clock for clock in sources if clock.monotonic]
    if not usable:
        raise TruetickError("this machine has no monotonic clock")
    clock = min(usable, key=lambda source: source.resolution_ns)
    if clock.resolution_ns > FINE_NS:
        log.warning(
            "falling back to the clock %s, which steps by %.3g ms, so timing will be uneven",
            clock.name,
            clock.resolution_ns / 1e6,
        )
    return clock
