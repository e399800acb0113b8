"""Which points are near which. A distance that is met exactly counts as within it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.grid import Crowded, candidates
from truetick.world.space.ordered import quick_within
from truetick.world.space.points import (
    Found,
    Periods,
    Places,
    Points,
    Wrap,
    batches,
    found,
    least,
    numbers,
    periods,
    points,
    squares,
)

_ALL_AT_ONCE_MAX = 4096  # Pairs. For so few, a grid costs more than it saves.
_CANDIDATES_PER_BODY = 8  # Up to here, one grid will do for bodies of any sizes.
_SIZE_CLASSES_MAX = 24
_WIDENINGS_MAX = 12


def within(bodies: Places, centre: Places, distance: float | Column, *, wrap: Wrap = None) -> Column:
    """The rows of the bodies within that distance of one point, ascending."""
    if (rows := quick_within(bodies, centre, distance, wrap)) is not None:
        return rows
    ours, middle = points(bodies, "bodies"), points(centre, "centre")
    if not middle.single:
        raise GameError("tt.space.within takes one centre. For several, use tt.space.pairs_between.")
    reach = numbers(distance, "distance", len(ours), 0)
    square = squares(middle.x, middle.y, ours.x, ours.y, periods(wrap, bodies, centre))
    return (np.sqrt(square) <= reach).nonzero()[0]


def pairs(
    bodies: Places, distance: float | None = None, *, radius: float | Column | None = None, wrap: Wrap = None
) -> tuple[Column, Column]:
    """Rows i < j of each pair within `distance`, or whose circles touch, in order of i and then j."""
    ours = points(bodies, "bodies")
    (radii,) = _radii(distance, None if radius is None else (radius,), ours)
    return _touching(ours, radii, ours, radii, periods(wrap, bodies))


def pairs_between(
    bodies: Places,
    others: Places,
    distance: float | None = None,
    *,
    radius: tuple[float | Column, float | Column] | None = None,
    wrap: Wrap = None,
) -> tuple[Column, Column]:
    """Like `pairs`, with i a row of `bodies` and j one of `others`. `radius` has an entry for each."""
    ours, theirs = points(bodies, "bodies"), points(others, "others")
    our_radii, their_radii = _radii(distance, radius, ours, theirs)
    return _touching(ours, our_radii, theirs, their_radii, periods(wrap, bodies, others))


def _radii(distance: Any, radius: Any, *groups: Points) -> list[Column]:
    if (distance is None) == (radius is None):
        raise GameError("Give either a distance between centres, or radius=.")
    if distance is not None:
        if np.ndim(distance):
            raise GameError("A distance is one number. For bodies of several sizes, give radius=.")
        radius = (numbers(distance, "distance", 1, 0) / 2,) * len(groups)
    if not isinstance(radius, tuple) or len(radius) != len(groups):
        raise GameError("Here radius= takes a tuple: that of the bodies, and that of the others.")
    return [numbers(one, "radius", len(group), 0) for one, group in zip(radius, groups, strict=True)]


def _touching(
    ours: Points, our_radii: Column, theirs: Points, their_radii: Column, wrap: Periods
) -> tuple[Column, Column]:
    keys, width = [np.empty(0, np.int64)], max(1, len(theirs))
    for i, j in _near(ours, our_radii, theirs, their_radii, wrap):
        reach = our_radii[i] + their_radii[j]
        touch = np.sqrt(squares(ours.x[i], ours.y[i], theirs.x[j], theirs.y[j], wrap)) <= reach
        keys.append((i * width + j)[touch])
    first, second = np.divmod(np.sort(np.concatenate(keys)), width)
    return first, second


def _near(
    ours: Points, our_radii: Column, theirs: Points, their_radii: Column, wrap: Periods
) -> Iterator[tuple[Column, Column]]:
    """Bodies are sorted into classes of like size, so that one giant does not make every cell large."""

    def once(i: Column, j: Column) -> tuple[Column, Column]:
        kept = (i < j).nonzero()[0] if ours is theirs else slice(None)
        return i[kept], j[kept]

    if len(ours) * len(theirs) <= _ALL_AT_ONCE_MAX:
        yield once(*np.divmod(np.arange(len(ours) * len(theirs)), max(1, len(theirs))))
        return
    largest = max(our_radii.max(), their_radii.max()).item()
    alike = our_radii.min() * 2 >= largest and their_radii.min() * 2 >= largest
    try:
        most = math.inf if alike else _CANDIDATES_PER_BODY * (len(ours) + len(theirs))
        reach = (our_radii.max() + their_radii.max()).item()
        i, j = candidates(ours, theirs, reach, wrap, most, forward=ours is theirs)
        yield (np.minimum(i, j), np.maximum(i, j)) if ours is theirs else (i, j)
        return
    except Crowded:
        if alike:
            raise
    top = math.frexp(largest)[1]
    our_classes, their_classes = (
        np.frexp(np.maximum(radii, math.ldexp(1, top - _SIZE_CLASSES_MAX)))[1]
        for radii in (our_radii, their_radii)
    )
    for size in np.union1d(our_classes, their_classes).tolist():
        for we, they in (
            (our_classes == size, their_classes <= size),
            (our_classes < size, their_classes == size),
        ):
            if we.any() and they.any():
                our_rows, their_rows = we.nonzero()[0], they.nonzero()[0]
                reach = (our_radii[our_rows].max() + their_radii[their_rows].max()).item()
                i, j = candidates(ours.take(our_rows), theirs.take(their_rows), reach, wrap)
                yield once(our_rows[i], their_rows[j])


def nearest(bodies: Places, to: Places | None = None, *, wrap: Wrap = None) -> Found:
    """The body nearest to each point of `to`, or with none to each other body. The lowest row wins a tie."""
    theirs, period = points(bodies, "bodies"), periods(wrap, bodies, to)
    ours = theirs if to is None else points(to, "to")
    rows, best = np.full(len(ours), -1, np.int64), np.full(len(ours), math.inf)
    if min(len(ours), len(theirs)) > 64:
        with suppress(Crowded):
            _nearest_by_grid(ours, theirs, period, rows, best)
    unanswered = (rows < 0).nonzero()[0]
    for batch in batches(len(unanswered), len(theirs)):
        asking = unanswered[batch]
        square = squares(ours.x[asking, None], ours.y[asking, None], theirs.x, theirs.y, period)
        if to is None:
            square[np.arange(len(asking)), asking] = math.inf
        rows[asking], best[asking] = least(square)
    return found(rows, np.sqrt(best), ours.single)


def _nearest_by_grid(ours: Points, theirs: Points, wrap: Periods, rows: Column, best: Column) -> None:
    """Look about as far as the usual gap between bodies, and further for those who find nobody."""
    quarter = len(theirs) // 4
    spans = [(values[-1 - quarter] - values[quarter]).item() for values in map(np.sort, (theirs.x, theirs.y))]
    reach = 2 * max(math.sqrt(spans[0] * spans[1] / len(theirs)), max(spans) / len(theirs))
    asking = np.arange(len(ours))
    for _ in range(_WIDENINGS_MAX):
        i, j = candidates(ours.take(asking), theirs, reach, wrap)
        i = asking[i]
        square = squares(ours.x[i], ours.y[i], theirs.x[j], theirs.y[j], wrap)
        close = ((square <= reach * reach) & ((i != j) | (ours is not theirs))).nonzero()[0]
        i, j, square = i[close], j[close], square[close]
        np.minimum.at(best, i, square)
        tied = square == best[i]
        rows[i] = len(theirs)
        np.minimum.at(rows, i[tied], j[tied])
        asking, reach = asking[rows[asking] < 0], reach * 2
        if len(asking) <= 16:
            return
