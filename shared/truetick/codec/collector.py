"""Gathers, tick by tick, what the next snapshot must say."""

from typing import NamedTuple

from truetick.codec.section import roster_rows
from truetick.codec.snapshot import SentEvent
from truetick.simulation.simulation import Simulation
from truetick.world.blend import MarkLog, Update


class Addressed(NamedTuple):
    event: SentEvent
    to: tuple[int, ...] | None


class Changes(NamedTuple):
    tick: int
    updates: list[Update | None]  # One for each kind, and last the players if they changed.
    events: list[Addressed]
    control_ids: list[tuple[int, int]]
    subjects: dict[int, tuple[int, int]]  # The table and owner of each entity that an event is about.


class ChangeCollector:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._players: object = None
        self._logs = [(store, MarkLog()) for store in simulation.stores]
        self._events: list[Addressed] = []
        self._control_ids: list[tuple[int, int]] = []
        self._subjects: dict[int, tuple[int, int]] = {}

    def note_tick(self, *, last: bool) -> None:
        """Call after each tick. `last` says that `collect` comes next."""
        state, types = self._simulation.state, self._simulation.schema.events
        spawned = state.next_id > state.first_new_id
        for store, log in self._logs:
            if spawned or store.ended or store.dead:
                log.note(store, state.tick, state.first_new_id, last=last)
        if spawned and range(*self._simulation.control_ids):
            self._control_ids.append(self._simulation.control_ids)
        for order, (event, to, in_control) in enumerate(state.emitted):
            sent = SentEvent(state.tick, order, types.index(type(event)), event._to_plain(), in_control)
            self._events.append(Addressed(sent, to))
        for entity in state.subjects:
            self._subjects[entity.id] = (self._simulation.schema.entities.index(type(entity)), entity.owner)

    def collect(self) -> Changes:
        """Its rows are the world's own, so encode them before the next tick."""
        state = self._simulation.state
        roster = None if self._players is state.players else Update(roster_rows(state.players))
        updates = [*[log.take(store.rows()) for store, log in self._logs], roster]
        collected = Changes(state.tick, updates, self._events, self._control_ids, self._subjects)
        self._events, self._control_ids, self._subjects, self._players = [], [], {}, state.players
        return collected
