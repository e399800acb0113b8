"""next world = game(world, tick record). Live play and replay both come through `Simulation.advance`.

A digest says whether two worlds are the same, and if not, where they differ. Each part of the world gets a
64-bit hash. The digest is the hash of all those, in eight bytes, and then the lowest byte of each.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from xxhash import xxh3_64_intdigest

from truetick.compiled import twinned
from truetick.loading.rules import Rules
from truetick.packing import pack
from truetick.rules.inputs import Inputs
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.commands import commands_of
from truetick.simulation.hashing import HASH_BYTES, Hasher
from truetick.simulation.hooks import create_game, run_hook
from truetick.simulation.record import SERVER, Load, TickRecord, load_values
from truetick.simulation.saving import (
    SavedWorld,
    load_world,
    restore_rewind,
    rewind_as_saved,
    save_players,
    save_rewind,
)
from truetick.simulation.sight import SPECTATOR, Sight
from truetick.world.cache import DROP_SECONDS, Cache
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.keywords import is_saved
from truetick.world.message import Command, Event, in_world
from truetick.world.random import Random
from truetick.world.ref_cells import WorldLookup
from truetick.world.rewind import Rewind
from truetick.world.rows import copy_rows, default_rows
from truetick.world.saved_store import SavedStore
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store
from truetick.world.world import World

_WORLD_PARTS = ("world.random", "world.next_id", "world.players", "world.events")  # Before the columns.
_EVENTS_BYTE = HASH_BYTES + _WORLD_PARTS.index("world.events")


class Refusal(NamedTuple):
    """The game's answer of no to one command."""

    player: int
    number: int  # The number that the player, or the server, gave the command.
    reason: str


def digest_labels(schema: Schema) -> list[str]:
    """What each byte of a digest stands for, after the first eight."""
    labels = list(_WORLD_PARTS)
    for kind in schema.entities:
        labels += [f"{kind.__name__}.{name}" for name in kind._columns]
    return labels


def tells_of_events(digest: bytes) -> bool:
    """Whether the tick with this digest emitted any event."""
    return len(digest) > _EVENTS_BYTE and digest[_EVENTS_BYTE] != 0


def fields_that_differ(schema: Schema, ours: bytes, theirs: bytes) -> list[str]:
    """The labels of the parts in which two digests differ.

    One byte stands for each part, so one time in 256 a part that differs is not named.
    """
    parts = zip(digest_labels(schema), ours[HASH_BYTES:], theirs[HASH_BYTES:], strict=False)
    return [label for label, our_byte, their_byte in parts if our_byte != their_byte]


def _new_store(kind: type[Entity], rows: Rows) -> Store[Any]:
    return SavedStore(kind, rows) if is_saved(kind) else Store(kind, rows)


class Simulation:
    """One running game: its rules and its world. Make it with `start` or `restore`.

    A room, a replay or a `Run` drives it by calling `advance` with one record for each tick. It reads no
    clock, socket or file, so the same setup and records always give the same world, bit for bit.
    """

    __slots__ = (
        "__weakref__",
        "_hashed_players",
        "_hasher",
        "_players_hash",
        "_random",
        "_saved_stores",
        "cache",
        "caller",
        "command_numbers",
        "control_ids",
        "departed",
        "game",
        "inputs",
        "next_player",
        "refusals",
        "rewind",
        "rules",
        "schema",
        "setup",
        "state",
        "stores",
        "world",
    )

    def __init__(self, rules: Rules, setup: Setup, tables: list[Rows], drawn: int = 0) -> None:
        """Take over `tables`, which has rows for each kind. `drawn` is how many random words are used up."""
        self.rules = rules
        self.setup = setup
        self.schema = rules.schema
        self.game = create_game(rules.game, setup.settings)

        kinds = self.schema.entities
        stores = Stores(kinds, lambda kind: _new_store(kind, tables[kinds.index(kind)]))
        self.stores = [stores[kind] for kind in kinds]
        # The stores of the saved kinds, by each kind's index.
        self._saved_stores = {
            index: store for index, store in enumerate(self.stores) if isinstance(store, SavedStore)
        }
        # The lambda keeps this list alive, and it would keep the first columns after the stores outgrow them.
        tables.clear()
        self.state = State(
            stores, tick=0, tick_rate=setup.tick_rate, players={}, event_types=self.schema.events
        )
        self._random = Random(setup.seed, drawn)
        self.state.random = self._random
        self.rewind = Rewind(self.state, kinds, setup.tick_rate)
        self.state.seen_by = self.rewind.seen_by
        self.cache = Cache()
        self.state.cache = self.cache
        self.world = World(self.state)

        self.inputs = Inputs(self.schema.input)
        self.next_player = 1  # The id for whoever joins next. No id is ever given twice.
        self.command_numbers: dict[int, int] = {}  # The number of each player's last command.
        self.refusals: list[Refusal] = []  # Those of the last tick.
        self.departed: dict[int, tuple[Load, ...]] = {}  # Who left on the last tick, with their saved values.
        self.control_ids = (0, 0)  # The range of entity ids that `control` gave out on the last tick.
        # Every hook is called through this, with its arguments. A debugger or a profiler puts itself here.
        self.caller: Callable[..., object] = operator.call

        self._hasher = Hasher(len(digest_labels(self.schema)))
        # `state.players` is replaced whenever it changes, so its hash holds while it is the same object.
        self._hashed_players: Mapping[int, Player] | None = None
        self._players_hash = 0

    @classmethod
    def start(cls, rules: Rules, setup: Setup, caller: Callable[..., object] = operator.call) -> Self:
        """A new world on tick 0, after the game's `start` hook, which is called through `caller`."""
        tables = [default_rows(kind, kind._columns, 0, setup.settings) for kind in rules.schema.entities]
        simulation = cls(rules, setup, tables)
        run_hook(simulation.game, simulation.world, "start", (), caller)
        simulation.rewind.note_tick(snapshot=True)
        simulation.cache.drop(0)  # A recording begins here, and a run with none must play the same.
        return simulation

    @classmethod
    def restore(cls, rules: Rules, setup: Setup, saved: dict[str, Any]) -> Self:
        """Go on from what `save` gave, once packed and unpacked. Raises `Malformed` for anything else."""
        return cls.from_saved(rules, setup, load_world(saved, rules.schema, setup.settings))

    @classmethod
    def from_saved(cls, rules: Rules, setup: Setup, saved: SavedWorld) -> Self:
        """Go on from a world that has been loaded for these rules and settings."""
        simulation = cls(rules, setup, saved.tables, saved.drawn)
        state = simulation.state
        state.tick = saved.tick
        state.clock.tick = saved.tick
        state.next_id = saved.next_id
        state.first_new_id = saved.next_id
        state.open = saved.open
        state.ended = saved.ended
        state.players = saved.players
        state.kicked = saved.kicked
        state.emitted = saved.events
        simulation.next_player = saved.next_player
        simulation.command_numbers = saved.command_numbers
        for player, codes in saved.inputs.items():
            simulation.inputs._set(player, codes)
        simulation.rewind.delays = saved.delays
        if saved.rewind is not None:
            restore_rewind(simulation.rewind, saved.rewind)
        return simulation

    def copy(self) -> "Simulation":
        """Another that stands just where this one does, but has nothing cached. Call it between two ticks."""
        state = self.state
        saved = SavedWorld(
            tick=state.tick,
            drawn=self._random._drawn,
            next_id=state.next_id,
            next_player=self.next_player,
            open=state.open,
            ended=state.ended,
            players=dict(state.players),
            kicked=dict(state.kicked),
            inputs=self.inputs._codes,
            command_numbers=dict(self.command_numbers),
            events=list(state.emitted),
            delays=dict(self.rewind.delays),
            rewind=rewind_as_saved(self.rewind) if self.rewind.kinds else None,
            tables=[copy_rows(store.rows()) for store in self.stores],
        )
        return Simulation.from_saved(self.rules, self.setup, saved)

    @property
    def tick(self) -> int:
        """The last tick that has begun."""
        return self.state.tick

    @twinned(run_hook=run_hook)
    def advance(self, record: TickRecord) -> None:
        """Run one tick: loads, leaves, links, joins, inputs, commands, and then `control` and `step`.

        The record is trusted, so one from a file must pass `check_runnable` first. Raises `GameCrash`, after
        which the simulation is of no further use.
        """
        state = self.state
        if record.tick != state.tick + 1:
            raise ValueError(f"tick {record.tick} cannot follow tick {state.tick}")
        state.begin_tick()
        self.refusals = []
        self.departed = {}

        if record.commands:
            commands = commands_of(record, self.schema, state, self.sight if self.game._hides() else None)
        if record.loads:
            self._load_present_players(record.loads)
        if state.kicked or record.leaves:
            leaving = {*state.kicked, *record.leaves} & state.players.keys()
            for player in sorted(leaving):
                self.remove(player)
        for player, connected in record.links:
            if player in state.players:
                state.players = {**state.players, player: Player(state.players[player].name, connected)}
        for player, name in record.joins:
            self._join(player, name, record.loads)
        if record.inputs:
            self.inputs._change(record.inputs)
        for player, steps in record.delays:
            if player in state.players:
                self.rewind.delays[player] = steps
        if record.commands:
            self._run_commands(record, commands)

        first_control_id = state.next_id
        run_hook(self.game, self.world, "control", (self.inputs,), self.caller)
        self.control_ids = (first_control_id, state.next_id)
        run_hook(self.game, self.world, "step", (self.inputs,), self.caller)
        if self.rewind.kinds or self.cache.values:
            self._end_tick()

    def _end_tick(self) -> None:
        state = self.state
        if self.rewind.kinds:
            self.rewind.note_tick(snapshot=self.setup.is_snapshot_tick(state.tick))
        if self.cache.values and state.tick % self.setup.ticks(DROP_SECONDS) == 0:
            self.cache.drop(state.tick)

    def _load_present_players(self, loads: tuple[Load, ...]) -> None:
        """This comes before the leaves, so that no `leave` hook sees values that are out of date."""
        for player, index, plain in loads:
            if player in self.state.players:
                store = self._saved_stores[index]
                store.overwrite(player, load_values(store.kind, self.setup.settings, plain))

    def _spawn_saved(self, player: int, loads: tuple[Load, ...]) -> None:
        """Give a new player an entity of each saved kind. It has the defaults if there is no load for it."""
        loaded = {index: plain for owner, index, plain in loads if owner == player}
        for index, store in self._saved_stores.items():
            values = {}
            if index in loaded:
                values = load_values(store.kind, self.setup.settings, loaded[index])
            store.add(self.state.next_id, player, values)
            self.state.next_id += 1

    def saved_values(self, player: int) -> tuple[Load, ...]:
        """The loads that would give a player the saved values that they have now."""
        stores = self._saved_stores
        return tuple((player, index, store.plain_values(player)) for index, store in stores.items())

    def all_saved_values(self) -> dict[int, list[Load]]:
        """`saved_values` for each player who has any."""
        loads: dict[int, list[Load]] = {}
        for index, store in self._saved_stores.items():
            for player, plain in store.plain_by_player().items():
                loads.setdefault(player, []).append((player, index, plain))
        return loads

    def _join(self, player: int, name: str, loads: tuple[Load, ...]) -> None:
        self.state.players = {**self.state.players, player: Player(name)}
        self.next_player = player + 1
        self.inputs._set(player, self.schema.input._neutral)
        self._spawn_saved(player, loads)
        run_hook(self.game, self.world, "join", (player,), self.caller)

    def _run_commands(self, record: TickRecord, commands: list[Command]) -> None:
        for (player, number, _, _), command in zip(record.commands, commands, strict=True):
            if player in self.state.players:
                self.command_numbers[player] = number
            elif player != SERVER:
                continue
            reason = run_hook(self.game, self.world, "command", (player, command), self.caller)
            if reason is not None:
                self.refusals.append(Refusal(player, number, reason))

    def remove(self, player: int) -> None:
        """Run the game's `leave` hook, despawn what the player still owns, and forget them."""
        state = self.state
        run_hook(self.game, self.world, "leave", (player,), self.caller)
        self.departed[player] = self.saved_values(player)
        for store in self.stores:
            store.despawn_owned_by(player)
        state.players = {other: entry for other, entry in state.players.items() if other != player}
        state.kicked.pop(player, None)
        self.command_numbers.pop(player, None)
        self.inputs._remove(player)
        self.rewind.delays.pop(player, None)

    def events(self) -> list[Event]:
        """The events of the last tick, with their Refs leading to this world's entities."""
        return [in_world(emitted.event, WorldLookup(self.state.stores)) for emitted in self.state.emitted]

    def sight(self) -> Sight:
        """Who sees what. It shares the world's columns, so it is good only until the next tick."""
        state = self.state
        tables = [store.rows() for store in self.stores]
        return Sight(self.game, tables, state.tick, self.setup.tick_rate, state.players, self.caller)

    def check_sight(self) -> None:
        """Run `visible` and `audience` for everybody, as a server would, only to learn whether they fail.

        Raises `GameCrash` if one raises, or if two players of one audience should see different things.
        """
        if not self.game._hides():
            return
        sight = self.sight()
        for player in self.state.players:
            sight.of(player)
        if self.game.spectators:
            sight.of(SPECTATOR)
        for player in self.state.players:
            sight.check(player)

    @twinned()
    def digest(self) -> bytes:
        """Eight bytes for the whole world, then one for each of `digest_labels`, to say where it differs."""
        state = self.state
        if self._hashed_players is not state.players:
            self._hashed_players = state.players
            self._players_hash = xxh3_64_intdigest(pack(save_players(state.players)))
        players_hash = self._players_hash
        if state.kicked or state.ended or not state.open:
            admission = [players_hash, list(state.kicked.items()), state.ended, state.open]
            players_hash = xxh3_64_intdigest(pack(admission))

        events_hash = 0
        if state.emitted:
            events = [(event_type, values, to) for event_type, values, to, _ in self._plain_events()]
            # With the lowest bit set, its byte is never 0, so a digest alone tells that there were events.
            events_hash = xxh3_64_intdigest(pack(events)) | 1

        return self._hasher.digest(
            (self._random._drawn, state.next_id, players_hash, events_hash), self.stores
        )

    def save(self) -> dict[str, Any]:
        """All that the next tick depends on, but for the cache.

        It shares the world's columns, so pack it before they change.
        """
        state = self.state
        return {
            "tick": state.tick,
            "drawn": self._random._drawn,
            "next_id": state.next_id,
            "next_player": self.next_player,
            "open": state.open,
            "ended": state.ended,
            "players": save_players(state.players),
            "kicked": list(state.kicked.items()),
            "inputs": list(self.inputs._codes.items()),
            "command_numbers": list(self.command_numbers.items()),
            "events": self._plain_events(),  # The next tick does not need them, but this one's digest does.
            "delays": list(self.rewind.delays.items()),
            "rewind": save_rewind(self.rewind) if self.rewind.kinds else None,
            "tables": [store.column_bytes() for store in self.stores],
        }

    def _plain_events(self) -> list[tuple[Any, ...]]:
        event_types = self.schema.events
        return [
            (event_types.index(type(event)), event._to_plain(), to, in_control)
            for event, to, in_control in self.state.emitted
        ]
