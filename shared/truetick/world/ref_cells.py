"""Turns the id that a Ref holds into the entity, in the world that the Ref is read from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from truetick.world.entity import Entity
from truetick.world.fields import Field, Lookup

if TYPE_CHECKING:
    from truetick.world.state import Stores


class WorldLookup:
    """Finds an entity among one world's stores, by its kind's name and its id.

    A store is made before it is put in a world, so `stores` may be filled in later.
    """

    def __init__(self, stores: "Stores | None" = None) -> None:
        self.stores = stores

    def __call__(self, kind_name: str, entity_id: int) -> Entity | None:
        stores = self.stores
        if stores is None or kind_name not in stores.kinds_by_name:
            return None
        entity: Entity | None = stores[stores.kinds_by_name[kind_name]].get(entity_id)
        return entity


class RefCells:
    """The cells of a Ref field. The column has ids, and a read gives the entity or None."""

    def __init__(self, field: Field[Any], ids: Sequence[int], lookup: Lookup) -> None:
        self._field = field
        self._ids = ids
        self._lookup = lookup

    def __getitem__(self, row: int) -> Any:
        return self._field.read(self._ids[row], self._lookup)


class LastRef:
    """The cells of a Ref on a despawned entity. They give the same entity for as long as that one lives."""

    def __init__(self, target: Entity) -> None:
        self._target = target

    def __getitem__(self, row: int) -> Entity | None:
        return self._target if self._target.alive else None
