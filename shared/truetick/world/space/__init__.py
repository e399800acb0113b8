"""`tt.space`: finds what is near what, casts rays, and moves boxes and finds paths through a grid of tiles.

Wherever a function takes places, give it a table that has `x` and `y`, one such entity, or a tuple `(x, y)`
of numbers or arrays. Results are rows, which are positions in that table or those arrays, and not ids:
`world[Ship].id[rows]` gives the ids. Use rows before the next spawn or despawn of that kind.

Distances go the short way round if a table's `x` or `y` was declared with `wrap`. For other places, pass
`wrap=size`, or `wrap=(width, height)` with None for an axis that does not wrap.

Results come in a defined order, and have the same bits on every machine.
"""

from truetick.world.space.neighbours import nearest, within
from truetick.world.space.paths.flow import FlowField, flow_field
from truetick.world.space.points import Found
from truetick.world.space.rays import ray_boxes, ray_circles
from truetick.world.space.tiles import Moved, move_box
from truetick.world.space.touching import pairs, pairs_between

__all__ = [
    "FlowField",
    "Found",
    "Moved",
    "flow_field",
    "move_box",
    "nearest",
    "pairs",
    "pairs_between",
    "ray_boxes",
    "ray_circles",
    "within",
]
