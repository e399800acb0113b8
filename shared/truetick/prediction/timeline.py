"""Chooses which moment of the game a client draws.

To blend between two snapshots, the client must already have the later one. So it draws the past, and how far
in the past is the interpolation delay: one interval between snapshots, plus the jitter that it has measured.
With less, a late snapshot would leave nothing to blend toward. With more, the player would see others later
than need be.

The right delay changes with the network. To keep to it, the drawn time runs a few percent fast or slow, which
nobody notices. It never runs backwards, and jumps only after a long stall.
"""

import math

from truetick.prediction.lag import LagMeter

SPEED_CHANGE_MAX = 0.04
JUMP_SECONDS = 0.2  # A clock that is further than this from its target jumps to it, or waits for it.
EXTRAPOLATION_SECONDS_MAX = 0.1  # How far past the newest snapshot the drawn time may run.
JITTER_WINDOW_SECONDS = 5
JITTER_SAMPLES_MAX = 300
_MARGIN_SECONDS = 0.008  # Added to the delay, for safety.
_SETTLE_SECONDS = 2.0
_SMALL_ERROR_SECONDS = 0.012
_URGENT_SETTLE_SECONDS = 0.4  # For the part of an error that is beyond _SMALL_ERROR_SECONDS.


class SlewedClock:
    """A time in seconds that follows a target by running slightly fast or slow, and never backwards.

    The target comes from measuring the network, so it jitters, and motion would too if it were used as it
    is. The timeline has one of these for the time that is drawn, and the uplink for the time predicted.
    """

    def __init__(self, settle_seconds: float) -> None:
        """The clock changes speed by as much as would make up its error in `settle_seconds`."""
        self.time: float | None = None  # With None, it starts at its next target.
        self._now = 0.0
        self._stopped = False  # If so, motion has broken off already, and a jump spoils nothing.
        self._settle_seconds = settle_seconds

    def stop_at(self, time: float) -> None:
        """Stand at that time. From there the clock will jump to its target, or wait for it."""
        self.time = time
        self._stopped = True

    def follow(self, target: float, now: float, limit: float) -> float:
        """Return the clock's time at the real time `now`. It heads for `target`, but stops at `limit`."""
        elapsed = max(0.0, now - self._now)
        self._now = now
        if self.time is None:
            self.time = min(target, limit)
            return self.time
        error = target - (self.time + elapsed)
        if self._stopped or abs(error) > JUMP_SECONDS:
            wanted = target
        else:
            small_error = max(-_SMALL_ERROR_SECONDS, min(_SMALL_ERROR_SECONDS, error))
            urgent_error = error - small_error
            speed_change = error / self._settle_seconds + urgent_error / _URGENT_SETTLE_SECONDS
            speed_change = max(-SPEED_CHANGE_MAX, min(SPEED_CHANGE_MAX, speed_change))
            # The change applies to only part of a very long frame, or it would overshoot the target.
            wanted = self.time + elapsed + speed_change * min(elapsed, _URGENT_SETTLE_SECONDS)
        self._stopped = not self.time <= wanted <= limit
        self.time = max(self.time, min(wanted, limit))
        return self.time


class Timeline:
    """Turns the client's clock into the tick to draw, which trails the snapshots by the interpolation delay.

    A client's session tells it when each snapshot arrives, and advances it once for each frame. Ticks here
    are counted from the first snapshot, so that floats stay precise on a server that has run for long.
    """

    def __init__(self, tick_rate: int, snapshot_rate: int) -> None:
        self.lag = LagMeter(min(JITTER_SAMPLES_MAX, JITTER_WINDOW_SECONDS * snapshot_rate))
        self.newest = 0  # The tick of the newest snapshot.
        self.slip = 0  # The time, in ticks, that the server has lost to stalls and will not make up.
        self._tick_rate = tick_rate
        # If one rate does not divide the other, intervals are uneven, and the longer must be covered.
        interval_seconds = math.ceil(tick_rate / snapshot_rate) / tick_rate
        self._base_delay_seconds = interval_seconds + min(_MARGIN_SECONDS, interval_seconds / 4)
        self._clock = SlewedClock(_SETTLE_SECONDS)

    def add_snapshot(self, tick: int, slip: int, now: float) -> None:
        """Note that the snapshot of that tick has just arrived."""
        self.newest = tick
        self.slip = slip
        # With the slip added back, a stall of the server does not look like a slower network.
        self.lag.add(now - (tick + slip) / self._tick_rate, now)

    def restart(self, tick: int, slip: int, now: float, drawn: float) -> None:
        """Measure afresh, because the server changed pace on `tick`. `drawn` is the last tick drawn."""
        self.slip = slip
        self.lag.clear()
        self.lag.add(now - (tick + slip) / self._tick_rate, now)
        self._clock.stop_at(drawn / self._tick_rate)

    def advance(self, now: float) -> float:
        """Return the tick to draw, with its fraction."""
        # Any snapshot that the server sent up to this time, by its own clock, should have arrived.
        arrived_until = now - self.lag.bound - self.lag.uncertainty
        target = arrived_until - self._base_delay_seconds - self.slip / self._tick_rate
        limit = self.newest / self._tick_rate + EXTRAPOLATION_SECONDS_MAX
        return self._clock.follow(target, now, limit) * self._tick_rate
