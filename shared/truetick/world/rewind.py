"""Lag compensation: rebuilds what a player was looking at, for `world.seen_by`.

A client draws the world a little in the past, blended between two snapshots. The server keeps its own copy of
the recent snapshots of the kinds marked `rewind=True`, and blends them with the same code.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from truetick.errors import GameError
from truetick.world.blend import MarkLog, Segments, Update, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.rows import take
from truetick.world.state import State, Stores
from truetick.world.store import Store
from truetick.world.timer_field import run_on

REWIND_SECONDS_MAX = 0.5  # A player who is further behind is treated as being this far.
DELAY_STEPS_PER_TICK = 16  # Frames fall between ticks, so a delay is counted in these fractions of one.
_READ_ONLY = "world.seen_by gives the past. Fetch the live entity with world.get(Kind, entity.id)"


class Past(NamedTuple):
    """The kinds that rewind, as they were on the tick of one snapshot."""

    tick: int
    tables: list[Update]  # In the order of `Rewind.kinds`.


def delay_steps_max(tick_rate: int) -> int:
    """Return the longest delay that is compensated for, in steps."""
    return int(REWIND_SECONDS_MAX * tick_rate * DELAY_STEPS_PER_TICK)


class Rewind:
    """The recent past of one simulation, which calls `note_tick` after each tick.

    `history` reaches back at least REWIND_SECONDS_MAX, once the game is that old. A hook's result can depend
    on `history`, `logs` and `delays`, so keyframes save all three.
    """

    def __init__(self, state: State, kinds: Sequence[type[Entity]], tick_rate: int) -> None:
        self.kinds = [kind for kind in kinds if kind._rewind]
        self.delays: dict[int, int] = {}  # How far behind each player's screen is, in steps.
        self.history: deque[Past] = deque()  # Oldest first.
        self.logs = [MarkLog() for _ in self.kinds]  # Each kind's marks since the newest of `history`.
        self._state = state
        self._tick_rate = tick_rate

    def note_tick(self, *, snapshot: bool) -> None:
        """Note what the tick spawned, despawned and teleported. On a snapshot's tick, also keep its rows."""
        state = self._state
        for kind, log in zip(self.kinds, self.logs, strict=True):
            log.note(state.stores[kind], state.tick, state.first_new_id, last=snapshot)
        if not snapshot:
            return
        tables = []
        for kind, log in zip(self.kinds, self.logs, strict=True):
            tables.append(log.take(_copy_rows(state.stores[kind])))
        self.history.append(Past(state.tick, tables))
        # Blending at the oldest moment that can be asked for needs one snapshot from that moment or before.
        oldest_tick = state.tick - REWIND_SECONDS_MAX * self._tick_rate
        while len(self.history) > 1 and self.history[1].tick <= oldest_tick:
            self.history.popleft()

    def seen_by(self, player: int) -> State:
        """Return a read-only state of what the player saw. Each kind is blended when it is first read."""
        state = self._state
        steps = min(max(self.delays.get(player, 0), 0), delay_steps_max(self._tick_rate))
        # The moment that they saw is `fraction` of the way from `tick` to the tick after it.
        ticks_back = math.ceil(steps / DELAY_STEPS_PER_TICK)
        tick = state.tick - ticks_back
        fraction = ticks_back - steps / DELAY_STEPS_PER_TICK

        def make_store(kind: type[Entity]) -> Store[Any]:
            if not kind._rewind:
                raise GameError(
                    f"world.seen_by has no past of {kind.__name__}. Declare it with rewind=True, "
                    "or read it from the world itself."
                )
            present = _copy_rows(state.stores[kind])
            # The timers of what is not rewound must still read as they do now.
            as_now = run_on(kind, present, ticks_back)
            # A client draws what it predicts in the present, so that is never rewound.
            if steps == 0 or not self.history or kind._predicted == "all":
                return Store(kind, as_now, read_only=_READ_ONLY)
            rows = self._rows_at(kind, present, tick, fraction)
            rows = run_on(kind, rows, max(fraction, self.history[0].tick - tick))
            if kind._predicted == "owner":
                own = take(as_now, (present["owner"] == player).nonzero()[0])
                rows = with_own(rows, own, player, present["id"])
            return Store(kind, rows, read_only=_READ_ONLY)

        stores = Stores(state.stores.kinds, make_store)
        return State(
            stores, tick=tick, tick_rate=self._tick_rate, players=state.players, read_only=_READ_ONLY
        )

    def _rows_at(self, kind: type[Entity], present: Rows, tick: int, fraction: float) -> Rows:
        """Blend a kind's rows between the snapshots on either side of that moment."""
        index = self.kinds.index(kind)
        before = self.history[0]
        if tick < before.tick:
            return before.tables[index].rows
        for past in self.history:
            if past.tick > tick:
                after = past.tables[index]
                after_tick = past.tick
                break
            before = past
        else:
            # The moment is after the newest snapshot, so the present stands in for the next one. This tick
            # is still running, so its marks go in a copy of the log.
            state = self._state
            so_far = self.logs[index].peek(present)
            log = MarkLog(so_far.starts, so_far.ends)
            log.note(state.stores[kind], state.tick, state.first_new_id, last=True)
            after = log.take(present)
            after_tick = state.tick
        return Segments(kind, before.tables[index].rows, before.tick, after, after_tick).at(tick, fraction)


def _copy_rows(store: Store[Any]) -> Rows:
    for cells in store.timers.values():  # The hook that is running may have set some in place.
        cells.store_lent(store.dead)
    return {name: column.copy() for name, column in store.rows().items()}
