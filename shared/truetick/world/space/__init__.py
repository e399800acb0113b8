"""`tt.space`: neighbours, rays and tile grids. Results have a defined order, and the same bits everywhere."""

from truetick.world.space.neighbours import nearest, pairs, pairs_between, within
from truetick.world.space.points import Found
from truetick.world.space.rays import ray_boxes, ray_circles
from truetick.world.space.tiles import Moved, move_box

__all__ = [
    "Found",
    "Moved",
    "move_box",
    "nearest",
    "pairs",
    "pairs_between",
    "ray_boxes",
    "ray_circles",
    "within",
]
