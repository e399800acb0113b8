"""One tick of a recording, copied out, so that it stays as it is however the replay goes on."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from truetick.codec.snapshot import Snapshot
from truetick.errors import GameError
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import suggest
from truetick.world.blend import Update, tick_marks
from truetick.world.entity import Entity
from truetick.world.message import Event
from truetick.world.state import State, Stores
from truetick.world.store import Store
from truetick.world.table import Table
from truetick.world.world import World

_READ_ONLY = "a recording is the past"


class Happening(NamedTuple):
    tick: int
    event: Event
    to: tuple[int, ...] | None


class _StoresByName(Stores):
    """A kind may also be given by its name or its table, for use where its class is not at hand."""

    def __missing__(self, kind: Any) -> Store[Any]:
        if isinstance(kind, str):
            return self[kind_named(self.kinds, kind)]
        return self[kind._store.kind] if isinstance(kind, Table) else super().__missing__(kind)


def kind_named(kinds: Sequence[type[Entity]], name: str) -> type[Entity]:
    by_name = {kind.__name__: kind for kind in kinds}
    if name not in by_name:
        raise GameError(f"The game has no kind {name!r}. {suggest(name, by_name)}")
    return by_name[name]


class Moment:
    """The world after one tick, and what went into that tick and came out of it."""

    def __init__(
        self,
        schema: Schema,
        tick_rate: int,
        snapshot: Snapshot,
        happenings: Sequence[Happening],
        codes: Mapping[int, Codes],
        delays: Mapping[int, int],
    ) -> None:
        self.tick = snapshot.tick
        self.digest = b""
        self.matches: bool | None = None  # Whether this is what was recorded. None if that cannot be told.
        self._schema, self._tick_rate, self._snapshot = schema, tick_rate, snapshot
        self._happenings, self._codes, self._delays = happenings, dict(codes), dict(delays)
        self._record: TickRecord | None = None
        self._counters: dict[str, int] = {}  # Empty if the world is only as a snapshot had it, rounded.

    @classmethod
    def _of(cls, simulation: Simulation, record: TickRecord | None) -> Self:
        state, tables = simulation.state, []
        for store in simulation.stores:
            rows = {name: column.copy() for name, column in store.rows().items()}
            ends = tick_marks(store, state.tick, state.first_new_id)[1] if record and store.ended else None
            tables.append(Update(rows, None, ends))
        moment = cls(
            simulation.schema,
            simulation.setup.tick_rate,
            Snapshot(state.tick, tables, state.players),
            [Happening(state.tick, event, to) for event, to, _ in state.emitted],
            simulation.inputs._codes,
            simulation.rewind.delays,
        )
        moment._record = record
        moment._counters = {"world.random": simulation._random._drawn, "world.next_id": state.next_id}
        return moment

    @cached_property
    def world(self) -> World:
        """Read-only, with every field. `world["Ship"]` does as well as `world[Ship]`."""
        kinds, (tick, tables, players) = self._schema.entities, self._snapshot[:3]
        stores = _StoresByName(kinds, lambda k: Store(k, tables[kinds.index(k)].rows, read_only=_READ_ONLY))
        return World(
            State(stores, tick=tick, tick_rate=self._tick_rate, players=players, read_only=_READ_ONLY)
        )

    @cached_property
    def inputs(self) -> Mapping[int, Any]:
        """Each player's input on this tick."""
        return {player: self._schema.input._from_codes(codes) for player, codes in self._codes.items()}

    @property
    def events(self) -> list[Any]:
        return [happening.event for happening in self._happenings]

    @property
    def commands(self) -> list[tuple[int, Any]]:
        """Each with the player who sent it."""
        sent = self._record.commands if self._record else ()
        types, players = self._schema.commands, self._snapshot.players
        return [(player, types[n]._from_plain(values)) for player, _, n, values in sent if player in players]

    def __repr__(self) -> str:
        return f"<moment at tick {self.tick}>"
