"""A table: every entity of one kind, as a loop or as numpy columns."""

from collections.abc import Iterator
from typing import Any, Generic, Never, NoReturn

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameError
from truetick.world.column_store import K
from truetick.world.store import Store


class Table(Generic[K]):
    """Every entity of one kind, in order of id. `world[Kind]` gives it.

    Take its `len`, loop over its entities, or use a field as a numpy array with a row for each entity:

        ships = world[Ship]
        ships.x += ships.vx * world.dt
        world.despawn(ships.id[ships.hp <= 0])

    Its only attributes are the kind's fields, `id`, `owner` and `alive`. An array that you fetched from it
    turns read-only at the next spawn or despawn of that kind, and when the hook ends, so fetch it again.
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
        return self._store.lend(name)

    def __setattr__(self, name: str, values: Any) -> None:
        self._store.assign_column(name, values)

    def __repr__(self) -> str:
        return f"<table of {len(self)} {self._store.kind.__name__}>"
