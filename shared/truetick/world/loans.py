"""Keeps track of the numpy arrays that game code holds of a table.

`world[Ship].x` is a numpy view of the store's own memory, so writing to it changes the world with no copy.
We call such an array a loan, because it is good only for a while. A spawn or despawn changes the rows, and
a write to an array from before it would reach the wrong entity, or none. That must raise, not pass unseen.

So when the rows change, the store recalls its loans. One that the game still holds is then stale: it keeps
its values, but turns read-only. A slice that the game cut from it has a flag of its own, which we cannot
reach, so a write through a slice is caught afterwards, by a checksum.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.errors import GameError
from truetick.world.fields import Column

STALE_LOANS_MAX = 256  # Over: the oldest are still read-only, but slices of them are no longer watched.


class _SliceBarrier(np.ndarray[Any, Any]):
    """Stands between a buffer and its loan, so that a slice of the loan keeps the loan alive.

    numpy normally points a slice straight at the array that owns the memory, skipping the views in between.
    It stops skipping at an array of another class. So while the game holds a slice, the loan is alive too.
    """


class StaleLoan(NamedTuple):
    """An array that was lent before the rows changed, and that the game still holds."""

    view: Column
    label: str  # Such as "Ship.x".
    checksum: int  # Of its values when it was recalled.


def stale_error(labels: str) -> GameError:
    """Return the error for writing to a stale loan."""
    return GameError(
        f"{labels} was fetched before a spawn or despawn, so its rows no longer line up. "
        "Fetch it from the table or the entity again, or spawn and despawn last."
    )


class Loans:
    """What one store has lent during the current hook. No loan stays writable past `recall` or `end`."""

    def __init__(self) -> None:
        # The key is a field's name, and then None for its whole column, or a row for one entity's grid.
        self.lent: dict[tuple[str, int | None], Column] = {}
        self.stale: list[StaleLoan] = []

    def lend(self, name: str, row: int | None, buffer: Column, count: int) -> Column:
        """Lend one row of a field's buffer or, if `row` is None, the `count` rows that are in use."""
        index = slice(count) if row is None else row
        view: Column = buffer.view(_SliceBarrier)[index].view(np.ndarray)
        self.lent[name, row] = view
        return view

    def recall(self, kind_name: str) -> set[str]:
        """Take back every loan, because the rows are changing. Return the fields that the game still holds.

        The store must give those fields new buffers, so that what the game holds stays as it is.
        """
        self._check_stale()
        self._make_read_only()

        # To learn which arrays the game holds, drop our own references and see which survive. A local
        # variable that held an array at that moment would spoil the test.
        earlier = [(weakref.ref(loan.view), loan.label, loan.checksum) for loan in self.stale]
        recalled = [(weakref.ref(view), name) for (name, _), view in self.lent.items()]
        self.stale = []
        self.lent = {}

        for reference, label, checksum in earlier:
            view = reference()
            if view is not None:
                self.stale.append(StaleLoan(view, label, checksum))
        held = set()
        for reference, name in recalled:
            view = reference()
            if view is not None:
                held.add(name)
                self.stale.append(StaleLoan(view, f"{kind_name}.{name}", _checksum(view)))
        del self.stale[:-STALE_LOANS_MAX]
        return held

    def end(self) -> None:
        """Take back every loan, because the hook is over. Raise if the hook wrote to a stale one."""
        self._make_read_only()
        self.lent = {}
        self._check_stale()
        self.stale = []

    def _make_read_only(self) -> None:
        for view in self.lent.values():
            view.flags.writeable = False

    def _check_stale(self) -> None:
        for loan in self.stale:
            if _checksum(loan.view) != loan.checksum:
                raise stale_error(f"A slice of {loan.label}")


def _checksum(view: Column) -> int:
    return xxh3_64_intdigest(view.tobytes())
