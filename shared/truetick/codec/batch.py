"""The deltas of many interest sets of one table at once.

Each set has few rows, so encoding them one by one would spend its time on calling numpy. Here their rows are
joined into one table for `delta.py` to work on, and the results are cut apart again. One set's stretch of the
joined rows is a segment. `bounds` has the start of each segment, and then the end of the last.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from truetick.codec.delta import Baseline, Parts, align, misses_and_slope
from truetick.codec.layout import Layout, WireRows
from truetick.codec.planes import WIDTH_MAX, zigzagged
from truetick.compiled import twinned
from truetick.world.fields import Column

SETS_MAX = 64  # The interest sets in one batch.
ID_MAX = 2**56  # Ids must be below this, to leave room for a segment's number in the bits above.

# The least value that needs one byte, two bytes, and so on.
_WIDTH_THRESHOLDS = np.array([256**width for width in range(WIDTH_MAX)], np.uint64)


@twinned()
def encode_deltas(
    layout: Layout, olds: Sequence[Baseline], whole: WireRows, seen: Sequence[Column]
) -> list[tuple[Parts, Baseline]]:
    """Encode from each old baseline to the matching `seen` rows of the whole table, which has no extras."""
    old_sizes = [len(old.rows.ids) for old in olds]
    sizes = [len(rows) for rows in seen]
    old_bounds = np.cumsum([0, *old_sizes])
    bounds = np.cumsum([0, *sizes])
    rows = np.concatenate(seen)
    ids = whole.ids[rows]
    numbers = whole.numbers.take(rows, axis=1)

    # With its segment's number above each id, the keys ascend throughout, and one search matches them all.
    segment_keys = np.arange(len(olds)) * ID_MAX
    old_keys = np.concatenate([old.rows.ids for old in olds]) + segment_keys.repeat(old_sizes)
    old_numbers = np.concatenate([old.rows.numbers for old in olds], axis=1)
    old_slope = np.concatenate([old.slope for old in olds], axis=1)
    joined = WireRows(ids + segment_keys.repeat(sizes), numbers, [])
    aligned, gone, added, added_numbers = align(
        layout, Baseline(WireRows(old_keys, old_numbers, []), old_slope), joined
    )
    misses, slope = misses_and_slope(layout, aligned, joined)

    gone_bounds = gone.searchsorted(old_bounds)
    added_bounds = added.searchsorted(bounds)
    gone_within_segment = gone - old_bounds[:-1].repeat(np.diff(gone_bounds))
    encoded = []
    for (start, end), gone_run, added_run, added_planes, miss_planes in zip(
        pairwise(bounds.tolist()),
        _pack_runs(gone_within_segment, gone_bounds),
        _pack_runs(ids[added], added_bounds),
        _pack_planes(added_numbers, added_bounds),
        _pack_planes(misses, bounds),
        strict=True,
    ):
        parts: Parts = {}
        if gone_run[0]:  # A run begins with its length.
            parts["gone"] = gone_run
        if added_run[0]:
            parts["new"] = [added_run, added_planes]
        if len(miss_planes) > len(numbers):  # If every miss is zero, there is only a width for each field.
            parts["miss"] = miss_planes
        own_rows = WireRows(ids[start:end], numbers[:, start:end], [])
        encoded.append((parts, Baseline(own_rows, slope[:, start:end])))
    return encoded


def _pack_planes(matrix: Column, bounds: Column) -> list[bytes]:
    """Return `pack_planes` of each segment of the matrix's columns."""
    row_count = len(matrix)
    zigzag = zigzagged(matrix)
    widths = np.zeros((row_count, len(bounds) - 1), np.uint8)  # For each row, in each segment.
    not_empty = (bounds[1:] > bounds[:-1]).nonzero()[0]
    if len(not_empty):
        largest = np.maximum.reduceat(zigzag, bounds[not_empty], axis=1)
        widths[:, not_empty] = _WIDTH_THRESHOLDS.searchsorted(largest, side="right")

    # Each list in `pieces` has one piece for every segment: first its widths, and then each plane.
    all_widths = widths.T.tobytes()
    pieces = [[all_widths[start : start + row_count] for start in range(0, len(all_widths), row_count)]]
    spans = list(pairwise(bounds.tolist()))
    for row, row_widths in zip(zigzag, widths.tolist(), strict=True):
        for plane in range(max(row_widths)):
            data = row.view(np.uint8)[plane::WIDTH_MAX].copy().tobytes()
            segments = zip(spans, row_widths, strict=True)
            pieces.append([data[start:end] if width > plane else b"" for (start, end), width in segments])
    return list(map(b"".join, zip(*pieces, strict=True)))


def _pack_runs(values: Column, bounds: Column) -> list[list[Any]]:
    """Return `pack_run` of each segment. The first value of an empty one means nothing."""
    padded = np.append(values, 0)  # So that every bound is a valid index.
    steps = np.zeros((1, len(padded)), np.int64)
    steps[0, 1:] = padded[1:] - values
    steps[0, bounds] = 0
    counts = np.diff(bounds).tolist()
    firsts = padded[bounds[:-1]].tolist()
    return list(map(list, zip(counts, firsts, _pack_planes(steps, bounds), strict=True)))
