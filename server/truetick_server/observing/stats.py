"""How punctual and how costly the recent ticks were."""

from array import array

import numpy as np

from truetick.world.fields import Column

TICKS_KEPT = 8192


class TickStats:
    """Remembers, for the latest `TICKS_KEPT` ticks, how late each began and how long it took.

    The event loop's thread adds every tick, and asks for a report for `/stats`. The values go round two
    rings of fixed size, where the newest overwrites the oldest, so the memory used never grows.
    """

    __slots__ = (
        "_cost_ns",
        "_late_ns",
        "ticks",
    )

    def __init__(self) -> None:
        self.ticks = 0  # How many have ever been added.
        # An `array` sets one item faster than numpy does, and numpy can read it without a copy.
        self._late_ns = array("q", [0]) * TICKS_KEPT
        self._cost_ns = array("q", [0]) * TICKS_KEPT

    def add(self, late_ns: int, cost_ns: int) -> None:
        place = self.ticks % TICKS_KEPT
        self._late_ns[place] = late_ns
        self._cost_ns[place] = cost_ns
        self.ticks += 1

    def latest(self, count: int) -> tuple[Column, Column]:
        """The lateness and the cost of that many of the latest ticks, if so many are kept."""
        count = min(self.ticks, count, TICKS_KEPT)
        places = np.arange(self.ticks - count, self.ticks) % TICKS_KEPT
        return np.frombuffer(self._late_ns, np.int64)[places], np.frombuffer(self._cost_ns, np.int64)[places]

    def report(self, last: int = TICKS_KEPT) -> dict[str, dict[str, float]]:
        """Summarise that many of the latest ticks, in microseconds."""
        late_ns, cost_ns = self.latest(last)
        # Deadlines are evenly spaced, so the gap between two ticks is wrong by the change in their lateness.
        interval_error_ns = np.abs(np.diff(late_ns))
        return {
            "lateness_us": _spread_us(late_ns),
            "interval_error_us": _spread_us(interval_error_ns),
            "tick_cost_us": _spread_us(cost_ns),
        }


def _spread_us(values_ns: Column) -> dict[str, float]:
    """The median, 99th percentile and maximum in microseconds, or zeros if there are no values."""
    count = len(values_ns)
    if count == 0:
        return {"median": 0.0, "p99": 0.0, "max": 0.0}
    ordered_ns = np.sort(values_ns)
    places = {"median": count // 2, "p99": count * 99 // 100, "max": count - 1}
    return {name: round(ordered_ns[place].item() / 1000, 1) for name, place in places.items()}
