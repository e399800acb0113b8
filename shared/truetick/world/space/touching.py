"""`pairs` and `pairs_between`: every pair of bodies that are close enough to touch.

Both treat each body as a circle. They first list candidate pairs, usually with a grid, and then measure
each candidate. A distance that is met exactly counts as touching.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.grid import Crowded, candidates
from truetick.world.space.points import (
    Periods,
    Places,
    Points,
    Wrap,
    as_numbers,
    as_periods,
    as_points,
    squared_distances,
)

_PAIRS_WITHOUT_GRID_MAX = 4096  # For so few, a grid costs more than it saves.
_CANDIDATES_PER_BODY_MAX = 8  # Up to here, one grid will do for bodies of any sizes.
_SIZE_CLASSES_MAX = 24  # Bodies that are more halvings than this below the largest share one class.


class _Circles(NamedTuple):
    """One group of bodies, checked, with a radius for each."""

    centres: Points
    radii: Column


def pairs(
    bodies: Places, distance: float | None = None, *, radius: float | Column | None = None, wrap: Wrap = None
) -> tuple[Column, Column]:
    """Find every pair of bodies that are within `distance` of each other, or whose circles touch.

    Give either `distance`, between centres, or `radius`, which is one number or one for each body. Returns
    two arrays of rows, `i` and `j`, where body `i[n]` touches body `j[n]`. Each pair comes once, with i < j,
    in order of i and then j.

        i, j = tt.space.pairs(world[Ball], radius=world[Ball].radius)
    """
    centres = as_points(bodies, "bodies")
    (circles,) = _as_circles(distance, None if radius is None else (radius,), centres)
    return _touching(circles, circles, as_periods(wrap, bodies))


def pairs_between(
    bodies: Places,
    others: Places,
    distance: float | None = None,
    *,
    radius: tuple[float | Column, float | Column] | None = None,
    wrap: Wrap = None,
) -> tuple[Column, Column]:
    """Find every pair of one of `bodies` and one of `others` that are within `distance`, or that touch.

    Give either `distance`, between centres, or `radius`, a tuple of the bodies' radius and the others'.
    Returns two arrays, `i` with rows of `bodies` and `j` with rows of `others`, in order of i and then j.

        shot, ship = tt.space.pairs_between(shots, ships, radius=(2, ships.radius))
        world.despawn(shots.id[shot])
    """
    ours, theirs = _as_circles(distance, radius, as_points(bodies, "bodies"), as_points(others, "others"))
    return _touching(ours, theirs, as_periods(wrap, bodies, others))


def _as_circles(distance: Any, radius: Any, *groups: Points) -> list[_Circles]:
    """Give each group its radii: half of `distance`, or else its entry in the tuple `radius`."""
    if (distance is None) == (radius is None):
        raise GameError("Give either a distance between centres, or radius=.")
    if distance is not None:
        if np.ndim(distance):
            raise GameError("A distance is one number. For bodies of several sizes, give radius=.")
        half = as_numbers(distance, "distance", count=1, low=0) / 2
        radius = (half,) * len(groups)
    if not isinstance(radius, tuple) or len(radius) != len(groups):
        raise GameError("Here radius= takes a tuple: that of the bodies, and that of the others.")
    return [
        _Circles(centres, as_numbers(radii, "radius", count=len(centres), low=0))
        for centres, radii in zip(groups, radius, strict=True)
    ]


def _touching(ours: _Circles, theirs: _Circles, periods: Periods) -> tuple[Column, Column]:
    """Measure each candidate pair, and return those that touch, in order."""
    # A pair is packed into one number, i × stride + j, so that one sort orders by i and then by j.
    stride = max(1, len(theirs.radii))
    packed = [np.empty(0, np.int64)]
    for i, j in _candidate_pairs(ours, theirs, periods):
        squares = squared_distances(
            ours.centres.x[i], ours.centres.y[i], theirs.centres.x[j], theirs.centres.y[j], periods
        )
        touch = np.sqrt(squares) <= ours.radii[i] + theirs.radii[j]
        packed.append((i * stride + j)[touch])
    our_rows, their_rows = np.divmod(np.sort(np.concatenate(packed)), stride)
    return our_rows, their_rows


def _candidate_pairs(ours: _Circles, theirs: _Circles, periods: Periods) -> Iterable[tuple[Column, Column]]:
    """Return batches of pairs, among which each pair that touches comes once. Within one group, i < j."""
    same_group = ours is theirs
    our_count = len(ours.radii)
    their_count = len(theirs.radii)
    if our_count * their_count <= _PAIRS_WITHOUT_GRID_MAX:
        i, j = np.divmod(np.arange(our_count * their_count), max(1, their_count))
        if same_group:
            return [_one_way_round(i, j)]
        return [(i, j)]

    # One grid needs cells to suit the largest bodies. If the rest are much smaller, each cell may hold very
    # many of them, so we give that grid up as soon as it shows too many candidates.
    our_largest = ours.radii.max().item()
    their_largest = theirs.radii.max().item()
    largest = max(our_largest, their_largest)
    similar_sizes = ours.radii.min() * 2 >= largest and theirs.radii.min() * 2 >= largest
    limit = math.inf
    if not similar_sizes:
        limit = _CANDIDATES_PER_BODY_MAX * (our_count + their_count)
    reach = our_largest + their_largest
    try:
        i, j = candidates(ours.centres, theirs.centres, reach, periods, limit, same_group=same_group)
    except Crowded:
        if similar_sizes:
            raise
    else:
        if same_group:
            return [(np.minimum(i, j), np.maximum(i, j))]
        return [(i, j)]
    return _candidates_by_size(ours, theirs, largest, periods)


def _candidates_by_size(
    ours: _Circles, theirs: _Circles, largest: float, periods: Periods
) -> Iterator[tuple[Column, Column]]:
    """Search with a grid for each size of body, so that one giant does not make every cell large.

    A body's size class is the power of two of its radius. Each pair is found with the grid for the class of
    its larger body.
    """
    largest_class = math.frexp(largest)[1]
    radius_min = math.ldexp(1, largest_class - _SIZE_CLASSES_MAX)
    our_classes = np.frexp(np.maximum(ours.radii, radius_min))[1]
    their_classes = np.frexp(np.maximum(theirs.radii, radius_min))[1]
    for size in np.union1d(our_classes, their_classes).tolist():
        ours_is_as_large = (our_classes == size, their_classes <= size)
        theirs_is_larger = (our_classes < size, their_classes == size)
        for our_mask, their_mask in (ours_is_as_large, theirs_is_larger):
            if not our_mask.any() or not their_mask.any():
                continue
            our_rows = our_mask.nonzero()[0]
            their_rows = their_mask.nonzero()[0]
            reach = (ours.radii[our_rows].max() + theirs.radii[their_rows].max()).item()
            i, j = candidates(ours.centres.take(our_rows), theirs.centres.take(their_rows), reach, periods)
            if ours is theirs:
                yield _one_way_round(our_rows[i], their_rows[j])
            else:
                yield our_rows[i], their_rows[j]


def _one_way_round(i: Column, j: Column) -> tuple[Column, Column]:
    """Of pairs within one group that come both ways round, keep those with i < j."""
    kept = (i < j).nonzero()[0]
    return i[kept], j[kept]
