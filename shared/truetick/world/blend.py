"""The world between two snapshots.

Between snapshots an entity follows straight stretches. Most have one, from snapshot to snapshot. A spawn
starts a stretch on its own tick, a despawn ends one, and a teleport does both. Snapshots carry those starts
and ends as marks, so even a bullet that lives between two snapshots is seen, on the right ticks.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from truetick.world.entity import Entity
from truetick.world.fields import Column, Float, Rows
from truetick.world.store import Store, positions

TICK = "_tick"  # The extra column of marks.
# For each kind and snapshot. Past it, spawns and despawns show at the snapshot, and teleports glide.
MARKS_MAX = 100_000


class Update(NamedTuple):
    """One kind's rows on some tick, with its marks since the update before."""

    rows: Rows
    starts: Rows | None = None
    ends: Rows | None = None


def take(rows: Rows, index: Column) -> Rows:
    return {name: column[index] for name, column in rows.items()}


def join(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def in_id_order(parts: Sequence[Rows]) -> Rows:
    rows = join(parts)
    return take(rows, rows["id"].argsort(kind="stable"))


def with_own(rows: Rows, own: Rows, player: int, alive: Column) -> Rows:
    """Past `rows`, with the player's as they are now. One that is `alive` but no longer theirs stays."""
    others = (rows["owner"] != player) | (positions(alive, rows["id"]) >= 0)
    others &= positions(own["id"], rows["id"]) < 0
    return in_id_order([take(rows, others.nonzero()[0]), own])


def floats_of(kind: type[Entity], rows: Rows) -> dict[str, Float]:
    """The fields that blend, of those that are there."""
    return {name: field for name, field in kind._fields.items() if name in rows and isinstance(field, Float)}


def stamped(rows: Rows, tick: int) -> Rows:
    return {**rows, TICK: np.full(len(rows["id"]), tick, np.int64)}


def tick_marks(store: Store[Any], tick: int, first_new_id: int) -> tuple[Rows | None, Rows | None]:
    """The stretches that the tick just run started and ended."""
    starts = ends = None
    store.settle()
    if store.jumped or (store.count and store.cells["id"][store.count - 1] >= first_new_id):
        rows = store.rows()
        fresh = rows["id"] >= first_new_id
        if store.jumped:
            fresh[store.find(np.array(list(store.jumped)))] = True
        starts = stamped(take(rows, fresh.nonzero()[0]), tick)
    if store.ended:
        ended = join(store.ended)
        ids, first = np.unique(ended["id"], return_index=True)  # Only the first end in a tick was ever seen.
        ends = stamped(take(ended, first[ids < first_new_id]), tick)
    return starts, ends


class MarkLog:
    """One kind's marks since the last snapshot."""

    def __init__(self, starts: Rows | None = None, ends: Rows | None = None) -> None:
        self._starts, self._ends = ([marks] if marks else [] for marks in (starts, ends))
        self._count = sum(len(marks["id"]) for marks in (starts, ends) if marks)

    def note(self, store: Store[Any], tick: int, first_new_id: int, *, last: bool) -> None:
        """Call after each tick. On the `last` before a snapshot, its rows stand for the starts."""
        starts, ends = tick_marks(store, tick, first_new_id)
        for marks, kept in ((None if last else starts, self._starts), (ends, self._ends)):
            if marks is not None and len(marks["id"]):
                self._count += len(marks["id"])
                if self._count <= MARKS_MAX:
                    kept.append(marks)

    def peek(self, rows: Rows) -> Update:
        whole = self._count <= MARKS_MAX
        return Update(rows, *(join(kept) if kept and whole else None for kept in (self._starts, self._ends)))

    def take(self, rows: Rows) -> Update:
        if not self._count:
            return Update(rows)
        update = self.peek(rows)
        self._starts, self._ends, self._count = [], [], 0
        return update


class Stretches:
    """One kind's entities from one snapshot to the next."""

    def __init__(self, kind: type[Entity], before: Rows, first: int, after: Update, last: int) -> None:
        self._floats = floats_of(kind, before)
        self._first, self._last = first, last
        self._begin: Column | int = first
        self._length: Column | int = last - first
        self._gone: Column | None = None
        self._from, to = before, after.rows
        if after.starts or after.ends or not np.array_equal(before["id"], to["id"]):
            to = self._pair(before, after)
        self._change = {
            name: shortest(to[name] - self._from[name], field.wrap) for name, field in self._floats.items()
        }

    def _pair(self, before: Rows, after: Update) -> Rows:
        """Give each start its end. A start that has none holds still, and is gone by the next snapshot."""
        first, span = self._first, self._last - self._first + 1
        starts = join([stamped(before, first), *filter(None, [after.starts])])
        ends = join([*filter(None, [after.ends]), stamped(after.rows, self._last)])
        start_keys = starts["id"] * span + (starts[TICK] - first)
        end_keys = ends["id"] * span + (ends[TICK] - first)
        by_start, by_end = start_keys.argsort(kind="stable"), end_keys.argsort(kind="stable")
        self._from = starts = take(starts, by_start)
        self._begin = begin = starts.pop(TICK)
        # Put every start after the ends, as its own end of last resort.
        ends = join([take(ends, by_end), stamped(starts, self._last)])
        at = end_keys[by_end].searchsorted(start_keys[by_start], side="right")
        paired = (at < len(end_keys)) & (ends["id"][at] == starts["id"])
        to = take(ends, np.where(paired, at, len(end_keys) + np.arange(len(at))))
        self._length = np.maximum(to[TICK] - begin, 1)
        self._gone = to[TICK]
        return to

    def at(self, tick: int, fraction: float) -> Rows:
        """The rows at that moment, which must be before the second snapshot."""
        rows, change = self._from, self._change
        share = (tick - self._begin + fraction) / self._length
        if self._gone is not None:
            alive = ((self._begin <= tick) & (tick < self._gone)).nonzero()[0]
            rows, change, share = take(rows, alive), take(change, alive), np.asarray(share)[alive]
        return advance(rows, change, share, self._floats)

    def beyond(self, rows: Rows, ticks: float) -> Rows:
        """The second snapshot's `rows`, carried on for that many ticks at their last speed."""
        if self._gone is None:
            return advance(rows, self._change, ticks / self._length, self._floats)
        lasting = (self._gone == self._last).nonzero()[0]
        at = positions(self._from["id"][lasting], rows["id"])
        if not len(lasting):
            return rows
        share = np.where(at >= 0, ticks / np.asarray(self._length)[lasting[at]], 0.0)
        return advance(rows, take(self._change, lasting[at]), share, self._floats)


def shortest(change: Column, wrap: float | None) -> Column:
    """A difference, taken the short way round if the value wraps."""
    return change if wrap is None else change - wrap * np.rint(change / wrap)


def advance(rows: Rows, change: Rows, share: Any, floats: Mapping[str, Float]) -> Rows:
    moved = dict(rows)
    for name, field in floats.items():
        column = rows[name] + change[name] * share
        if field.wrap is not None:
            column = column % field.wrap % field.wrap
        elif field.min is not None or field.max is not None:
            column = column.clip(field.min, field.max)
        moved[name] = column
    return moved
