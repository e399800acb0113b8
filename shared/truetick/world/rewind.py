"""Lag compensation: rebuilds what a player was looking at, for `world.seen_by`.

A client draws the world a little in the past, blended between two snapshots. The server keeps its own copy of
the recent snapshots of the kinds marked `rewind=True`, and blends them with the same code.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameError
from truetick.world.blend import MarkLog, Segments, Update, with_own
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.riding import (
    GLIDE_SECONDS_MAX,
    Picture,
    RiddenField,
    Shifts,
    glide_ticks,
    kept,
    kinds_with_a_past,
    predicted_ids,
    ridden_fields,
    shifted,
)
from truetick.world.riding_past import Sample, seen_shifts
from truetick.world.rows import copy_rows, take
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

    __slots__ = (
        "_history_seconds",
        "_ridden_fields",
        "_state",
        "_tick_rate",
        "delays",
        "history",
        "kinds",
        "logs",
    )

    def __init__(self, state: State, kinds: Sequence[type[Entity]], tick_rate: int) -> None:
        self.kinds = kinds_with_a_past(kinds)
        self.delays: dict[int, int] = {}  # How far behind each player's screen is, in steps.
        self.history: deque[Past] = deque()  # Oldest first.
        self.logs = [MarkLog() for _ in self.kinds]  # Each kind's marks since the newest of `history`.
        self._state = state
        self._tick_rate = tick_rate
        self._ridden_fields = ridden_fields(self.kinds)
        # Where a rider is drawn depends on what it rode a little before.
        self._history_seconds = REWIND_SECONDS_MAX + (GLIDE_SECONDS_MAX if self._ridden_fields else 0)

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
        oldest_tick = state.tick - self._history_seconds * self._tick_rate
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

        is_behind = steps > 0 and bool(self.history)

        def present(kind: type[Entity]) -> Rows:
            return _copy_rows(state.stores[kind])

        def past(kind: type[Entity], now: Rows) -> Rows:
            rows = self._rows_at(kind, now, tick, fraction)
            return run_on(kind, rows, max(fraction, self.history[0].tick - tick))

        def mixed(kind: type[Entity]) -> Rows:
            now = present(kind)
            # The timers of what is not rewound must still read as they do now.
            as_now = run_on(kind, now, ticks_back)
            # A client draws what it predicts in the present, so that is never rewound.
            if not is_behind or kind._predicted == "all":
                return as_now
            rows = past(kind, now)
            if kind._predicted == "owner":
                own = take(as_now, (now["owner"] == player).nonzero()[0])
                rows = with_own(rows, own, player, now["id"])
            return rows

        def make_store(kind: type[Entity]) -> Store[Any]:
            if kind not in self.kinds:
                raise GameError(
                    f"world.seen_by has no past of {kind.__name__}. Declare it with rewind=True, "
                    "or read it from the world itself."
                )
            fields = [field for field in self._ridden_fields if field.refs.get(kind)]
            if not (is_behind and fields):
                return Store(kind, mixed(kind), read_only=_READ_ONLY)
            ahead = kept(present)
            ahead_ids = np.concatenate([predicted_ids(one, ahead(one), player) for one in self.kinds])
            picture = Picture(kept(mixed), kept(lambda one: past(one, ahead(one))), ahead, ahead_ids)
            shifts = self._shifts(fields, picture, steps / DELAY_STEPS_PER_TICK)
            return Store(kind, shifted(kind, picture.drawn(kind), shifts), read_only=_READ_ONLY)

        stores = Stores(state.stores.kinds, make_store)
        return State(
            stores, tick=tick, tick_rate=self._tick_rate, players=state.players, read_only=_READ_ONLY
        )

    def _shifts(
        self, fields: Sequence[RiddenField], picture: Picture, delay_ticks: float
    ) -> dict[RiddenField, Shifts]:
        """Return how far a client with that delay had moved each rider, to draw it on its carrier."""
        samples = []
        for tick, tables in self.history:
            rows = {kind: table.rows for kind, table in zip(self.kinds, tables, strict=True)}
            samples.append(Sample(tick, rows.__getitem__, [table.ends for table in tables if table.ends]))
        now = self._state.tick
        pending = [log.peek({}).ends for log in self.logs]
        samples.append(Sample(now, picture.ahead, [ends for ends in pending if ends]))
        glide = glide_ticks(delay_ticks, self._tick_rate)
        return {field: seen_shifts(field, picture, samples, now - delay_ticks, glide) for field in fields}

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
    return copy_rows(store.rows())
