"""`encode_delta` for many views of one table at once. Their rows are joined, so numpy is called only once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from truetick.codec.delta import Baseline
from truetick.codec.planes import zigzagged
from truetick.codec.sheet import Layout, Sheet
from truetick.world.fields import Column
from truetick.world.store import positions

VIEWS_MAX = 64
ID_MAX = 2**56  # A view's number goes above an id's bits.
_WIDTH_STEPS = np.array([256**width for width in range(8)], np.uint64)


def encode_deltas(
    layout: Layout, olds: Sequence[Baseline], whole: Sheet, seen: Sequence[Column]
) -> list[tuple[dict[str, Any], Baseline]]:
    """From each old baseline to those rows of the whole sheet, which must have no extras."""
    old_sizes, sizes = [len(old.sheet.ids) for old in olds], [len(rows) for rows in seen]
    old_bounds, bounds = np.cumsum([0, *old_sizes]), np.cumsum([0, *sizes])
    rows, views = np.concatenate(seen), np.arange(len(olds)) * ID_MAX
    ids, numbers = whole.ids[rows], whole.numbers.take(rows, axis=1)
    old_keys = np.concatenate([old.sheet.ids for old in olds]) + views.repeat(old_sizes)
    source = positions(old_keys, ids + views.repeat(sizes))
    fresh = (source < 0).nonzero()[0]
    is_gone = np.ones(len(old_keys) + 1, bool)
    is_gone[source] = is_gone[-1] = False
    gone = is_gone.nonzero()[0]

    spare = [np.zeros((len(numbers), 1), np.int64)]  # What the source −1 of a fresh row takes.
    slope = numbers - np.concatenate([old.sheet.numbers for old in olds] + spare, axis=1).take(source, axis=1)
    slope[:, fresh] = 0
    misses = slope - np.concatenate([old.slope for old in olds] + spare, axis=1).take(source, axis=1)
    slope *= layout.moving

    gone_bounds, fresh_bounds = gone.searchsorted(old_bounds), fresh.searchsorted(bounds)
    encoded = []
    for (start, end), gone_run, fresh_run, fresh_planes, miss in zip(
        pairwise(bounds.tolist()),
        _runs(gone - old_bounds[:-1].repeat(np.diff(gone_bounds)), gone_bounds),
        _runs(ids[fresh], fresh_bounds),
        _planes(numbers.take(fresh, axis=1), fresh_bounds),
        _planes(misses, bounds),
        strict=True,
    ):
        parts: dict[str, Any] = {"gone": gone_run} if gone_run[0] else {}
        if fresh_run[0]:
            parts["new"] = [fresh_run, fresh_planes]
        if len(miss) > len(numbers):
            parts["miss"] = miss
        encoded.append(
            (parts, Baseline(Sheet(ids[start:end], numbers[:, start:end], []), slope[:, start:end]))
        )
    return encoded


def _planes(matrix: Column, bounds: Column) -> list[bytes]:
    """`pack_planes` of each stretch of columns."""
    zigzag, filled = zigzagged(matrix), (bounds[1:] > bounds[:-1]).nonzero()[0]
    widths = np.zeros((len(matrix), len(bounds) - 1), np.uint8)
    if len(filled):
        tops = np.maximum.reduceat(zigzag, bounds[filled], axis=1)
        widths[:, filled] = _WIDTH_STEPS.searchsorted(tops, side="right")
    heads, spans = widths.T.tobytes(), list(pairwise(bounds.tolist()))
    pieces = [[heads[start : start + len(matrix)] for start in range(0, len(heads), len(matrix))]]
    for row, row_widths in zip(zigzag, widths.tolist(), strict=True):
        for plane in range(max(row_widths)):
            data, stretches = (
                row.view(np.uint8)[plane::8].copy().tobytes(),
                zip(spans, row_widths, strict=True),
            )
            pieces.append([data[start:end] if width > plane else b"" for (start, end), width in stretches])
    return list(map(b"".join, zip(*pieces, strict=True)))


def _runs(values: Column, bounds: Column) -> list[list[Any]]:
    """`pack_run` of each stretch. An empty one's first value means nothing."""
    padded, steps = np.append(values, 0), np.zeros((1, len(values) + 1), np.int64)
    steps[0, 1:] = padded[1:] - values
    steps[0, bounds] = 0
    columns = (np.diff(bounds).tolist(), padded[bounds[:-1]].tolist(), _planes(steps, bounds))
    return list(map(list, zip(*columns, strict=True)))
