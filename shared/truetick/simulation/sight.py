"""Asks a game's `visible` and `audience` hooks who sees what, in one world that they cannot change."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from truetick.compiled import twinned
from truetick.errors import GameCrash, GameError
from truetick.rules.game import Game
from truetick.simulation.hooks import GAME_FAILURES, explained
from truetick.text import brief
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import has_row, positions
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store
from truetick.world.world import World

# What somebody sees. It maps a kind's index to the rows in sight, ascending. A kind left out is seen whole.
Seen = dict[int, Column]

SPECTATOR = 0  # What the hooks get in place of a player's id.
_READ_ONLY = "`visible` and `audience` only read the world"


class Sight:
    """Who sees what on one tick. A room makes one for each snapshot, and the viewer for a recorded moment.

    `visible` runs once for each audience, and the answer is kept. Players always see their own entities,
    whatever it says.
    """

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
        self.tick = tick
        self._game = game
        self._kinds = kinds
        self._tables = tables
        self._caller = caller
        stores = Stores(kinds, lambda kind: Store(kind, tables[kinds.index(kind)], read_only=_READ_ONLY))
        self._state = State(stores, tick=tick, tick_rate=tick_rate, players=players, read_only=_READ_ONLY)
        self._world = World(self._state)
        self._has_audiences = type(game).audience is not Game.audience
        # For each audience, the player whom `visible` was asked about, and its answer.
        self._answers: dict[Hashable, tuple[int, Seen]] = {}
        self._seen_by_player: dict[int, Seen] = {}
        self._rows_by_owner: dict[int, dict[int, list[int]]] = {}  # By the index of the kind.

    def of(self, player: int) -> Seen:
        """What a player or `SPECTATOR` sees. Those who share an answer get the very same object."""
        seen = self._seen_by_player.get(player)
        if seen is None:
            _, shared = self._blaming_the_game(self._shared_answer, player)
            seen = self._with_own(shared, player)
            self._seen_by_player[player] = seen
        return seen

    def sees(self, player: int, kind: type[Entity], entity_id: int) -> bool:
        """Whether there is such an entity, and that player sees it."""
        index = self._kinds.index(kind)
        (row,) = positions(self._tables[index]["id"], np.array([entity_id])).tolist()
        if row < 0:
            return False
        rows = self.of(player).get(index)
        return rows is None or has_row(rows, row)

    def check(self, player: int) -> None:
        """Raise `GameCrash` unless the answer that they share with their audience is also their own."""
        if self._has_audiences:
            self._blaming_the_game(self._compare_with_audience, player)

    def close(self) -> None:
        """Break the cycles between entities and their stores, so that no garbage collection is needed."""
        for store in self._state.stores.values():
            store.forget_entities()

    def _blaming_the_game(self, ask: Callable[[int], Any], player: int) -> Any:
        """Call `ask`, and turn what it raises into a `GameCrash`.

        This covers reading a hook's answer too. That may be any object at all, so hashing it or making an
        array of it can raise anything.
        """
        try:
            answer = ask(player)
            if self._state.interruption:
                raise self._state.interruption
            return answer
        except GAME_FAILURES as error:
            if player == SPECTATOR:
                error.add_note("Player 0 is a spectator, who owns nothing.")
            raise GameCrash(
                self._state.interruption or explained(error), self._state.hook, self.tick
            ) from error

    def _shared_answer(self, player: int) -> tuple[int, Seen]:
        """The first of this player's audience to be asked about, and what `visible` said of them."""
        key: Hashable = player
        if self._has_audiences and player != SPECTATOR:
            key = (self._ask_audience(player),)  # In a tuple, so that an audience of 0 is not the spectators.
        answer = self._answers.get(key)
        if answer is None:
            answer = (player, self._ask_visible(player))
            self._answers[key] = answer
        return answer

    def _compare_with_audience(self, player: int) -> None:
        first, shared = self._shared_answer(player)
        own = self._ask_visible(player)
        self._state.hook = "audience"
        for index in sorted(shared.keys() | own.keys()):
            every_row = np.arange(len(self._tables[index]["id"]))
            if not np.array_equal(shared.get(index, every_row), own.get(index, every_row)):
                raise GameError(
                    f"`audience` gives players {first} and {player} one key, so both would get one answer, "
                    f"but `visible` shows them different {self._kinds[index].__name__} entities. "
                    "Put what it goes by in the key. Players see their own entities without being given them."
                )

    def _ask_audience(self, player: int) -> Hashable:
        self._state.hook = "audience"
        key = self._caller(self._game.audience, self._world, player)
        if key is None or not isinstance(key, Hashable):
            raise GameError(f"`audience` returns a key, such as a number, text or a tuple, not {brief(key)}.")
        return key

    def _ask_visible(self, player: int) -> Seen:
        self._state.hook = "visible"
        answer = self._caller(self._game.visible, self._world, player)
        if not isinstance(answer, (dict, Mapping)):  # `dict` is named first because it is quicker to test.
            raise GameError(f"`visible` returns a dict such as {{Kind: mask}}, not {brief(answer)}.")
        seen = {}
        for kind, choice in answer.items():
            rows = self._chosen_rows(kind, np.asarray(choice))
            if rows is not None:
                seen[self._kinds.index(kind)] = rows
        return seen

    @twinned()
    def _chosen_rows(self, kind: type[Entity], choice: Column) -> Column | None:
        """Turn one bool, a mask or a list of rows into ascending rows. None stands for the whole kind."""
        count = self._state.stores[kind].count
        dtype_kind = choice.dtype.kind
        if dtype_kind == "b" and choice.ndim == 0:
            if choice:
                return None
            return np.arange(0)
        if dtype_kind == "b" and choice.shape == (count,):
            return choice.nonzero()[0]
        if choice.ndim == 1 and (dtype_kind in "iu" or not len(choice)):  # numpy makes floats of `[]`.
            rows = choice.astype(np.int64)
            if np.count_nonzero(rows[1:] <= rows[:-1]):
                rows = np.unique(rows)
            if not len(rows) or (rows[0] >= 0 and rows[-1] < count):
                return rows
        raise GameError(
            f"`visible` must give {kind.__name__} one bool, a mask of {count} bools, or rows below {count}, "
            f"not {brief(choice.tolist())}. A row is a place in the table, not an id."
        )

    def _with_own(self, shared: Seen, player: int) -> Seen:
        """Add the player's own entities. That is done in a copy, so their audience does not see them too."""
        if player == SPECTATOR:
            return shared
        seen = shared
        for index, rows in shared.items():
            own_rows = self._owners_rows(index).get(player)
            if own_rows and not _includes(rows, own_rows):
                seen = seen | {index: np.union1d(rows, own_rows)}
        return seen

    def _owners_rows(self, index: int) -> dict[int, list[int]]:
        """Each player's rows of one kind, worked out once for all of them."""
        if index not in self._rows_by_owner:
            owners = self._tables[index]["owner"]
            owned_rows = (owners != 0).nonzero()[0]
            by_owner = defaultdict(list)
            for row, owner in zip(owned_rows.tolist(), owners[owned_rows].tolist(), strict=True):
                by_owner[owner].append(row)
            self._rows_by_owner[index] = by_owner
        return self._rows_by_owner[index]


def _includes(rows: Column, wanted: list[int]) -> bool:
    """Whether the ascending `rows` include all of `wanted`."""
    if len(wanted) == 1:  # The usual case, which needs no array.
        return has_row(rows, wanted[0])
    return bool((positions(rows, np.array(wanted)) >= 0).all())
