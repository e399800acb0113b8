"""What one player's client is sent of the world. The "predict" trial and the bots are given only that."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from truetick.rules.game import Game
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import positions, take

HiddenIds = Mapping[type[Entity], Column]  # For each kind, the entities that `visible` keeps from a player.


def sent_settings(game: type[Game], setup: Setup) -> dict[str, Any]:
    declared = game._settings()
    return {name: value for name, value in setup.settings.items() if declared[name].visible == "all"}


def sent_fields(kind: type[Entity], rows: Rows, player: int) -> Rows:
    """The rows without the server's fields, and with defaults for other owners'. Nothing is rounded."""
    sent = dict(rows)
    for name, field in kind._fields.items():
        if field.visible == "server":
            del sent[name]
        elif field.visible == "owner":
            column = np.empty_like(rows[name])
            column.fill(field.default)
            # Transposing puts the entities on the last axis, where the mask fits an array field too.
            np.copyto(column.T, rows[name].T, where=rows["owner"] == player)
            sent[name] = column
    return sent


def hidden_ids(simulation: Simulation, player: int) -> HiddenIds:
    """Ask `visible` what that player does not see. Call it between two ticks. Raises GameCrash if it does."""
    if not simulation.game._hides():
        return {}
    sight = simulation.sight()
    hidden = {}
    for index, seen_rows in sight.of(player).items():
        store = simulation.stores[index]
        ids = np.delete(store.rows()["id"], seen_rows)
        if len(ids):
            hidden[store.kind] = ids
    sight.close()
    return hidden


def without(rows: Rows, ids: Column, player: int) -> Rows:
    """The rows without those entities. Players are always sent their own."""
    is_sent = ~np.isin(rows["id"], ids) | (rows["owner"] == player)
    return take(rows, is_sent.nonzero()[0])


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
