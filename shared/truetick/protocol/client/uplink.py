"""A client's inputs: which tick each is for, and when to send it.

The client runs ahead of the server by enough for an input to arrive just before its tick. The server reports
how early inputs come, and that alone sets the lead.
"""

import math
from collections import deque

from truetick.prediction.lag import LagMeter
from truetick.prediction.timeline import JUMP_SECONDS, SlewedClock
from truetick.rules.inputs import Codes, Input, zeroed
from truetick.simulation.input_queue import PRESSES_QUEUED_MAX

HEARTBEAT_SECONDS = 0.1
LEAD_SECONDS_MAX = 1.0  # Past the newest snapshot. There the client stops and waits.
_MARGIN_SECONDS = 0.012
_SAMPLES_MAX = 100
_SENT_MAX = 2048
_SETTLE_SECONDS = 0.5


class Uplink:
    """Ticks here are counted from the first snapshot, as in the timeline."""

    def __init__(self, kind: type[Input], tick_rate: int, first_guess: float) -> None:
        """`first_guess` is the server's time when a message arrives, less ours when it left."""
        self.lag = LagMeter(_SAMPLES_MAX)
        self.time = 0.0  # The predicted tick, with its fraction.
        self.committed = 0  # The newest tick whose input is decided.
        # Number, tick and codes of the last input that the server applied, and of each sent since.
        self.history: deque[tuple[int, int, Codes]] = deque(maxlen=_SENT_MAX)
        self._number = 0
        self._kind, self._rate, self._first_guess = kind, tick_rate, first_guess
        self._clock = SlewedClock(_SETTLE_SECONDS)
        self.slip = 0
        self._sent: deque[tuple[int, float]] = deque(maxlen=_SENT_MAX)
        self._sent_at = -math.inf
        self._latest = self._held = kind._neutral
        self._taps: dict[int, int] = {}  # Axes and buttons that changed since the last tick.
        self._saw = 0.0
        self._pressed: deque[tuple[Codes, float]] = deque()  # The frames that had a press, for a tick each.

    def applied(self, number: int) -> None:
        while len(self.history) > 1 and self.history[1][0] <= number:
            self.history.popleft()

    def feedback(self, stamp: int, early: float, now: float) -> None:
        while self._sent and self._sent[0][0] <= stamp:
            sent_stamp, sent_at = self._sent.popleft()
            if sent_stamp == stamp:
                self.lag.add((stamp + self.slip) / self._rate - early - sent_at, now)

    def sample(self, controls: Input, saw: float) -> None:
        """Take one frame's controls. What they say is kept until a tick has used it."""
        self._latest = codes = controls._codes()
        self._saw = saw
        if any(codes[place] for place in self._kind._presses) and len(self._pressed) < PRESSES_QUEUED_MAX:
            self._pressed.append((codes, saw))
        for place in self._kind._lapsing:
            if codes[place] != self._held[place]:
                self._taps[place] = codes[place]

    def advance(self, now: float, newest: int, slip: int) -> tuple[int, Codes, float] | None:
        """Move on to `now`. If an input is due, return its tick, its codes and the moment that was seen."""
        if stalled := slip != self.slip:
            self.slip = slip
            self._sent.clear()
        lag = self.lag.bound + self.lag.doubt + self.lag.spread / 8 if self.lag.samples else self._first_guess
        target = now + lag + _MARGIN_SECONDS - slip / self._rate
        if self._clock.time is not None and self._clock.time - target > JUMP_SECONDS * (not stalled):
            self._rewind(math.floor(target * self._rate))
        limit = newest / self._rate + LEAD_SECONDS_MAX + 1 / self._rate
        self.time = self._clock.follow(target, now, limit) * self._rate
        tick = math.ceil(self.time)
        return self._commit(tick, now) if tick > self.committed else None

    def stand_by(self, now: float, newest: int) -> tuple[int, Codes, float] | None:
        """In place of `advance` while the server is paused: keep its next tick supplied."""
        self.time = newest + 1
        return self._commit(newest + 1, now) if now - self._sent_at >= 1 / self._rate else None

    def restart(self, tick: int, slip: int, first_guess: float) -> None:
        """The server's pace changed on that tick."""
        self.slip, self._first_guess = slip, first_guess
        self.lag.clear()
        self._rewind(tick)

    def _commit(self, tick: int, now: float) -> tuple[int, Codes, float] | None:
        self.committed = tick
        (codes, saw), before = self._take(), self._held
        self._held = zeroed(codes, self._kind._presses)
        if codes == before and now - self._sent_at < HEARTBEAT_SECONDS:
            return None
        self._sent_at = now
        self._sent.append((tick, now))
        self._number += 1
        self.history.append((self._number, tick, codes))
        return tick, codes, saw

    def _rewind(self, tick: int) -> None:
        """The server stalled, so we are too far ahead. Our next input will replace those beyond it."""
        self._clock.time = None
        self.committed = tick
        self._sent.clear()
        self._sent_at = -math.inf

    def _take(self) -> tuple[Codes, float]:
        """A press goes with the aim that it had, and the moment that the player was looking at."""
        chosen, saw = (
            self._pressed.popleft()
            if self._pressed
            else (zeroed(self._latest, self._kind._presses), self._saw)
        )
        codes = list(chosen)
        for place in self._kind._lapsing:
            codes[place] = self._taps.get(place, self._latest[place])
        self._taps.clear()
        return tuple(codes), saw
