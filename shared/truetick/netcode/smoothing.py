"""Blends out corrections: a predicted entity is drawn off its true place by an error that dies away."""

import math
from collections.abc import Set

import numpy as np

from truetick.netcode.twins import pair_up
from truetick.world.blend import advance, floats_of, shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.store import positions

SMOOTHING_SECONDS = 0.1  # In this time an error shrinks to 1/e.


class Smoother:
    def __init__(self, kind: type[Entity]) -> None:
        self._kind = kind
        self._ids: Column = np.empty(0, np.int64)
        self._errors: Rows = {}

    def clear(self) -> None:
        self._errors = {}

    def decay(self, seconds: float) -> None:
        """An error under the field's precision goes altogether, so that things come to an exact rest."""
        floats, kept = floats_of(self._kind, self._errors), math.exp(-seconds / SMOOTHING_SECONDS)
        self._errors = {
            name: error * kept
            for name, error in self._errors.items()
            if (np.abs(error) > floats[name].precision).any()
        }

    def correct(self, old: Rows, new: Rows, teleported: Set[int]) -> tuple[dict[int, int], bool]:
        """Take two predictions of one tick. Return the old id of each renamed twin, and whether any moved."""
        floats = floats_of(self._kind, new)
        at, renamed = positions(old["id"], new["id"]), {}
        for old_row, new_row in pair_up(self._kind, old, new):
            at[new_row] = old_row
            renamed[int(new["id"][new_row])] = int(old["id"][old_row])
        if not len(old["id"]):
            self.clear()
            return renamed, False
        known = at >= 0
        if teleported:
            known &= ~np.isin(new["id"], list(teleported))
        errors = {name: shortest(old[name][at] - new[name], f.wrap) * known for name, f in floats.items()}
        moved = any(error.any() for error in errors.values())
        if self._errors:
            carried = positions(self._ids, old["id"][at])
            for name, error in self._errors.items():
                errors[name] += error[carried] * (known & (carried >= 0))
        self._ids, self._errors = new["id"], {name: error for name, error in errors.items() if error.any()}
        return renamed, moved

    def apply(self, rows: Rows) -> Rows:
        if not self._errors:
            return rows
        at = positions(self._ids, rows["id"])
        errors = {name: error[at] for name, error in self._errors.items()}
        return advance(rows, errors, at >= 0, floats_of(self._kind, errors))
