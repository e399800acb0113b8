"""What one player's client is sent of the world. The check and an agent are given only that."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from truetick.rules.game import Game
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.sight import Seen
from truetick.simulation.simulation import Simulation
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import copy_rows, take
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store
from truetick.world.world import World

_READ_ONLY = "this is only what a player sees. To change the world, give an input or send a command"

HiddenIds = Mapping[type[Entity], Column]  # For each kind, the entities that `visible` keeps from a player.


def sent_settings(game: type[Game], setup: Setup) -> dict[str, Any]:
    declared = game._settings()
    return {name: value for name, value in setup.settings.items() if declared[name].visible == "all"}


def keeps_secrets(simulation: Simulation) -> bool:
    """Whether any player is sent less than the whole world."""
    fields = (field for kind in simulation.schema.entities for field in kind._fields.values())
    return simulation.game._hides() or any(field.visible != "all" for field in fields)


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


def seen_by(simulation: Simulation, player: int) -> Seen:
    """Ask `visible` what that player sees. Call it between two ticks. Raises GameCrash if it does."""
    if not simulation.game._hides():
        return {}
    sight = simulation.sight()
    seen = sight.of(player)
    sight.close()
    return seen


def hidden_ids(simulation: Simulation, player: int) -> HiddenIds:
    """The other side of `seen_by`."""
    hidden = {}
    for index, seen_rows in seen_by(simulation, player).items():
        store = simulation.stores[index]
        ids = np.delete(store.rows()["id"], seen_rows)
        if len(ids):
            hidden[store.kind] = ids
    return hidden


def without(rows: Rows, ids: Column, player: int) -> Rows:
    """The rows without those entities. Players are always sent their own."""
    is_sent = ~np.isin(rows["id"], ids) | (rows["owner"] == player)
    return take(rows, is_sent.nonzero()[0])


def tables_sent_to(simulation: Simulation, player: int, seen: Seen) -> list[Rows]:
    """Each kind's rows as that player is sent them. They may share the world's columns."""
    tables = []
    for index, store in enumerate(simulation.stores):
        rows = take(store.rows(), seen[index]) if index in seen else store.rows()
        tables.append(sent_fields(store.kind, rows, player))
    return tables


def world_of(
    schema: Schema, tables: list[Rows], tick: int, tick_rate: int, players: Mapping[int, Player], viewer: int
) -> World:
    """A read-only world of the tables that a player was sent."""
    kinds = schema.entities

    def make_store(kind: type[Entity]) -> Store[Any]:
        return Store(kind, tables[kinds.index(kind)], read_only=_READ_ONLY, viewer=viewer)

    stores = Stores(kinds, make_store)
    return World(State(stores, tick=tick, tick_rate=tick_rate, players=players, read_only=_READ_ONLY))


def world_sent_to(simulation: Simulation, player: int) -> World:
    """A read-only copy of the world as that player is sent it. Nothing is rounded."""
    tables = [copy_rows(rows) for rows in tables_sent_to(simulation, player, seen_by(simulation, player))]
    state = simulation.state
    return world_of(simulation.schema, tables, state.tick, simulation.setup.tick_rate, state.players, player)
