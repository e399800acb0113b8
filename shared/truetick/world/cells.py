"""What an entity reads its fields from.

Reading `ship.x` is just `cells["x"][row]`, with no checks, because games do it so often. A field's cells are
anything that gives its value when indexed by a row. Usually that is the column itself. The classes here
stand in for the column where a read has to do more than that, so that only such fields pay for it.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from truetick.errors import GameError
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field
from truetick.world.ref_cells import LastRef


class GridCells:
    """The cells of an Array field. Game code can write to a grid in place, so the store lends each one."""

    def __init__(self, lend: Callable[[str, int], Column], name: str) -> None:
        self._lend = lend
        self._name = name

    def __getitem__(self, row: int) -> Column:
        return self._lend(self._name, row)


class HiddenCells:
    """The cells of a field that was never sent to this client. Every read raises, and says why."""

    def __init__(self, field: Field[Any]) -> None:
        self._field = field

    def __getitem__(self, row: int) -> NoReturn:
        self.check_column()

    def check_column(self) -> NoReturn:
        raise GameError(
            f"{self._field.label} is visible={self._field.visible!r}, so this client cannot read it. "
            "Use it in `step` alone, or make it visible."
        )


class OwnerCells:
    """The cells of an owner-only field on a client, which is sent the values of its own entities alone.

    The other rows hold only defaults, so reading one raises. A spectator is viewer 0, and owns nothing.
    """

    def __init__(self, field: Field[Any], cells: Any, owners: Column, viewer: int) -> None:
        self._field = field
        self._cells = cells
        self._owners = owners
        self._viewer = viewer

    def __getitem__(self, row: int) -> Any:
        if not self._viewer or self._owners[row] != self._viewer:
            self._refuse()
        return self._cells[row]

    def check_column(self) -> None:
        """Raise unless the viewer may read every row."""
        if len(self._owners) and (not self._viewer or (self._owners != self._viewer).any()):
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise GameError(
            f"{self._field.label} is visible='owner', so a client can read it only on its own entities. "
            "Fetch those with world.all(Kind, owner=player)."
        )


def frozen_cells(field: Field[Any], cells: Any, row: int) -> Any:
    """Return cells that keep one row's value for good, at row 0. A despawned entity reads from these."""
    try:
        value = cells[row]
    except GameError:
        return HiddenCells(field)
    if isinstance(value, Entity):
        return LastRef(value)
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return (value,)
