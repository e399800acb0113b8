"""Compares what a client would predict with what the server has."""

from collections.abc import Iterator

from truetick.world.fields import Column, Rows
from truetick.world.rows import positions


def differences(predicted: Rows, actual: Rows) -> Iterator[tuple[str, Column]]:
    """For each field, which of the predicted entities have another value, of those that are in both."""
    actual_row = positions(actual["id"], predicted["id"])
    rows = (actual_row >= 0).nonzero()[0]
    actual_row = actual_row[rows]
    for name, column in predicted.items():
        unequal = column[rows] != actual[name][actual_row]
        if column.ndim > 1:  # An array field differs if any of its items does.
            unequal = unequal.any(axis=tuple(range(1, column.ndim)))
        yield name, unequal
