"""Measures how late messages can be, in one direction.

A sample is an arrival time less a send time. The two come from different clocks, so only differences between
samples mean anything, and nothing assumes that both directions are alike.
"""

from collections import deque

STALL_SECONDS = 0.1  # A sample this far above the bound is a stall, which no buffer should grow to cover.
_BURST_SECONDS = 0.1  # What follows a stall so closely was held up by it too.
_ROUTE_CHANGE_SECONDS = 0.5  # Nothing but such samples for this long is the new normal.
_ROUTE_SPREAD_SECONDS = 0.2  # Samples of one route are within this of each other.
_DOUBT_SECONDS_MAX = 0.03


class LagMeter:
    def __init__(self, samples_max: int) -> None:
        self.bound = 0.0  # Seconds. All recent samples are within it, but for one in fifty.
        self.spread = 0.0  # From the least sample to the bound.
        self.samples: deque[float] = deque(maxlen=samples_max)
        self._stall: tuple[float, float] | None = None  # When it was first and last seen.
        self._stall_lag = self._near_bound_at = 0.0

    @property
    def doubt(self) -> float:
        """The fewer the samples, the likelier that the worst is still to come."""
        return min(_DOUBT_SECONDS_MAX, self.spread * 3 / (len(self.samples) + 1))

    def clear(self) -> None:
        self.samples.clear()
        self._stall, self.spread = None, 0.0

    def add(self, lag: float, now: float) -> None:
        if self.samples and lag > self.bound + STALL_SECONDS:
            # Each burst after a stall has lags that fall away. On a slower route they stay alike.
            alike = self._stall is not None and abs(lag - self._stall_lag) < _ROUTE_SPREAD_SECONDS
            if self._stall is None or not alike:
                self._stall, self._stall_lag = (now, now), lag
            self._stall = (self._stall[0], now)
            if now - self._stall[0] < _ROUTE_CHANGE_SECONDS:
                return
            self.samples.clear()
        elif self._stall and now - self._stall[1] < _BURST_SECONDS:
            return
        self._stall = None
        if not self.samples or lag > self.bound - _ROUTE_SPREAD_SECONDS:
            self._near_bound_at = now
        elif now - self._near_bound_at > _ROUTE_CHANGE_SECONDS:  # The bound is from a stall, or an old route.
            self.samples.clear()
        self.samples.append(lag)
        ordered = sorted(self.samples)
        self.bound = ordered[-1 - (len(ordered) + 47) // 50]
        self.spread = self.bound - ordered[0]
