"""The numpy views that game code holds of a table, and what becomes of them when its rows move."""

import weakref
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from truetick.errors import GameError
from truetick.world.fields import Column

STALE_VIEWS_MAX = 256  # Over: the oldest are still read-only, but slices of them are no longer watched.


class _Root(np.ndarray[Any, Any]):
    """numpy points a slice at the array that owns the data, unless another class stands in between.

    With this in between, a slice keeps the lent view alive, which is how we know that one may exist.
    """


class Stale(NamedTuple):
    view: Column
    label: str
    checksum: int


def stale_error(labels: str) -> GameError:
    return GameError(
        f"{labels} was fetched before a spawn or despawn, so its rows no longer line up. "
        "Fetch it from the table or the entity again, or spawn and despawn last."
    )


class Loans:
    def __init__(self) -> None:
        self.lent: dict[tuple[str, int | None], Column] = {}  # By field, and by row for one entity's grid.
        self.stale: list[Stale] = []  # Taken back during this hook, and still held.

    def lend(self, key: tuple[str, int | None], buffer: Column, count: int) -> Column:
        view: Column = buffer.view(_Root)[slice(count) if key[1] is None else key[1]].view(np.ndarray)
        self.lent[key] = view
        return view

    def recall(self, kind: str) -> set[str]:
        """Rows are about to move. Return the fields that are still held, which must get new buffers.

        A view turns read-only. A slice of it cannot be reached, so a write to one is caught by checksum.
        """
        self._check()
        watched = [(weakref.ref(view), label, checksum) for view, label, checksum in self.stale]
        self.stale = []
        for ref, label, checksum in watched:
            if (view := ref()) is not None:
                self.stale.append(Stale(view, label, checksum))
        held = set()
        for name, ref in [(key[0], weakref.ref(view)) for key, view in self._take_back()]:
            if (view := ref()) is not None:
                held.add(name)
                self.stale.append(Stale(view, f"{kind}.{name}", _checksum(view)))
        del self.stale[:-STALE_VIEWS_MAX]
        return held

    def end(self) -> None:
        """The hook is over."""
        self._take_back()
        self._check()
        self.stale = []

    def _take_back(self) -> list[tuple[tuple[str, int | None], Column]]:
        lent, self.lent = self.lent, {}
        for view in lent.values():
            view.flags.writeable = False
        return list(lent.items())

    def _check(self) -> None:
        for view, label, checksum in self.stale:
            if _checksum(view) != checksum:
                raise stale_error(f"A slice of {label}")


def _checksum(view: Column) -> int:
    return xxh3_64_intdigest(view.tobytes())
