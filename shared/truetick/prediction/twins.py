"""Matches what prediction spawned and emitted with the server's twin of it, so that each shows once."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from truetick.codec.snapshot import Snapshot, TimedEvent
from truetick.prediction.scene import Scene
from truetick.world.blend import TICK, floats_of, in_id_order, shortest, stamped, take
from truetick.world.entity import Entity
from truetick.world.fields import Column, Float, Rows
from truetick.world.message import Event
from truetick.world.store import positions

Kind = type[Entity]
IdRanges = list[tuple[int, int]]  # Ascending. Each is a first id, and one past the last.

PROVISIONAL_ID = 2**62  # A predicted entity's id is above this until the server has given it one.
TWIN_SECONDS_MAX = 0.5  # How long to wait for the twin of an event that is no longer predicted.
UNMATCHED_MAX = 256  # Events that wait for a twin, and doubtful pairs of entities. Over: some get none.


def pair_up(kind: Kind, old: Rows, new: Rows, spawned: IdRanges | None) -> tuple[Column, Column]:
    """The rows of provisional entities that `new` lacks, and of the newcomer that each has become.

    `spawned` are the ids that the server's `control` gave out, if that is known. Nothing else is a twin.
    """
    pairs: list[tuple[int, int]] = []
    if len(old["id"]) and old["id"][-1] >= PROVISIONAL_ID:
        gone = (old["id"] >= PROVISIONAL_ID) & (positions(new["id"], old["id"]) < 0)
        free = positions(old["id"], new["id"]) < 0
        if spawned is not None:  # An odd number of the bounds lie at or below an id that is in a range.
            free &= np.searchsorted([*chain(*spawned), PROVISIONAL_ID], new["id"], side="right") % 2 == 1
        for owner in np.unique(old["owner"][gone]):
            ours = (gone & (old["owner"] == owner)).nonzero()[0].tolist()
            theirs = (free & (new["owner"] == owner)).nonzero()[0].tolist()
            in_order = len(ours) == len(theirs)
            pairs += zip(ours, theirs, strict=True) if in_order else _nearest(kind, old, ours, new, theirs)
    old_rows, new_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return old_rows, new_rows


def _nearest(kind: Kind, old: Rows, ours: list[int], new: Rows, theirs: list[int]) -> list[tuple[int, int]]:
    ours, theirs = ours[:UNMATCHED_MAX], theirs[:UNMATCHED_MAX]
    distance, pairs = np.zeros((len(ours), len(theirs))), []
    for name, field in floats_of(kind, new).items():
        distance += np.abs(shortest(new[name][theirs] - old[name][ours][:, None], field.wrap))
    for _ in range(min(distance.shape)):
        row, column = divmod(int(distance.argmin()), len(theirs))
        pairs.append((ours[row], theirs[column]))
        distance[row] = distance[:, column] = np.inf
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

    def restart(self) -> list[StandIn]:
        """Remove and return those with no twin yet. A new run will spawn them again."""
        waiting = [stand_in for stand_in in self._all if not stand_in.confirmed]
        self._all = [stand_in for stand_in in self._all if stand_in.confirmed]
        return waiting

    def match(
        self,
        waiting: list[StandIn],
        since: Snapshot,
        scene: Scene,
        kinds: Sequence[Kind],
        spawned: IdRanges | None,
    ) -> dict[int, int]:
        """Find each in the new run, or among the server's newborn. Return the old id of each new one."""
        renamed: dict[int, int] = {}
        for kind in dict.fromkeys(stand_in.kind for stand_in in waiting):
            old = in_id_order([stand_in.rows for stand_in in waiting if stand_in.kind is kind])
            again = [stamped(s.rows, s.tick) for s in self._all if s.kind is kind and not s.confirmed]
            new = in_id_order([_born(scene, kinds.index(kind), since), *again])
            old_rows, new_rows = pair_up(kind, old, new, spawned)
            renamed.update(zip(new["id"][new_rows].tolist(), old["id"][old_rows].tolist(), strict=True))
            twins = take(new, new_rows[new["id"][new_rows] < PROVISIONAL_ID])
            ticks = twins.pop(TICK)
            for tick in np.unique(ticks).tolist():
                self._all.append(StandIn(kind, tick, take(twins, (ticks == tick).nonzero()[0]), True))
        return renamed

    def showing(self, view_tick: int) -> dict[Kind, list[Rows]]:
        self._all = [s for s in self._all if s.tick > view_tick or not s.confirmed]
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
    """The same but for floats, which a small correction changes, and for provisional ids."""
    if type(one) is not type(other):
        return False
    values = zip(one._fields.values(), one._to_plain(), other._to_plain(), strict=True)
    return all(
        isinstance(field, Float) or ours == theirs or (type(theirs) is int and theirs >= PROVISIONAL_ID)
        for field, ours, theirs in values
    )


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
                if twin := _take(served, shown, same):
                    scene.withdraw(twin)
                elif twin := _take(again, shown, same):
                    self._shown.append(twin)
                else:
                    left.append(shown)
            unmatched = left
        self._shown += [shown for shown in unmatched if shown.tick > tick - self._window]
        return self.predicted(again)


def _take(
    events: list[TimedEvent], shown: TimedEvent, same: Callable[[Event, Event], bool]
) -> TimedEvent | None:
    gaps = [
        (abs(timed.tick - shown.tick), i) for i, timed in enumerate(events) if same(timed.event, shown.event)
    ]
    return events.pop(min(gaps)[1]) if gaps else None
