"""A table: every entity of one kind, as a loop or as numpy columns."""

from collections.abc import Iterator
from typing import Any, Generic, Never, NoReturn

import numpy as np

from truetick.errors import GameError
from truetick.world.store import K, Store


class Table(Generic[K]):
    """What `world[Kind]` gives. Its only attributes are the kind's fields, `id`, `owner` and `alive`."""

    __slots__ = ("_store",)
    _store: Store[K]

    def __init__(self, store: Store[K]) -> None:
        object.__setattr__(self, "_store", store)

    def __len__(self) -> int:
        return len(self._store)

    def __iter__(self) -> Iterator[K]:
        """The entities that are there when the loop begins, and still alive when their turn comes."""
        return (entity for entity in self._store.entities() if entity.alive)

    def __getitem__(self, index: Never) -> NoReturn:
        kind = self._store.kind.__name__
        raise GameError(f"A table has no index. Use world.all({kind})[0], or world.get({kind}, id).")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "alive":
            return np.broadcast_to(True, len(self))
        return self._store.lend(name)

    def __setattr__(self, name: str, values: Any) -> None:
        self._store.assign_column(name, values)

    def __repr__(self) -> str:
        return f"<table of {len(self)} {self._store.kind.__name__}>"
