"""Tile maps for the tests and the benchmark of `flow_field`, and each as a graph for scipy."""

import random

import numpy as np
from scipy.sparse import csr_array

ROOT_2 = round(2**0.5 * 2**28) / 2**28
STEPS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]


def open_field(side, seed=0):
    return np.zeros((side, side), bool)


def scattered(side, seed=0, share=0.25):
    """An open field with that share of walls. The corner is clear."""
    solid = np.random.default_rng(seed).random((side, side)) < share
    solid[:4, :4] = False
    return solid


def maze(side, seed=0, wide=1, branching=0.0):
    """A maze with no loops, and corridors `wide` tiles across.

    It is dug from the newest cell, which makes long corridors, or with the chance `branching` from any cell.
    """
    dice = random.Random(seed)
    pitch = wide + 1
    cells = (side + 1) // pitch
    solid = np.ones((side, side), bool)
    solid[:wide, :wide] = False
    seen = {(0, 0)}
    active = [(0, 0)]
    while active:
        index = dice.randrange(len(active)) if dice.random() < branching else -1
        x, y = active[index]
        around = [(x + dx, y + dy) for dx, dy in STEPS[:4]]
        fresh = [cell for cell in around if cell not in seen and min(cell) >= 0 and max(cell) < cells]
        if not fresh:
            active.pop(index)
            continue
        to_x, to_y = dice.choice(fresh)
        seen.add((to_x, to_y))
        active.append((to_x, to_y))
        rows = slice(min(y, to_y) * pitch, max(y, to_y) * pitch + wide)
        solid[rows, min(x, to_x) * pitch : max(x, to_x) * pitch + wide] = False
    return solid


def looped_maze(side, seed=0):
    """A maze with one wall tile in twenty knocked out."""
    return maze(side, seed) & (np.random.default_rng(seed).random((side, side)) > 0.05)


def snake(side, seed=0):
    """One corridor, which winds to and fro over the whole map."""
    solid = np.zeros((side, side), bool)
    solid[1::2] = True
    solid[1::4, -1] = False
    solid[3::4, 0] = False
    return solid


def graph_of(solid, diagonal):
    """The steps that are allowed, as a sparse matrix over the tiles in row order."""
    height, width = solid.shape
    is_open = np.pad(~solid, 1)

    def beside(dx, dy):
        return is_open[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]

    starts, ends, lengths = [], [], []
    for dx, dy in STEPS if diagonal else STEPS[:4]:
        tiles = np.flatnonzero(~solid & beside(dx, dy) & beside(dx, 0) & beside(0, dy)).astype(np.int32)
        starts.append(tiles)
        ends.append(tiles + dy * width + dx)
        lengths.append(np.full(len(tiles), ROOT_2 if dx and dy else 1.0))
    edges = (np.concatenate(starts), np.concatenate(ends))
    return csr_array((np.concatenate(lengths), edges), shape=(solid.size, solid.size))
