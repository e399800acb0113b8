"""Marks: what tells a client of the spawns, despawns and teleports between two snapshots.

A mark is a copy of an entity's row, with a tick. A start says that the entity appeared there on that tick,
and an end that it vanished from there. A spawn makes a start, a despawn an end, and a teleport both.
`world/blend.py` uses them to show each on its own tick.

Marks are sent as a run of ids, planes and extras. The first row of the planes is each mark's age: the ticks
from it to the snapshot. The other rows are its numbers, less those of the same entity in a nearby snapshot,
which keeps them small. That is the new snapshot for a start, and the old one for an end.
"""

from typing import Any

import numpy as np

from truetick import shapes
from truetick.codec.columns import check_range, is_ascending
from truetick.codec.extras import check_values_given, pack_extras, unpack_extras
from truetick.codec.layout import Layout, WireRows
from truetick.codec.planes import pack_planes, pack_run, unpack_planes, unpack_run
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.world.blend import MARK_TICK
from truetick.world.fields import Column, Rows
from truetick.world.rows import positions


@twinned()
def encode_marks(layout: Layout, marks: WireRows, ticks: Column, nearby: WireRows, tick: int) -> list[Any]:
    """Pack the starts, or the ends, for the snapshot of `tick`. `ticks` has that of each mark."""
    ages = tick - ticks
    differences = marks.numbers - nearby.numbers_of(marks.ids)
    extras = pack_extras(layout.extra, marks.extras, layout.blank_extras(len(marks.ids)))
    return [pack_run(marks.ids), pack_planes(np.vstack([ages, differences])), extras]


def decode_marks(
    layout: Layout, packed: object, nearby: WireRows, old_tick: int, tick: int, rows_max: int
) -> Rows:
    """Undo `encode_marks`. Raises Malformed, also for a mark that is not between the two snapshots.

    A field's min and max are not checked, because an entity may be despawned with a value beyond them.
    """
    packed_ids, packed_numbers, packed_extras = shapes.array(packed, "marks", 3)
    ids = unpack_run(packed_ids, rows_max)
    check_range(ids, "a mark's id", 1, shapes.COUNT_MAX)
    matrix = unpack_planes(packed_numbers, 1 + len(layout.numeric), len(ids))
    ages = matrix[0]
    check_range(ages, "a mark's age", 0, tick - old_tick - 1)
    extras = unpack_extras(layout.extra, packed_extras, layout.blank_extras(len(ids)))
    if extras:
        check_values_given(layout.extra, extras, slice(None))
    marks = layout.expand(WireRows(ids, matrix[1:] + nearby.numbers_of(ids), extras))
    marks[MARK_TICK] = tick - ages
    return marks


def check_starts(old_ids: Column, old_tick: int, starts: Rows, ends: Rows | None) -> None:
    """Raise Malformed if an entity starts while it is already there, which would draw it twice.

    Being in the old snapshot counts as a start. Between any two starts of one entity there must be an end.
    """
    start_ids = starts["id"]
    if not len(start_ids):
        return
    if is_ascending(start_ids) and (not len(old_ids) or start_ids.item(0) > old_ids.item(-1)):
        return  # They are all spawns, as is usual, so each entity starts only once.

    there_before = start_ids[positions(old_ids, start_ids) >= 0]
    if not is_ascending(there_before):
        there_before = np.unique(there_before)
    ids = [there_before, start_ids]
    ticks = [np.full(len(there_before), old_tick), starts[MARK_TICK]]
    end_count = 0
    if ends is not None:
        end_count = len(ends["id"])
        ids.insert(0, ends["id"])
        ticks.insert(0, ends[MARK_TICK])
    # Sort by entity and then by tick. The sort is stable and the ends stand first, so a teleport's end stays
    # before its start.
    all_ids = np.concatenate(ids)
    order = np.lexsort((np.concatenate(ticks), all_ids))
    sorted_ids = all_ids[order]
    is_start = order >= end_count
    if np.count_nonzero(is_start[1:] & is_start[:-1] & (sorted_ids[1:] == sorted_ids[:-1])):
        raise Malformed("an entity starts twice with no end between")
