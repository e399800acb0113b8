"""A client's inputs: which tick each is for, and when to send it."""

import math
from collections import deque
from typing import NamedTuple

from truetick.prediction.lag import LagMeter
from truetick.prediction.timeline import JUMP_SECONDS, SlewedClock
from truetick.protocol.client.loss_meter import LossMeter
from truetick.rules.inputs import Codes, Input, zeroed
from truetick.simulation.input_queue import PRESSES_QUEUED_MAX
from truetick.world.rewind import REWIND_SECONDS_MAX

HEARTBEAT_SECONDS = 0.1  # An input that has not changed is sent again this often.
LEAD_SECONDS_MAX = 1.0  # Past the newest snapshot. There the client stops and waits.
_MARGIN_SECONDS = 0.012  # How early an input should arrive, on top of the measured lag.
_SPREAD_SHARE = 1 / 8  # Of the jitter, added to that margin.
# From the moment drawn. Lead that is added for loss stops there, so that lag compensation still reaches back
# to what the player saw, with a frame and a tick to spare.
_LOSSY_LEAD_SECONDS_MAX = REWIND_SECONDS_MAX - 0.05
_SAMPLES_MAX = 100
SENT_MAX = 2048  # Inputs that the server has yet to answer. Over: the oldest are forgotten.
_SETTLE_SECONDS = 0.5


class DueInput(NamedTuple):
    """An input that is to be sent now."""

    tick: int
    codes: Codes
    seen_moment: float  # What the player was looking at, for lag compensation.


class Uplink:
    """Runs ahead of the server by enough for an input to arrive just before its tick.

    The server reports how early inputs come, and that alone sets the lead. Frames and ticks come at different
    rates, so each frame's controls are kept until a tick has used them: no tap or press is lost between two.
    Ticks here are counted from the first snapshot, as in the timeline.

    On a link that loses packets it does two more things. It repeats each change on the next tick, because TCP
    notices a lost packet soonest when another follows it. And it runs further ahead, by the time of a repair.
    """

    def __init__(
        self, input_type: type[Input], tick_rate: int, snapshot_rate: int, first_guess: float
    ) -> None:
        """`first_guess` is of the lag: the server's time when a message arrives, less ours when it left."""
        self.lag = LagMeter(_SAMPLES_MAX)
        self.loss = LossMeter(tick_rate, snapshot_rate)
        self.time = 0.0  # The predicted tick, with its fraction.
        self.committed = 0  # The newest tick whose input is decided.
        self.slip = 0  # The ticks that the server had given up when we last looked.
        self._input_type = input_type
        self._rate = tick_rate
        self._first_guess = first_guess
        self._clock = SlewedClock(_SETTLE_SECONDS)

        self._sent_at = -math.inf
        self._owes_repeat = False  # The last input sent was a change, on a link that loses packets.
        self._unmeasured: deque[tuple[int, float]] = deque(maxlen=SENT_MAX)  # Ticks, and when each was sent.
        self._held = input_type._neutral  # What the server will go on using if nothing more is sent.

        # From the frames since the last tick.
        self._latest = input_type._neutral
        self._seen_moment = 0.0
        self._taps: dict[int, int] = {}  # By its place, the code of each axis and button that changed.
        self._pressed: deque[tuple[Codes, float]] = deque()  # The frames that had a press, for a tick each.

    def improve_guess(self, guess: float) -> None:
        """Take a guess of the lag from a later snapshot, if that one was fresher when it came.

        A guess is too low by as long as its snapshot was held up, and a large world takes many seconds to
        arrive. Inputs would then be for ticks that are long past, or even before the game began.
        """
        self._first_guess = max(self._first_guess, guess)

    def measure(self, tick: int, early: float, snapshot_lag: float, now: float) -> None:
        """The input for that tick came that many seconds before it, which gives one sample of the lag.

        `snapshot_lag` is the usual lag of the other direction. The two add up to the round trip.
        """
        while self._unmeasured and self._unmeasured[0][0] <= tick:
            sent_tick, sent_at = self._unmeasured.popleft()
            if sent_tick == tick:
                arrived_at = (tick + self.slip) / self._rate - early
                lag = arrived_at - sent_at
                self.lag.add(lag, now)
                self.loss.add(lag - self.lag.usual, self.lag.usual + snapshot_lag, sent_at, now)

    def sample(self, controls: Input, seen_moment: float) -> None:
        """Take one frame's controls."""
        codes = controls._codes()
        self._latest = codes
        self._seen_moment = seen_moment
        has_press = any(codes[place] for place in self._input_type._presses)
        if has_press and len(self._pressed) < PRESSES_QUEUED_MAX:
            self._pressed.append((codes, seen_moment))
        for place in self._input_type._lapsing:
            if codes[place] != self._held[place]:
                self._taps[place] = codes[place]

    def advance(self, now: float, newest_tick: int, slip: int, *, predicts: bool) -> DueInput | None:
        """Move on to `now`, and return an input if one is due."""
        # After the server has given up time we are certainly too far ahead, by however little.
        ahead_seconds_max = JUMP_SECONDS
        if slip != self.slip:
            self.slip = slip
            self._unmeasured.clear()
            ahead_seconds_max = 0
        slip_seconds = slip / self._rate
        target = now + self._expected_lag() + _MARGIN_SECONDS - slip_seconds
        repair_seconds = self.loss.repair_seconds(now)
        # Without prediction, a late input causes no correction, and the player would feel all added lead.
        if predicts and repair_seconds:
            after_repair = now + self.lag.usual + repair_seconds + _MARGIN_SECONDS - slip_seconds
            furthest = self._seen_moment / self._rate + _LOSSY_LEAD_SECONDS_MAX
            target = max(target, min(after_repair, furthest))
        if self._clock.time is not None and self._clock.time - target > ahead_seconds_max:
            self._go_back_to(math.floor(target * self._rate))
        limit = newest_tick / self._rate + LEAD_SECONDS_MAX + 1 / self._rate
        self.time = self._clock.follow(target, now, limit) * self._rate
        tick = math.ceil(self.time)
        if tick > self.committed:
            return self._commit(tick, now)
        return None

    def _expected_lag(self) -> float:
        lag = self.lag
        if not lag.samples:
            return self._first_guess
        return lag.bound + lag.uncertainty + lag.spread * _SPREAD_SHARE

    def stand_by(self, now: float, newest_tick: int) -> DueInput | None:
        """Call this in place of `advance` while the server is paused. It keeps the next tick supplied."""
        self.time = newest_tick + 1
        if now - self._sent_at >= 1 / self._rate:
            return self._commit(newest_tick + 1, now)
        return None

    def restart(self, tick: int, slip: int, first_guess: float) -> None:
        """The server's pace changed on that tick, so what was measured before says nothing."""
        self.slip = slip
        self._first_guess = first_guess
        self.lag.clear()
        self._go_back_to(tick)

    def _go_back_to(self, tick: int) -> None:
        """We are too far ahead. On the server, our next input will replace those beyond it."""
        self._clock.time = None
        self.committed = tick
        self._unmeasured.clear()
        self._sent_at = -math.inf

    def _commit(self, tick: int, now: float) -> DueInput | None:
        """Decide that tick's input. It is sent only if it differs from what holds, or a repeat is due."""
        self.committed = tick
        codes, seen_moment = self._take_sampled()
        is_unchanged = codes == self._held
        self._held = zeroed(codes, self._input_type._presses)
        if is_unchanged and not self._owes_repeat and now - self._sent_at < HEARTBEAT_SECONDS:
            return None
        self._owes_repeat = not is_unchanged and self.loss.is_lossy(now)
        self._sent_at = now
        self._unmeasured.append((tick, now))
        return DueInput(tick, codes, seen_moment)

    def _take_sampled(self) -> tuple[Codes, float]:
        """One tick's codes, and the moment seen. A press goes with the aim and moment of its own frame."""
        if self._pressed:
            chosen, seen_moment = self._pressed.popleft()
        else:
            chosen = zeroed(self._latest, self._input_type._presses)
            seen_moment = self._seen_moment
        codes = list(chosen)
        for place in self._input_type._lapsing:
            codes[place] = self._taps.get(place, self._latest[place])
        self._taps.clear()
        return tuple(codes), seen_moment
