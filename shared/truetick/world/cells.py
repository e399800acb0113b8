"""Stand-ins for a column, for the fields that an entity cannot read by plain indexing."""

from typing import TYPE_CHECKING, Any, NoReturn

from truetick.errors import GameError
from truetick.world.fields import Column, Field

if TYPE_CHECKING:
    from truetick.world.store import Store


class GridCells:
    """An Array field: each entity's grid is a view on loan."""

    def __init__(self, store: "Store[Any]", name: str) -> None:
        self.store, self.name = store, name

    def __getitem__(self, row: int) -> Column:
        return self.store.lend(self.name, row)


class HiddenCells:
    """A field that never reached this client."""

    def __init__(self, field: Field[Any]) -> None:
        self.field = field

    def __getitem__(self, row: int) -> NoReturn:
        self.check_column()

    def check_column(self) -> NoReturn:
        raise GameError(
            f"{self.field.label} is visible={self.field.visible!r}, so this client cannot read it. "
            "Use it in `step` alone, or make it visible."
        )


class OwnerCells:
    """An owner-only field on a client, which has the values of its own entities alone."""

    def __init__(self, field: Field[Any], cells: Any, owners: Column, viewer: int) -> None:
        self.field, self.cells, self.owners, self.viewer = field, cells, owners, viewer

    def __getitem__(self, row: int) -> Any:
        if not self.viewer or self.owners[row] != self.viewer:
            self._refuse()
        return self.cells[row]

    def check_column(self) -> None:
        if len(self.owners) and (not self.viewer or (self.owners != self.viewer).any()):
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise GameError(
            f"{self.field.label} is visible='owner', so a client can read it only on its own entities. "
            "Fetch those with world.all(Kind, owner=player)."
        )
