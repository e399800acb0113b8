"""The machine's clocks. Everything else in the core is told the time."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from truetick.errors import TruetickError

log = logging.getLogger("truetick")

FINE_NS = 1000  # A clock that steps by more than this is coarse, and worth a warning.
_MILLISECOND_NS = 1_000_000


@dataclass(frozen=True)
class Clock:
    """A source of time in nanoseconds. Only the difference between two of its readings means anything.

    Whatever needs the time is handed one of these, so a test can hand it a clock that the test controls.
    """

    name: str
    now_ns: Callable[[], int]
    resolution_ns: float  # The smallest step that it takes.
    monotonic: bool = True  # Whether it is sure never to go back.


def utc_now() -> str:
    """Return the date and time, in ISO 8601."""
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())


def clock_sources() -> list[Clock]:
    """Return the clocks to choose from. Where two are equally fine, the earlier is preferred."""
    return [
        _system_clock("perf_counter", time.perf_counter_ns),
        _system_clock("monotonic", time.monotonic_ns),
        Clock("coarse", _whole_milliseconds_ns, float(_MILLISECOND_NS)),
    ]


def _system_clock(name: Literal["perf_counter", "monotonic"], now_ns: Callable[[], int]) -> Clock:
    info = time.get_clock_info(name)
    return Clock(name, now_ns, info.resolution * 1e9, info.monotonic)


def _whole_milliseconds_ns() -> int:
    """Imitate a machine whose only clock counts milliseconds, so that such timing can be tried anywhere."""
    return time.monotonic_ns() // _MILLISECOND_NS * _MILLISECOND_NS


def named_clock(name: str | None = None) -> Clock:
    """Return the clock with that name, which the user chose, or else the best."""
    sources = clock_sources()
    if name is not None:
        sources = [clock for clock in sources if clock.name == name]
    return choose_clock(sources)


def choose_clock(sources: Sequence[Clock]) -> Clock:
    """Return the finest clock that never goes back, with a warning if even that one is coarse."""
    usable = [clock for clock in sources if clock.monotonic]
    if not usable:
        raise TruetickError("this machine has no monotonic clock")
    clock = min(usable, key=lambda source: source.resolution_ns)
    if clock.resolution_ns > FINE_NS:
        log.warning(
            "falling back to the clock %s, which steps by %.3g ms, so timing will be uneven",
            clock.name,
            clock.resolution_ns / _MILLISECOND_NS,
        )
    return clock
