"""Blends out corrections: an entity is drawn off its true place by an error that dies away."""

import math

import numpy as np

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

    def correct(self, old: Rows, new: Rows, at: Column) -> bool:
        """Keep drawing each new row where row `at` of the old was, or forget it for −1. Say if any moved."""
        if not len(old["id"]):
            self.clear()
            return False
        known, floats = at >= 0, floats_of(self._kind, new)
        errors = {name: shortest(old[name][at] - new[name], f.wrap) * known for name, f in floats.items()}
        moved = any(error.any() for error in errors.values())
        if self._errors:
            carried = positions(self._ids, old["id"][at])
            for name, error in self._errors.items():
                errors[name] += error[carried] * (known & (carried >= 0))
        self._ids, self._errors = new["id"], {name: error for name, error in errors.items() if error.any()}
        return moved

    def apply(self, rows: Rows) -> Rows:
        if not self._errors:
            return rows
        at = positions(self._ids, rows["id"])
        errors = {name: error[at] for name, error in self._errors.items()}
        return advance(rows, errors, at >= 0, floats_of(self._kind, errors))
