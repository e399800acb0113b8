"""`flow_field`, against scipy's Dijkstra and a plain choice of each step."""

import math

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import truetick as tt
from truetick.world.space.paths import flow, waves

from tests.world import grids


def twin(solid, is_goal, diagonal):
    solid = solid & ~is_goal
    graph = grids.graph_of(solid, diagonal)
    distance = dijkstra(graph, indices=np.flatnonzero(is_goal), min_only=True).reshape(solid.shape)
    is_open = {(x, y) for y, x in np.argwhere(~solid).tolist()}
    far = distance.tolist()
    steps = np.zeros((2, *solid.shape), int)
    for x, y in is_open:
        if 0 < far[y][x] < math.inf:
            ways = {
                (dx, dy): far[y + dy][x + dx] + (grids.ROOT_2 if dx and dy else 1)
                for dx, dy in grids.STEPS[: 8 if diagonal else 4]
                if {(x + dx, y), (x, y + dy), (x + dx, y + dy)} <= is_open
            }
            steps[:, y, x] = min(ways, key=ways.get)
    return distance, *steps


def random_map(seed, side_max):
    dice = np.random.default_rng(seed)
    side = int(dice.integers(3, side_max))
    solid = [
        lambda: grids.scattered(side, seed, share=dice.uniform(0, 0.6)),
        lambda: grids.maze(side, seed, wide=int(dice.integers(1, 4)), branching=dice.random()),
        lambda: grids.looped_maze(side, seed),
        lambda: grids.snake(side),
    ][seed % 4]()
    for x, y, size in dice.integers(0, side, (dice.integers(3), 3)):  # Halls, so that the frontier varies.
        solid[y : y + size // 2, x : x + size // 2] = False
    solid = solid[: dice.integers(1, 2 * side), : dice.integers(1, 2 * side)]
    is_goal = np.zeros(solid.shape, bool)
    is_goal.flat[dice.integers(solid.size, size=dice.choice([1, 1, 2, 9]))] = True
    return solid, is_goal


@pytest.mark.parametrize(
    ("seeds", "side_max"), [(range(40), 24), pytest.param(range(40, 240), 70, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("diagonal", [False, True])
def test_every_search_gives_the_bits_of_the_twin(seeds, side_max, diagonal, monkeypatch):
    for seed in seeds:
        solid, is_goal = random_map(seed, side_max)
        expected = twin(solid, is_goal, diagonal)
        # By corridors; by waves in numpy, in Python, and in both by turns.
        for tiles_per_junction, wide_tiles in ((0, 1), (10**9, 1), (10**9, 10**9), (10**9, 5)):
            monkeypatch.setattr(flow, "MAZE_TILES_PER_JUNCTION", tiles_per_junction)
            monkeypatch.setattr(waves, "WIDE_TILES", wide_tiles)
            found = tt.space.flow_field(solid, is_goal, diagonal=diagonal)
            for ours, theirs in zip(found, expected, strict=True):
                assert np.array_equal(ours, theirs), (seed, tiles_per_junction, wide_tiles)


def test_x_is_the_column_and_a_tie_goes_along_x_first():
    solid = [[0, 0, 0, 1, 0], [0, 0, 0, 1, 0]]
    distance, dx, dy = tt.space.flow_field(solid, (2, 0))
    assert distance.tolist() == [[2, 1, 0, math.inf, math.inf], [3, 2, 1, math.inf, math.inf]]
    assert dx.tolist() == [[1, 1, 0, 0, 0], [1, 1, 0, 0, 0]]
    assert dy.tolist() == [[0, 0, 0, 0, 0], [0, 0, -1, 0, 0]]
    assert (distance.dtype, dx.dtype, dy.dtype) == (np.float64, np.int64, np.int64)


def test_a_diagonal_step_never_cuts_a_corner():
    found = tt.space.flow_field([[0, 0, 1], [0, 0, 0], [1, 1, 0]], (0, 0), diagonal=True)
    assert found.distance[1:, 2].tolist() == pytest.approx([1 + 2**0.5, 2 + 2**0.5], abs=1e-8)
    assert (found.dx[1:, 1:].tolist(), found.dy[1:, 1:].tolist()) == ([[-1, -1], [0, 0]], [[-1, 0], [0, -1]])


def test_goals_mean_the_same_in_every_form_and_may_be_solid():
    solid = np.zeros((3, 5), bool)
    solid[:, 4] = True
    solid.flags.writeable = False
    is_goal = np.zeros_like(solid)
    is_goal[[0, 2], [4, 1]] = True
    expected = [[3, 2, 2, 1, 0], [2, 1, 2, 2, math.inf], [1, 0, 1, 2, math.inf]]
    for goals in (
        is_goal,
        is_goal.tolist(),
        [(4, 0), (1, 2), (4, 0)],
        np.array([[4, 0], [1, 2]], np.uint8),
        (np.array([70.0, 20.0]) // 16, np.array([0, 2])),
    ):
        for grid in (solid, np.asfortranarray(solid * 7), solid.tolist()):
            assert tt.space.flow_field(grid, goals).distance.tolist() == expected


@pytest.mark.parametrize("solid", [grids.open_field(9), grids.snake(31), np.ones((2, 2))])
def test_with_no_goals_nothing_has_a_way(solid):
    for goals in ([], (), np.zeros(solid.shape, bool), (np.array([]), np.array([]))):
        distance, dx, dy = tt.space.flow_field(solid, goals, diagonal=True)
        assert (np.isinf(distance).all(), dx.any(), dy.any()) == (True, False, False)


def test_a_mistake_is_named():
    solid = np.zeros((2, 3), bool)
    for grid, goals, message in (
        (solid, (3, 0), r"goal \(3, 0\), which is not a tile.*to \(2, 1\)"),
        (solid, [(0, 0), (0, -1)], r"goal \(0, -1\)"),
        (solid, (0.5, 0), "whole tiles"),
        (solid, (math.nan, 0), "whole tiles"),
        (solid, ((0, 1), (1, 1)), "several goals as a list"),
        (solid, solid.T, r"goals of the shape \(3, 2\)"),
        (solid, [1, 1], "takes as goals"),
        (solid, (1, 1, 1), "takes as goals"),
        (solid, ("a", 1), "takes as goals"),
        (solid, (np.zeros(2), np.zeros(3)), "takes as goals"),
        (solid, None, "takes as goals"),
        (["#.", ".."], (0, 0), "a grid of bools"),
        ([["#", "."]], (0, 0), "a grid of bools"),
        ([[0, 0], [0]], (0, 0), "a grid of bools"),
        ([[]], (0, 0), "a grid of bools"),
        (np.broadcast_to(False, (2049, 2048)), (0, 0), "at most 4,194,304 tiles"),
    ):
        with pytest.raises(tt.GameError, match=message):
            tt.space.flow_field(grid, goals)
