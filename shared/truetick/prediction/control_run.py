"""Runs the game's `control` hook on a client, tick after tick, on a private copy of one snapshot."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.prediction.spawns import PROVISIONAL_ID
from truetick.rules.game import Game
from truetick.rules.inputs import Codes, Inputs
from truetick.simulation.hooks import run_hook
from truetick.world.blend import advance, floats_of, shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import copy_rows, owned_by, positions, take
from truetick.world.state import Emitted, State, Stores
from truetick.world.store import Store
from truetick.world.timer_field import STEPS_PER_TICK, timers_of
from truetick.world.world import World

Kind = type[Entity]

# Each tick has its own block of provisional ids, so what it spawns gets the same ids in every run.
_IDS_PER_TICK = 2**21
_TICKS_PER_ID_CYCLE = 2**40  # Then the blocks are used again, so that an id fits in 63 bits.

_CHECKED_ROWS_MAX = 16  # Of each kind, in a checksum.
_CHECKSUM_MODULUS = 1009  # Whole numbers are cut down by it, so that a huge one does not swamp the floats.


class ControlRun:
    """One prediction: a world that starts as the snapshot `base`, and that only `control` moves on.

    The predictor makes one for each snapshot. The hook is the very one that the server runs, but here it
    gets only this player's input. The snapshot itself is never changed.

    The hook may also write to entities that are not predicted. Those writes are never drawn, but they last
    until the run ends, so that a coin is picked up once and not on every tick.
    """

    def __init__(self, rules: Rules, game: Game, tick_rate: int, player: int, base: Snapshot) -> None:
        self.base = base
        self.player = player
        self.teleported: set[int] = set()  # The ids of what has teleported at any time in this run.
        self.whole_kinds: Sequence[Kind] = ()  # Those that `all_between` will be asked for.
        self._game = game
        self._kinds = rules.schema.entities
        self._inputs = Inputs(rules.schema.input)
        self._before: dict[Kind, Rows] = {}  # The predicted rows as they were one tick ago.
        self._all_before: dict[Kind, Rows] = {}  # Likewise every row of the `whole_kinds`.
        self._stores = Stores(self._kinds, self._make_store)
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
        """The events of the last tick that was run."""
        return self._state.emitted

    def _make_store(self, kind: Kind) -> Store[Any]:
        """Copy one kind out of the snapshot. That happens only when the kind is first used."""
        rows = self.base.tables[self._kinds.index(kind)].rows
        return Store(kind, copy_rows(rows), viewer=self.player)

    def _is_predicted(self, kind: Kind, rows: Rows) -> Column:
        """For each row, whether this client predicts it."""
        if kind._predicted == "owner":
            is_owned: Column = rows["owner"] == self.player
            return is_owned
        return np.full(len(rows["id"]), kind._predicted == "all")

    def predicted_rows(self, kind: Kind) -> Rows:
        """A copy of the rows that this client predicts, of a kind that is predicted."""
        rows = self._stores[kind].rows()
        if kind._predicted == "all":
            return copy_rows(rows)
        return owned_by(rows, self.player)

    def checksum(self) -> float:
        """A sum of the numbers that are predicted, to tell whether another machine predicts the same.

        It is no hash, because a last bit that differs there must not count.
        """
        total = 0.0
        for kind in self._kinds:
            if not kind._predicted:
                continue
            for column in self.predicted_rows(kind).values():
                if column.ndim == 1 and column.dtype.kind != "O":
                    value = sum(column[:_CHECKED_ROWS_MAX].tolist())
                    total += value if type(value) is float else value % _CHECKSUM_MODULUS
        return total

    def all_rows(self, kind: Kind) -> Rows:
        """Every row of that kind, predicted or not. They are good only until the next step."""
        return self._stores[kind].rows()

    def living_ids(self, kind: Kind) -> Column:
        """The ids of all the entities of that kind, whoever owns them."""
        return self._stores[kind].rows()["id"].copy()

    def jumped_ids(self, kind: Kind) -> set[int]:
        """The entities of that kind that teleported on the last tick."""
        return self._stores[kind].jumped

    def step(self, codes: Codes, *, keep_before: bool) -> dict[Kind, Rows]:
        """Run one tick with that input. `keep_before` lets `between` blend across this tick.

        Return the entities that need a placeholder: those that the tick spawned for this player or for
        nobody, and that are not predicted.
        """
        state = self._state
        self._before = {}
        self._all_before = {}
        if keep_before:
            for kind in self.whole_kinds:
                self._all_before[kind] = copy_rows(self.all_rows(kind))
            self._before = {kind: self.predicted_rows(kind) for kind in self._kinds if kind._predicted}
        state.next_id = PROVISIONAL_ID + (state.tick + 1) % _TICKS_PER_ID_CYCLE * _IDS_PER_TICK
        state.begin_tick()
        if self.player in state.players:
            self._inputs._set(self.player, codes)
        try:
            run_hook(self._game, self._world, "control", (self._inputs,), operator.call)
        except GameCrash as crash:
            raise GameCrash(crash.error, "control, while predicting", crash.tick) from crash.error

        has_spawned = state.next_id > state.first_new_id
        unpredicted = {}
        for kind, store in self._stores.items():
            if store.jumped:
                self.teleported |= store.jumped
            if has_spawned:
                rows = store.rows()
                is_new = rows["id"] >= state.first_new_id
                is_ours_or_nobodys = (rows["owner"] == self.player) | (rows["owner"] == 0)
                needs_placeholder = is_new & is_ours_or_nobodys & ~self._is_predicted(kind, rows)
                if needs_placeholder.any():
                    unpredicted[kind] = take(rows, needs_placeholder.nonzero()[0])
        return unpredicted

    def between(self, kind: Kind, fraction: float) -> Rows:
        """The predicted rows, that fraction of the way through the last tick.

        Frames fall between ticks, so each entity is moved back along the step that it just took. One that
        the tick spawned or teleported took no step, and stays where it is.
        """
        return self._step_back(kind, self.predicted_rows(kind), self._before.get(kind), fraction)

    def all_between(self, kind: Kind, fraction: float) -> Rows:
        """Likewise for every row of one of the `whole_kinds`. They are good only until the next step."""
        return self._step_back(kind, self.all_rows(kind), self._all_before.get(kind), fraction)

    def arrived_ids(self, kind: Kind) -> Column:
        """The entities that took no step on the last tick, because it spawned or teleported them."""
        ids = self.all_rows(kind)["id"]
        arrived = ids[ids >= self._state.first_new_id] if self.tick > self.base.tick else ids[:0]
        return np.append(arrived, np.array(list(self.jumped_ids(kind)), np.int64))

    def _step_back(self, kind: Kind, rows: Rows, before: Rows | None, fraction: float) -> Rows:
        if before is None or not len(before["id"]):
            return rows
        teleported = self._stores[kind].jumped
        floats = floats_of(kind, rows)
        if not (teleported or timers_of(kind)) and before["id"].tobytes() == rows["id"].tobytes():
            # As usual, every entity took a step, so the rows line up as they are.
            steps = {name: shortest(rows[name] - before[name], field.wrap) for name, field in floats.items()}
            return advance(rows, steps, fraction - 1, floats)

        row_before = positions(before["id"], rows["id"])
        took_a_step = row_before >= 0
        if teleported:
            took_a_step &= ~np.isin(rows["id"], list(teleported))
        for name in timers_of(kind):
            if name in rows:
                # One that this tick set was not running before it, and must not read more than it was set to.
                ran = (row_before >= 0) & (rows[name] == before[name][row_before])
                # These may be the run's own columns, so they must not be changed in place.
                rows = {**rows, name: rows[name] + ran * round((1 - fraction) * STEPS_PER_TICK)}
        steps = {}
        for name, field in floats.items():
            steps[name] = shortest(rows[name] - before[name][row_before], field.wrap)
        # Multiplying by the mask leaves the other rows unmoved.
        return advance(rows, steps, took_a_step * (fraction - 1), floats)
