"""Makes a client's frames from its snapshots, its inputs, and the moment that each frame is to show.

It knows nothing of clocks or of the network. So the same calls give the same frames, and a replay can draw
again what a player saw.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from truetick import shapes
from truetick.codec.private import PrivateCodec
from truetick.codec.snapshot import Snapshot, SnapshotDecoder
from truetick.errors import Malformed
from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame, Settings, events_in, frame_dt
from truetick.prediction.pending_inputs import SentInput
from truetick.prediction.predictor import Predictor
from truetick.prediction.saved_parts import load_events, save_events
from truetick.prediction.scene import Scene
from truetick.protocol.client.spawn_news import SpawnNews
from truetick.protocol.client.uplink import LEAD_SECONDS_MAX, SENT_MAX
from truetick.protocol.from_server import SnapshotMessage, WelcomeMessage
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.world.message import Command, Event
from truetick.world.world import World

_ROUNDING = 1e-9  # A moment this close below a whole tick is that tick.


class Timing(NamedTuple):
    """What one frame is to show. A session decides it from its clocks."""

    moment: float  # For all that is not predicted: a tick with a fraction, counted from the first snapshot.
    seconds: float  # Of game time, since the last frame.
    speed: float
    lead_ticks: (
        int | None
    )  # From the newest snapshot to the tick of the player's input. None if all stands still.
    lead_fraction: float  # How much of that tick to draw.
    shows_events: bool


class Base(NamedTuple):
    """A snapshot as the decoder held it. A new decoder can start from it, and go on with the next message."""

    tick: int
    make_sync: Callable[[], bytes]  # That takes a while, and is seldom needed.
    private_rows: Any


class FrameMaker:
    """Holds the recent snapshots and the prediction of one session, which drives it. A replay has its own.

    A method that takes a message or saved state raises Malformed if that is bad.
    """

    def __init__(
        self, welcome: WelcomeMessage, rules: Rules | None, schema: Schema, *, predicts: bool
    ) -> None:
        self.welcome = welcome
        self.rules = rules
        self.schema = schema
        self.newest: Snapshot | None = None
        self.first_tick = 0  # Of the first snapshot.
        self.inputs_sent = 0
        # No frame predicts further than this past the newest snapshot.
        self.lead_ticks_max = math.ceil(LEAD_SECONDS_MAX * welcome.tick_rate) + 2
        self.scene = Scene(schema, welcome.tick_rate, welcome.snapshot_rate, welcome.player or 0)
        self.predictor: Predictor | None = None
        if predicts and rules and welcome.player is not None and Predictor.is_needed(rules):
            # A setting becomes an attribute of the game, so take none that these rules do not declare.
            declared = rules.game._settings()
            settings = {name: value for name, value in welcome.settings.items() if name in declared}
            self.predictor = Predictor(rules, settings, welcome.tick_rate, welcome.player)

        self._settings = Settings(welcome.settings)
        self._decoder = SnapshotDecoder(schema, welcome.settings)
        self._private = PrivateCodec(schema, welcome.settings)
        self._private_rows: Any = ()  # As last sent.
        self._spawn_news = SpawnNews(self.scene.snapshots.maxlen or 0)
        # The last input that the server applied, and each that has been sent since.
        self._sent: deque[SentInput] = deque(maxlen=SENT_MAX)
        self._drawn: World | None = None  # The world of the last frame.

    def is_same_world(self, other: "FrameMaker") -> bool:
        """After a restart it is not: the world may have gone back, and its ids been given out again."""
        return self.welcome.process == other.welcome.process and self.welcome.room == other.welcome.room

    def take_over(self, earlier: "FrameMaker") -> None:
        """Make the first frame follow the last of an earlier session, which had the same player."""
        is_same_world = self.is_same_world(earlier)
        if self.welcome.returning or is_same_world:
            self.scene.take_over(earlier.scene)
        if earlier.schema is not self.schema:  # The rules were reloaded, so the kinds are other classes.
            return
        self._drawn = earlier._drawn
        if is_same_world:
            earlier._spawn_news.extend(self._spawn_news)  # Ours is what happened while we were away.
            self._spawn_news = earlier._spawn_news
        if self.predictor and earlier.predictor:
            self.predictor.take_over(earlier.predictor)
            if is_same_world:
                self.predictor.take_over_spawns(earlier.predictor)

    # What goes in

    def add_snapshot(self, message: SnapshotMessage) -> None:
        if self.newest is None:
            self.first_tick = message.tick
        snapshot = self._add_to_scene(message)
        applied_input = message.trailer.applied_input
        while len(self._sent) > 1 and self._sent[1][0] <= applied_input:
            self._sent.popleft()
        if self.predictor:
            self.predictor.add_snapshot(
                snapshot, applied_input, message.control_ids, sync=message.sync or message.leap
            )

    def _add_to_scene(self, message: SnapshotMessage) -> Snapshot:
        trailer = message.trailer
        snapshot = self._decode(message.tick, message.sections, trailer.rows, sync=message.sync)
        self.scene.add(snapshot, self._decoder.decode_events([*message.events, *trailer.events]))
        self.scene.events_lost |= trailer.events_lost
        if snapshot.born or snapshot.died:
            self._spawn_news.add(snapshot)
        self.newest = snapshot
        return snapshot

    def _decode(self, tick: int, sections: Sequence[bytes], private_rows: Any, *, sync: bool) -> Snapshot:
        before = self.newest
        if before is not None and tick <= before.tick:
            raise Malformed("snapshots are out of order")
        snapshot = self._decoder.decode(tick, sections, sync=sync)
        if private_rows is not None:
            self._private_rows = private_rows
        self._private.merge(snapshot.tables, before.tables if before else None, self._private_rows)
        return snapshot

    def add_input(self, tick: int, codes: Codes) -> None:
        """An input has been sent, for that tick."""
        self.inputs_sent += 1
        self._sent.append((self.inputs_sent, tick, codes))

    # What comes out

    def tick_at(self, moment: float) -> int:
        return self.first_tick + math.floor(moment + _ROUNDING)

    def frame(self, timing: Timing, send: Callable[[Command], None] | None = None) -> Frame:
        """There must have been a snapshot."""
        assert self.newest is not None
        scene = self.scene
        tick = self.tick_at(timing.moment)
        fraction = max(0.0, timing.moment - (tick - self.first_tick))

        predictor = self.predictor
        predicted_events: list[Event] = []
        if predictor and timing.lead_ticks is not None:
            predicted_tick = self.newest.tick + timing.lead_ticks
            predicted_events = predictor.advance(
                predicted_tick, timing.lead_fraction, timing.seconds, self._sent, scene
            )
            rows = predictor.overlay(scene.rows_at(tick, fraction), tick, fraction, scene)
        else:
            if predictor:
                predictor.stand_still(scene)
            rows = scene.rows_at(tick, fraction)
        previous = self._drawn
        self._drawn = scene.world(tick, rows)

        reached = scene.take_events(tick) if timing.shows_events else []
        events_lost = scene.events_lost
        scene.events_lost = False
        renamed = predictor.renamed if predictor else {}
        return Frame(
            world=self._drawn,
            player=self.welcome.player,
            settings=self._settings,
            code=self.welcome.code,
            dt=frame_dt(timing.seconds),
            time=(self.first_tick + timing.moment) / self.welcome.tick_rate,
            speed=timing.speed,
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

    def _take_spawn_news(self, tick: int) -> tuple[Snapshot, ...] | None:
        """None if the game hides nothing, since then whatever appears has spawned."""
        if not self.welcome.hides:
            return None
        # Later snapshots do not count, or what goes out of sight now and dies then would seem to die now.
        snapshots = self.scene.snapshots
        drawn_toward = snapshots[1] if len(snapshots) > 1 else snapshots[0]
        return self._spawn_news.take(tick, drawn_toward.tick)

    def server_world(self) -> World | None:
        """The newest snapshot, with no blending or prediction."""
        newest = self.newest
        if newest is None:
            return None
        kinds = self.schema.entities
        return self.scene.world(newest.tick, lambda kind: newest.tables[kinds.index(kind)].rows)

    # Saving. Snapshots are large, so they are saved as a `Base` and the messages that came after it.

    @property
    def snapshot_bytes(self) -> int:
        """The memory that the newest snapshot takes."""
        return self._decoder.public.rows_bytes

    def base(self) -> Base:
        assert self.newest is not None
        return Base(self.newest.tick, self._decoder.public.sync_later(), self._private_rows)

    def can_save(self, base: Base) -> bool:
        """Whether, just after a frame, all the snapshots that are still needed came after that base."""
        if self.predictor and not self.predictor.has_just_reconciled:
            return False
        return self.scene.snapshots[0].tick > base.tick

    def save(self) -> dict[str, Any]:
        assert self._drawn is not None
        return {
            "ticks": (self.first_tick, self.scene.snapshots[0].tick, self._drawn.tick),
            "events": save_events(self.scene.events_after(-1), self.schema),
            "inputs_sent": self.inputs_sent,
            "sent": [(tick, codes) for _, tick, codes in self._sent],
            "prediction": self.predictor.save() if self.predictor else None,
        }

    def restore(self, base: Base, messages: Iterable[SnapshotMessage], plain: object) -> None:
        """Make a new one like one that was saved. Its next frame will know nothing of the frame before."""
        saved = shapes.mapping(plain, "the state", "ticks", "events", "inputs_sent", "sent", "prediction")
        self.newest = self._decode(base.tick, [base.make_sync()], base.private_rows, sync=True)
        for message in messages:
            self._add_to_scene(message)
        ticks = shapes.array(saved["ticks"], "the ticks", 3)
        self.first_tick, oldest_tick, drawn_tick = (shapes.integer(tick, "a tick") for tick in ticks)
        snapshots = self.scene.snapshots
        while snapshots and snapshots[0].tick < oldest_tick:
            snapshots.popleft()
        if not snapshots:
            raise Malformed("the state has no snapshot to draw")
        self._take_spawn_news(drawn_tick)
        self.scene.replace_events(load_events(saved["events"], self.schema))
        self.scene.events_lost = False

        sent = shapes.array(saved["sent"], "the inputs")
        self.inputs_sent = shapes.integer(saved["inputs_sent"], "the count of inputs", len(sent)) - len(sent)
        for entry in sent:
            tick, codes = shapes.array(entry, "an input", 2)
            self.schema.input._check_codes(codes)
            self.add_input(shapes.integer(tick, "an input's tick"), codes)
        if self.predictor:
            # A run may go on past the tick to predict, to reach a press that has been sent.
            furthest_tick = self.newest.tick + 3 * self.lead_ticks_max
            self.predictor.restore(
                saved["prediction"], self.newest, self._sent, self._settings, furthest_tick
            )
