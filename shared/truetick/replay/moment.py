"""One tick of a recording, copied out, so that it stays as it is however the replay goes on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Self

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameError, TruetickError
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import SERVER, TickRecord
from truetick.simulation.saving import SavedRewind, restore_rewind, rewind_as_saved
from truetick.simulation.simulation import Simulation
from truetick.text import suggest
from truetick.world.array_field import Array
from truetick.world.blend import Update, tick_marks
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.message import Event, M, in_world
from truetick.world.ref_cells import WorldLookup
from truetick.world.rewind import Rewind
from truetick.world.state import State, Stores
from truetick.world.store import Store
from truetick.world.table import Table
from truetick.world.timer_field import Clock, with_seconds
from truetick.world.world import World

_READ_ONLY = "a recording is the past"


class RecordedEvent(NamedTuple):
    """An event, with the tick that emitted it and whom it went to."""

    tick: int
    event: Event
    to: tuple[int, ...] | None  # As in `Emitted`.


class _StoresByName(Stores):
    """Stores that can also be looked up by a kind's name or table, for when its class is not at hand."""

    def __missing__(self, kind: Any) -> Store[Any]:
        if isinstance(kind, str):
            return self[kind_named(self.kinds, kind)]
        if isinstance(kind, Table):
            return self[kind._store.kind]
        return super().__missing__(kind)


def kind_named(kinds: Sequence[type[Entity]], name: str) -> type[Entity]:
    """The kind of that name. Raises `GameError`, with a suggestion, if there is none."""
    by_name = {kind.__name__: kind for kind in kinds}
    if name not in by_name:
        raise GameError(f"The game has no kind {name!r}. {suggest(name, by_name)}")
    return by_name[name]


class Moment:
    """The world after one tick, and what went into that tick and came out of it.

    A `Recording` makes it, by running the rules or from what the file stores. It has its own copy of the
    world, so it can be kept while the replay goes on.
    """

    def __init__(
        self,
        schema: Schema,
        tick_rate: int,
        snapshot: Snapshot,
        events: Sequence[RecordedEvent],
        codes: Mapping[int, Codes],
        delays: Mapping[int, int],
    ) -> None:
        self.tick = snapshot.tick
        self.digest = b""
        self.matches: bool | None = None  # Whether this is what was recorded. None if that cannot be told.
        self.rounded = False  # Whether it is from a stored snapshot, with floats cut to their precision.
        self._differs = False  # Whether a field that the recording has is known to differ from it.
        self._not_recorded: list[str] = []  # The labels, such as "Ship.hp", whose values were not these.
        self._schema = schema
        self._tick_rate = tick_rate
        self._snapshot = snapshot
        self._events = events
        self._codes = dict(codes)  # Each player's input.
        self._delays = dict(delays)  # How far each player's view was behind.
        # The record of this tick, if it was run. For a stored snapshot, those since the snapshot before.
        self._records: Sequence[TickRecord] = ()
        self._rewind: SavedRewind | None = None  # Only if this tick was run.
        self._counters: dict[str, int] = {}  # Empty if the world is only as a snapshot had it, rounded.

    @classmethod
    def _of(cls, simulation: Simulation, record: TickRecord | None) -> Self:
        """Copy a simulation that has just run that record, or with None has just been started or restored."""
        state = simulation.state
        tables = []
        for store in simulation.stores:
            rows = {name: column.copy() for name, column in store.rows().items()}
            ends = None
            if record is not None and store.ended:
                _, ends = tick_marks(store, state.tick, state.first_new_id)
            tables.append(Update(rows, starts=None, ends=ends))
        moment = cls(
            simulation.schema,
            simulation.setup.tick_rate,
            Snapshot(state.tick, tables, state.players),
            [RecordedEvent(state.tick, emitted.event, emitted.to) for emitted in state.emitted],
            simulation.inputs._codes,
            simulation.rewind.delays,
        )
        moment._records = () if record is None else (record,)
        moment._rewind = rewind_as_saved(simulation.rewind)
        moment._set_counters(simulation._random._drawn, state.next_id)
        return moment

    def _set_counters(self, drawn: int, next_id: int) -> None:
        """Add the parts of an exact world that a snapshot lacks, under their labels in a digest."""
        self._counters = {"world.random": drawn, "world.next_id": next_id}

    def _shown_rows(self, kind: type[Entity]) -> Rows:
        """One kind's columns as the tools show them, which is with timers in seconds."""
        rows = self._snapshot.tables[self._schema.entities.index(kind)].rows
        return with_seconds(kind, rows, Clock(self.tick, self._tick_rate))

    @cached_property
    def world(self) -> World:
        """Read-only, with every field. `world["Ship"]` does as well as `world[Ship]`."""
        kinds = self._schema.entities
        snapshot = self._snapshot

        def make_store(kind: type[Entity]) -> Store[Any]:
            return Store(kind, snapshot.tables[kinds.index(kind)].rows, read_only=_READ_ONLY)

        state = State(
            _StoresByName(kinds, make_store),
            tick=snapshot.tick,
            tick_rate=self._tick_rate,
            players=snapshot.players,
            read_only=_READ_ONLY,
        )
        state.seen_by = partial(self._seen_by, state)
        return World(state)

    def _seen_by(self, state: State, player: int) -> State:
        if self._rewind is None:
            raise TruetickError("world.seen_by needs the rules to run the tick: name them with --game")
        rewind = Rewind(state, self._schema.entities, self._tick_rate)
        rewind.delays = self._delays
        restore_rewind(rewind, self._rewind)
        seen = rewind.seen_by(player)
        by_class = seen.stores
        seen.stores = _StoresByName(by_class.kinds, by_class.__getitem__)
        return seen

    @cached_property
    def inputs(self) -> Mapping[int, Any]:
        """Each player's input on this tick."""
        return {player: self._schema.input._from_codes(codes) for player, codes in self._codes.items()}

    @property
    def events(self) -> list[Any]:
        """The events that this tick emitted, whoever they went to."""
        return [self._in_world(recorded.event) for recorded in self._events]

    @property
    def commands(self) -> list[tuple[int, Any]]:
        """The commands that ran on this tick, each with the player who sent it, or 0 for the server."""
        return [(player, command) for _, player, command in self._timed_commands()]

    def _timed_commands(self) -> Iterator[tuple[int, int, Any]]:
        for record in self._records:
            for player, _, command_type, values in record.commands:
                # A command does not run if its sender has left. On an earlier tick, they may have been there.
                if player == SERVER or player in self._snapshot.players or record.tick < self.tick:
                    command = self._schema.commands[command_type]._from_plain(values)
                    yield record.tick, player, self._in_world(command)

    def _in_world(self, message: M) -> M:
        """The message, with its Refs leading to the entities as they are after this tick."""
        return in_world(message, WorldLookup(self.world._state.stores))

    @property
    def loads(self) -> dict[int, dict[str, dict[str, Any]]]:
        """The saved values that entered the game on this tick, by player, kind's name and field's name."""
        loads: dict[int, dict[str, dict[str, Any]]] = {}
        for player, kind_index, plain_values in chain.from_iterable(record.loads for record in self._records):
            kind = self._schema.entities[kind_index]
            columns = self._snapshot.tables[kind_index].rows
            values = {}
            for (name, field), plain in zip(kind._fields.items(), plain_values, strict=True):
                if isinstance(field, Array):
                    values[name] = field.grid_from_plain(plain, columns[name].shape[1:])
                else:
                    values[name] = field.from_plain(plain)
            loads.setdefault(player, {})[kind.__name__] = values
        return loads

    def __repr__(self) -> str:
        return f"<moment at tick {self.tick}>"
