"""Gathers, tick by tick, what the next snapshot must say."""

from collections.abc import Mapping
from typing import NamedTuple

from truetick.codec.players import players_to_rows
from truetick.codec.snapshot import SentEvent
from truetick.compiled import twinned
from truetick.simulation.simulation import Simulation
from truetick.world.blend import MarkLog, Update
from truetick.world.state import Player


class AddressedEvent(NamedTuple):
    """An event, with those who are to get it."""

    event: SentEvent
    to: tuple[int, ...] | None  # As `Emitted.to` has it. None is everybody.


class Changes(NamedTuple):
    """The world as it stands, and what has happened since the last snapshot."""

    tick: int
    updates: list[Update | None]  # One for each kind, and last the players, or None if they are unchanged.
    events: list[AddressedEvent]
    # For each tick on which `control` spawned: the first id that it gave out, and one past the last.
    control_ids: list[tuple[int, int]]
    subjects: dict[int, tuple[int, int]]  # By id, the table and owner of each entity that an event is about.


class ChangeCollector:
    """Remembers what happens on the ticks between two snapshots, for a broadcast or a recording's writer.

    The simulation forgets a tick's events, despawns and teleports when the next tick begins, so this must be
    told of every tick. Each of those things then comes out of exactly one `collect`.
    """

    __slots__ = (
        "_collected_players",
        "_control_ids",
        "_events",
        "_mark_logs",
        "_simulation",
        "_subjects",
    )

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._collected_players: Mapping[int, Player] | None = None
        self._mark_logs = [(store, MarkLog()) for store in simulation.stores]
        self._events: list[AddressedEvent] = []
        self._control_ids: list[tuple[int, int]] = []
        self._subjects: dict[int, tuple[int, int]] = {}

    @twinned()
    def note_tick(self, *, last: bool) -> None:
        """Call after each tick. `last` says that `collect` comes next."""
        simulation = self._simulation
        state = simulation.state
        spawned = state.next_id > state.first_new_id
        for store, log in self._mark_logs:
            if spawned or store.ended or store.dead:
                log.note(store, state.tick, state.first_new_id, last=last)
        if spawned:
            first_id, end_id = simulation.control_ids
            if first_id < end_id:
                self._control_ids.append(simulation.control_ids)
        if state.emitted:
            self._note_events()

    def _note_events(self) -> None:
        simulation = self._simulation
        state = simulation.state
        for order, (event, to, in_control) in enumerate(state.emitted):
            type_index = simulation.schema.events.index(type(event))
            sent = SentEvent(state.tick, order, type_index, event._to_plain(), in_control)
            self._events.append(AddressedEvent(sent, to))
        for entity in state.subjects:
            table = simulation.schema.entities.index(type(entity))
            self._subjects[entity.id] = (table, entity.owner)

    @twinned(Changes=Changes, Update=Update)
    def collect(self) -> Changes:
        """Return the changes and start afresh. The rows are the world's own: encode them before it ticks."""
        state = self._simulation.state
        updates: list[Update | None] = [log.take(store.rows()) for store, log in self._mark_logs]
        # The world replaces its mapping of players whenever one of them changes.
        if state.players is self._collected_players:
            updates.append(None)
        else:
            updates.append(Update(players_to_rows(state.players)))
            self._collected_players = state.players
        changes = Changes(state.tick, updates, self._events, self._control_ids, self._subjects)
        self._events = []
        self._control_ids = []
        self._subjects = {}
        return changes
