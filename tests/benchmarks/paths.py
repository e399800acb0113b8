"""What `flow_field` costs, beside scipy's Dijkstra on a graph that is already built."""

import timeit
from functools import partial

import numpy as np

import truetick as tt

SIDE = 256
ROUNDS = 10


def flow_field():
    """The way from every tile of 256 × 256 to one corner. The two take turns, and each one's best counts."""
    # These are imported here so that the other benchmarks, some of which measure memory, do without scipy.
    from scipy.sparse.csgraph import dijkstra

    from tests.world import grids

    maps = {
        "open": grids.open_field(SIDE),
        "a quarter walls": grids.scattered(SIDE),
        "maze": grids.maze(SIDE),
        "maze of short branches": grids.maze(SIDE, branching=1),
        "maze with loops": grids.looped_maze(SIDE),
        "one winding corridor": grids.snake(SIDE),
        "maze 2 tiles wide": grids.maze(SIDE, wide=2),
        "maze 7 tiles wide": grids.maze(SIDE, wide=7),
    }
    figures = {}
    for diagonal in (False, True):
        for name, solid in maps.items():
            ours = partial(tt.space.flow_field, solid, (0, 0), diagonal=diagonal)
            theirs = partial(dijkstra, grids.graph_of(solid, diagonal), indices=0)
            assert np.array_equal(ours().distance.ravel(), theirs())
            seconds = [
                [min(timeit.repeat(call, number=1, repeat=2)) for call in (ours, theirs)]
                for _ in range(ROUNDS)
            ]
            our_seconds, their_seconds = np.min(seconds, axis=0)
            label = name + ", diagonal" * diagonal
            figures[f"{label}: ms"] = 1e3 * our_seconds
            figures[f"{label}: times scipy's"] = our_seconds / their_seconds
    return figures
