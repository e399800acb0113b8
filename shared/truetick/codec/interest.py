"""Sections for a game that hides entities: the same codec, over only the rows that some players see.

The rows that one or more players see in one snapshot are an interest set. A client's section is a delta from
whichever set it had last to its new one. Players who make the same transition share one encoding, and a
player who changes audience needs no sync.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from truetick.codec import batch, delta
from truetick.codec.delta import Baseline, Parts
from truetick.codec.layout import WireRows
from truetick.codec.marks import encode_marks
from truetick.codec.planes import pack_planes
from truetick.codec.section import BORN_AND_DIED, SectionEncoder
from truetick.world.blend import MARK_TICK
from truetick.world.fields import Column, Rows
from truetick.world.rows import has_row, positions

BATCH_ROWS_MAX = 8192  # So that encoding one batch is over too soon to delay a tick.
BATCH_SETS_MIN = 4  # Fewer interest sets are quicker to encode one by one.

# A client's new interest set, and the one that it had before. It is a plain tuple because one is made for
# every client in every snapshot.
Transition: TypeAlias = "tuple[InterestSet, InterestSet]"


class InterestSet:
    """The rows that some players see in one snapshot, and the baselines that their decoders then hold.

    The broadcast makes one for each different answer of the game's `visible`. Everybody who is sent it ends
    up with the same baselines, whichever set they had before.
    """

    __slots__ = ("baselines", "ids", "seen")

    def __init__(self, whole: "WholeSnapshot", seen: Mapping[int, Column]) -> None:
        self.seen = seen  # For each table that is seen only in part, the rows that are seen.
        self.ids = whole.ids
        # A table that is seen whole has the public baseline. Any other gets its own when it is first encoded.
        self.baselines = whole.baselines.copy()
        for index in seen:
            del self.baselines[index]

    def sees(self, table: int, entity: int) -> bool:
        """Whether the entity is in sight. Whoever sees a table whole also sees what came and went in it."""
        if table not in self.seen:
            return True
        row = _row_of(self.ids[table], entity)
        return row >= 0 and has_row(self.seen[table], row)

    def count(self) -> int:
        """Return how many entities are in sight."""
        return sum(len(self.seen.get(index, ids)) for index, ids in enumerate(self.ids))


class WholeSnapshot:
    """One snapshot with nothing hidden, from which the section of each interest set is encoded.

    The broadcast makes it just after the public encoder's `encode`. The rows that it holds never change, so
    the sections can be encoded later, between ticks. It encodes each only once.
    """

    def __init__(self, encoder: SectionEncoder, tick: int) -> None:
        self.tables = encoder.last_encoded
        self.baselines = {index: table.new for index, table in self.tables.items()}
        self.ids: list[Column] = []  # Those of each kind.
        self._encoder = encoder
        self.tick = tick
        # By table, the ids that have spawned since the last snapshot, despawned, or done both.
        self._born: dict[int, Column] = {}
        self._died: dict[int, Column] = {}
        self._born_and_died: dict[int, list[int]] = {}
        *kinds, _players = self.tables.items()
        for index, (old, new, update, parts) in kinds:
            old_ids = old.rows.ids
            new_ids = new.rows.ids
            self.ids.append(new_ids)
            if parts and "new" in parts:
                self._born[index] = new_ids[positions(old_ids, new_ids) < 0]
            if parts and "gone" in parts:
                self._died[index] = old_ids[positions(new_ids, old_ids) < 0]
            if update and update.starts and update.ends:
                started = update.starts["id"]
                in_neither = (positions(old_ids, started) < 0) & (positions(new_ids, started) < 0)
                if in_neither.any():
                    self._born_and_died[index] = started[in_neither].tolist()
        self.has_fates = bool(self._born or self._died or self._born_and_died)
        # What each encoded delta says has spawned and despawned in sight, if it says that anything has.
        self.fates_sent: dict[Transition, tuple[list[int], list[int]]] = {}
        self._expected: dict[Transition, None] = {}  # A set that keeps its order.
        self._sections: dict[tuple[InterestSet, InterestSet | None], bytes] = {}

    def is_alive(self, table: int, entity: int) -> bool:
        return _row_of(self.ids[table], entity) >= 0

    def expect(self, interest: InterestSet, earlier: InterestSet | None) -> None:
        """Say that `section` will be asked for this, so that it can be encoded in a batch with others."""
        if earlier is not None:
            self._expected[interest, earlier] = None

    def section(self, interest: InterestSet, earlier: InterestSet | None) -> bytes:
        """Return the delta from `earlier`, or a sync if that is None.

        A delta must have been expected, and the section that led to `earlier` must have been made.
        """
        while (interest, earlier) not in self._sections:
            if earlier is None:
                self._sections[interest, None] = self._encoder.seal(self._sync_tables(interest))
            else:
                self._encode_next_batch()
        return self._sections[interest, earlier]

    def sync_with(self, interest: InterestSet, more: Sequence[tuple[int, Any]]) -> bytes:
        """Return a sync that has more entries after those of the tables."""
        if not more:
            return self.section(interest, None)
        return self._encoder.seal([*self._sync_tables(interest), *more])

    def fates_in_sight(
        self, seen: Mapping[int, Column], seen_before: Mapping[int, Column]
    ) -> tuple[list[int], list[int]]:
        """Return the ids that spawned and despawned in sight, for somebody who is sent no delta."""
        born: list[int] = []
        died: list[int] = []
        for index, ids in self._born.items():
            born += _in_both(ids, self.ids[index][seen.get(index, slice(None))]).tolist()
        for index, ids in self._died.items():
            old_ids = self.tables[index].old.rows.ids
            died += _in_both(ids, old_ids[seen_before.get(index, slice(None))]).tolist()
        return born, died

    def was_singled_out(self, seen_before: Mapping[int, Column], table: int, entity: int) -> bool:
        """Whether only some of that table's rows were seen in the snapshot before, the entity among them."""
        row = _row_of(self.tables[table].old.rows.ids, entity)
        return table in seen_before and row >= 0 and has_row(seen_before[table], row)

    def baselines_of(self, interest: InterestSet) -> dict[int, Baseline]:
        """Return those of a set that somebody is to reach by a sync or a leap, and not by a delta."""
        for index, table in self.tables.items():
            if index not in interest.baselines:
                rows = _selected_rows(table.new.rows, interest.seen[index])
                interest.baselines[index] = Baseline(rows, np.zeros_like(rows.numbers))
        return interest.baselines

    def _sync_tables(self, interest: InterestSet) -> list[tuple[int, Any]]:
        baselines = self.baselines_of(interest)
        layouts = self._encoder.layouts
        return [(index, delta.encode_sync(layouts[index], baselines[index])) for index in self.tables]

    def _encode_next_batch(self) -> None:
        """Encode the sections that have been expected for longest."""
        # Take the first set's size as typical of them all.
        first_interest, _ = next(iter(self._expected))
        rows_each = sum(map(len, first_interest.seen.values()))
        batch_size = min(batch.SETS_MAX, 1 + BATCH_ROWS_MAX // (rows_each + 1))
        transitions = list(islice(self._expected, batch_size))

        parts_by_table = [(index, self._encode_table(index, transitions)) for index in self.tables]
        for place, transition in enumerate(transitions):
            tables: list[tuple[int, Any]] = []
            for index, parts in parts_by_table:
                if parts[place] is not None:
                    tables.append((index, parts[place]))
            if self.has_fates:
                born, died = self._born_and_died_in_sight(*transition)
                if born or died:
                    tables.append((BORN_AND_DIED, [born, died]))
                    self.fates_sent[transition] = (born, died)
            self._sections[transition] = self._encoder.seal(tables)
            del self._expected[transition]

    def _born_and_died_in_sight(
        self, interest: InterestSet, earlier: InterestSet
    ) -> tuple[list[int], list[int]]:
        born: list[int] = []
        died: list[int] = []
        for index, ids in self._born.items():
            born += _in_both(ids, interest.baselines[index].rows.ids).tolist()
        for index, ids in self._died.items():
            died += _in_both(ids, earlier.baselines[index].rows.ids).tolist()
        for index, short_lived in self._born_and_died.items():
            # `visible` was never asked about these, so only those who see the whole table get them.
            if index not in interest.seen and index not in earlier.seen:
                born += short_lived
                died += short_lived
        return born, died

    def _encode_table(self, index: int, transitions: Sequence[Transition]) -> list[Parts | None]:
        """Return one table's parts for each transition, or None where the table is left out."""
        layout = self._encoder.layouts[index]
        table = self.tables[index]
        # Whoever has the public baseline and still sees the whole table can have the public parts.
        special = []
        for transition in transitions:
            interest, earlier = transition
            if index in interest.seen or earlier.baselines[index] is not table.old:
                special.append(transition)
        if not special:
            return [table.parts] * len(transitions)

        olds = [earlier.baselines[index] for _, earlier in special]
        encoded = self._encode_deltas(index, olds, [interest.seen.get(index) for interest, _ in special])
        starts = table.update.starts if table.update else None
        ends = table.update.ends if table.update else None
        special_parts: dict[Transition, Parts | None] = {}
        for transition, old, (parts, reached) in zip(special, olds, encoded, strict=True):
            # Slopes depend on where a client came from. The first transition to a set fixes that set's
            # slopes, and any other that would arrive at different ones is sent them.
            agreed = transition[0].baselines.setdefault(index, reached)
            if agreed is not reached and not np.array_equal(agreed.slope, reached.slope):
                parts["slope"] = pack_planes(agreed.slope)
            if ends:
                ended = _first_ends(ends, old.rows)
                if ended:
                    parts["ends"] = encode_marks(layout, *ended, old.rows, self.tick)
            if starts:
                started = _last_starts(starts, old.rows, reached.rows)
                if started:
                    parts["starts"] = encode_marks(layout, *started, reached.rows, self.tick)
            if parts or np.count_nonzero(old.slope):
                special_parts[transition] = parts
            else:
                special_parts[transition] = None
        return [special_parts.get(transition, table.parts) for transition in transitions]

    def _encode_deltas(
        self, index: int, olds: Sequence[Baseline], seen: Sequence[Column | None]
    ) -> list[tuple[Parts, Baseline]]:
        """Encode from each old baseline to the matching rows of one table. None stands for all its rows."""
        layout = self._encoder.layouts[index]
        table = self.tables[index]
        partial = [rows for rows in seen if rows is not None]
        if (
            len(partial) == len(seen)
            and len(seen) >= BATCH_SETS_MIN
            and not layout.extra
            and _ids_fit_a_batch(table.old.rows.ids)
            and _ids_fit_a_batch(table.new.rows.ids)
        ):
            return batch.encode_deltas(layout, olds, table.new.rows, partial)
        return [
            delta.encode_delta(layout, old, _selected_rows(table.new.rows, rows))
            for old, rows in zip(olds, seen, strict=True)
        ]


def _ids_fit_a_batch(ids: Column) -> bool:
    return not len(ids) or ids.item(-1) < batch.ID_MAX


def _selected_rows(whole: WireRows, rows: Column | None) -> WireRows:
    """Return those rows of a table, or with None all of them."""
    if rows is None:
        return whole
    extras = [column[rows] for column in whole.extras]
    return WireRows(whole.ids[rows], whole.numbers.take(rows, axis=1), extras)


def _in_both(ids: Column, other_ids: Column) -> Column:
    """Return the ids that two ascending columns share. Looking up the shorter in the longer is quicker."""
    if len(other_ids) < len(ids):
        ids, other_ids = other_ids, ids
    shared: Column = ids[positions(other_ids, ids) >= 0]
    return shared


def _row_of(ids: Column, entity: int) -> int:
    """Return where an entity stands among ascending ids, or −1."""
    row = int(ids.searchsorted(entity))
    if row < len(ids) and ids[row] == entity:
        return row
    return -1


# The game's `visible` is asked only about snapshots, so a mark's own values might give away a place that the
# player never saw. In a table that is seen in part, a mark therefore repeats the values of a snapshot. An
# entity vanishes at its first end, and if it was teleported, appears again at its last start.


def _first_ends(ends: Rows, old: WireRows) -> tuple[WireRows, Column] | None:
    """Return the old rows of the entities in sight that ended, and the tick of each one's first end."""
    rows = positions(old.ids, ends["id"])
    in_sight = (rows >= 0).nonzero()[0]
    if not len(in_sight):
        return None
    marked_rows, first = np.unique(rows[in_sight], return_index=True)
    return _selected_rows(old, marked_rows), ends[MARK_TICK][in_sight[first]]


def _last_starts(starts: Rows, old: WireRows, new: WireRows) -> tuple[WireRows, Column] | None:
    """Return the new rows of the entities that started and stayed in sight, and each one's last tick."""
    rows = positions(new.ids, starts["id"])
    was_in_sight = positions(old.ids, starts["id"]) >= 0
    latest_first = ((rows >= 0) & was_in_sight).nonzero()[0][::-1]
    if not len(latest_first):
        return None
    marked_rows, first = np.unique(rows[latest_first], return_index=True)
    return _selected_rows(new, marked_rows), starts[MARK_TICK][latest_first[first]]
