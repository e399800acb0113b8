"""One table's rows as a delta: a change from the last snapshot.

The encoder and the decoder keep the same baseline. It holds the rows that were last sent, and each float's
slope, which is how much it changed on that occasion. Both ends predict that a float will change by as much
again, and that any other number will stay as it is. Only the miss is sent: the true value less the
prediction. For a ball that flies straight and then bounces:

    value       100  110  120  130  125  120
    predicted        100  120  130  140  120
    miss              10    0    0  −15    0

The arithmetic is on integers and wraps at 64 bits, so the two baselines never drift apart.

A delta is a dictionary of parts, and a part with nothing to say is left out. They apply in this order:

    gone    A run of the baseline's rows that are no longer there.
    new     A run of added ids, and the planes of their numbers. They start with no slope.
    miss    The planes of the misses, for every row that is now there.
    extra   The changes to the fields that are not numbers.
    slope   Planes that replace the slopes for next time.

A sync is a delta from no rows at all. It carries the slopes, so that a newcomer ends up with the very same
baseline as everybody else, and can share their deltas from then on.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from truetick import shapes
from truetick.codec.columns import is_ascending, same_integers
from truetick.codec.extras import check_values_given, pack_extras, unpack_extras
from truetick.codec.layout import Layout, WireRows
from truetick.codec.planes import (
    LONG_ROW_MIN,
    pack_long_rows,
    pack_planes,
    pack_run,
    unpack_planes,
    unpack_run,
)
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.world.fields import Column
from truetick.world.rows import positions

Parts: TypeAlias = dict[str, Any]

_NO_OLD_ROW = -1  # What `positions` gives for an id that it does not find.


class Baseline(NamedTuple):
    """What both ends know of one table after a snapshot. The next delta is a change from it."""

    rows: WireRows
    slope: Column  # A matrix like `rows.numbers`: how much each float last changed, and 0 for the rest.


def empty_baseline(layout: Layout) -> Baseline:
    rows = layout.empty()
    return Baseline(rows, np.zeros_like(rows.numbers))


class Alignment(NamedTuple):
    """How a baseline's rows line up with some new rows."""

    old: Baseline  # With a row for each of the new. An added row has its new numbers, and no slope.
    gone: Column  # Which of the baseline's own rows are no longer there.
    added: Column  # Which of the new rows were not there before.
    added_numbers: Column


def align(layout: Layout, old: Baseline, new: WireRows) -> Alignment:
    old_row_of = positions(old.rows.ids, new.ids)
    added = (old_row_of < 0).nonzero()[0]
    is_gone = np.ones(len(old.rows.ids) + 1, bool)  # The spare entry is for the added rows' −1 to pick.
    is_gone[old_row_of] = False
    added_numbers = new.numbers.take(added, axis=1)
    aligned = _realigned(layout, old, new.ids, old_row_of, added, added_numbers)
    return Alignment(aligned, is_gone[:-1].nonzero()[0], added, added_numbers)


def misses_and_slope(layout: Layout, old: Baseline, new: WireRows) -> tuple[Column, Column]:
    """For rows that line up, return how far each prediction missed, and the slopes for next time."""
    slope = new.numbers - old.rows.numbers
    misses = slope - old.slope
    slope *= layout.has_slope
    return misses, slope


@twinned(Baseline=Baseline, pack_extras=pack_extras)
def encode_delta(layout: Layout, old: Baseline, new: WireRows) -> tuple[Parts, Baseline]:
    """Return the parts that lead from `old` to the new rows, and the baseline that they leave behind."""
    parts: Parts = {}
    if not same_integers(new.ids, old.rows.ids):
        old, gone, added, added_numbers = align(layout, old, new)
        if len(gone):
            parts["gone"] = pack_run(gone)
        if len(added):
            parts["new"] = [pack_run(new.ids[added]), pack_planes(added_numbers)]

    if len(new.ids) < LONG_ROW_MIN:
        matrix, slope = misses_and_slope(layout, old, new)
        misses = pack_planes(matrix)
    else:
        slope = np.empty_like(new.numbers)
        misses = pack_long_rows(_misses_by_field(layout, old, new, slope))
    if len(misses) > len(layout.numeric):  # If every miss is zero, there is only a width for each field.
        parts["miss"] = misses

    if new.extras:
        extras = pack_extras(layout.extra, new.extras, old.rows.extras)
        if extras:
            parts["extra"] = extras
    return parts, Baseline(new, slope)


def _misses_by_field(layout: Layout, old: Baseline, new: WireRows, slope: Column) -> Iterator[Column]:
    """Yield each field's misses, to be packed while they are in the processor's cache. Fill in `slope`."""
    for place, has_slope in enumerate(layout.has_slope[:, 0]):
        change = np.subtract(new.numbers[place], old.rows.numbers[place], out=slope[place])
        if has_slope:
            yield change - old.slope[place]
        else:
            yield change
            slope[place] = 0


def encode_sync(layout: Layout, baseline: Baseline) -> Parts:
    """Return the parts that lead from nothing to that baseline."""
    parts, _ = encode_delta(layout, empty_baseline(layout), baseline.rows)
    if baseline.slope.any():
        parts["slope"] = pack_planes(baseline.slope)
    return parts


def decode_delta(layout: Layout, old: Baseline, parts: Parts, rows_max: int) -> Baseline:
    """Apply the parts to `old`, and return the new baseline. Raises Malformed."""
    added = None
    if "gone" in parts or "new" in parts:
        old, added = _decode_ids(layout, old, parts, rows_max)
    field_count, row_count = old.slope.shape

    change = old.slope
    if "miss" in parts:
        change = unpack_planes(parts["miss"], field_count, row_count)
        change += old.slope

    extras = old.rows.extras
    if "extra" in parts:
        extras = unpack_extras(layout.extra, parts["extra"], extras)
    if extras and added is not None:
        check_values_given(layout.extra, extras, added)

    rows = WireRows(old.rows.ids, old.rows.numbers + change, extras)
    if "slope" in parts:
        change = unpack_planes(parts["slope"], field_count, row_count)
    if change is not old.slope:  # The old baseline must not be written to, and is right as it is.
        change *= layout.has_slope
    return Baseline(rows, change)


def _decode_ids(layout: Layout, old: Baseline, parts: Parts, rows_max: int) -> tuple[Baseline, Column]:
    """Apply `gone` and `new`. Return the baseline with its rows lined up anew, and which rows were added."""
    old_count = len(old.rows.ids)
    is_kept = np.ones(old_count, bool)
    if "gone" in parts:
        gone = unpack_run(parts["gone"], old_count)
        _check_ascending(gone, "the rows that are gone", 0, old_count - 1)
        is_kept[gone] = False
    old_row_of = is_kept.nonzero()[0]
    ids = old.rows.ids[old_row_of]

    added_numbers = old.rows.numbers[:, :0]
    if "new" in parts:
        packed_ids, packed_numbers = shapes.array(parts["new"], "a table's new rows", 2)
        added_ids = unpack_run(packed_ids, rows_max - len(ids))
        _check_ascending(added_ids, "new ids", 1, shapes.COUNT_MAX)
        added_numbers = unpack_planes(packed_numbers, len(layout.numeric), len(added_ids))
        # A spawn has the highest id so far, but an entity that comes into sight may belong anywhere.
        belong_last = not len(ids) or not len(added_ids) or added_ids[0] > ids[-1]
        ids = np.concatenate([ids, added_ids])
        old_row_of = np.concatenate([old_row_of, np.full(len(added_ids), _NO_OLD_ROW)])
        if not belong_last:
            order = ids.argsort(kind="stable")
            ids = ids[order]
            old_row_of = old_row_of[order]
            if not is_ascending(ids):
                raise Malformed("a new id is in the table already")

    added = (old_row_of < 0).nonzero()[0]
    return _realigned(layout, old, ids, old_row_of, added, added_numbers), added


def _check_ascending(values: Column, what: str, least: int, most: int) -> None:
    if len(values) and not (is_ascending(values) and least <= values.item(0) and values.item(-1) <= most):
        raise Malformed(f"{what} must ascend, from {least} to {most}")


def _realigned(
    layout: Layout, old: Baseline, ids: Column, old_row_of: Column, added: Column, added_numbers: Column
) -> Baseline:
    """Return the baseline with one row for each of `ids`, so that it lines up with the new rows.

    `old_row_of` says where each comes from. The rows in `added` come from nowhere: they get `added_numbers`,
    no slope and blank extras.
    """
    if not len(old.rows.ids):
        rows = WireRows(ids, added_numbers, layout.blank_extras(len(ids)))
        return Baseline(rows, np.zeros_like(added_numbers))
    # An added row first takes a copy of row −1, which is then overwritten.
    numbers = old.rows.numbers.take(old_row_of, axis=1)
    numbers[:, added] = added_numbers
    slope = old.slope.take(old_row_of, axis=1)
    slope[:, added] = 0
    extras = [column[old_row_of] for column in old.rows.extras]
    for column, blank in zip(extras, layout.blank_extras(len(added)), strict=True):
        column[added] = blank
    return Baseline(WireRows(ids, numbers, extras), slope)
