"""The rows that list the world's entities, and one entity's fields."""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from truetick.errors import GameError
from truetick.replay import Moment
from truetick.replay.tables import brief_value, plain
from truetick.world.entity import Entity
from truetick.world.world import World
from truetick_client.viewer.inspector import ChosenEntity, Inspector
from truetick_client.viewer.list_panel import Row, Rows
from truetick_client.viewer.style import DIM, WARNING, WHITE

_SUMMARY_FIELDS_MAX = 4
_SUMMARY_ITEMS_MAX = 24  # Of a list, a dict or a grid, in the one line that a field has until it is chosen.
_GRID_CELL_CHARACTERS = {"b": 2, "f": 9}  # By the kind of dtype. A whole number takes what it needs.


def entity_rows(world: World, inspector: Inspector) -> Rows:
    """A row for each entity, kind after kind."""

    def row_at(kind: type[Entity], index: int) -> Row:
        entity = world._state.stores[kind].entity(index)
        chosen = ChosenEntity(kind, entity.id)
        words = [
            f"{name} {one_line(getattr(entity, name))}" for name in islice(kind._fields, _SUMMARY_FIELDS_MAX)
        ]
        if entity.owner in world.players:
            words.insert(0, f"{world.players[entity.owner].name}:")
        name = f"{kind.__name__} {entity.id}"
        return Row(
            name, "  ".join(words), WHITE, partial(inspector.choose, chosen), chosen == inspector.chosen
        )

    return Rows.joined(Rows(len(world[kind]), partial(row_at, kind)) for kind in world.kinds)


def place_among_entities(world: World, chosen: ChosenEntity) -> int:
    before = world.kinds[: world.kinds.index(chosen.kind)]
    return sum(len(world[kind]) for kind in before) + int(world[chosen.kind].id.searchsorted(chosen.id))


def field_rows(
    moment: Moment,
    entity: Entity,
    drawn: Entity | None,
    chosen_field: str | None,
    on_click: Callable[[str], object],
    line_characters: int,
) -> Rows:
    """A row for each field, and under the chosen one, as many more as its whole value takes.

    `drawn` is the entity as a player's client drew it, if that is known.
    """
    kind = type(entity)
    parts = []
    for name in ("owner", *kind._fields):
        value = getattr(entity, name)
        text = str(value) if isinstance(value, float) else one_line(value)
        color = WHITE
        if f"{kind.__name__}.{name}" in moment._not_recorded:
            text += "   (not as recorded)"
            color = WARNING
        elif drawn is not None and (drawn_text := _drawn_text(drawn, name)) not in (None, one_line(value)):
            text = f"{one_line(value)}   drawn as {drawn_text}"
        parts.append(Rows.of([Row(name, text, color, partial(on_click, name), name == chosen_field)]))
        if name == chosen_field:
            parts.append(whole_value_rows(value, line_characters))
    return Rows.joined(parts)


def _drawn_text(drawn: Entity, name: str) -> str | None:
    try:
        return one_line(getattr(drawn, name))
    except GameError:  # The field is hidden from that player.
        return None


def one_line(value: Any) -> str:
    if isinstance(value, Entity):
        return f"{type(value).__name__} {value.id}"
    if isinstance(value, np.ndarray):
        return f"{'×'.join(map(str, value.shape))}: {value.ravel()[:_SUMMARY_ITEMS_MAX].tolist()}"
    value = plain(value)
    if isinstance(value, list):
        return f"{len(value):,}: {value[:_SUMMARY_ITEMS_MAX]}"
    if isinstance(value, dict):
        return f"{len(value):,}: {dict(islice(value.items(), _SUMMARY_ITEMS_MAX))}"
    return brief_value(value) if isinstance(value, float) else str(value)


def whole_value_rows(value: Any, line_characters: int) -> Rows:
    """The rows that spell out a value which one line cannot hold."""
    if isinstance(value, np.ndarray):
        return _grid_rows(value, line_characters)
    value = plain(value)
    items: list[tuple[str, Any]] = []
    if isinstance(value, list):
        items = [(f"  [{index}]", item) for index, item in enumerate(value)]
    elif isinstance(value, dict):
        items = [(f"  {key}", item) for key, item in value.items()]
    elif len(str(value)) > line_characters:
        items = [("", value)]
    rows = []
    for name, item in items:
        text = str(item)
        for start in range(0, max(1, len(text)), line_characters):
            rows.append(Row("" if start else name, text[start : start + line_characters]))
    return Rows.of(rows)


def _grid_rows(grid: np.ndarray[Any, Any], line_characters: int) -> Rows:
    """Each row of the grid takes one line or more, which is named by the index of its first cell."""
    width = grid.shape[-1]
    cell_characters = _GRID_CELL_CHARACTERS.get(grid.dtype.kind)
    if cell_characters is None:
        cell_characters = 1 + max(len(str(grid.min())), len(str(grid.max())))
    cells_per_line = max(1, line_characters // cell_characters)
    lines_per_row = math.ceil(width / cells_per_line)

    def row_at(index: int) -> Row:
        grid_row, line = divmod(index, lines_per_row)
        leading = [int(one) for one in np.unravel_index(grid_row, grid.shape[:-1])] if grid.ndim > 1 else []
        first = line * cells_per_line
        cells = grid[tuple(leading)][first : first + cells_per_line].tolist()
        text = " ".join(brief_value(cell) if isinstance(cell, float) else str(int(cell)) for cell in cells)
        return Row(f"  {[*leading, first]}", text, DIM if not any(cells) else WHITE)

    return Rows(grid.size // width * lines_per_row, row_at)
