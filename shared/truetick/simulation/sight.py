"""Asks a game's `visible` and `audience` hooks who sees what, in one world that they cannot change."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from truetick.errors import GameCrash, GameError, Stuck
from truetick.rules.game import Game
from truetick.simulation.hooks import explained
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
        self,
        game: Game,
        tables: Sequence[Rows],
        tick: int,
        tick_rate: int,
        players: Mapping[int, Player],
        caller: Callable[..., object] = operator.call,
    ) -> None:
        kinds = tuple(game.entities)
        self.tick, self._game, self._kinds, self._tables, self._caller = tick, game, kinds, tables, caller
        stores = Stores(kinds, lambda kind: Store(kind, tables[kinds.index(kind)], read_only=_READ_ONLY))
        self._state = State(stores, tick=tick, tick_rate=tick_rate, players=players, read_only=_READ_ONLY)
        self._world = World(self._state)
        self._groups = type(game).audience is not Game.audience
        self._answers: dict[Hashable, tuple[int, Seen]] = {}  # For each audience: who was asked about.
        self._seen: dict[int, Seen] = {}
        self._owned: dict[int, dict[int, list[int]]] = {}

    def of(self, player: int) -> Seen:
        """The very same object for all who see the same. A spectator is player 0."""
        if (seen := self._seen.get(player)) is None:
            seen = self._guarded(self._shared, player)[1]
            self._seen[player] = seen = self._with_own(seen, player)
        return seen

    def check(self, player: int) -> None:
        """Raise unless the answer that they share with their audience is the one that they would get."""
        if self._groups:
            self._guarded(self._compare, player)

    def close(self) -> None:
        """Entities and their store refer to each other, so this spares the garbage collector."""
        for store in self._state.stores.values():
            store.forget_entities()

    def _guarded(self, ask: Callable[[int], Any], player: int) -> Any:
        try:
            return ask(player)
        except (Exception, SystemExit, Stuck) as error:
            if not player:
                error.add_note("Player 0 is a spectator, who owns nothing.")
            raise GameCrash(explained(error), self._state.hook, self.tick) from error

    def _shared(self, player: int) -> tuple[int, Seen]:
        key = (self._audience(player),) if player and self._groups else player
        if (answer := self._answers.get(key)) is None:
            answer = self._answers[key] = (player, self._visible(player))
        return answer

    def _compare(self, player: int) -> None:
        (first, shared), own = self._shared(player), self._visible(player)
        self._state.hook = "audience"
        for place in sorted(shared.keys() | own.keys()):
            every = np.arange(len(self._tables[place]["id"]))
            if not np.array_equal(shared.get(place, every), own.get(place, every)):
                raise GameError(
                    f"`audience` gives players {first} and {player} one key, so both would get one answer, "
                    f"but `visible` shows them different {self._kinds[place].__name__} entities. "
                    "Put what it goes by in the key. Players see their own entities without being given them."
                )

    def _audience(self, player: int) -> Hashable:
        self._state.hook = "audience"
        key = self._caller(self._game.audience, self._world, player)
        if key is None or not isinstance(key, Hashable):
            raise GameError(f"`audience` returns a key, such as a number, text or a tuple, not {brief(key)}.")
        return key

    def _visible(self, player: int) -> Seen:
        self._state.hook = "visible"
        answer = self._caller(self._game.visible, self._world, player)
        if not isinstance(answer, (dict, Mapping)):
            raise GameError(f"`visible` returns a dict such as {{Kind: mask}}, not {brief(answer)}.")
        return {
            self._kinds.index(kind): rows
            for kind, choice in answer.items()
            if (rows := self._rows(kind, np.asarray(choice))) is not None
        }

    def _rows(self, kind: type[Entity], given: Column) -> Column | None:
        """None is the whole kind."""
        count, sort = self._state.stores[kind].count, given.dtype.kind
        if sort == "b" and not given.ndim:
            return None if given else np.arange(0)
        if sort == "b" and given.shape == (count,):
            return given.nonzero()[0]
        if given.ndim == 1 and (sort in "iu" or not len(given)):
            rows = given.astype(np.int64)
            rows = np.unique(rows) if np.count_nonzero(rows[1:] <= rows[:-1]) else rows
            if not len(rows) or (rows[0] >= 0 and rows[-1] < count):
                return rows
        raise GameError(
            f"`visible` must give {kind.__name__} one bool, a mask of {count} bools, or rows below {count}, "
            f"not {brief(given.tolist())}. A row is a place in the table, not an id."
        )

    def _with_own(self, seen: Seen, player: int) -> Seen:
        """What only its owner may see must not go to the rest of their audience."""
        for place, rows in seen.items() if player else ():
            if (own := self._owned_by(place).get(player)) and not _covers(rows, own):
                seen = seen | {place: np.union1d(rows, own)}
        return seen

    def _owned_by(self, place: int) -> dict[int, list[int]]:
        if place not in self._owned:
            owners, self._owned[place] = self._tables[place]["owner"], defaultdict(list)
            rows = (owners != 0).nonzero()[0]
            for row, owner in zip(rows.tolist(), owners[rows].tolist(), strict=True):
                self._owned[place][owner].append(row)
        return self._owned[place]


def _covers(rows: Column, own: list[int]) -> bool:
    return has_row(rows, own[0]) if len(own) == 1 else bool((positions(rows, np.array(own)) >= 0).all())
