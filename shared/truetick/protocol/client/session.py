"""A client's picture of a game that it has joined: snapshots go in, frames and inputs come out."""

import math
from collections import deque
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

from truetick.codec.private import PrivateCodec
from truetick.codec.snapshot import Snapshot, SnapshotDecoder
from truetick.errors import GameError
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame, Refused, Settings, frame_dt
from truetick.prediction.predictor import Predictor
from truetick.prediction.scene import Scene
from truetick.prediction.timeline import Timeline
from truetick.protocol.client.uplink import Uplink
from truetick.protocol.messages import SnapshotMessage, Trailer, Welcome
from truetick.protocol.server.pace import PacedClock
from truetick.rules.inputs import Codes, Input
from truetick.rules.schema import Schema
from truetick.text import brief
from truetick.world.message import Command, Event
from truetick.world.rewind import DELAY_STEPS_PER_TICK
from truetick.world.world import World

REFUSALS_WAITING_MAX = 256


class Vitals(NamedTuple):
    """How a connection is doing. Times are in seconds."""

    ping: float | None  # A spectator sends nothing to measure it by.
    jitter: float  # From the promptest recent snapshots to the latest.
    buffered: float  # From the moment drawn to the newest snapshot. Negative while extrapolating.
    lead: float  # From the moment drawn to the moment predicted.
    frames: int
    starved_frames: int  # Those with no snapshot to blend toward.
    corrections: int
    tick_cost: float


class DueInput(NamedTuple):
    tick: int
    codes: Codes
    delay_steps: int


class Session:
    """Each `now` is real time, in seconds."""

    def __init__(self, welcome: Welcome, rules: Rules | None, schema: Schema, round_trip: float) -> None:
        self.clock = PacedClock()
        self.welcome, self.rules, self.schema = welcome, rules, schema
        self.newest: Snapshot | None = None
        self.refusals: deque[Refused] = deque(maxlen=REFUSALS_WAITING_MAX)
        self.finished = False  # The connection is over, so draw the newest snapshot as it is.
        self.predictor: Predictor | None = None
        if rules and welcome.player is not None and Predictor.is_needed(rules):
            self.predictor = Predictor(rules, welcome.settings, welcome.tick_rate, welcome.player)
        self._settings = Settings(welcome.settings)
        self._decoder = SnapshotDecoder(schema, welcome.settings)
        self._private = PrivateCodec(schema, welcome.settings)
        self._private_rows: Any = ()
        self._scene = Scene(schema, welcome.tick_rate, welcome.snapshot_rate, welcome.player or 0)
        self._timeline = Timeline(welcome.tick_rate, welcome.snapshot_rate)
        self._uplink: Uplink | None = None
        self._round_trip = round_trip
        self._origin = 0  # The first snapshot's tick. Counting from it keeps floats precise on an old server.
        self._drawn_at, self._moment = 0.0, 0.0
        self._drawn: World | None = None
        self._frames = self._starved_frames = 0
        self._tick_cost = 0.0
        self._fates: deque[Snapshot] = deque(maxlen=self._scene.snapshots.maxlen)

    def succeed(self, earlier: "Session") -> None:
        """Go on from the same player's last connection."""
        self._scene.take_over(earlier._scene)
        self.refusals = earlier.refusals

    def add_snapshot(self, message: SnapshotMessage, now: float) -> None:
        tick, slip, trailer, before = message.tick, int(message.slip), Trailer(*message.trailer), self.newest
        if type(tick) is not int or not (before.tick if before else -1) < tick < 2**62:
            raise ValueError("snapshots are out of order")
        now = self.clock.at(now)
        snapshot = self._decoder.decode(tick, message.sections, sync=message.sync)
        if trailer.rows is not None:
            self._private_rows = trailer.rows
        self._private.merge(snapshot.tables, before and before.tables, self._private_rows)
        self._scene.add(snapshot, self._decoder.decode_events([*message.events, *trailer.events]))
        if snapshot.born or snapshot.died:
            self._fates.append(snapshot._replace(tables=[]))
        self._scene.events_lost |= bool(trailer.events_lost)
        self.newest, self._tick_cost = snapshot, message.tick_cost_us / 1e6
        if before is None:
            self._origin = tick
            if self.welcome.player is not None:
                self._uplink = Uplink(self.schema.input, self.welcome.tick_rate, self._guess(slip, now))
        self._timeline.add_snapshot(tick - self._origin, slip, now)
        if self._uplink:
            self._uplink.applied(int(trailer.applied_input))
            if trailer.input_tick and slip == self._uplink.slip:
                self._uplink.feedback(trailer.input_tick - self._origin, trailer.early_us / 1e6, now)
        if self.predictor:
            spawned = [(int(first), int(end)) for first, end in message.control_ids]
            self.predictor.add_snapshot(snapshot, trailer.applied_input, spawned, sync=message.sync)

    def _guess(self, ticks: int, now: float) -> float:
        """The uplink's lag, given the server's time in a message that has just come."""
        return ticks / self.welcome.tick_rate - now + self._round_trip * self.clock.speed

    def change_pace(self, tick: int, slip: int, speed: float, paused: bool, now: float) -> None:
        if not self.clock.paused and (ping := self.vitals().ping) is not None:
            self._round_trip = ping
        if self.clock.change(speed, paused, now) and self.newest:
            tick, now = tick - self._origin, self.clock.at(now)
            self._timeline.restart(tick, slip, now, self._moment)
            if self._uplink:
                self._uplink.restart(tick, slip, self._guess(tick + slip, now))

    @property
    def drawn_tick(self) -> int:
        return self._origin + math.floor(self._moment + 1e-9)

    def take_controls(self, controls: Input | None, now: float) -> DueInput | None:
        """Call before each `frame`. Returns an input to send, if one is due."""
        kind, uplink = self.schema.input, self._uplink
        if controls is not None and not isinstance(controls, kind):
            raise GameError(
                f"Controls must be an instance of the game's input, made with {kind.__name__}(...), "
                f"not {brief(controls)}."
            )
        if uplink is None or self.finished:
            return None
        # The player chose these controls while looking at the last frame.
        uplink.sample(kind() if controls is None else controls, self._moment)
        now, newest = self.clock.at(now), self._timeline.newest
        due = (
            uplink.stand_by(now, newest)
            if self.clock.paused
            else uplink.advance(now, newest, self._timeline.slip)
        )
        if due is None:
            return None
        tick, codes, saw = due
        return DueInput(self._origin + tick, codes, max(0, round((tick - saw) * DELAY_STEPS_PER_TICK)))

    def frame(self, now: float, send: Callable[[Command], None]) -> Frame:
        scene, timeline, clock = self._scene, self._timeline, self.clock
        still = self.finished or clock.paused
        # The first snapshot, or a sync, is all that there is to show until the timeline gets to it.
        moment = max(timeline.advance(clock.at(now)), scene.snapshots[0].tick - self._origin)
        self._moment = moment = timeline.newest if still else moment
        self._frames += 1
        self._starved_frames += moment > timeline.newest + 1e-6
        seconds, self._drawn_at = (now - self._drawn_at if self._drawn else 0.0), now
        seconds *= 1 if clock.paused else clock.speed  # A camera still has to follow a step.
        whole = math.floor(moment + 1e-9)
        tick = self._origin + whole
        early: list[Event] = []
        predictor = None if still else self.predictor
        if predictor and (uplink := self._uplink):
            sent = [(number, self._origin + stamp, codes) for number, stamp, codes in uplink.history]
            fraction = min(1.0, 1 + uplink.time - uplink.committed)
            early = predictor.advance(self._origin + uplink.committed, fraction, seconds, sent, scene)
        rows = scene.rows_at(tick, max(0.0, moment - whole))
        previous, self._drawn = (
            self._drawn,
            scene.world(tick, predictor.overlay(rows, tick) if predictor else rows),
        )
        lost, scene.events_lost = scene.events_lost, False
        fates = tuple(self._fates) if self.welcome.hides else None
        while self._fates and self._fates[0].tick <= tick:  # This frame is the last to show them.
            self._fates.popleft()
        return Frame(
            world=self._drawn,
            player=self.welcome.player,
            settings=self._settings,
            dt=frame_dt(seconds),
            time=(self._origin + moment) / self.welcome.tick_rate,
            speed=0.0 if clock.paused else clock.speed,
            events=[*(timed.event for timed in scene.take_events(tick)), *early],
            events_lost=lost,
            refusals=[self.refusals.popleft() for _ in range(len(self.refusals))],
            _rules=self.rules,
            _schema=self.schema,
            _previous=previous,
            _fates=fates,
            _renamed=predictor.renamed if predictor else {},
            _send=send,
        )

    def server_world(self) -> World | None:
        """The newest snapshot, with no blending or prediction."""
        if (newest := self.newest) is None:
            return None
        return self._scene.world(
            newest.tick, lambda kind: newest.tables[self.schema.entities.index(kind)].rows
        )

    def vitals(self) -> Vitals:
        rate, down, uplink = self.welcome.tick_rate, self._timeline.lag, self._uplink
        # Each direction's lag includes the offset between the clocks, once with each sign.
        ping = median(uplink.lag.samples) + median(down.samples) if uplink and uplink.lag.samples else None
        return Vitals(
            ping=ping and max(0.0, ping) / self.clock.speed,
            jitter=down.spread / self.clock.speed,
            buffered=(self._timeline.newest - self._moment) / rate,
            lead=(uplink.time - self._moment) / rate if uplink else 0.0,
            frames=self._frames,
            starved_frames=self._starved_frames,
            corrections=self.predictor.corrections if self.predictor else 0,
            tick_cost=self._tick_cost,
        )
