"""Runs the game's own `control` ahead of the server, so that the player's moves show at once.

Each snapshot starts a new run, from its exact state and the inputs that it does not yet reflect. Where the
new run differs from the old, the difference is blended out.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cache
from typing import Any, cast

import numpy as np

from truetick.codec.snapshot import Snapshot, TimedEvent
from truetick.loading.rules import Rules
from truetick.prediction.control_run import ControlRun
from truetick.prediction.scene import Scene
from truetick.prediction.smoothing import Smoother
from truetick.prediction.twins import EventTwins, IdRanges, StandIns, pair_up
from truetick.rules.inputs import Codes
from truetick.simulation.input_queue import InputQueue
from truetick.world.blend import in_id_order, take, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.message import Event
from truetick.world.state import about
from truetick.world.store import positions

Kind = type[Entity]
SentInput = tuple[int, int, Codes]  # Its number, its tick, and its codes.


class Predictor:
    def __init__(self, rules: Rules, settings: Mapping[str, Any], tick_rate: int, player: int) -> None:
        self.corrections = 0  # Snapshots that moved something from where it was predicted.
        self.renamed: dict[int, int] = {}  # On this frame: an entity's id, and the one that it had before.
        self._rules, self._rate, self._player = rules, tick_rate, player
        self._game = rules.game._create(settings)
        self._smoothers = {kind: Smoother(kind) for kind in rules.schema.entities if kind._predicted}
        self._events, self._stand_ins = EventTwins(tick_rate), StandIns()
        self._run: ControlRun | None = None
        self._inputs = InputQueue(rules.schema.input)
        self._queued = 0  # The number of the last input that the queue was given.
        self._newest: tuple[Snapshot, int] | None = None  # Not yet run from, with the last input in it.
        self._teleported: set[int] | None = set()  # Since the last run began. None means that any may have.
        self._spawned: IdRanges | None = []  # Likewise what the server's `control` has spawned.
        self._handovers = {kind: Smoother(kind) for kind in self._smoothers if kind._predicted == "owner"}
        # The last frame, and our ids in it.
        self._drawn: dict[Kind, tuple[Callable[[Kind], Rows], Column]] = {}
        self._fraction = 1.0

    @staticmethod
    def is_needed(rules: Rules) -> bool:
        return any(kind._predicted for kind in rules.schema.entities)

    def add_snapshot(self, snapshot: Snapshot, applied_input: int, spawned: IdRanges, *, sync: bool) -> None:
        # With frames stopped, nobody empties these, and nobody will notice a jump.
        if sync or (self._run and snapshot.tick - self._run.base.tick > self._rate):
            self._teleported = self._spawned = None
        if self._spawned is not None:
            self._spawned += spawned
        for kind, update in zip(self._rules.schema.entities, snapshot.tables, strict=True):
            if kind._predicted and update.ends and self._teleported is not None:
                self._teleported.update(update.ends["id"].tolist())
        self._newest = (snapshot, applied_input)

    def advance(
        self, tick: int, fraction: float, seconds: float, sent: Iterable[SentInput], scene: Scene
    ) -> list[Event]:
        """Predict up to `tick`, of which `fraction` is to be drawn. Return the events to show now."""
        self.renamed, self._fraction = {}, fraction
        for smoother in (*self._smoothers.values(), *self._handovers.values()):
            smoother.decay(seconds)
        shown = []
        if self._newest is not None:
            shown += self._restart(*self._newest, tick, sent, scene)
            self._newest, self._teleported, self._spawned = None, set(), []
        assert self._run is not None
        return shown + self._events.predicted(self._run_to(self._run, tick, sent))

    def _restart(
        self, snapshot: Snapshot, applied: int, tick: int, sent: Iterable[SentInput], scene: Scene
    ) -> list[Event]:
        old, shown = self._run, []
        if old is not None and snapshot.tick - old.tick <= self._rate // 2:
            # With a short lead or slow frames, a snapshot can overtake the prediction.
            shown = self._events.predicted(self._run_to(old, snapshot.tick, sent))
        self._run = run = ControlRun(self._rules, self._game, self._rate, self._player, snapshot)
        self._inputs, self._queued = InputQueue(self._rules.schema.input), applied
        for number, _, codes in sent:
            if number <= applied:
                self._inputs.hold(codes)
        if old is None:
            return []
        waiting, kinds = self._stand_ins.restart(), self._rules.schema.entities
        comparable = snapshot.tick <= old.tick <= tick  # After a long stall they are not.
        again = self._run_to(run, old.tick if comparable else tick, sent)
        self.renamed |= self._stand_ins.match(waiting, old.base, scene, kinds, self._spawned)
        corrected = False
        for kind, smoother in self._smoothers.items():
            before, after = old.own(kind), run.own(kind)
            at = positions(before["id"], after["id"])
            old_rows, new_rows = pair_up(kind, before, after, self._spawned)
            at[new_rows] = old_rows
            self.renamed.update(
                zip(after["id"][new_rows].tolist(), before["id"][old_rows].tolist(), strict=True)
            )
            if not comparable or self._teleported is None:
                at[:] = -1
            elif teleported := self._teleported | old.teleported | run.teleported:
                at[np.isin(after["id"], list(teleported))] = -1
            corrected |= smoother.correct(before, after, at)
        self.corrections += corrected
        return shown + self._events.reconcile(scene, old.base.tick, snapshot.tick, again)

    def _run_to(self, run: ControlRun, tick: int, sent: Iterable[SentInput]) -> list[TimedEvent]:
        """Inputs go through the server's own queue, so one that it has yet to get is predicted as late."""
        events: list[TimedEvent] = []
        if run.tick >= tick:
            return events
        for number, stamp, codes in sent:
            if number > self._queued:
                self._inputs.add(max(stamp, run.tick + 1), codes)
                self._queued = number
        while run.tick < tick:
            spawned = run.step(self._inputs.take(run.tick + 1), keep_before=run.tick + 1 == tick)
            self._stand_ins.add(run.tick, spawned)
            events += [
                TimedEvent(run.tick, event, True)
                for event, to, _ in run.emitted
                if to is None or self._player in to or about(to)
            ]
        return events

    def overlay(self, blended: Callable[[Kind], Rows], view_tick: int) -> Callable[[Kind], Rows]:
        """The view's rows, with what is predicted drawn in the present."""
        assert self._run is not None
        run, stand_ins = self._run, self._stand_ins.showing(view_tick)
        drawn = {
            kind: smoother.apply(run.between(kind, self._fraction))
            for kind, smoother in self._smoothers.items()
        }
        alive = {kind: run.ids(kind) for kind in self._handovers}

        def join(kind: Kind) -> Rows:
            if kind._predicted == "all":
                return drawn[kind]
            shown = (
                with_own(blended(kind), drawn[kind], self._player, alive[kind])
                if kind in drawn
                else blended(kind)
            )
            return in_id_order([shown, *stand_ins[kind]]) if kind in stand_ins else shown

        joined = cast(Callable[[Kind], Rows], cache(join))
        for kind, handover in self._handovers.items() if self._drawn else ():
            self._hand_over(handover, kind, joined, drawn[kind]["id"])
        self._drawn = {kind: (joined, drawn[kind]["id"]) for kind in self._handovers}
        smoothers = {kind: copy(handover) for kind, handover in self._handovers.items()}
        return lambda kind: smoothers[kind].apply(joined(kind)) if kind in smoothers else joined(kind)

    def _hand_over(self, smoother: Smoother, kind: Kind, joined: Callable[[Kind], Rows], own: Column) -> None:
        """An entity that we gain or lose moves between the past and the present. Blend that too."""
        joined_before, own_before = self._drawn[kind]
        if own.tobytes() == own_before.tobytes():
            return
        before, now = joined_before(kind), joined(kind)
        switched = np.setxor1d(own, own_before)
        switched = switched[(positions(before["id"], switched) >= 0) & (positions(now["id"], switched) >= 0)]
        if len(switched):
            others = take(now, (positions(switched, now["id"]) < 0).nonzero()[0])
            old = in_id_order([others, take(before, positions(before["id"], switched))])
            smoother.correct(old, now, np.arange(len(now["id"])))
