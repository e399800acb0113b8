"""Tells from the inputs that come late whether the link to the server loses packets.

TCP hides a loss, but not the time that it takes to repair: a lost input comes at least a round trip later
than usual. A stall makes inputs late too, but it holds up the snapshots at the same time. A loss seldom does.
"""

import math
from collections import deque

# A repair takes a round trip, and the sender waits a quarter of one more in case the packet is only late.
_REPAIR_ROUND_TRIPS = 1.25
_TIMER_SECONDS = 0.01  # The sender's timer is coarse, so it may wait this much longer.
# More lead than this would cost the player more than the corrections that it saves.
_REPAIR_SECONDS_MAX = 0.18
_HELD_SECONDS_MIN = 0.05  # An input that is held up for less is put down to jitter, however near the server.
_HELD_ROUND_TRIPS_MIN = 0.9  # Not a whole one, since the lost input may have been prompter than usual.
_MEMORY_SECONDS = 30
_LOSSES_TO_LEAD = 3  # Within that memory. Rarer losses do less harm than more lead would.


class LossMeter:
    """Counts recent losses on the way to the server. The uplink asks it what to do about them."""

    def __init__(self, tick_rate: int, snapshot_rate: int) -> None:
        self._tick_seconds = 1 / tick_rate
        self._snapshot_seconds = math.ceil(tick_rate / snapshot_rate) / tick_rate
        self._losses: deque[float] = deque(maxlen=_LOSSES_TO_LEAD)  # When each was learnt of.
        self._is_frequent = False
        self._was_held = False  # Of the last input that was measured.
        self._round_trip = 0.0
        self._snapshot_at = math.inf
        self._stall_ended_at = -math.inf

    def note_snapshot(self, now: float) -> None:
        """A snapshot has come. If it is long overdue, there has been a stall."""
        if now - self._snapshot_at > self._snapshot_seconds + self._held_seconds_min() / 2:
            self._stall_ended_at = now
        self._snapshot_at = now

    def add(self, held_seconds: float, round_trip: float, sent_at: float, now: float) -> None:
        """Take in one input, which took `held_seconds` longer than usual to reach the server."""
        self._round_trip = round_trip
        is_held = held_seconds >= self._held_seconds_min()
        # One loss holds up all the inputs behind it, so only the first of a series counts.
        if is_held and not self._was_held and self._stall_ended_at < sent_at:
            is_still_frequent = self._is_frequent and self.is_lossy(now)
            self._losses.append(now)
            is_full = len(self._losses) == _LOSSES_TO_LEAD
            self._is_frequent = is_still_frequent or (is_full and now - self._losses[0] < _MEMORY_SECONDS)
        self._was_held = is_held

    def _held_seconds_min(self) -> float:
        return max(_HELD_SECONDS_MIN, self._round_trip * _HELD_ROUND_TRIPS_MIN)

    def is_lossy(self, now: float) -> bool:
        """Whether a packet has been lost lately."""
        return bool(self._losses) and now - self._losses[-1] < _MEMORY_SECONDS

    def repair_seconds(self, now: float) -> float:
        """How much earlier to send inputs, so that a lost one is still in time. 0 if it is not worth it."""
        if not (self._is_frequent and self.is_lossy(now)):
            return 0.0
        # The repair cannot begin until the repeat, which follows a tick later, has shown the gap.
        seconds = max(self._round_trip * _REPAIR_ROUND_TRIPS, self._round_trip + self._tick_seconds)
        seconds += _TIMER_SECONDS
        return seconds if seconds <= _REPAIR_SECONDS_MAX else 0.0
