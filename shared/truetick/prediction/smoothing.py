"""Smoothing: hides a correction, by drawing the entity where it was and letting it glide to where it is.

Say that a ship was predicted at x = 100, and a snapshot shows that it should be at 90. The prediction moves
to 90 at once, and the ship gets an error of +10, which is added only when it is drawn. The error shrinks on
every frame. The game's own code never sees it. Only floats are smoothed; other fields switch.
"""

from typing import Any

import numpy as np

from truetick import shapes
from truetick.errors import Malformed
from truetick.prediction.saved_parts import load_numbers, save_numbers
from truetick.world.blend import advance, floats_of, shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.math.exponential import exp
from truetick.world.rows import positions

SMOOTHING_SECONDS = 0.1  # In this time an error shrinks to 1/e.
NO_ROW = -1  # What `positions` gives for an id that is not there.


class Smoother:
    """The errors with which the entities of one kind are drawn. The predictor keeps one for each kind.

    Its arrays are replaced and never changed in place, so a shallow copy keeps the errors of one frame.
    """

    def __init__(self, kind: type[Entity]) -> None:
        self._kind = kind
        self._ids: Column = np.empty(0, np.int64)
        self._errors: Rows = {}  # For each field that has any error, a column in the order of `_ids`.

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    def forget(self, ids: Column) -> None:
        """End those entities' errors, so that they are drawn just where they are."""
        if self._errors:
            is_kept = ~np.isin(self._ids, ids)
            self._errors = {name: error * is_kept for name, error in self._errors.items()}

    def decay(self, seconds: float) -> None:
        """Shrink the errors. Those under a field's precision end, so that things come to an exact rest."""
        if not self._errors:
            return
        floats = floats_of(self._kind, self._errors)
        # The `math` module's last bit differs between systems, and frames are drawn again on another.
        share_left = exp(-max(seconds, 0.0) / SMOOTHING_SECONDS)
        errors = {}
        for name, error in self._errors.items():
            if (np.abs(error) > floats[name].precision).any():
                errors[name] = error * share_left
        self._errors = errors

    def correct(self, old: Rows, new: Rows, old_row: Column) -> bool:
        """Set the errors so that the `new` rows are drawn where the `old` were. Return whether any moved.

        `old_row` has, for each new row, the old row of that entity. One with NO_ROW gets no error.
        """
        if not len(old["id"]):
            self._errors = {}
            return False
        has_old_row = old_row != NO_ROW
        errors = {}
        for name, field in floats_of(self._kind, new).items():
            # Multiplying by the mask zeroes the other rows.
            errors[name] = shortest(old[name][old_row] - new[name], field.wrap) * has_old_row
        anything_moved = any(error.any() for error in errors.values())
        if self._errors:
            # The old rows were drawn with errors of their own, which carry over.
            error_row = positions(self._ids, old["id"][old_row])
            had_error = has_old_row & (error_row != NO_ROW)
            for name, error in self._errors.items():
                errors[name] += error[error_row] * had_error
        self._ids = new["id"]
        self._errors = {name: error for name, error in errors.items() if error.any()}
        return anything_moved

    def apply(self, rows: Rows) -> Rows:
        """The rows as they are to be drawn, with their errors added."""
        if not self._errors:
            return rows
        error_row = positions(self._ids, rows["id"])
        errors = {name: error[error_row] for name, error in self._errors.items()}
        return advance(rows, errors, error_row != NO_ROW, floats_of(self._kind, errors))

    def save(self) -> tuple[Any, ...]:
        if not self._errors:
            return b"", {}
        errors = {name: save_numbers(error, np.float64) for name, error in self._errors.items()}
        return save_numbers(self._ids, np.int64), errors

    def restore(self, plain: object) -> None:
        ids, errors = shapes.array(plain, "a smoother", 2)
        self._ids = load_numbers(ids, np.int64)
        self._errors = {}
        smoothed = [name for name, field in self._kind._floats.items() if field.visible != "server"]
        for name, error in shapes.mapping(errors, "a smoother's errors").items():
            if name not in smoothed or not len(self._ids):
                raise Malformed("a smoother has an error for something that is not smoothed")
            self._errors[name] = load_numbers(error, np.float64, len(self._ids))
