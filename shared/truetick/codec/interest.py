"""One snapshot as some players see it: the same codec, over only their rows.

A view is a delta from whichever view a client had last, so changing audience costs no sync.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from truetick.codec import batch, delta
from truetick.codec.delta import Baseline
from truetick.codec.planes import pack_planes
from truetick.codec.section import FATES, SectionEncoder
from truetick.codec.sheet import Sheet
from truetick.world.blend import TICK
from truetick.world.fields import Column, Rows
from truetick.world.store import has_row, positions

BATCH_ROWS_MAX = 8192  # So that one batch holds up no tick.
BATCH_VIEWS_MIN = 4  # Fewer are quicker one by one.

Step: TypeAlias = "tuple[InterestSet, InterestSet]"  # To the first, from the second.


class InterestSet:
    """The rows that some players see, and what their decoders hold once they have them."""

    __slots__ = ("baselines", "ids", "seen")

    def __init__(self, whole: "WholeSnapshot", seen: Mapping[int, Column]) -> None:
        self.seen, self.ids = seen, whole.ids
        # A part's slope is whatever its first encoding leaves the client with.
        self.baselines = {index: change.new for index, change in whole.changes.items() if index not in seen}

    def has(self, table: int, entity: int) -> bool:
        """Whoever sees a table whole also sees what came and went between two snapshots."""
        if table not in self.seen:
            return True
        row = _row_of(self.ids[table], entity)
        return row >= 0 and has_row(self.seen[table], row)

    def count(self) -> int:
        return sum(len(self.seen.get(index, ids)) for index, ids in enumerate(self.ids))


class WholeSnapshot:
    """What all the views of one snapshot share. Nothing in it changes, so they can be encoded later."""

    def __init__(self, encoder: SectionEncoder, tick: int) -> None:
        self._encoder, self._tick, self.changes = encoder, tick, encoder.changes
        self._born, self._died, self.ids = {}, {}, []
        self._fleeting: dict[int, list[int]] = {}  # What was born and died between the two snapshots.
        for index, (old, new, update, parts) in list(self.changes.items())[:-1]:  # The last is the players.
            self.ids.append(new.sheet.ids)
            if parts and "new" in parts:
                self._born[index] = new.sheet.ids[positions(old.sheet.ids, new.sheet.ids) < 0]
            if parts and "gone" in parts:
                self._died[index] = old.sheet.ids[positions(new.sheet.ids, old.sheet.ids) < 0]
            if update and update.starts and update.ends:
                ids = update.starts["id"]
                between = (positions(old.sheet.ids, ids) < 0) & (positions(new.sheet.ids, ids) < 0)
                if between.any():
                    self._fleeting[index] = ids[between].tolist()
        self._wanted: dict[Step, None] = {}
        self._sections: dict[tuple[InterestSet, InterestSet | None], bytes] = {}

    def has(self, table: int, entity: int) -> bool:
        return _row_of(self.ids[table], entity) >= 0

    def expect(self, view: InterestSet, earlier: InterestSet | None) -> None:
        """That section will be asked for, after those expected before it."""
        if earlier is not None:
            self._wanted[view, earlier] = None

    def section(self, view: InterestSet, earlier: InterestSet | None) -> bytes:
        """The delta from that view, whose own section has been made; or with None, a sync."""
        while (view, earlier) not in self._sections:
            if earlier is None:
                self._sections[view, None] = self._encoder.seal(self._sync(view))
            else:
                self._encode_next()
        return self._sections[view, earlier]

    def _sync(self, view: InterestSet) -> list[tuple[int, Any]]:
        for index in view.seen.keys() - view.baselines.keys():
            sheet = _part(self.changes[index].new.sheet, view.seen[index])
            view.baselines[index] = Baseline(sheet, np.zeros_like(sheet.numbers))
        return [(i, delta.encode_sync(self._encoder.layouts[i], view.baselines[i])) for i in self.changes]

    def _encode_next(self) -> None:
        rows = sum(map(len, next(iter(self._wanted))[0].seen.values()))
        steps = list(islice(self._wanted, min(batch.VIEWS_MAX, 1 + BATCH_ROWS_MAX // (rows + 1))))
        by_table = [self._parts(index, steps) for index in self.changes]
        for step, *own in zip(steps, *by_table, strict=True):
            tables = [table for table in zip(self.changes, own, strict=True) if table[1] is not None]
            if self._born or self._died or self._fleeting:
                tables += self._fates(*step)
            self._sections[step] = self._encoder.seal(tables)
            del self._wanted[step]

    def _fates(self, view: InterestSet, earlier: InterestSet) -> list[tuple[int, Any]]:
        fates = [
            [
                one
                for index, ids in group.items()
                for one in _among(ids, seer.baselines[index].sheet.ids).tolist()
            ]
            for group, seer in ((self._born, view), (self._died, earlier))
        ]
        for index, ids in self._fleeting.items():
            if index not in view.seen and index not in earlier.seen:
                fates = [fate + ids for fate in fates]
        return [(FATES, fates)] * any(fates)

    def _parts(self, index: int, steps: Sequence[Step]) -> list[dict[str, Any] | None]:
        """Of one table, for each step. None leaves it out."""
        layout, change = self._encoder.layouts[index], self.changes[index]
        sheet = change.new.sheet
        own = [step for step in steps if index in step[0].seen or step[1].baselines[index] is not change.old]
        olds, seen = (
            [earlier.baselines[index] for _, earlier in own],
            [view.seen.get(index) for view, _ in own],
        )
        partial = [rows for rows in seen if rows is not None]
        small_ids = all(len(one.ids) == 0 or one.ids[-1] < batch.ID_MAX for one in (sheet, change.old.sheet))
        if len(partial) == len(own) >= BATCH_VIEWS_MIN and small_ids and not layout.extra:
            encoded = batch.encode_deltas(layout, olds, sheet, partial)
        else:
            pairs = zip(olds, seen, strict=True)
            encoded = [delta.encode_delta(layout, old, _part(sheet, rows)) for old, rows in pairs]
        _, starts, ends = change.update or (None, None, None)
        found: dict[Step, dict[str, Any] | None] = {}
        for step, old, (parts, reached) in zip(own, olds, encoded, strict=True):
            agreed = step[0].baselines.setdefault(index, reached)
            if agreed is not reached and not np.array_equal(agreed.slope, reached.slope):
                parts["slope"] = pack_planes(agreed.slope)
            if ends and (ended := _marked(ends, old.sheet, last=False)):
                parts["ends"] = delta.encode_marks(layout, *ended, old.sheet, self._tick)
            if starts and (started := _marked(starts, reached.sheet, last=True, among=old.sheet.ids)):
                parts["starts"] = delta.encode_marks(layout, *started, reached.sheet, self._tick)
            found[step] = parts if parts or np.count_nonzero(old.slope) else None
        return [found.get(step, change.parts) for step in steps]


def _part(sheet: Sheet, rows: Column | None) -> Sheet:
    if rows is None:
        return sheet
    return Sheet(sheet.ids[rows], sheet.numbers.take(rows, axis=1), [column[rows] for column in sheet.extras])


def _among(ids: Column, seen: Column) -> Column:
    chosen: Column = (
        seen[positions(ids, seen) >= 0] if len(seen) < len(ids) else ids[positions(seen, ids) >= 0]
    )
    return chosen


def _row_of(ids: Column, entity: int) -> int:
    row = int(ids.searchsorted(entity))
    return row if row < len(ids) and ids[row] == entity else -1


def _marked(
    marks: Rows, seen: Sheet, *, last: bool, among: Column | None = None
) -> tuple[Sheet, Column] | None:
    """Entities in sight, and the tick of the first or last mark of each.

    `visible` was never asked about a mark's own values, so they are those of the snapshot.
    """
    rows = positions(seen.ids, marks["id"])
    wanted = rows >= 0 if among is None else (rows >= 0) & (positions(among, marks["id"]) >= 0)
    if not len(chosen := wanted.nonzero()[0][:: -1 if last else 1]):
        return None
    rows, first = np.unique(rows[chosen], return_index=True)
    return _part(seen, rows), marks[TICK][chosen[first]]
