"""Which moment of the game a client draws.

The view runs behind the newest snapshot by one snapshot interval plus the measured jitter. It changes speed
by a few percent to keep that distance, never runs backwards, and jumps only after a long stall.
"""

from truetick.prediction.lag import LagMeter

SPEED_CHANGE_MAX = 0.04
JUMP_SECONDS = 0.2  # Further behind than this, the view jumps to the present.
EXTRAPOLATION_SECONDS_MAX = 0.1
JITTER_WINDOW_SECONDS = 5
JITTER_SAMPLES_MAX = 300
_MARGIN_SECONDS = 0.008
_SETTLE_SECONDS = 2.0  # An error of this much would double the speed, were there no limit.
_CALM_SECONDS, _URGENT_SETTLE_SECONDS = 0.012, 0.4  # Error beyond the first is mended at the second pace.


class SlewedClock:
    """A time in seconds that follows a target by running slightly fast or slow."""

    def __init__(self, settle_seconds: float) -> None:
        self.time: float | None = None
        self._now = 0.0
        self._stopped = False  # Motion has broken off already, so there is no smoothness left to keep.
        self._settle_seconds = settle_seconds

    def stop_at(self, time: float) -> None:
        """From there, it will jump to its target or wait for it."""
        self.time, self._stopped = time, True

    def follow(self, target: float, now: float, limit: float) -> float:
        """Move on to `now`, but not past `limit`."""
        elapsed, self._now = max(0.0, now - self._now), now
        if self.time is None:
            self.time = min(target, limit)
            return self.time
        error = target - (self.time + elapsed)
        if self._stopped or abs(error) > JUMP_SECONDS:
            moved = target  # Jump to it, or wait for it.
        else:
            urgent = error - max(-_CALM_SECONDS, min(_CALM_SECONDS, error))
            change = error / self._settle_seconds + urgent / _URGENT_SETTLE_SECONDS
            change = max(-SPEED_CHANGE_MAX, min(SPEED_CHANGE_MAX, change))
            moved = self.time + elapsed + change * min(elapsed, _URGENT_SETTLE_SECONDS)
        self._stopped = not self.time <= moved <= limit
        self.time = max(self.time, min(moved, limit))
        return self.time


class Timeline:
    """Ticks here are counted from the first snapshot, so that floats stay precise on an old server."""

    def __init__(self, tick_rate: int, snapshot_rate: int) -> None:
        self.lag = LagMeter(min(JITTER_SAMPLES_MAX, JITTER_WINDOW_SECONDS * snapshot_rate))
        self.newest = 0
        self.slip = 0
        self._rate = tick_rate
        interval = -(-tick_rate // snapshot_rate) / tick_rate  # The longer, if they are uneven.
        self._delay = interval + min(_MARGIN_SECONDS, interval / 4)
        self._clock = SlewedClock(_SETTLE_SECONDS)

    def add_snapshot(self, tick: int, slip: int, now: float) -> None:
        # With the time that the server gave up added back, its stalls do not look like a slower network.
        self.newest, self.slip = tick, slip
        self.lag.add(now - (tick + slip) / self._rate, now)

    def restart(self, tick: int, slip: int, now: float, drawn: float) -> None:
        """The server's pace changed on that tick, so what was measured before says nothing."""
        self.slip = slip
        self.lag.clear()
        self.lag.add(now - (tick + slip) / self._rate, now)
        self._clock.stop_at(drawn / self._rate)

    def advance(self, now: float) -> float:
        """The tick to draw, with its fraction."""
        target = now - self.lag.bound - self.lag.doubt - self._delay - self.slip / self._rate
        limit = self.newest / self._rate + EXTRAPOLATION_SECONDS_MAX
        return self._clock.follow(target, now, limit) * self._rate
