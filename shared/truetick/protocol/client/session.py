"""A client's time in a game that it has joined: which moment to draw, and when to send each input."""

from statistics import median

from truetick.codec.snapshot import Snapshot
from truetick.loading.rules import Rules
from truetick.prediction.timeline import Timeline
from truetick.protocol.client.fitting import checked_controls
from truetick.protocol.client.frame_maker import FrameMaker, Timing
from truetick.protocol.client.paced_clock import PacedClock
from truetick.protocol.client.status import Vitals
from truetick.protocol.client.uplink import Uplink
from truetick.protocol.from_client import InputMessage
from truetick.protocol.from_server import PaceMessage, SnapshotMessage, WelcomeMessage
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.world.rewind import DELAY_STEPS_PER_TICK

_STARVED_TICKS_MIN = 1e-6  # Past the newest snapshot, for a frame to count as starved.


class Session:
    """All that a client knows from one welcome until the next. The client's machine drives it.

    It keeps two times. The timeline runs a little behind the newest snapshot, so that there is always one to
    blend toward, and says what to draw. The uplink runs ahead of the server, so that inputs arrive in time,
    and says how far to predict the player's own entities. `frames` then makes the frame for those times.

    Each `now` is real time, in seconds. A "moment" is a tick with a fraction, counted from the first
    snapshot so that floats stay precise on a server that has run for long.
    """

    def __init__(
        self,
        welcome: WelcomeMessage,
        rules: Rules | None,
        schema: Schema,
        round_trip: float,
        *,
        predicts: bool = True,
    ) -> None:
        """`round_trip` is how long the welcome took, which stands in until inputs have measured it."""
        self.welcome = welcome
        self.rules = rules
        self.schema = schema
        self.clock = PacedClock()
        self.frames = FrameMaker(welcome, rules, schema, predicts=predicts)
        self.finished = False  # The connection is over, so draw the newest snapshot as it is.
        self.is_superseded = False  # The player is back, and the next session will show the waiting events.

        self._timeline = Timeline(welcome.tick_rate, welcome.snapshot_rate)
        self._uplink: Uplink | None = None  # A player has one from the first snapshot on.
        self._round_trip = round_trip
        self._tick_cost = 0.0
        self._pace_tick = 0  # On which the server last paused, or otherwise changed its pace.

        # Of the last frame.
        self._drawn_at: float | None = None
        self._moment = 0.0
        self._frame_count = 0
        self._starved_frames = 0

    @property
    def newest(self) -> Snapshot | None:
        return self.frames.newest

    def take_over(self, earlier: "Session") -> None:
        """Make the first frame follow that session's last, so that a view sees a reconnection as a stall.

        Call it after the first snapshot, since until then frames still come from the earlier session.
        """
        if self.welcome.player != earlier.welcome.player:
            return
        self.frames.take_over(earlier.frames)
        if earlier.schema is self.schema:
            self._drawn_at = earlier._drawn_at

    # From the server

    def add_snapshot(self, message: SnapshotMessage, now: float) -> None:
        """Raises Malformed if it cannot be decoded."""
        is_first = self.newest is None
        self.frames.add_snapshot(message)
        trailer = message.trailer
        self._tick_cost = message.tick_cost_us / 1e6

        now = self.clock.at(now)
        if is_first and self.welcome.player is not None:
            first_guess = self._guess_uplink_lag(message.slip, now)
            self._uplink = Uplink(
                self.schema.input, self.welcome.tick_rate, self.welcome.snapshot_rate, first_guess
            )
        self._timeline.add_snapshot(message.tick - self.frames.first_tick, message.slip, now)
        if self._uplink:
            if not self._uplink.lag.samples:
                server_ticks = message.tick - self.frames.first_tick + message.slip
                self._uplink.improve_guess(self._guess_uplink_lag(server_ticks, now))
            self._uplink.loss.note_snapshot(now)
            # If the server has given up time since that input left, it says nothing of the lag.
            if trailer.input_tick and message.slip == self._uplink.slip:
                input_tick = trailer.input_tick - self.frames.first_tick
                self._uplink.measure(input_tick, trailer.early_us / 1e6, self._timeline.lag.usual, now)

    def _guess_uplink_lag(self, server_ticks: int, now: float) -> float:
        """From the server's time in a message that has just come, before any input has measured it."""
        return server_ticks / self.welcome.tick_rate - now + self._round_trip * self.clock.speed

    def change_pace(self, pace: PaceMessage, now: float) -> None:
        """Both lags are measured anew at the new pace, starting from the ping as it last was."""
        if not self.clock.paused:
            ping = self._ping()
            if ping is not None:
                self._round_trip = ping
        self._pace_tick = pace.tick
        is_news = self.clock.change(pace.speed, pace.paused, now)
        if not is_news or self.newest is None:
            return
        tick = pace.tick - self.frames.first_tick
        now = self.clock.at(now)
        self._timeline.restart(tick, pace.slip, now, self._moment)
        if self._uplink:
            self._uplink.restart(tick, pace.slip, self._guess_uplink_lag(tick + pace.slip, now))

    # Frames

    @property
    def drawn_tick(self) -> int:
        return self.frames.tick_at(self._moment)

    def take_controls(self, controls: Input | None, now: float) -> InputMessage | None:
        """Call this before each `frame`. It returns an input to send, if one is due."""
        controls = checked_controls(controls, self.schema.input)
        uplink = self._uplink
        if uplink is None or self.newest is None or self.finished:
            return None
        uplink.sample(controls, self._moment)  # The player chose them while looking at the last frame.
        now = self.clock.at(now)
        if self.clock.paused:
            due = uplink.stand_by(now, self._timeline.newest)
        else:
            predicts = self.frames.predictor is not None
            due = uplink.advance(now, self._timeline.newest, self._timeline.slip, predicts=predicts)
        if due is None:
            return None
        tick = self.frames.first_tick + due.tick
        self.frames.add_input(tick, due.codes)
        delay_steps = max(0, round((due.tick - due.seen_moment) * DELAY_STEPS_PER_TICK))
        return InputMessage(tick, due.codes, self.newest.tick, delay_steps)

    def next_timing(self, now: float) -> Timing:
        """Move on to the next frame, and say what it is to show. There must have been a snapshot."""
        stands_still = self.finished or self.clock.paused
        seconds = self._advance(now, stands_still)
        lead_ticks = None
        lead_fraction = 0.0
        uplink = self._uplink
        if uplink and (not stands_still or self._awaits_paused_tick()):
            # The uplink keeps within this, unless a change of pace names a tick far from any snapshot.
            ticks_max = self.frames.lead_ticks_max
            lead_ticks = min(uplink.committed - self._timeline.newest, ticks_max)
            lead_fraction = min(1.0, max(1 + uplink.time - uplink.committed, -ticks_max))
        # A room in lockstep says that it is paused, since it keeps no time, but a view should not say so.
        speed = 0.0 if self.clock.paused and not self.welcome.lockstep else self.clock.speed
        return Timing(self._moment, seconds, speed, lead_ticks, lead_fraction, not self.is_superseded)

    def _awaits_paused_tick(self) -> bool:
        """A client that is behind hears of a pause before it has that tick. Its spawns stay until then."""
        predictor = self.frames.predictor
        if self.finished or predictor is None or not predictor.is_drawn:
            return False
        return self.frames.scene.snapshots[-1].tick < self._pace_tick

    def _advance(self, now: float, stands_still: bool) -> float:
        """Move the drawn moment on, and return the seconds of game time since the last frame."""
        timeline = self._timeline
        moment = timeline.advance(self.clock.at(now))
        if stands_still:
            self._moment = timeline.newest
        else:
            # The first snapshot, or a sync, is all that there is to show until the timeline gets to it.
            self._moment = max(moment, self.frames.scene.snapshots[0].tick - self.frames.first_tick)
        self._frame_count += 1
        if self._moment > timeline.newest + _STARVED_TICKS_MIN:
            self._starved_frames += 1
        seconds = 0.0 if self._drawn_at is None else now - self._drawn_at
        self._drawn_at = now
        if self.clock.paused:  # Real time, because a camera still has to follow a step.
            return seconds
        return seconds * self.clock.speed

    # For the overlay

    def _ping(self) -> float | None:
        if self._uplink is None or not self._uplink.lag.samples:
            return None
        # Each direction's lag includes the offset between the clocks, once with each sign, so it cancels.
        round_trip = median(self._uplink.lag.samples) + median(self._timeline.lag.samples)
        return max(0.0, round_trip) / self.clock.speed

    def rough_ping(self) -> float | None:
        """Within a sample of the ping, and quick enough to ask for with each snapshot."""
        if self._uplink is None or not self._uplink.lag.samples:
            return None
        return max(0.0, self._uplink.lag.usual + self._timeline.lag.usual) / self.clock.speed

    def vitals(self) -> Vitals:
        rate = self.welcome.tick_rate
        predictor = self.frames.predictor
        return Vitals(
            ping=self._ping(),
            jitter=self._timeline.lag.spread / self.clock.speed,
            buffered=(self._timeline.newest - self._moment) / rate,
            lead=(self._uplink.time - self._moment) / rate if self._uplink else 0.0,
            frames=self._frame_count,
            starved_frames=self._starved_frames,
            corrections=predictor.corrections if predictor else 0,
            tick_cost=self._tick_cost,
        )
