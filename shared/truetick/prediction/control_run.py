"""One run of `control` on a client, from one snapshot.

Writes to what is not predicted last until the run ends, so that a coin is picked up once and not on every
tick. They are never drawn.
"""

from typing import Any

import numpy as np

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.prediction.twins import PROVISIONAL_ID
from truetick.rules.game import Game
from truetick.rules.inputs import Codes, Inputs
from truetick.simulation.hooks import run_hook
from truetick.world.blend import advance, floats_of, shortest, take
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.state import Emitted, State, Stores
from truetick.world.store import Store, positions
from truetick.world.world import World

Kind = type[Entity]

_IDS_PER_TICK = 2**21  # So that a thing spawned on some tick has the same id in every run.
_TICKS_PER_ID_CYCLE = 2**40


class ControlRun:
    def __init__(self, rules: Rules, game: Game, tick_rate: int, player: int, base: Snapshot) -> None:
        self.base = base
        self.teleported: set[int] = set()  # In the whole run.
        self._game, self._player = game, player
        self._kinds = kinds = rules.schema.entities
        self._inputs = Inputs(rules.schema.input)
        self._before: dict[Kind, Rows] = {}  # Our rows, one tick ago.
        self._stores = Stores(kinds, self._open)
        self._state = State(
            self._stores,
            tick=base.tick,
            tick_rate=tick_rate,
            players=base.players,
            event_types=rules.schema.events,
        )
        self._world = World(self._state)

    @property
    def tick(self) -> int:
        return self._state.tick

    @property
    def emitted(self) -> list[Emitted]:
        return self._state.emitted

    def _open(self, kind: Kind) -> Store[Any]:
        rows = self.base.tables[self._kinds.index(kind)].rows
        return Store(kind, {name: column.copy() for name, column in rows.items()}, viewer=self._player)

    def _is_own(self, kind: Kind, rows: Rows) -> Column:
        if kind._predicted == "owner":
            own: Column = rows["owner"] == self._player
            return own
        return np.full(len(rows["id"]), kind._predicted == "all")

    def own(self, kind: Kind) -> Rows:
        """A copy of the rows that we predict."""
        rows = self._stores[kind].rows()
        return take(rows, self._is_own(kind, rows).nonzero()[0])

    def ids(self, kind: Kind) -> Column:
        """Of all that are alive, whoever owns them."""
        return self._stores[kind].rows()["id"].copy()

    def step(self, codes: Codes, *, keep_before: bool) -> dict[Kind, Rows]:
        """Run one tick. Return what it spawned for us, or for nobody, that we do not predict."""
        state = self._state
        self._before = {kind: self.own(kind) for kind in self._kinds if kind._predicted and keep_before}
        state.next_id = PROVISIONAL_ID + (state.tick + 1) % _TICKS_PER_ID_CYCLE * _IDS_PER_TICK
        state.begin_tick()
        if self._player in state.players:
            self._inputs._set(self._player, codes)
        try:
            run_hook(self._game, self._world, "control", self._inputs)
        except GameCrash as crash:
            raise GameCrash(crash.error, "control, while predicting", crash.tick) from crash.error
        spawned = {}
        for kind, store in self._stores.items():
            self.teleported |= store.jumped
            if state.next_id > state.first_new_id:
                rows = store.rows()
                ours = (rows["owner"] == 0) | (rows["owner"] == self._player)
                if (new := ours & ~self._is_own(kind, rows) & (rows["id"] >= state.first_new_id)).any():
                    spawned[kind] = take(rows, new.nonzero()[0])
        return spawned

    def between(self, kind: Kind, fraction: float) -> Rows:
        """Our rows, that far through the last tick. What it spawned or teleported is in place already."""
        rows, before = self.own(kind), self._before.get(kind)
        if before is None or not len(before["id"]):
            return rows
        at = positions(before["id"], rows["id"])
        moving = at >= 0
        if jumped := self._stores[kind].jumped:
            moving &= ~np.isin(rows["id"], list(jumped))
        floats = floats_of(kind, rows)
        change = {name: shortest(rows[name] - before[name][at], field.wrap) for name, field in floats.items()}
        return advance(rows, change, moving * (fraction - 1), floats)
