"""One kind's rows as a change from the last time.

Each number is predicted from the last two sheets, and only the miss is sent. Encoder and decoder keep the
same `Baseline`. A sync is a delta from nothing that also carries the slope.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from truetick.codec.planes import (
    LONG_ROW_MIN,
    pack_long_rows,
    pack_planes,
    pack_run,
    unpack_planes,
    unpack_run,
)
from truetick.codec.sheet import Layout, Sheet, same_ids
from truetick.world.blend import TICK
from truetick.world.fields import Column, Rows
from truetick.world.store import positions


class Baseline(NamedTuple):
    sheet: Sheet
    slope: Column  # How much each float changed last time.


def empty_baseline(layout: Layout) -> Baseline:
    sheet = layout.empty()
    return Baseline(sheet, sheet.numbers)


def encode_delta(layout: Layout, old: Baseline, new: Sheet) -> tuple[dict[str, Any], Baseline]:
    parts: dict[str, Any] = {}
    if not same_ids(new.ids, old.sheet.ids):
        source = positions(old.sheet.ids, new.ids)
        fresh = (source < 0).nonzero()[0]
        gone = np.ones(len(old.sheet.ids), bool)
        gone[source[source >= 0]] = False
        if gone.any():
            parts["gone"] = pack_run(gone.nonzero()[0])
        if len(fresh):
            parts["new"] = [pack_run(new.ids[fresh]), pack_planes(new.numbers.take(fresh, axis=1))]
        old = _realigned(layout, old, new.ids, source, fresh, new.numbers.take(fresh, axis=1))
    if len(new.ids) < LONG_ROW_MIN:
        slope = new.numbers - old.sheet.numbers
        misses = pack_planes(slope - old.slope)
        slope *= layout.moving
    else:
        slope = np.empty_like(new.numbers)
        misses = pack_long_rows(_misses(layout, old, new, slope))
    if len(misses) > len(slope):
        parts["miss"] = misses
    if new.extras and (extras := layout.pack_extras(new.extras, old.sheet.extras)):
        parts["extra"] = extras
    return parts, Baseline(new, slope)


def _misses(layout: Layout, old: Baseline, new: Sheet, slope: Column) -> Iterator[Column]:
    """A row at a time, while it is in the processor's cache. It fills in `slope`."""
    for row, moving in enumerate(layout.moving[:, 0]):
        np.subtract(new.numbers[row], old.sheet.numbers[row], out=slope[row])
        yield slope[row] - old.slope[row] if moving else slope[row]
        if not moving:
            slope[row] = 0


def decode_delta(layout: Layout, old: Baseline, parts: dict[str, Any], rows_max: int) -> Baseline:
    if "gone" in parts or "new" in parts:
        source = np.arange(len(old.sheet.ids))
        if "gone" in parts:
            source = np.delete(source, unpack_run(parts["gone"], len(source)))
        ids, numbers = old.sheet.ids[source], old.slope[:, :0]
        if "new" in parts:
            added = unpack_run(parts["new"][0], rows_max - len(ids))
            numbers = unpack_planes(parts["new"][1], len(layout.numeric), len(added))
            ids = np.concatenate([ids, added])
            order = ids.argsort(kind="stable")
            ids, source = ids[order], np.concatenate([source, np.full(len(added), -1)])[order]
        old = _realigned(layout, old, ids, source, (source < 0).nonzero()[0], numbers)
    slope = old.slope
    if "miss" in parts:
        slope = slope + unpack_planes(parts["miss"], *slope.shape)
    extras = layout.unpack_extras(parts.get("extra"), old.sheet.extras)
    sheet = Sheet(old.sheet.ids, old.sheet.numbers + slope, extras)
    if "slope" in parts:
        slope = unpack_planes(parts["slope"], *slope.shape)
    return Baseline(sheet, slope * layout.moving)


def encode_sync(layout: Layout, baseline: Baseline) -> dict[str, Any]:
    parts, _ = encode_delta(layout, empty_baseline(layout), baseline.sheet)
    if baseline.slope.any():
        parts["slope"] = pack_planes(baseline.slope)
    return parts


def _realigned(
    layout: Layout, old: Baseline, ids: Column, source: Column, fresh: Column, fresh_numbers: Column
) -> Baseline:
    """The baseline with a row for each of `ids`, taken from row `source`. `fresh` rows start at rest."""
    if not len(old.sheet.ids):
        return Baseline(Sheet(ids, fresh_numbers, layout.blank(len(ids))), np.zeros_like(fresh_numbers))
    numbers, slope = old.sheet.numbers.take(source, axis=1), old.slope.take(source, axis=1)
    numbers[:, fresh], slope[:, fresh] = fresh_numbers, 0
    extras = [column[source] for column in old.sheet.extras]
    for column, blank in zip(extras, layout.blank(len(fresh)), strict=True):
        column[fresh] = blank
    return Baseline(Sheet(ids, numbers, extras), slope)


def encode_marks(layout: Layout, sheet: Sheet, ticks: Column, near: Sheet, tick: int) -> list[Any]:
    """Starts or ends, as differences from the same entities in the sheet that is nearest in time."""
    numbers = np.vstack([tick - ticks, sheet.numbers - near.numbers_of(sheet.ids)])
    extras = layout.pack_extras(sheet.extras, layout.blank(len(sheet.ids)))
    return [pack_run(sheet.ids), pack_planes(numbers), extras]


def decode_marks(layout: Layout, packed: Any, near: Sheet, tick: int, rows_max: int) -> Rows:
    ids = unpack_run(packed[0], rows_max)
    numbers = unpack_planes(packed[1], len(layout.numeric) + 1, len(ids))
    extras = layout.unpack_extras(packed[2], layout.blank(len(ids)))
    return {**layout.expand(Sheet(ids, numbers[1:] + near.numbers_of(ids), extras)), TICK: tick - numbers[0]}
