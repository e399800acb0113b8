"""The way to the crystal, round the scenery and the towers."""

import math
from functools import lru_cache

import truetick as tt

from rules.kinds import Tower
from rules.level import CRYSTAL, SOLID, Tile


class Paths:
    """The shortest way to the crystal from every tile, when there are towers on the `blocked` ones."""

    def __init__(self, blocked: frozenset[Tile]) -> None:
        solid = SOLID.copy()
        for column, row in blocked:
            solid[row, column] = True
        self.flow = tt.space.flow_field(solid, CRYSTAL, diagonal=True)

    def distance(self, tile: Tile) -> float:
        """How many tiles there are still to walk, or infinity if there is no way."""
        column, row = tile
        return float(self.flow.distance[row, column])

    def after(self, tile: Tile) -> Tile:
        column, row = tile
        return column + int(self.flow.dx[row, column]), row + int(self.flow.dy[row, column])

    def route(self, start: Tile) -> list[Tile]:
        tiles = [start]
        while 0 < self.distance(tiles[-1]) < math.inf:
            tiles.append(self.after(tiles[-1]))
        return tiles


def paths_in(world: tt.World, *planned: Tile) -> Paths:
    """The paths as they are, or as they would be with towers on the `planned` tiles too."""
    return paths_round(frozenset(tower.tile for tower in world[Tower]).union(planned))


# Towers seldom change. This cache is safe in the rules, because the same tiles always give the same paths.
@lru_cache(maxsize=64)
def paths_round(blocked: frozenset[Tile]) -> Paths:
    return Paths(blocked)
