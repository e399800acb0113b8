"""`within` and `nearest`: which bodies are near a place. A distance that is met exactly counts as within."""

import math
from contextlib import suppress

import numpy as np

from truetick.errors import GameError
from truetick.world.fields import Column
from truetick.world.space.grid import Crowded, candidates
from truetick.world.space.points import (
    NO_ROW,
    Found,
    Periods,
    Places,
    Points,
    Wrap,
    as_found,
    as_numbers,
    as_periods,
    as_points,
    batches,
    closest,
    squared_distances,
)
from truetick.world.space.sorted_table import within_if_sorted

_POINTS_WITHOUT_GRID_MAX = 64  # If either group is this small, a grid costs more than it saves.
_GRID_ROUNDS_MAX = 12  # Each looks twice as far as the one before.
_STRAGGLERS_MAX = 16  # When so few points still lack an answer, another round is not worth its cost.


def within(bodies: Places, centre: Places, distance: float | Column, *, wrap: Wrap = None) -> Column:
    """Return the rows of the bodies that are within `distance` of one place, in ascending order.

    `distance` is one number, or one for each body. For several centres, use `pairs_between`.

        ships = world[Ship]
        ships.hp[tt.space.within(ships, bomb, 100)] -= 10
    """
    rows = within_if_sorted(bodies, centre, distance, wrap)
    if rows is not None:
        return rows
    points = as_points(bodies, "bodies")
    middle = as_points(centre, "centre")
    if not middle.single:
        raise GameError("tt.space.within takes one centre. For several, use tt.space.pairs_between.")
    reach = as_numbers(distance, "distance", count=len(points), low=0)
    squares = squared_distances(middle.x, middle.y, points.x, points.y, as_periods(wrap, bodies, centre))
    return (np.sqrt(squares) <= reach).nonzero()[0]


def nearest(bodies: Places, to: Places | None = None, *, wrap: Wrap = None) -> Found:
    """Find the body that is nearest to each place of `to`. With no `to`, find each body's nearest neighbour.

    Returns a `Found`, whose `row` is −1 if there is no such body. The lowest row wins a tie.

        row, distance = tt.space.nearest(world[Coin], ship)
    """
    targets = as_points(bodies, "bodies")
    periods = as_periods(wrap, bodies, to)
    seekers = targets if to is None else as_points(to, "to")
    rows = np.full(len(seekers), NO_ROW, np.int64)
    best_squares = np.full(len(seekers), math.inf)
    if min(len(seekers), len(targets)) > _POINTS_WITHOUT_GRID_MAX:
        with suppress(Crowded):
            _nearest_by_grid(seekers, targets, periods, rows, best_squares)

    # Whoever the grid did not answer is measured against every target.
    unanswered = (rows == NO_ROW).nonzero()[0]
    for batch in batches(len(unanswered), len(targets)):
        asking = unanswered[batch]
        x = seekers.x[asking, np.newaxis]
        y = seekers.y[asking, np.newaxis]
        squares = squared_distances(x, y, targets.x, targets.y, periods)
        if to is None:
            squares[np.arange(len(asking)), asking] = math.inf  # A body is not its own neighbour.
        rows[asking], best_squares[asking] = closest(squares)
    return as_found(rows, np.sqrt(best_squares), seekers.single)


def _nearest_by_grid(
    seekers: Points, targets: Points, periods: Periods, rows: Column, best_squares: Column
) -> None:
    """Fill in `rows` and `best_squares` for most of the seekers.

    A grid finds every target within some reach, so the nearest of those is the nearest of all. We start with
    a reach that suits most seekers, and double it for those that found nothing.
    """
    reach = _first_reach(targets)
    asking = np.arange(len(seekers))
    for _ in range(_GRID_ROUNDS_MAX):
        i, j = candidates(seekers.take(asking), targets, reach, periods)
        i = asking[i]
        squares = squared_distances(seekers.x[i], seekers.y[i], targets.x[j], targets.y[j], periods)
        # A candidate beyond the reach proves nothing, since the grid may have missed a nearer one.
        in_reach = squares <= reach * reach
        if seekers is targets:
            in_reach &= i != j
        kept = in_reach.nonzero()[0]
        i = i[kept]
        j = j[kept]
        squares = squares[kept]

        # Find each seeker's least distance, and then the lowest row among the targets at that distance.
        np.minimum.at(best_squares, i, squares)
        is_nearest = squares == best_squares[i]
        rows[i] = len(targets)  # This is above every row, so the minimum will replace it.
        np.minimum.at(rows, i[is_nearest], j[is_nearest])

        asking = asking[rows[asking] == NO_ROW]
        if len(asking) <= _STRAGGLERS_MAX:
            return
        reach *= 2


def _first_reach(points: Points) -> float:
    """Estimate the usual gap between the points, from how widely the middle half of them are spread.

    The outer quarters are left out so that a few distant strays do not count.
    """
    count = len(points)
    quarter = count // 4
    x = np.sort(points.x)
    y = np.sort(points.y)
    width: float = (x[-1 - quarter] - x[quarter]).item()
    height: float = (y[-1 - quarter] - y[quarter]).item()
    gap_over_an_area = math.sqrt(width * height / count)
    gap_along_a_line = max(width, height) / count
    return 2 * max(gap_over_an_area, gap_along_a_line)
