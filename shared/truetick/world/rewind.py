"""Lag compensation: the recent past of the kinds marked `rewind=True`, blended just as a client blends it."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from truetick.errors import GameError
from truetick.world.blend import MarkLog, Stretches, Update, take, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.state import State, Stores
from truetick.world.store import Store

REWIND_SECONDS_MAX = 0.5
DELAY_STEPS_PER_TICK = 16
_READ_ONLY = "world.seen_by gives the past. Fetch the live entity with world.get(Kind, entity.id)"


class Past(NamedTuple):
    tick: int
    tables: list[Update]  # One for each kind that rewinds.


def delay_steps_max(tick_rate: int) -> int:
    return int(REWIND_SECONDS_MAX * tick_rate * DELAY_STEPS_PER_TICK)


class Rewind:
    def __init__(self, state: State, kinds: Sequence[type[Entity]], tick_rate: int) -> None:
        self.kinds = [kind for kind in kinds if kind._rewind]
        self.delays: dict[int, int] = {}  # How far each player's view is behind, in steps.
        self.history: deque[Past] = deque()  # As of each snapshot.
        self.logs = [MarkLog() for _ in self.kinds]
        self._state, self._rate = state, tick_rate

    def note_tick(self, *, snapshot: bool) -> None:
        state = self._state
        for kind, log in zip(self.kinds, self.logs, strict=True):
            log.note(state.stores[kind], state.tick, state.first_new_id, last=snapshot)
        if snapshot:
            tables = [
                log.take(_copied(state.stores[kind])) for kind, log in zip(self.kinds, self.logs, strict=True)
            ]
            self.history.append(Past(state.tick, tables))
            while (
                len(self.history) > 1 and self.history[1].tick <= state.tick - REWIND_SECONDS_MAX * self._rate
            ):
                self.history.popleft()

    def seen_by(self, player: int) -> State:
        state = self._state
        steps = min(max(self.delays.get(player, 0), 0), delay_steps_max(self._rate))
        back = math.ceil(steps / DELAY_STEPS_PER_TICK)
        tick, fraction = state.tick - back, back - steps / DELAY_STEPS_PER_TICK

        def store(kind: type[Entity]) -> Store[Any]:
            if not kind._rewind:
                raise GameError(
                    f"world.seen_by has no past of {kind.__name__}. Declare it with rewind=True, "
                    "or read it from the world itself."
                )
            rows = _copied(state.stores[kind])
            # What is predicted is seen in the present.
            if steps and self.history and kind._predicted != "all":
                own, alive = take(rows, (rows["owner"] == player).nonzero()[0]), rows["id"]
                rows = self._rows_at(kind, rows, tick, fraction)
                rows = with_own(rows, own, player, alive) if kind._predicted else rows
            return Store(kind, rows, read_only=_READ_ONLY)

        stores = Stores(state.stores.kinds, store)
        return State(stores, tick=tick, tick_rate=self._rate, players=state.players, read_only=_READ_ONLY)

    def _rows_at(self, kind: type[Entity], present: Rows, tick: int, fraction: float) -> Rows:
        index, state = self.kinds.index(kind), self._state
        before = self.history[0]
        if tick < before.tick:
            return before.tables[index].rows
        for after in self.history:
            if after.tick > tick:
                update, last = after.tables[index], after.tick
                break
            before = after
        else:  # Since the last snapshot: the stretch ends in the present.
            log = MarkLog(*self.logs[index].peek(present)[1:])
            log.note(state.stores[kind], state.tick, state.first_new_id, last=True)
            update, last = log.take(present), state.tick
        return Stretches(kind, before.tables[index].rows, before.tick, update, last).at(tick, fraction)


def _copied(store: Store[Any]) -> Rows:
    return {name: column.copy() for name, column in store.rows().items()}
