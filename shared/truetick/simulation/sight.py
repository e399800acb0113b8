"""Asks a game's `visible` and `audience` hooks who sees what, in one world that they cannot change."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from truetick.errors import GameCrash, GameError, Stuck
from truetick.simulation.game import Game
from truetick.simulation.hooks import explained
from truetick.simulation.simulation import Simulation
from truetick.text import brief
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store, has_row, positions
from truetick.world.world import World

Seen = dict[int, Column]  # For each kind that is not seen whole, by its place: the rows that are, ascending.

_READ_ONLY = "`visible` and `audience` only read the world"


class Sight:
    def __init__(
        self, game: Game, tables: Sequence[Rows], tick: int, tick_rate: int, players: Mapping[int, Player]
    ) -> None:
        kinds = tuple(game.entities)
        self._game, self._kinds, self._tables = game, kinds, tables
        stores = Stores(kinds, lambda kind: Store(kind, tables[kinds.index(kind)], read_only=_READ_ONLY))
        self._world = World(
            State(stores, tick=tick, tick_rate=tick_rate, players=players, read_only=_READ_ONLY)
        )
        self._answers: dict[Hashable, Seen] = {}
        self._owned: dict[int, dict[int, list[int]]] = {}

    def of(self, player: int) -> Seen:
        """The very same object for all who see the same. A spectator is player 0."""
        hook = "audience"
        try:
            key = (bool(player), self._game.audience(self._world, player) if player else None)
            if (seen := self._answers.get(key)) is None:
                hook = "visible"
                seen = self._answers[key] = self._rows(self._game.visible(self._world, player))
        except (Exception, SystemExit, Stuck) as error:
            raise GameCrash(explained(error), hook, self._world.tick) from error
        for place, rows in seen.items() if player else ():
            # What only its owner may see must not go to the rest of their audience.
            if (own := self._owned_by(place).get(player)) and not _covers(rows, own):
                seen = seen | {place: np.union1d(rows, own)}
        return seen

    def close(self) -> None:
        """Entities and their store refer to each other, so this spares the garbage collector."""
        for store in self._world._state.stores.values():
            store.forget_entities()

    def _owned_by(self, place: int) -> dict[int, list[int]]:
        if place not in self._owned:
            owners, self._owned[place] = self._tables[place]["owner"], defaultdict(list)
            rows = (owners != 0).nonzero()[0]
            for row, owner in zip(rows.tolist(), owners[rows].tolist(), strict=True):
                self._owned[place][owner].append(row)
        return self._owned[place]

    def _rows(self, answer: Any) -> Seen:
        if not isinstance(answer, (dict, Mapping)):
            raise GameError(f"`visible` returns a dict such as {{Kind: mask}}, not {brief(answer)}.")
        return dict(starmap(self._chosen, answer.items()))

    def _chosen(self, kind: type[Entity], choice: Any) -> tuple[int, Column]:
        store, given = self._world._state.stores[kind], np.asarray(choice)
        place, count, sort = self._kinds.index(store.kind), store.count, given.dtype.kind
        if sort == "b" and given.shape in ((), (count,)):
            return place, given.nonzero()[0] if given.ndim else np.arange(count * given.item())
        if given.ndim == 1 and (sort in "iu" or not len(given)):
            rows = given.astype(np.int64)
            rows = np.unique(rows) if np.count_nonzero(rows[1:] <= rows[:-1]) else rows
            if not len(rows) or (rows[0] >= 0 and rows[-1] < count):
                return place, rows
        raise GameError(
            f"`visible` must give {kind.__name__} a bool, {count} of them, or rows, not {brief(choice)}."
        )


def look_as_everybody(simulation: Simulation) -> None:
    """Raises GameCrash if a hook does."""
    state, tables = simulation.state, [store.rows() for store in simulation.stores]
    sight = Sight(simulation.game, tables, state.tick, simulation.setup.tick_rate, state.players)
    for player in [*state.players, *[0] * bool(simulation.game.spectators)]:
        sight.of(player)


def _covers(rows: Column, own: list[int]) -> bool:
    return has_row(rows, own[0]) if len(own) == 1 else bool((positions(rows, np.array(own)) >= 0).all())
