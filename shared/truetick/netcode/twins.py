"""Matches what prediction spawned and emitted with the server's twin of it, so that each shows once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from truetick.netcode.scene import Scene
from truetick.wire.snapshot import Snapshot, TimedEvent
from truetick.world.blend import TICK, floats_of, in_id_order, shortest, stamped, take
from truetick.world.entity import Entity
from truetick.world.fields import Float, Rows
from truetick.world.message import Event
from truetick.world.store import positions

Kind = type[Entity]

PROVISIONAL_ID = 2**62  # A predicted entity's id is above this until the server has given it one.
TWIN_SECONDS_MAX = 0.5  # How far apart in time twins may be.
UNMATCHED_MAX = 256  # Predicted events and entities that wait for a twin. Over: the oldest get none.


def pair_up(kind: Kind, old: Rows, new: Rows) -> list[tuple[int, int]]:
    """Rows of provisional entities that `new` lacks, each with the likest newcomer of the same owner."""
    if not len(old["id"]) or old["id"][-1] < PROVISIONAL_ID:
        return []
    gone = ((old["id"] >= PROVISIONAL_ID) & (positions(new["id"], old["id"]) < 0)).nonzero()[0]
    free = positions(old["id"], new["id"]) < 0
    pairs = []
    for row in gone[-UNMATCHED_MAX:].tolist():
        candidates = (free & (new["owner"] == old["owner"][row])).nonzero()[0]
        if len(candidates):
            distance = np.zeros(len(candidates))
            for name, field in floats_of(kind, new).items():
                distance += np.abs(shortest(new[name][candidates] - old[name][row], field.wrap))
            pairs.append((row, int(candidates[distance.argmin()])))
            free[pairs[-1][1]] = False
    return pairs


class StandIn(NamedTuple):
    kind: Kind
    tick: int  # When it was spawned.
    rows: Rows
    confirmed: bool


class StandIns:
    """Entities that `control` spawned but that are not predicted.

    Each waits where it was spawned until the view, which is in the past, reaches its twin's first tick.
    """

    def __init__(self) -> None:
        self._all: list[StandIn] = []

    def add(self, tick: int, spawned: dict[Kind, Rows]) -> None:
        self._all += [StandIn(kind, tick, rows, False) for kind, rows in spawned.items()]
        del self._all[:-UNMATCHED_MAX]

    def restart(self) -> list[StandIn]:
        """Remove and return those with no twin yet. A new run will spawn them again."""
        waiting = [stand_in for stand_in in self._all if not stand_in.confirmed]
        self._all = [stand_in for stand_in in self._all if stand_in.confirmed]
        return waiting

    def match(
        self, waiting: list[StandIn], since: Snapshot, scene: Scene, kinds: Sequence[Kind]
    ) -> dict[int, int]:
        """Find each in the new run, or among the server's newborn. Return the old id of each new one."""
        renamed = {}
        for kind in dict.fromkeys(stand_in.kind for stand_in in waiting):
            old = in_id_order([stand_in.rows for stand_in in waiting if stand_in.kind is kind])
            again = [stamped(s.rows, s.tick) for s in self._all if s.kind is kind and not s.confirmed]
            new = in_id_order([_born(scene, kinds.index(kind), since), *again])
            for old_row, row in pair_up(kind, old, new):
                twin = take(new, np.array([row]))
                renamed[int(twin["id"][0])] = int(old["id"][old_row])
                if twin["id"][0] < PROVISIONAL_ID:
                    self._all.append(StandIn(kind, int(twin.pop(TICK)[0]), twin, True))
        return renamed

    def showing(self, view_tick: int) -> dict[Kind, list[Rows]]:
        self._all = [stand_in for stand_in in self._all if stand_in.tick > view_tick]
        shown: dict[Kind, list[Rows]] = {}
        for stand_in in self._all:
            shown.setdefault(stand_in.kind, []).append(stand_in.rows)
        return shown


def _born(scene: Scene, index: int, since: Snapshot) -> Rows:
    """Each entity of one kind that is newer than that snapshot, as it was on its first tick."""
    sightings: list[Rows] = []
    for snapshot in scene.snapshots:
        if snapshot.tick > since.tick:
            rows, starts, _ = snapshot.tables[index]
            sightings += filter(None, [starts, stamped(rows, snapshot.tick)])
    seen = in_id_order(sightings)
    ids, first = np.unique(seen["id"], return_index=True)
    return take(seen, first[positions(since.tables[index].rows["id"], ids) < 0])


def _alike(one: Event, other: Event) -> bool:
    """The same but for floats, which a small correction changes."""
    if type(one) is not type(other):
        return False
    values = zip(one._fields.values(), one._to_plain(), other._to_plain(), strict=True)
    return all(isinstance(field, Float) or ours == theirs for field, ours, theirs in values)


class EventTwins:
    """Remembers the events that were shown early, until the server's twins come."""

    def __init__(self, tick_rate: int) -> None:
        self._window = TWIN_SECONDS_MAX * tick_rate
        self._shown: list[TimedEvent] = []

    def predicted(self, events: list[TimedEvent]) -> list[Event]:
        self._shown = [*self._shown, *events][-UNMATCHED_MAX:]
        return [timed.event for timed in events]

    def reconcile(self, scene: Scene, old_tick: int, tick: int, again: list[TimedEvent]) -> list[Event]:
        """Withdraw twins from the scene. `again` is what a new run emitted; return what is new in that."""
        served = [timed for timed in scene.events_after(old_tick) if timed.in_control]
        unmatched, self._shown, again = self._shown, [], list(again)
        # Exact matches first, so that another player's similar event is not taken for a twin.
        for same in (Event.__eq__, _alike):
            left = []
            for shown in unmatched:
                if twin := self._take(served, shown, same):
                    scene.withdraw(twin)
                elif twin := self._take(again, shown, same):
                    self._shown.append(twin)
                else:
                    left.append(shown)
            unmatched = left
        self._shown += [shown for shown in unmatched if shown.tick > tick - self._window]
        return self.predicted(again)

    def _take(
        self, events: list[TimedEvent], shown: TimedEvent, same: Callable[[Event, Event], bool]
    ) -> TimedEvent | None:
        gaps = [
            (abs(timed.tick - shown.tick), i)
            for i, timed in enumerate(events)
            if same(timed.event, shown.event)
        ]
        return events.pop(min(gaps)[1]) if gaps and min(gaps)[0] <= self._window else None
