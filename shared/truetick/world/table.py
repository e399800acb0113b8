"""A table: every entity of one kind, as a loop or as numpy columns."""

from collections.abc import Iterator
from typing import Any, Generic, Never, NoReturn

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.world.arrow import arrow_table, as_pandas, as_polars
from truetick.world.cells import HiddenCells, OwnerCells
from truetick.world.column_store import K
from truetick.world.fields import Column
from truetick.world.store import Store

_ROWS_SHOWN_MAX = 10
_CONVERTERS = {"to_pandas": as_pandas, "to_polars": as_polars}  # A field of either name comes first.


class Table(Generic[K]):
    """Every entity of one kind, in order of id. `world[Kind]` gives it.

    Take its `len`, loop over its entities, or use a field as a numpy array with a row for each entity:

        ships = world[Ship]
        ships.x += ships.vx * world.dt
        world.despawn(ships.id[ships.hp <= 0])

    Its only attributes are the kind's fields, `id`, `owner` and `alive`. An array that you fetched from it
    turns read-only at the next spawn or despawn of that kind, and when the hook ends, so fetch it again.

    `to_pandas()` and `to_polars()` give a copy of it as a data frame.
    """

    # It has no public methods, because any name might be wanted for a field.
    __slots__ = ("_store",)
    _store: Store[K]

    def __init__(self, store: Store[K]) -> None:
        object.__setattr__(self, "_store", store)

    def __len__(self) -> int:
        return len(self._store)

    @twinned()
    def __iter__(self) -> Iterator[K]:
        """Visit the entities that are there when the loop begins, and still alive when their turn comes."""
        return (entity for entity in self._store.entities() if entity.alive)

    def __getitem__(self, index: Never) -> NoReturn:
        kind = self._store.kind.__name__
        raise GameError(f"A table has no index. Use world.all({kind})[0], or world.get({kind}, id).")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "alive":
            return np.broadcast_to(True, len(self))  # A table shows only live rows.
        if name in _CONVERTERS and name not in self._store.fields:
            return lambda: _CONVERTERS[name](self._arrow_table())
        return self._store.lend(name)

    def __setattr__(self, name: str, values: Any) -> None:
        self._store.assign_column(name, values)

    def _shown_columns(self) -> dict[str, Column]:
        """Each column that may be read, with timers in seconds."""
        store = self._store
        columns = {}
        for name, column in store.rows().items():
            cells = store.cells[name]
            if isinstance(cells, OwnerCells | HiddenCells):
                continue
            columns[name] = column
            if name in store.timers:
                columns[name] = np.array([cells[row] for row in range(len(column))], float)
        return columns

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Arrow's protocol, by which `pl.DataFrame` and `pd.DataFrame.from_arrow` take a copy of a table."""
        return self._arrow_table().__arrow_c_stream__(requested_schema)

    def _arrow_table(self) -> Any:
        return arrow_table(self._store.fields, self._shown_columns())

    def __dir__(self) -> list[str]:
        """An IDE lists these in its pane of variables."""
        return list(self._store.fields)

    def __repr__(self) -> str:
        title = f"<table of {len(self)} {self._store.kind.__name__}"
        rows = [
            row
            for row in range(min(self._store.count, _ROWS_SHOWN_MAX + len(self._store.dead)))
            if row not in self._store.dead
        ]
        lines = [f"\n  {self._store.entity(row)!r}" for row in rows[:_ROWS_SHOWN_MAX]]
        if len(self) > _ROWS_SHOWN_MAX:
            lines.append(f"\n  and {len(self) - _ROWS_SHOWN_MAX:,} more")
        return f"{title}{''.join(lines)}>"
