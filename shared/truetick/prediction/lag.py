"""Measures how late messages can be, in one direction.

A sample is an arrival time less a send time. The two come from different clocks, so only differences between
samples mean anything, and nothing assumes that both directions are alike.
"""

from collections import deque
from dataclasses import dataclass

STALL_SECONDS = 0.1  # A sample this far above the bound is a stall, which no buffer should grow to cover.
_BURST_SECONDS = 0.1  # A message that comes this soon after a stall was held up by it too.
_ROUTE_CHANGE_SECONDS = 0.5  # When every sample is far from the bound for this long, the route has changed.
_ROUTE_SPREAD_SECONDS = 0.2  # Samples of one route are within this of each other.
_UNCERTAINTY_SECONDS_MAX = 0.03
_SAMPLES_PER_OUTLIER = 50
_SAMPLES_FOR_FIRST_OUTLIER = 3


@dataclass
class _Stall:
    """An unbroken series of samples that are far above the bound, and much like each other."""

    first_lag: float
    first_seen: float
    last_seen: float


class LagMeter:
    """Keeps a bound on lag: the time within which nearly every recent message has arrived.

    The timeline has one for snapshots, to choose the interpolation delay. The uplink has one for inputs, to
    choose how early to send them. The bound covers jitter, which is the everyday variation in lag. It leaves
    out stalls, or one hiccup would delay the game for seconds. If lag changes for good, as on a new route
    through the network, the meter starts again.
    """

    def __init__(self, samples_max: int) -> None:
        self.bound = 0.0  # In seconds. All recent samples are within it, but for about one in fifty.
        self.usual = 0.0  # The middle one of the recent samples.
        self.spread = 0.0  # From the least sample to the bound.
        self.samples: deque[float] = deque(maxlen=samples_max)
        self._stall: _Stall | None = None
        self._near_bound_at = 0.0  # When a sample last came near the bound.

    @property
    def uncertainty(self) -> float:
        """Seconds to add to the bound. The fewer the samples, the likelier that the worst is yet to come."""
        return min(_UNCERTAINTY_SECONDS_MAX, self.spread * 3 / (len(self.samples) + 1))

    def clear(self) -> None:
        self.samples.clear()
        self._stall = None
        self.spread = 0.0

    def add(self, lag: float, now: float) -> None:
        """Take in the lag of one message, unless a stall held it up."""
        if self.samples and lag > self.bound + STALL_SECONDS:
            if self._extend_stall(lag, now) < _ROUTE_CHANGE_SECONDS:
                return
            self.samples.clear()  # This is no stall but a slower route.
        elif self._stall is not None and now - self._stall.last_seen < _BURST_SECONDS:
            return
        self._stall = None

        if not self.samples or lag > self.bound - _ROUTE_SPREAD_SECONDS:
            self._near_bound_at = now
        elif now - self._near_bound_at > _ROUTE_CHANGE_SECONDS:
            self.samples.clear()  # The bound is far too high. It comes from a stall, or from an old route.

        self.samples.append(lag)
        ordered = sorted(self.samples)
        outliers = 1 + (len(ordered) - _SAMPLES_FOR_FIRST_OUTLIER) // _SAMPLES_PER_OUTLIER
        self.bound = ordered[-1 - outliers]
        self.usual = ordered[len(ordered) // 2]
        self.spread = self.bound - ordered[0]

    def _extend_stall(self, lag: float, now: float) -> float:
        """Note a sample that is far above the bound. Return for how long the samples have been like it.

        After a stall the waiting messages come in a burst, each less late than the one before, so the series
        soon breaks. On a slower route they stay alike.
        """
        stall = self._stall
        if stall is None or abs(lag - stall.first_lag) >= _ROUTE_SPREAD_SECONDS:
            stall = _Stall(first_lag=lag, first_seen=now, last_seen=now)
            self._stall = stall
        stall.last_seen = now
        return now - stall.first_seen
