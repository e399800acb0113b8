"""Each query against a twin that tries everything, one at a time."""

import math
from itertools import product

import numpy as np
import pytest

import truetick as tt
from truetick.world.space import grid
from truetick.world.store import Store
from truetick.world.table import Table

from tests.games import game_with, simulate

WRAPS = [None, 100, (100, None), (37.5, 100)]


def scatter(seed, count):
    """On a lattice, so that ties and exact distances abound, with a clump and some strays."""
    dice = np.random.default_rng(seed)
    x, y = dice.integers(0, 200, (2, count)) / 2
    x[: count // 5], y[: count // 5] = dice.normal(50, 1, (2, count // 5))
    x[-2:], y[-1:] = [-1e7, 250][:count], -3
    return x, y


def square(wrap, x, y, other_x, other_y):
    """The square of the distance between two points, the short way round."""
    total = 0.0
    for change, period in zip(
        (other_x - x, other_y - y), wrap if isinstance(wrap, tuple) else (wrap, wrap), strict=True
    ):
        change -= period * round(change / period) if period else 0
        total += change * change
    return total


def rows_of(*columns):
    """Each row's number and its values. A column may be one number, which is then repeated."""
    return list(enumerate(zip(*(np.broadcast_to(c, len(columns[0])).tolist() for c in columns), strict=True)))


def touching(wrap, ours, theirs):
    """The pairs of rows whose circles touch. Each group is (x, y, radius)."""
    return [
        (i, j)
        for (i, (x, y, r)), (j, (other_x, other_y, other_r)) in product(rows_of(*ours), rows_of(*theirs))
        if math.sqrt(square(wrap, x, y, other_x, other_y)) <= r + other_r
    ]


def listed(found):
    """A tuple of arrays, as a list of tuples."""
    return list(zip(*(column.tolist() for column in found), strict=True))


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize(("count", "distance"), [(0, 1), (30, 20), (120, 0), (120, 5), (120, 33), (90, 60)])
def test_pairs_and_within(wrap, count, distance):
    ours, theirs = scatter(1, count), scatter(2, 70)
    twin = touching(wrap, (*ours, distance / 2), (*ours, distance / 2))
    assert listed(tt.space.pairs(ours, distance, wrap=wrap)) == [(i, j) for i, j in twin if i < j]
    twin = touching(wrap, (*ours, distance / 2), (*theirs, distance / 2))
    assert listed(tt.space.pairs_between(ours, theirs, distance, wrap=wrap)) == twin
    centre = (theirs[0][20], theirs[1][20])
    assert tt.space.within(ours, centre, distance, wrap=wrap).tolist() == [i for i, j in twin if j == 20]


@pytest.mark.parametrize("wrap", WRAPS)
def test_circles_of_many_sizes(wrap):
    ours, theirs = scatter(3, 150), scatter(4, 80)
    radii = np.random.default_rng(5).choice([0, 1e-12, 0.25, 0.5, 1, 2.5, 3, 45], 150, p=[0.14] * 7 + [0.02])
    twin = touching(wrap, (*ours, radii), (*ours, radii))
    assert listed(tt.space.pairs(ours, radius=radii, wrap=wrap)) == [(i, j) for i, j in twin if i < j]
    twin = touching(wrap, (*ours, radii), (*theirs, 1))
    assert listed(tt.space.pairs_between(ours, theirs, radius=(radii, 1), wrap=wrap)) == twin


def test_work_grows_with_bodies_and_pairs_despite_a_giant_and_a_stray(monkeypatch):
    x, y = np.random.default_rng(6).uniform(0, 2000, (2, 10_000))
    radii, x[1] = np.full(10_000, 2.0), 1e15
    radii[0] = 1500
    monkeypatch.setattr(grid, "CANDIDATES_MAX", 20_000)
    assert len(tt.space.pairs((x, y), radius=radii)[0]) > 5000
    assert len(tt.space.pairs((x + 1e9, y), 1e-9)[0]) == 0
    with pytest.raises(tt.GameError, match="Over 20,000 pairs"):
        tt.space.pairs((x, y), 100)


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize(("count", "limit"), [(0, 10**6), (1, 10**6), (40, 10**6), (150, 10**6), (150, 900)])
def test_nearest(wrap, count, limit, monkeypatch):
    monkeypatch.setattr(grid, "CANDIDATES_MAX", limit)
    bodies, asking = scatter(7, count), scatter(8, 100)
    for to in (asking, None):
        twin = [
            min(
                ((square(wrap, *here, *there), j) for j, there in rows_of(*bodies) if to or i != j),
                default=(math.inf, -1),
            )
            for i, here in rows_of(*to or bodies)
        ]
        assert listed(tt.space.nearest(bodies, to, wrap=wrap)) == [(j, math.sqrt(far)) for far, j in twin]


def to_circle(x, y, dx, dy, radius, _):
    """By the quadratic formula."""
    half = x * dx + y * dy
    rest = x * x + y * y - radius * radius
    if rest <= 0:
        return 0
    if half > 0 and half * half >= rest:
        return half - math.sqrt(half * half - rest)
    return math.inf


def to_box(x, y, dx, dy, width, height):
    """By its four edges."""
    if x <= 0 <= x + width and y <= 0 <= y + height:
        return 0
    sides = [at / dx for at in (x, x + width) if dx and y <= at / dx * dy <= y + height]
    sides += [at / dy for at in (y, y + height) if dy and x <= at / dy * dx <= x + width]
    return min((far for far in sides if far >= 0), default=math.inf)


@pytest.mark.parametrize("wrap", [None, 100])
@pytest.mark.parametrize("meet", [to_circle, to_box])
def test_rays(wrap, meet):
    dice = np.random.default_rng(9)
    (x, y), (width, height) = dice.uniform(0, 100, (2, 12)), dice.uniform(1, 12, (2, 12))
    starts, ways, skip = dice.uniform(0, 100, (2, 80)), dice.normal(size=(2, 80)), dice.integers(-1, 12, 80)
    ways[0, :10] = ways[1, 10:20] = 0
    cast, size = (tt.space.ray_circles, width) if meet is to_circle else (tt.space.ray_boxes, (width, height))
    rows, distances = cast(tuple(starts), tuple(ways), (x, y), size, reach=130, skip=skip, wrap=wrap)
    shifts = range(-200, 201, 100) if wrap else [0]
    for ray, (from_x, from_y, dx, dy) in rows_of(*starts, *(ways / np.hypot(*ways))):
        far, row = min(
            (meet(at_x + across - from_x, at_y + down - from_y, dx, dy, *sizes), row)
            for (row, (at_x, at_y, *sizes)), across, down in product(
                rows_of(x, y, width, height), shifts, shifts
            )
            if row != skip[ray]
        )
        assert (rows[ray], distances[ray]) == ((row, pytest.approx(far)) if far <= 130 else (-1, math.inf))
    assert {-1} < set(rows)
    assert cast(
        tuple(starts[:, 30]), tuple(ways[:, 30]), (x, y), size, reach=130, skip=skip[30], wrap=wrap
    ) == (
        rows[30],
        distances[30],
    )


def creep(solid, tile, place, size, by, wrap):
    """One unit at a time, until the next would enter a solid tile."""

    def tiles(x, y):
        spans = (
            range(at // tile, (at + length - 1) // tile + 1) for at, length in zip((x, y), size, strict=True)
        )
        return set(product(*spans))

    def is_solid(column, row):
        inside = wrap or (0 <= row < solid.shape[0] and 0 <= column < solid.shape[1])
        return not inside or solid[row % solid.shape[0], column % solid.shape[1]]

    place, hits = list(place), [False, False]
    for axis in (0, 1):
        for _ in range(abs(by[axis])):
            ahead = list(place)
            ahead[axis] += 1 if by[axis] > 0 else -1
            if hits[axis] or any(is_solid(*cell) for cell in tiles(*ahead) - tiles(*place)):
                hits[axis] = True
            else:
                place = ahead
    return (*place, *hits)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("scale", [1, 0.1])
def test_moving_boxes(wrap, scale):
    dice = np.random.default_rng(10)
    solid = dice.random((9, 12)) < 0.12
    place, size, by = (
        dice.integers(0, 24, (2, 200)),
        dice.integers(1, 12, (2, 200)),
        dice.integers(-70, 70, (2, 200)),
    )
    moved = listed(
        tt.space.move_box(solid, 4 * scale, *(tuple(v * scale) for v in (place, size, by)), wrap=wrap)
    )
    for box, (x, y, *hits) in enumerate(moved):
        twin = creep(solid, 4, *(values[:, box].tolist() for values in (place, size, by)), wrap)
        assert (round(x / scale) % 48, round(y / scale) % 36, *hits) == (
            twin[0] % 48,
            twin[1] % 36,
            *twin[2:],
        )


@pytest.mark.parametrize("wrap", [False, True, (True, False), (False, True)])
@pytest.mark.parametrize("tile", [0.1, 4])
def test_one_box_moves_to_the_same_bits_as_a_column_of_them(wrap, tile):
    dice = np.random.default_rng(11)
    solid = dice.random((9, 12)) < 0.1
    given = [dice.integers(low, high, (2, 400)) * (tile / 4) for low, high in ((-9, 50), (0, 12), (-70, 70))]
    together = listed(tt.space.move_box(solid, tile, *map(tuple, given), wrap=wrap))
    alone = [
        tuple(tt.space.move_box(solid, tile, *(tuple(pair[:, box].tolist()) for pair in given), wrap=wrap))
        for box in range(400)
    ]
    assert repr(alone) == repr(together)


@pytest.mark.parametrize("width", [0, 0.3, 0.7])
def test_a_box_that_leans_on_a_wall_never_gets_through(width):
    solid, x = np.array([[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0]] * 2), 0.0
    for push in (0.03, 1e-9, 1000):
        for _ in range(40):
            x, _, hit, _ = tt.space.move_box(solid, 0.1, (x, 0), (width, 0.1), (push, 0))
        assert x + width == pytest.approx(0.9, abs=1e-6)
    assert hit is True


def test_a_table_brings_its_own_wrap_and_slips_are_named():
    body = type("Body", (tt.Entity,), {"x": tt.Float(wrap=100), "y": tt.Float()})
    world = simulate(game_with(entities=(body,))).world
    world.spawn_many(body, 3, x=[1, 50, 99], y=[0, 0, 0])
    assert listed(tt.space.pairs(world[body], 3)) == [(0, 2)]
    assert tt.space.within(world[body], world.all(body)[2], 3).tolist() == [0, 2]
    assert tt.space.nearest(world[body], (-2, 0)) == (2, 1)
    assert tt.space.within(([2], [3]), (0, 0), tt.math.hypot(2, 3)).tolist() == [0]
    assert tt.space.ray_circles((0, 0), (1e-200, 0), ([5], [50]), 1) == (-1, math.inf)
    for call, cause in (
        (lambda: tt.space.pairs(world[body]), "either a distance"),
        (lambda: tt.space.pairs(([0, math.nan], [0, 0]), 1), "to 1e.100, not nan"),
        (lambda: tt.space.pairs(([0, 1, 2], [0, 0]), 1), "one for each of 3"),
        (lambda: tt.space.within(world[body], (0, 0), -1), "from 0"),
        (lambda: tt.space.ray_circles((0, 0), (1, 0), world[body], 1), "needs a reach="),
    ):
        with pytest.raises(tt.GameError, match=cause):
            call()


@pytest.mark.parametrize("wrap", [None, 16])
def test_within_gives_the_same_rows_from_a_sorted_table_as_from_a_scan(wrap):
    kind = type("Dot", (tt.Entity,), {"x": tt.Float(wrap=wrap), "y": tt.Float(wrap=wrap)})
    dice = np.random.default_rng(1)
    x, y = dice.integers(0, 160, size=(2, 400)) / 10
    store = Store(
        kind, {"id": np.arange(400), "owner": np.zeros(400, int), "x": x, "y": y}, read_only="a view"
    )
    for centre in [*store.entities()[:99], (3, 4)]:
        distance = int(dice.integers(0, 50)) / 10
        wanted = tt.space.within((x, y), centre, distance, wrap=wrap)
        assert tt.space.within(Table(store), centre, distance).tolist() == wanted.tolist()
    assert store.query_cache["within"] is not None
