"""A client's picture of a game that it has joined: snapshots go in, frames and inputs come out."""

import math
from collections.abc import Callable
from statistics import median
from typing import Any

from truetick.codec.private import PrivateCodec
from truetick.codec.snapshot import Snapshot, SnapshotDecoder
from truetick.errors import GameError, Malformed
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame, Settings, events_in, frame_dt
from truetick.prediction.predictor import Predictor
from truetick.prediction.scene import Scene
from truetick.prediction.timeline import Timeline
from truetick.protocol.client.paced_clock import PacedClock
from truetick.protocol.client.spawn_news import SpawnNews
from truetick.protocol.client.status import Vitals
from truetick.protocol.client.uplink import LEAD_SECONDS_MAX, Uplink
from truetick.protocol.from_client import InputMessage
from truetick.protocol.from_server import PaceMessage, SnapshotMessage, WelcomeMessage
from truetick.rules.inputs import Input
from truetick.rules.schema import Schema
from truetick.text import brief
from truetick.world.message import Command, Event
from truetick.world.rewind import DELAY_STEPS_PER_TICK
from truetick.world.world import World

_ROUNDING = 1e-9  # A moment this close below a whole tick is that tick.
_STARVED_TICKS_MIN = 1e-6  # Past the newest snapshot, for a frame to count as starved.


class Session:
    """All that a client knows from one welcome until the next. The client's machine drives it.

    It keeps two times. The timeline runs a little behind the newest snapshot, so that there is always one to
    blend toward, and says what to draw. The uplink runs ahead of the server, so that inputs arrive in time,
    and says how far to predict the player's own entities.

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
        self.newest: Snapshot | None = None
        self.inputs_sent = 0
        self.finished = False  # The connection is over, so draw the newest snapshot as it is.
        self.is_superseded = False  # The player is back, and the next session will show the waiting events.
        self._settings = Settings(welcome.settings)
        self._decoder = SnapshotDecoder(schema, welcome.settings)
        self._private = PrivateCodec(schema, welcome.settings)
        self._private_rows: Any = ()  # As last sent.
        self.predictor: Predictor | None = None
        if predicts and rules and welcome.player is not None and Predictor.is_needed(rules):
            # A setting becomes an attribute of the game, so take none that these rules do not declare.
            declared = rules.game._settings()
            settings = {name: value for name, value in welcome.settings.items() if name in declared}
            self.predictor = Predictor(rules, settings, welcome.tick_rate, welcome.player)

        self._scene = Scene(schema, welcome.tick_rate, welcome.snapshot_rate, welcome.player or 0)
        self._timeline = Timeline(welcome.tick_rate, welcome.snapshot_rate)
        self._uplink: Uplink | None = None  # A player has one from the first snapshot on.
        self._round_trip = round_trip
        self._first_tick = 0
        self._tick_cost = 0.0
        self._spawn_news = SpawnNews(self._scene.snapshots.maxlen or 0)
        self._pace_tick = 0  # On which the server last paused, or otherwise changed its pace.

        # Of the last frame.
        self._drawn: World | None = None
        self._drawn_at = 0.0
        self._moment = 0.0
        self._frames = 0
        self._starved_frames = 0

    def take_over(self, earlier: "Session") -> None:
        """Make the first frame follow that session's last, so that a view sees a reconnection as a stall.

        Call it after the first snapshot, since until then frames still come from the earlier session.
        """
        welcome = self.welcome
        if welcome.player != earlier.welcome.player:
            return
        # After a restart the world may have gone back, and its ids may have been given out again.
        is_same_world = welcome.process == earlier.welcome.process and welcome.room == earlier.welcome.room
        if welcome.returning or is_same_world:
            self._scene.take_over(earlier._scene)
        if earlier.schema is not self.schema:  # The rules were reloaded, so the kinds are other classes.
            return
        self._drawn = earlier._drawn
        self._drawn_at = earlier._drawn_at
        if is_same_world:
            earlier._spawn_news.extend(self._spawn_news)  # Ours is what happened while we were away.
            self._spawn_news = earlier._spawn_news
        if self.predictor and earlier.predictor:
            self.predictor.take_over(earlier.predictor)
            if is_same_world:
                self.predictor.take_over_spawns(earlier.predictor)

    # From the server

    def add_snapshot(self, message: SnapshotMessage, now: float) -> None:
        """Raises Malformed if it cannot be decoded."""
        is_first = self.newest is None
        snapshot = self._decode(message)
        trailer = message.trailer
        self._scene.add(snapshot, self._decoder.decode_events([*message.events, *trailer.events]))
        self._scene.events_lost |= trailer.events_lost
        if snapshot.born or snapshot.died:
            self._spawn_news.add(snapshot)
        self.newest = snapshot
        self._tick_cost = message.tick_cost_us / 1e6

        now = self.clock.at(now)
        if is_first:
            self._first_tick = message.tick
            if self.welcome.player is not None:
                first_guess = self._guess_uplink_lag(message.slip, now)
                self._uplink = Uplink(
                    self.schema.input, self.welcome.tick_rate, self.welcome.snapshot_rate, first_guess
                )
        self._timeline.add_snapshot(message.tick - self._first_tick, message.slip, now)
        if self._uplink:
            if not self._uplink.lag.samples:
                server_ticks = message.tick - self._first_tick + message.slip
                self._uplink.improve_guess(self._guess_uplink_lag(server_ticks, now))
            self._uplink.loss.note_snapshot(now)
            self._uplink.forget_applied(trailer.applied_input)
            # If the server has given up time since that input left, it says nothing of the lag.
            if trailer.input_tick and message.slip == self._uplink.slip:
                input_tick = trailer.input_tick - self._first_tick
                self._uplink.measure(input_tick, trailer.early_us / 1e6, self._timeline.lag.usual, now)
        if self.predictor:
            self.predictor.add_snapshot(
                snapshot, trailer.applied_input, message.control_ids, sync=message.sync or message.leap
            )

    def _decode(self, message: SnapshotMessage) -> Snapshot:
        before = self.newest
        if before is not None and message.tick <= before.tick:
            raise Malformed("snapshots are out of order")
        snapshot = self._decoder.decode(message.tick, message.sections, sync=message.sync)
        if message.trailer.rows is not None:
            self._private_rows = message.trailer.rows
        self._private.merge(snapshot.tables, before.tables if before else None, self._private_rows)
        return snapshot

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
        tick = pace.tick - self._first_tick
        now = self.clock.at(now)
        self._timeline.restart(tick, pace.slip, now, self._moment)
        if self._uplink:
            self._uplink.restart(tick, pace.slip, self._guess_uplink_lag(tick + pace.slip, now))

    # Frames

    @property
    def drawn_tick(self) -> int:
        return self._first_tick + math.floor(self._moment + _ROUNDING)

    def take_controls(self, controls: Input | None, now: float) -> InputMessage | None:
        """Call this before each `frame`. It returns an input to send, if one is due."""
        input_type = self.schema.input
        if controls is None:
            controls = input_type()
        elif not isinstance(controls, input_type):
            raise GameError(
                f"Controls must be an instance of the game's input, made with {input_type.__name__}(...), "
                f"not {brief(controls)}."
            )
        uplink = self._uplink
        if uplink is None or self.newest is None or self.finished:
            return None
        uplink.sample(controls, self._moment)  # The player chose them while looking at the last frame.
        now = self.clock.at(now)
        if self.clock.paused:
            due = uplink.stand_by(now, self._timeline.newest)
        else:
            predicts = self.predictor is not None
            due = uplink.advance(now, self._timeline.newest, self._timeline.slip, predicts=predicts)
        if due is None:
            return None
        self.inputs_sent += 1
        delay_steps = max(0, round((due.tick - due.seen_moment) * DELAY_STEPS_PER_TICK))
        return InputMessage(self._first_tick + due.tick, due.codes, self.newest.tick, delay_steps)

    def frame(self, now: float, send: Callable[[Command], None]) -> Frame:
        """What to draw now. There must have been a snapshot."""
        scene = self._scene
        stands_still = self.finished or self.clock.paused
        seconds = self._advance(now, stands_still)
        whole_ticks = math.floor(self._moment + _ROUNDING)
        tick = self._first_tick + whole_ticks

        predictor = None if stands_still and not self._awaits_paused_tick() else self.predictor
        if self.predictor and not predictor:
            self.predictor.stand_still(scene)
        predicted_events = self._predict(predictor, seconds) if predictor else []
        fraction = max(0.0, self._moment - whole_ticks)
        rows = scene.rows_at(tick, fraction)
        if predictor:
            rows = predictor.overlay(rows, tick, fraction, scene)
        previous = self._drawn
        self._drawn = scene.world(tick, rows)

        reached = [] if self.is_superseded else scene.take_events(tick)
        events_lost = scene.events_lost
        scene.events_lost = False
        renamed = self.predictor.renamed if self.predictor else {}
        return Frame(
            world=self._drawn,
            player=self.welcome.player,
            settings=self._settings,
            code=self.welcome.code,
            dt=frame_dt(seconds),
            time=(self._first_tick + self._moment) / self.welcome.tick_rate,
            speed=0.0 if self.clock.paused else self.clock.speed,
            events=events_in(self._drawn, [timed.event for timed in reached] + predicted_events, renamed),
            events_lost=events_lost,
            refusals=[],
            _rules=self.rules,
            _schema=self.schema,
            _previous=previous,
            _recent_snapshots=self._take_spawn_news(tick),
            _renamed=renamed,
            _world_key=(self.welcome.process, self.welcome.room),
            _send=send,
        )

    def _awaits_paused_tick(self) -> bool:
        """A client that is behind hears of a pause before it has that tick. Its spawns stay until then."""
        if self.finished or self.predictor is None or not self.predictor.is_drawn:
            return False
        return self._scene.snapshots[-1].tick < self._pace_tick

    def _advance(self, now: float, stands_still: bool) -> float:
        """Move the drawn moment on, and return the seconds of game time since the last frame."""
        timeline = self._timeline
        moment = timeline.advance(self.clock.at(now))
        if stands_still:
            self._moment = timeline.newest
        else:
            # The first snapshot, or a sync, is all that there is to show until the timeline gets to it.
            self._moment = max(moment, self._scene.snapshots[0].tick - self._first_tick)
        self._frames += 1
        if self._moment > timeline.newest + _STARVED_TICKS_MIN:
            self._starved_frames += 1
        seconds = now - self._drawn_at if self._drawn else 0.0
        self._drawn_at = now
        if self.clock.paused:  # Real time, because a camera still has to follow a step.
            return seconds
        return seconds * self.clock.speed

    def _predict(self, predictor: Predictor, seconds: float) -> list[Event]:
        """Run the player's own entities up to the uplink's time, and return the events that this foresees."""
        uplink = self._uplink
        assert uplink is not None
        sent = [(number, self._first_tick + tick, codes) for number, tick, codes in uplink.history]
        # The uplink keeps within this by itself, unless a change of pace names a tick far from any snapshot.
        lead_ticks_max = math.ceil(LEAD_SECONDS_MAX * self.welcome.tick_rate) + 2
        fraction = min(1.0, max(1 + uplink.time - uplink.committed, -lead_ticks_max))
        furthest = self._timeline.newest + lead_ticks_max
        tick = self._first_tick + min(uplink.committed, furthest)
        return predictor.advance(tick, fraction, seconds, sent, self._scene)

    def _take_spawn_news(self, tick: int) -> tuple[Snapshot, ...] | None:
        """None if the game hides nothing, since then whatever appears has spawned."""
        if not self.welcome.hides:
            return None
        # Later snapshots do not count, or what goes out of sight now and dies then would seem to die now.
        snapshots = self._scene.snapshots
        drawn_toward = snapshots[1] if len(snapshots) > 1 else snapshots[0]
        return self._spawn_news.take(tick, drawn_toward.tick)

    # For the overlay

    def server_world(self) -> World | None:
        """The newest snapshot, with no blending or prediction."""
        newest = self.newest
        if newest is None:
            return None
        kinds = self.schema.entities
        return self._scene.world(newest.tick, lambda kind: newest.tables[kinds.index(kind)].rows)

    def _ping(self) -> float | None:
        if self._uplink is None or not self._uplink.lag.samples:
            return None
        # Each direction's lag includes the offset between the clocks, once with each sign, so it cancels.
        round_trip = median(self._uplink.lag.samples) + median(self._timeline.lag.samples)
        return max(0.0, round_trip) / self.clock.speed

    def vitals(self) -> Vitals:
        rate = self.welcome.tick_rate
        return Vitals(
            ping=self._ping(),
            jitter=self._timeline.lag.spread / self.clock.speed,
            buffered=(self._timeline.newest - self._moment) / rate,
            lead=(self._uplink.time - self._moment) / rate if self._uplink else 0.0,
            frames=self._frames,
            starved_frames=self._starved_frames,
            corrections=self.predictor.corrections if self.predictor else 0,
            tick_cost=self._tick_cost,
        )
