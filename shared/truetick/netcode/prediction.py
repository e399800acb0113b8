"""Runs the game's own `control` ahead of the server, so that the player's moves show at once.

Each snapshot starts a new run, from its exact state and the inputs that it does not yet reflect. Where the
new run differs from the old, the difference is blended out.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from truetick.netcode.foresight import Foresight
from truetick.netcode.limits import Limits
from truetick.netcode.scene import Scene
from truetick.netcode.seat import Seat
from truetick.netcode.smoothing import Smoother
from truetick.netcode.twins import EventTwins, StandIns
from truetick.simulation.inputs import Codes
from truetick.simulation.rules import Rules
from truetick.wire.snapshot import Snapshot, TimedEvent
from truetick.world.blend import in_id_order, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.message import Event

Kind = type[Entity]
SentInput = tuple[int, int, Codes]  # Its number, its tick, and its codes.

_LIMITS = Limits()


class Predictor:
    def __init__(self, rules: Rules, settings: Mapping[str, Any], tick_rate: int, player: int) -> None:
        self.corrections = 0  # Snapshots that moved something from where it was predicted.
        self.renamed: dict[int, int] = {}  # On this frame: an entity's id, and the one that it had before.
        self._rules, self._rate, self._player = rules, tick_rate, player
        self._game = rules.game._create(settings)
        self._smoothers = {kind: Smoother(kind) for kind in rules.schema.entities if kind._predicted}
        self._events, self._stand_ins = EventTwins(tick_rate), StandIns()
        self._run: Foresight | None = None
        self._seat = Seat(rules.schema.input, _LIMITS)
        self._queued = 0  # The number of the last input that the seat was given.
        self._newest: tuple[Snapshot, int] | None = None  # Not yet run from, with the last input in it.
        self._teleported: set[int] | None = set()  # Since the last run began. None means that any may have.
        self._fraction = 1.0

    @staticmethod
    def is_needed(rules: Rules) -> bool:
        return any(kind._predicted for kind in rules.schema.entities)

    def add_snapshot(self, snapshot: Snapshot, applied_input: int, *, sync: bool) -> None:
        # With frames stopped, nobody empties this set, and nobody will notice a jump.
        if sync or (self._run and snapshot.tick - self._run.base.tick > self._rate):
            self._teleported = None
        for kind, update in zip(self._rules.schema.entities, snapshot.tables, strict=True):
            if kind._predicted and update.ends and self._teleported is not None:
                self._teleported.update(update.ends["id"].tolist())
        self._newest = (snapshot, applied_input)

    def advance(
        self, tick: int, fraction: float, seconds: float, sent: Iterable[SentInput], scene: Scene
    ) -> list[Event]:
        """Predict up to `tick`, of which `fraction` is to be drawn. Return the events to show now."""
        self.renamed, self._fraction = {}, fraction
        for smoother in self._smoothers.values():
            smoother.decay(seconds)
        shown = []
        if self._newest is not None:
            shown += self._restart(*self._newest, tick, sent, scene)
            self._newest, self._teleported = None, set()
        assert self._run is not None
        return shown + self._events.predicted(self._run_to(self._run, tick, sent))

    def _restart(
        self, snapshot: Snapshot, applied: int, tick: int, sent: Iterable[SentInput], scene: Scene
    ) -> list[Event]:
        old, shown = self._run, []
        if old is not None and snapshot.tick - old.tick <= self._rate // 2:
            # With a short lead or slow frames, a snapshot can overtake the prediction.
            shown = self._events.predicted(self._run_to(old, snapshot.tick, sent))
        self._run = run = Foresight(self._rules, self._game, self._rate, self._player, snapshot)
        self._seat, self._queued = Seat(self._rules.schema.input, _LIMITS), applied
        for number, _, codes in sent:
            if number <= applied:
                self._seat.hold(codes)
        if old is None:
            return []
        waiting = self._stand_ins.restart()
        comparable = snapshot.tick <= old.tick <= tick
        again = self._run_to(run, old.tick, sent) if comparable else []
        self.renamed |= self._stand_ins.match(waiting, old.base, scene, self._rules.schema.entities)
        corrected = False
        for kind, smoother in self._smoothers.items():
            if comparable and self._teleported is not None:
                renamed, moved = smoother.correct(old.own(kind), run.own(kind), self._teleported)
                self.renamed |= renamed
                corrected |= moved
            else:
                smoother.clear()
        self.corrections += corrected
        return shown + self._events.reconcile(scene, old.base.tick, snapshot.tick, again)

    def _run_to(self, run: Foresight, tick: int, sent: Iterable[SentInput]) -> list[TimedEvent]:
        """Inputs go through the server's own queue, so one that it has yet to get is predicted as late."""
        events: list[TimedEvent] = []
        if run.tick >= tick:
            return events
        for number, stamp, codes in sent:
            if number > self._queued:
                self._seat.add(max(stamp, run.tick + 1), codes)
                self._queued = number
        while run.tick < tick:
            spawned = run.step(self._seat.take(run.tick + 1), keep_before=run.tick + 1 == tick)
            self._stand_ins.add(run.tick, spawned)
            events += [
                TimedEvent(run.tick, event, True)
                for event, to, _ in run.emitted
                if to is None or self._player in to
            ]
        return events

    def overlay(self, blended: Callable[[Kind], Rows], view_tick: int) -> Callable[[Kind], Rows]:
        """The view's rows, with what is predicted drawn in the present."""
        assert self._run is not None
        drawn = {
            kind: smoother.apply(self._run.between(kind, self._fraction))
            for kind, smoother in self._smoothers.items()
        }
        stand_ins = self._stand_ins.showing(view_tick)

        def rows(kind: Kind) -> Rows:
            if kind._predicted == "all":
                return drawn[kind]
            shown = with_own(blended(kind), drawn[kind], self._player) if kind in drawn else blended(kind)
            return in_id_order([shown, *stand_ins[kind]]) if kind in stand_ins else shown

        return rows
