"""Works out the world at any moment between two snapshots.

Snapshots come less often than frames, so a frame shows each float part of the way from its value in one
snapshot to its value in the next. Other fields keep the earlier value.

That alone would be wrong for an entity that spawns, despawns or teleports in between. So an entity's path is
cut into straight segments. Most entities have just one, from snapshot to snapshot. A spawn starts a segment
on its own tick, a despawn ends one, and a teleport ends one and starts another.

A mark is a copy of an entity's row at such a start or end, with the tick. Snapshots carry the marks, so even
a bullet that lives between two snapshots is seen, on the right ticks.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from truetick.compiled import twinned
from truetick.world.entity import Entity
from truetick.world.fields import Column, Float, Rows
from truetick.world.rows import in_id_order, join, positions, take
from truetick.world.store import Store

# The name of the extra column that marks have. No field's name starts with an underscore.
MARK_TICK = "_tick"
# For each kind and snapshot. Over: none is kept, so spawns and despawns show at the snapshot, and teleports
# glide.
MARKS_MAX = 100_000


class Update(NamedTuple):
    """One kind's rows on the tick of a snapshot, with its marks since the snapshot before."""

    rows: Rows
    starts: Rows | None = None
    ends: Rows | None = None


@twinned()
def with_own(rows: Rows, own: Rows, player: int, alive: Column) -> Rows:
    """Return `rows`, which are from the past, with the player's entities replaced by `own`, from the present.

    This is the mixture that a predicting client draws. `alive` has the ids that exist in the present. An
    entity that was the player's is left out if it has been despawned since, but stays if it changed owner.
    """
    keep = (rows["owner"] != player) | (positions(alive, rows["id"]) >= 0)
    keep &= positions(own["id"], rows["id"]) < 0
    return in_id_order([take(rows, keep.nonzero()[0]), own])


# Marks


def stamped(rows: Rows, tick: int) -> Rows:
    """Return the rows as marks for that tick."""
    return {**rows, MARK_TICK: np.full(len(rows["id"]), tick, np.int64)}


@twinned(MARK_TICK=MARK_TICK)
def tick_marks(store: Store[Any], tick: int, first_new_id: int) -> tuple[Rows | None, Rows | None]:
    """Return the start marks and the end marks of the tick that has just run. Either may be None."""
    store.settle()

    starts = None
    # Rows are in order of id, so if any was spawned on this tick, the last one was.
    has_spawned = store.count > 0 and store.cells["id"][store.count - 1] >= first_new_id
    if has_spawned or store.jumped:
        rows = store.rows()
        is_starting = rows["id"] >= first_new_id
        if store.jumped:
            is_starting[store.find(np.array(list(store.jumped)))] = True
        starts = stamped(take(rows, is_starting.nonzero()[0]), tick)

    ends = None
    if store.ended:
        # Nobody sees what happens within a tick. So only an entity's first end counts, and one that was
        # spawned on this same tick has no segment to end.
        ended = join(store.ended)
        ids, first_ends = ended["id"], np.arange(len(ended["id"]))
        if len(ids) > 1:
            ids, first_ends = np.unique(ids, return_index=True)
        ends = stamped(take(ended, first_ends[ids < first_new_id]), tick)
    return starts, ends


class MarkLog:
    """Gathers one kind's marks from one snapshot to the next.

    Call `note` after each tick, and `take` for each snapshot. If there were over MARKS_MAX, it gives none,
    because a start without its end, or an end without its start, would be paired wrongly.
    """

    __slots__ = (
        "_count",
        "_ends",
        "_starts",
    )

    def __init__(self, starts: Rows | None = None, ends: Rows | None = None) -> None:
        """Begin empty, or with the marks that `peek` gave."""
        self._starts: list[Rows] = []
        self._ends: list[Rows] = []
        self._count = 0  # This goes on counting past MARKS_MAX, though no more marks are kept.
        if starts:
            self._starts.append(starts)
            self._count += len(starts["id"])
        if ends:
            self._ends.append(ends)
            self._count += len(ends["id"])

    def note(self, store: Store[Any], tick: int, first_new_id: int, *, last: bool) -> None:
        """Add the marks of the tick that has just run.

        `last` says that a snapshot is taken of this tick. Its starts are then left out, since the snapshot's
        own rows say the same.
        """
        starts, ends = tick_marks(store, tick, first_new_id)
        if starts is not None and not last:
            self._add(starts, self._starts)
        if ends is not None:
            self._add(ends, self._ends)

    def _add(self, marks: Rows, kept: list[Rows]) -> None:
        count = len(marks["id"])
        self._count += count
        if count and self._count <= MARKS_MAX:
            kept.append(marks)

    def peek(self, rows: Rows) -> Update:
        """Return `rows` with the marks so far."""
        if self._count > MARKS_MAX:
            return Update(rows)
        starts = join(self._starts) if self._starts else None
        ends = join(self._ends) if self._ends else None
        return Update(rows, starts, ends)

    def take(self, rows: Rows) -> Update:
        """Return `rows` with the marks so far, and begin afresh."""
        if not self._count:
            return Update(rows)
        update = self.peek(rows)
        self._starts = []
        self._ends = []
        self._count = 0
        return update


# Blending


class Segments:
    """The paths of one kind's entities from one snapshot to the next.

    It is made once for a pair of snapshots, so that each frame between them has little left to work out. It
    has a row for each segment, in order of id, with the values at its start and how far each float changes.
    """

    def __init__(self, kind: type[Entity], before: Rows, first: int, after: Update, last: int) -> None:
        """`before` has the rows on the tick `first`, and `after` is the update for the tick `last`."""
        self._floats = floats_of(kind, before)
        self._first_tick = first
        self._last_tick = last

        # Usually each entity has one segment that spans the whole interval. Then the ticks need no arrays,
        # and `_end_ticks` is None to show it.
        self._start_rows = before
        self._start_ticks: Column | int = first
        self._end_ticks: Column | None = None
        self._durations: Column | int = last - first
        end_rows = after.rows
        if after.starts or after.ends or before["id"].tobytes() != after.rows["id"].tobytes():
            self._start_rows, end_rows = self._pair(before, after)
            self._start_ticks = self._start_rows.pop(MARK_TICK)
            self._end_ticks = end_rows[MARK_TICK]
            self._durations = np.maximum(self._end_ticks - self._start_ticks, 1)

        self._changes = {
            name: shortest(end_rows[name] - self._start_rows[name], field.wrap)
            for name, field in self._floats.items()
        }

    def _pair(self, before: Rows, after: Update) -> tuple[Rows, Rows]:
        """Return every segment's start and its end, as marks, row for row.

        A row of the first snapshot counts as a start, and a row of the second as an end. A start's end is
        the same entity's first end on a later tick. An entity that has gone with no end mark, as when it
        passes out of a player's sight, holds still until the second snapshot.
        """
        starts = stamped(before, self._first_tick)
        if after.starts:
            starts = join([starts, after.starts])
        ends = stamped(after.rows, self._last_tick)
        if after.ends:
            ends = join([after.ends, ends])

        # A key packs an id and a tick into one number, which sorts by id and then by tick.
        tick_count = self._last_tick - self._first_tick + 1
        start_keys = starts["id"] * tick_count + (starts[MARK_TICK] - self._first_tick)
        end_keys = ends["id"] * tick_count + (ends[MARK_TICK] - self._first_tick)
        start_order = start_keys.argsort(kind="stable")
        end_order = end_keys.argsort(kind="stable")
        starts = take(starts, start_order)
        following = end_keys[end_order].searchsorted(start_keys[start_order], side="right")

        # After the real ends comes a copy of each start, to be the end of a segment that holds still.
        real_count = len(end_keys)
        ends = join([take(ends, end_order), stamped(starts, self._last_tick)])
        has_end = (following < real_count) & (ends["id"][following] == starts["id"])
        own_copy = real_count + np.arange(len(following))
        return starts, take(ends, np.where(has_end, following, own_copy))

    def at(self, tick: int, fraction: float) -> Rows:
        """Return the rows at `fraction` of a tick past `tick`, which must be before the second snapshot."""
        share = (tick - self._start_ticks + fraction) / self._durations
        if self._end_ticks is None:
            return advance(self._start_rows, self._changes, share, self._floats)
        current = ((self._start_ticks <= tick) & (tick < self._end_ticks)).nonzero()[0]
        rows = take(self._start_rows, current)
        changes = take(self._changes, current)
        return advance(rows, changes, np.asarray(share)[current], self._floats)

    def beyond(self, rows: Rows, ticks: float) -> Rows:
        """Extrapolate: return the second snapshot's `rows`, carried on for `ticks` at their last speed."""
        if self._end_ticks is None:
            return advance(rows, self._changes, ticks / self._durations, self._floats)
        # An entity's last speed is that of its segment that reaches the snapshot. With none, it holds still.
        reaching = (self._end_ticks == self._last_tick).nonzero()[0]
        if not len(reaching):
            return rows
        found = positions(self._start_rows["id"][reaching], rows["id"])
        segments = reaching[found]
        share = np.where(found >= 0, ticks / np.asarray(self._durations)[segments], 0.0)
        return advance(rows, take(self._changes, segments), share, self._floats)


def floats_of(kind: type[Entity], rows: Rows) -> Mapping[str, Float]:
    """Return the fields that blend, which are the kind's Float fields that `rows` has a column for."""
    if kind._floats.keys() <= rows.keys():
        return kind._floats
    return {name: field for name, field in kind._floats.items() if name in rows}


def shortest(change: Column, wrap: float | None) -> Column:
    """Return a difference, taken the short way round if the value wraps."""
    if wrap is None:
        return change
    return change - wrap * np.rint(change / wrap)


@twinned()
def advance(rows: Rows, change: Rows, share: Any, floats: Mapping[str, Float]) -> Rows:
    """Return `rows` with `share` of `change` added to each of `floats`, within its field's wrap or bounds."""
    moved = dict(rows)
    for name, field in floats.items():
        column = rows[name] + change[name] * share
        if field.wrap is not None:
            # Twice, because a tiny negative number comes to `wrap` itself the first time.
            column = column % field.wrap % field.wrap
        elif field.min is not None or field.max is not None:
            column = column.clip(field.min, field.max)
        moved[name] = column
    return moved
