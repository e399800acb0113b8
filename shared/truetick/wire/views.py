"""One snapshot as some players see it: the same codec, over only their rows.

A view is a delta from whichever view a client had last, so changing audience costs no sync.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from truetick.wire import delta
from truetick.wire.delta import Baseline
from truetick.wire.planes import pack_planes
from truetick.wire.section import FATES, Change, SectionEncoder
from truetick.wire.sheet import Layout, Sheet
from truetick.world.blend import take
from truetick.world.fields import Column, Rows
from truetick.world.store import positions


class Whole:
    """What all the views of one snapshot share. Nothing in it changes, so they can be encoded later."""

    def __init__(self, encoder: SectionEncoder, tick: int) -> None:
        self.encoder, self.tick, self.changes = encoder, tick, encoder.changes
        self.born, self.died = {}, {}
        for index, (old, new, _, parts) in list(self.changes.items())[:-1]:  # The last is the players.
            if parts and "new" in parts:
                self.born[index] = new.sheet.ids[positions(old.sheet.ids, new.sheet.ids) < 0]
            if parts and "gone" in parts:
                self.died[index] = old.sheet.ids[positions(new.sheet.ids, old.sheet.ids) < 0]


class View:
    def __init__(self, whole: Whole, seen: Mapping[int, Column]) -> None:
        self._whole = whole
        self.sheets = {
            index: _part(change.new.sheet, seen.get(index)) for index, change in whole.changes.items()
        }
        # A part's slope is whatever its first encoding leaves the client with.
        self._baselines = {index: change.new for index, change in whole.changes.items() if index not in seen}
        self._sections: dict[View | None, bytes] = {}

    def has(self, entity: int) -> bool:
        wanted = np.array([entity])
        return any(positions(sheet.ids, wanted)[0] >= 0 for sheet in list(self.sheets.values())[:-1])

    def section(self, earlier: "View | None") -> bytes:
        """The delta from that view, whose own section has been made; or with None, a sync."""
        if earlier not in self._sections:
            encode = self._sync if earlier is None else partial(self._delta, earlier)
            self._sections[earlier] = self._whole.encoder.seal(encode(self._whole))
        return self._sections[earlier]

    def _sync(self, whole: Whole) -> list[tuple[int, Any]]:
        for index in self.sheets.keys() - self._baselines.keys():
            self._baselines[index] = Baseline(self.sheets[index], np.zeros_like(self.sheets[index].numbers))
        return [(i, delta.encode_sync(whole.encoder._layouts[i], self._baselines[i])) for i in self.sheets]

    def _delta(self, earlier: "View", whole: Whole) -> list[tuple[int, Any]]:
        tables: list[tuple[int, Any]] = []
        born, died = [], []
        earlier._sections.clear()  # Or each view would keep all those before it alive.
        for index, change in whole.changes.items():
            old, sheet = earlier._baselines[index], self.sheets[index]
            if old is change.old and self._baselines.get(index) is change.new:
                parts = change.parts
            else:
                parts = self._parts(index, whole.encoder._layouts[index], change, old, whole.tick)
            tables += [(index, parts)] * (parts is not None)
            if index in whole.born:
                born += _among(whole.born[index], sheet.ids).tolist()
            if index in whole.died:
                died += _among(whole.died[index], old.sheet.ids).tolist()
        return tables + [(FATES, [born, died])] * bool(born or died)

    def _parts(
        self, index: int, layout: Layout, change: Change, old: Baseline, tick: int
    ) -> dict[str, Any] | None:
        sheet = self.sheets[index]
        parts, reached = delta.encode_delta(layout, old, sheet)
        agreed = self._baselines.setdefault(index, reached)
        if agreed is not reached and not np.array_equal(agreed.slope, reached.slope):
            parts["slope"] = pack_planes(agreed.slope)
        if change.update is not None:
            if starts := _marks(change.update.starts, sheet.ids, last=True):
                parts["starts"] = delta.encode_marks(layout, starts, sheet, tick)
            if ends := _marks(change.update.ends, old.sheet.ids, last=False):
                parts["ends"] = delta.encode_marks(layout, ends, old.sheet, tick)
        return parts if parts or old.slope.any() else None


def _part(sheet: Sheet, rows: Column | None) -> Sheet:
    if rows is None:
        return sheet
    return Sheet(sheet.ids[rows], sheet.numbers.take(rows, axis=1), [column[rows] for column in sheet.extras])


def _among(ids: Column, seen: Column) -> Column:
    chosen: Column = (
        seen[positions(ids, seen) >= 0] if len(seen) < len(ids) else ids[positions(seen, ids) >= 0]
    )
    return chosen


def _marks(marks: Rows | None, seen: Column, *, last: bool) -> Rows | None:
    """Of each entity in sight, only the mark that is nearest to when it was. Any other may be anywhere."""
    if marks is None or not len(rows := (positions(seen, marks["id"]) >= 0).nonzero()[0]):
        return None
    rows = rows[:: -1 if last else 1]
    return take(marks, np.sort(rows[np.unique(marks["id"][rows], return_index=True)[1]]))
