"""Gathers what leaves a game: its players' saved values, and its server events. It touches no database."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from truetick.packing import packer
from truetick.simulation.record import Load
from truetick.simulation.simulation import Simulation
from truetick.simulation.stored_values import Stored, message_values, stored_from_loads
from truetick.world.keywords import is_server_only
from truetick.world.timer_field import Timer, timers_of

# A timer that only runs is saved this often, and not with every batch. A crash can give that much time back.
TIMER_SAVE_SECONDS = 5


class ServerEvent(NamedTuple):
    """An event that was declared with `visible="server"`, ready to be stored."""

    tick: int
    index: int  # type: ignore[assignment]  # Among the server events of that tick.
    name: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Batch:
    """What to store, all of it as of the end of one tick. It shares nothing with the world.

    Stored whole or not at all, it can never hold one side of a trade without the other.
    """

    tick: int
    changed: dict[int, Stored]  # All the saved values of each player who is there, if any has changed.
    left: dict[int, Stored]  # Those of each player who has gone, as the `leave` hook left them.
    events: list[ServerEvent]
    command_numbers: dict[int, int]  # By player, the number of their last command that has run.

    def __bool__(self) -> bool:
        return bool(self.changed or self.left or self.events)


class SaveCollector:
    """Remembers what happens between two saves. Tell it of every tick that finishes, and `take` at will.

    A tick costs it almost nothing, because it reads the players' rows only when a batch is taken.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._finished_tick = simulation.tick
        self._taken: dict[int, bytes] = {}  # Each player's values as of the last batch, packed.
        self._pack = packer()
        self.has_timers = any(map(timers_of, simulation.schema.saved_kinds))
        self._left: dict[int, Stored] = {}
        self._events: list[ServerEvent] = []

    def note_tick(self) -> bool:
        """Call after each tick that finishes. Return whether a player left, or a server event was emitted."""
        simulation = self._simulation
        state = simulation.state
        if state.tick != self._finished_tick + 1:
            raise RuntimeError(f"tick {state.tick} cannot be noted after tick {self._finished_tick}")
        self._finished_tick = state.tick
        if not simulation.departed and not state.emitted:
            return False
        for player, loads in simulation.departed.items():
            self._left[player] = self._stored(loads)
            self._taken.pop(player, None)
        events = [emitted.event for emitted in state.emitted if is_server_only(type(emitted.event))]
        for index, event in enumerate(events):
            self._events.append(ServerEvent(state.tick, index, type(event).__name__, message_values(event)))
        return bool(simulation.departed or events)

    def take(self) -> Batch:
        """Return what is new since the last batch. The first has every player. Call it between ticks."""
        batch = self.take_finished()
        if batch is None:
            raise RuntimeError(f"tick {self._simulation.tick} did not finish, so it cannot be saved")
        return batch

    def take_finished(self) -> Batch | None:
        """Like `take`, but return None if the last tick crashed, and may have left a trade half done."""
        simulation = self._simulation
        if simulation.tick != self._finished_tick:
            return None
        command_numbers = dict(simulation.command_numbers)
        batch = Batch(simulation.tick, self._changed(), self._left, self._events, command_numbers)
        self._left = {}
        self._events = []
        return batch

    def _changed(self) -> dict[int, Stored]:
        changed = {}
        for player, loads in self._simulation.all_saved_values().items():
            # Bytes are compared, because Python takes 1, 1.0 and True for equal, and a Value does not.
            packed = self._pack(self._with_ends(loads) if self.has_timers else loads)
            if packed != self._taken.get(player):
                self._taken[player] = packed
                changed[player] = self._stored(loads)
        return changed

    def _with_ends(self, loads: Sequence[Load]) -> list[Any]:
        """Return the loads' values in a form that does not change on each tick for which a timer runs.

        It changes when a timer is set, when it runs out, and every TIMER_SAVE_SECONDS while any runs.
        """
        simulation = self._simulation
        clock = simulation.state.clock
        period = clock.tick // (TIMER_SAVE_SECONDS * clock.tick_rate)
        steady = []
        for _, kind_index, values in loads:
            fields = simulation.schema.entities[kind_index]._fields.values()
            for field, value in zip(fields, values, strict=True):
                is_running = isinstance(field, Timer) and value > 0
                steady.append((clock.end_after(value), period) if is_running else value)
        return steady

    def want_exact_timers(self) -> None:
        """Make the next batch have every player, so that no timer's stored seconds are out of date."""
        self._taken = {}

    def _stored(self, loads: Sequence[Load]) -> Stored:
        return stored_from_loads(self._simulation.schema, self._simulation.setup.settings, loads)
