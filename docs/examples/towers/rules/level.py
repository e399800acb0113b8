"""The map, as drawn in Tiled: which tiles are solid, and where the gates, the crystal and the camp are."""

from pathlib import Path

import numpy as np
import pytmx  # type: ignore[import-untyped]

Tile = tuple[int, int]  # A column and a row.

MAP_FILE = Path(__file__).parents[1] / "map" / "meadow.tmx"
MAP = pytmx.TiledMap(str(MAP_FILE))  # This loads no images, so it needs no display.
TILE: int = MAP.tilewidth
COLUMNS: int = MAP.width
ROWS: int = MAP.height


def tile_at(x: float, y: float) -> Tile:
    return int(x // TILE), int(y // TILE)


def centre_of(tile: Tile) -> tuple[float, float]:
    column, row = tile
    return (column + 0.5) * TILE, (row + 0.5) * TILE


def is_solid(column: int, row: int) -> bool:
    """Whether any layer has a tile there whose property `solid` is ticked in the tileset."""
    tiles = [MAP.get_tile_properties(column, row, layer) for layer in MAP.visible_tile_layers]
    return any(properties and properties.get("solid") for properties in tiles)


def places(name: str) -> list[Tile]:
    return [tile_at(point.x, point.y) for point in MAP.objects if point.name == name]


SOLID = np.array([[is_solid(column, row) for column in range(COLUMNS)] for row in range(ROWS)])
GATES = places("gate")
CRYSTAL = places("crystal")[0]
CAMP = places("camp")[0]
