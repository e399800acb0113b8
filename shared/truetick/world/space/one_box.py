"""`move_box` for a single box in plain Python, which is twenty times as quick. It gives the same bits."""

from math import ceil, floor

from truetick.world.fields import Column

SKIN = 2.0**-24  # Of a tile. A box that rounding has left this far into one only touches it.


def _span(start: float, length: float, tile: float) -> tuple[int, int]:
    first = floor(start / tile + SKIN)
    return first, max(ceil((start + length) / tile - SKIN) - 1, first)


def sweep_one(
    grid: Column,
    tile: float,
    corner: tuple[float, float],
    size: tuple[float, float],
    by: float,
    wrap: tuple[bool, bool],
) -> tuple[float, bool]:
    """Along the grid's columns. Each pair is for that axis, and then the other."""
    (rows, columns), forward, end = grid.shape, by > 0, corner[0] + by
    length, way, hit = max(size[0], 4 * SKIN * tile), 1 if forward else -1, False
    top, bottom = _span(corner[1], size[1], tile)
    first, last = _span(corner[0], length, tile)[forward], _span(end, length, tile)[forward]
    is_off_the_side = not wrap[1] and (top < 0 or bottom >= rows)
    for column in range(first + way, last + way, way)[: columns + 1]:
        hit = is_off_the_side or not (wrap[0] or 0 <= column < columns)
        if hit := hit or any(grid[row % rows, column % columns] for row in range(top, bottom + 1)[:rows]):
            end = column * tile - length if forward else (column + 1) * tile
            break
    return (end % (columns * tile) % (columns * tile) if wrap[0] else end), hit
