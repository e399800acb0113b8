"""Gathers, tick by tick, what the next snapshot must say."""

from typing import NamedTuple

from truetick.simulation.simulation import Simulation
from truetick.wire.messages import SentEvent
from truetick.wire.section import roster_rows
from truetick.world.blend import Update, join, tick_marks
from truetick.world.fields import Rows

# For each kind and snapshot. Past it, spawns and despawns show at the snapshot, and teleports glide.
MARKS_MAX = 100_000


class Addressed(NamedTuple):
    event: SentEvent
    to: tuple[int, ...] | None


class Collected(NamedTuple):
    tick: int
    updates: list[Update | None]  # One for each kind, and last the players if they changed.
    events: list[Addressed]


class Collector:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._players: object = None
        self._clear()

    def _clear(self) -> None:
        self._starts: list[list[Rows]] = [[] for _ in self._simulation.stores]
        self._ends: list[list[Rows]] = [[] for _ in self._simulation.stores]
        self._counts = [0] * len(self._simulation.stores)
        self._events: list[Addressed] = []

    def note_tick(self, *, last: bool) -> None:
        """Call after each tick. `last` says that `collect` comes next, so its rows stand for its starts."""
        state, types = self._simulation.state, self._simulation.schema.events
        for index, store in enumerate(self._simulation.stores):
            starts, ends = tick_marks(store, state.tick, state.first_new_id)
            for marks, kept in ((None if last else starts, self._starts[index]), (ends, self._ends[index])):
                if marks is not None and len(marks["id"]):
                    self._counts[index] += len(marks["id"])
                    if self._counts[index] <= MARKS_MAX:
                        kept.append(marks)
        for order, (event, to, in_control) in enumerate(state.emitted):
            sent = SentEvent(state.tick, order, types.index(type(event)), event._to_plain(), in_control)
            self._events.append(Addressed(sent, to))

    def collect(self) -> Collected:
        """Its rows are the world's own, so encode them before the next tick."""
        state = self._simulation.state
        updates: list[Update | None] = []
        for index, store in enumerate(self._simulation.stores):
            whole = self._counts[index] <= MARKS_MAX
            marks = (
                join(kept) if kept and whole else None for kept in (self._starts[index], self._ends[index])
            )
            updates.append(Update(store.rows(), *marks))
        updates.append(None if self._players is state.players else Update(roster_rows(state.players)))
        self._players = state.players
        collected = Collected(state.tick, updates, self._events)
        self._clear()
        return collected
