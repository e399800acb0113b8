"""What one player's client is sent of the world. The check and an agent are given only that."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from truetick.rules.game import Game
from truetick.rules.setup import Setup
from truetick.simulation.simulation import Simulation
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.keywords import is_server_only
from truetick.world.message import Event
from truetick.world.rows import copy_rows, take
from truetick.world.state import State, Stores, subject_of
from truetick.world.store import Store
from truetick.world.world import World

_READ_ONLY = "this is only what a player sees. To change the world, give an input or send a command"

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


def world_sent_to(simulation: Simulation, player: int) -> World:
    """A read-only copy of the world as that player is sent it. Nothing is rounded."""
    hidden = hidden_ids(simulation, player)
    tables = {store.kind: copy_rows(store.rows()) for store in simulation.stores}

    def make_store(kind: type[Entity]) -> Store[Any]:
        rows = sent_fields(kind, tables[kind], player)
        if kind in hidden:
            rows = without(rows, hidden[kind], player)
        return Store(kind, rows, read_only=_READ_ONLY, viewer=player)

    state = State(
        Stores(simulation.schema.entities, make_store),
        tick=simulation.tick,
        tick_rate=simulation.setup.tick_rate,
        players=simulation.state.players,
        read_only=_READ_ONLY,
    )
    return World(state)


def events_sent_to(simulation: Simulation, player: int) -> list[Event]:
    """Those of the last tick's events that the player is told of."""
    events = []
    for event, to, _ in simulation.state.emitted:
        if is_server_only(type(event)):
            continue
        subject = subject_of(to)
        if subject is not None:
            is_told = not any(subject in ids for ids in hidden_ids(simulation, player).values())
        else:
            is_told = to is None or player in to
        if is_told:
            events.append(event)
    return events
