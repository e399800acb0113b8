"""How punctual and how costly the recent ticks were."""

from array import array

import numpy as np

from truetick.world.fields import Column

TICKS_KEPT = 8192


class TickStats:
    def __init__(self) -> None:
        self.ticks = 0
        self._late_ns = array("q", bytes(8 * TICKS_KEPT))
        self._cost_ns = array("q", bytes(8 * TICKS_KEPT))

    def add(self, late_ns: int, cost_ns: int) -> None:
        self._late_ns[self.ticks % TICKS_KEPT] = late_ns
        self._cost_ns[self.ticks % TICKS_KEPT] = cost_ns
        self.ticks += 1

    def report(self, last: int = TICKS_KEPT) -> dict[str, dict[str, float]]:
        """Microseconds, over that many of the latest ticks."""
        recent = np.arange(self.ticks - min(self.ticks, last, TICKS_KEPT), self.ticks) % TICKS_KEPT
        late_ns = np.frombuffer(self._late_ns, np.int64)[recent]
        return {
            "lateness_us": _spread(late_ns),
            "interval_error_us": _spread(np.abs(np.diff(late_ns))),
            "tick_cost_us": _spread(np.frombuffer(self._cost_ns, np.int64)[recent]),
        }


def _spread(values_ns: Column) -> dict[str, float]:
    ordered = np.sort(values_ns) if len(values_ns) else np.zeros(1)
    places = {"median": len(ordered) // 2, "p99": len(ordered) * 99 // 100, "max": -1}
    return {name: round(ordered[place].item() / 1000, 1) for name, place in places.items()}
