"""next world = game(world, tick record). Live play and replay both come through `Simulation.advance`."""

import operator
import struct
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.packing import pack
from truetick.rules.inputs import Inputs
from truetick.rules.schema import Schema
from truetick.rules.setup import Setup
from truetick.simulation.hooks import run_hook
from truetick.simulation.record import TickRecord
from truetick.simulation.saving import load_players, load_rewind, load_rows, save_rewind
from truetick.simulation.sight import Sight
from truetick.world.fields import Rows
from truetick.world.random import Random
from truetick.world.rewind import Rewind
from truetick.world.state import Emitted, Player, State, Stores
from truetick.world.store import Store, default_rows
from truetick.world.world import World

_WORLD_PARTS = ("world.random", "world.next_id", "world.players", "world.events")


class Refusal(NamedTuple):
    player: int
    number: int  # Of the command.
    reason: str


def digest_labels(schema: Schema) -> list[str]:
    """What each byte of a digest stands for, after the first eight."""
    fields = (f"{kind.__name__}.{name}" for kind in schema.entities for name in kind._columns)
    return [*_WORLD_PARTS, *fields]


def tells_of_events(digest: bytes) -> bool:
    return any(digest[8 + _WORLD_PARTS.index("world.events") :][:1])


def fields_that_differ(schema: Schema, ours: bytes, theirs: bytes) -> list[str]:
    """One byte stands for each field, so one time in 256 a field that differs is not named."""
    parts = zip(digest_labels(schema), ours[8:], theirs[8:], strict=False)
    return [label for label, one, other in parts if one != other]


class Simulation:
    """One running game. Make it with `start` or `restore`."""

    def __init__(self, rules: Rules, setup: Setup, tables: list[Rows], drawn: int = 0) -> None:
        self.rules, self.setup, self.schema = rules, setup, rules.schema
        try:
            self.game = rules.game._create(setup.settings)
        except Exception as error:
            raise GameCrash(error, "__init__") from error
        kinds = self.schema.entities
        stores = Stores(kinds, lambda kind: Store(kind, tables[kinds.index(kind)]))
        self.stores = [stores[kind] for kind in kinds]
        tables.clear()
        self.state = State(
            stores, tick=0, tick_rate=setup.tick_rate, players={}, event_types=self.schema.events
        )
        self._random = self.state.random = Random(setup.seed, drawn)
        self.rewind = Rewind(self.state, kinds, setup.tick_rate)
        self.state.seen_by = self.rewind.seen_by
        self.world = World(self.state)
        self.inputs = Inputs(self.schema.input)
        self.next_player = 1
        self.command_numbers: dict[int, int] = {}  # Each player's last.
        self.refusals: list[Refusal] = []  # On this tick.
        self.control_ids = (0, 0)  # The range that `control` gave out on this tick.
        # Given each hook and its arguments. A debugger puts itself here.
        self.caller: Callable[..., object] = operator.call
        self._hashes = struct.Struct(f"<{len(digest_labels(self.schema))}Q")
        self._roster: tuple[object, int] = (None, 0)

    @classmethod
    def start(cls, rules: Rules, setup: Setup, caller: Callable[..., object] = operator.call) -> Self:
        tables = [default_rows(kind, kind._columns, 0, setup.settings) for kind in rules.schema.entities]
        simulation = cls(rules, setup, tables)
        run_hook(simulation.game, simulation.world, "start", caller=caller)
        simulation.rewind.note_tick(snapshot=True)
        return simulation

    @property
    def tick(self) -> int:
        return self.state.tick

    def advance(self, record: TickRecord) -> None:
        """Run one tick. Raises GameCrash, after which the simulation is of no further use."""
        state, game, world, caller = self.state, self.game, self.world, self.caller
        if record.tick != state.tick + 1:
            raise ValueError(f"tick {record.tick} cannot follow tick {state.tick}")
        state.begin_tick()
        self.refusals = []
        if state.kicked or record.leaves:
            for player in sorted({*state.kicked, *record.leaves} & state.players.keys()):
                self.remove(player)
        for player, connected in record.links:
            if player in state.players:
                state.players = {**state.players, player: Player(state.players[player].name, connected)}
        for player, name in record.joins:
            state.players = {**state.players, player: Player(name)}
            self.next_player = player + 1
            self.inputs._set(player, self.schema.input._neutral)
            run_hook(game, world, "join", player, caller=caller)
        if record.inputs:
            self.inputs._change(record.inputs)
        for player, steps in record.delays:
            if player in state.players:
                self.rewind.delays[player] = int(steps)
        for player, number, kind, values in record.commands:
            if player in state.players:
                self.command_numbers[player] = number
                command = self.schema.commands[kind]._from_plain(values)
                if (reason := run_hook(game, world, "command", player, command, caller=caller)) is not None:
                    self.refusals.append(Refusal(player, number, reason))
        first_id = state.next_id
        run_hook(game, world, "control", self.inputs, caller=caller)
        self.control_ids = (first_id, state.next_id)
        run_hook(game, world, "step", self.inputs, caller=caller)
        if self.rewind.kinds:
            self.rewind.note_tick(snapshot=self.setup.is_snapshot_tick(state.tick))

    def sight(self) -> Sight:
        """Who sees what, until the next tick."""
        state, tables = self.state, [store.rows() for store in self.stores]
        return Sight(self.game, tables, state.tick, self.setup.tick_rate, state.players, self.caller)

    def look(self) -> None:
        """Ask what everybody sees. Raises GameCrash if a hook does, or if an audience disagrees."""
        if self.game._hides():
            sight = self.sight()
            for player in [*self.state.players, *[0] * bool(self.game.spectators)]:
                sight.of(player)
            for player in self.state.players:
                sight.check(player)

    def remove(self, player: int) -> None:
        state = self.state
        run_hook(self.game, self.world, "leave", player, caller=self.caller)
        for store in self.stores:
            store.despawn(store.owned_by(player))
        state.players = {other: entry for other, entry in state.players.items() if other != player}
        state.kicked.pop(player, None)
        self.command_numbers.pop(player, None)
        self.inputs._remove(player)
        self.rewind.delays.pop(player, None)

    def digest(self) -> bytes:
        """Eight bytes for the whole world, then one for each of `digest_labels`, to say where it differs."""
        state = self.state
        if self._roster[0] is not state.players:
            self._roster = (state.players, xxh3_64_intdigest(pack(self._players())))
        roster = self._roster[1]
        if state.kicked or state.ended or not state.open:
            roster = xxh3_64_intdigest(pack([roster, list(state.kicked.items()), state.ended, state.open]))
        hashes = [self._random._drawn, state.next_id, roster, 0]
        if state.emitted:  # Odd, so that a digest tells of events with no rules at hand.
            hashes[-1] = xxh3_64_intdigest(pack([event[:3] for event in self._events()])) | 1
        for store in self.stores:
            hashes += map(xxh3_64_intdigest, store.parts())
        packed = self._hashes.pack(*hashes)
        return xxh3_64_digest(packed) + packed[::8]

    def _players(self) -> list[tuple[int, str, bool]]:
        return [(player, entry.name, entry.connected) for player, entry in self.state.players.items()]

    def _events(self) -> list[tuple[Any, ...]]:
        return [(self.schema.events.index(type(e)), e._to_plain(), *rest) for e, *rest in self.state.emitted]

    def save(self) -> dict[str, Any]:
        """All that the next tick depends on, ready to pack. Pack it before the world changes."""
        state = self.state
        return {
            "tick": state.tick,
            "drawn": self._random._drawn,
            "next_id": state.next_id,
            "next_player": self.next_player,
            "open": state.open,
            "ended": state.ended,
            "players": self._players(),
            "kicked": list(state.kicked.items()),
            "inputs": list(self.inputs._codes.items()),
            "command_numbers": list(self.command_numbers.items()),
            "events": self._events(),  # This tick's, which its digest covers.
            "delays": list(self.rewind.delays.items()),
            "rewind": save_rewind(self.rewind) if self.rewind.kinds else None,
            "tables": [store.parts() for store in self.stores],
        }

    @classmethod
    def restore(cls, rules: Rules, setup: Setup, saved: dict[str, Any]) -> Self:
        for name in ("tick", "drawn", "next_id", "next_player"):
            if type(saved[name]) is not int or not 0 <= saved[name] < 2**62:
                raise ValueError(f"{name} is out of range")
        tables = zip(rules.schema.entities, saved["tables"], strict=True)
        simulation = cls(
            rules, setup, [load_rows(kind, parts, setup.settings) for kind, parts in tables], saved["drawn"]
        )
        state = simulation.state
        state.tick = saved["tick"]
        state.next_id = state.first_new_id = saved["next_id"]
        state.open, state.ended = saved["open"], saved["ended"]
        state.players = load_players(saved["players"])
        state.kicked = dict(saved["kicked"])
        types = rules.schema.events
        state.emitted = [Emitted(types[n]._from_plain(values), *rest) for n, values, *rest in saved["events"]]
        simulation.next_player = saved["next_player"]
        simulation.command_numbers = dict(saved["command_numbers"])
        for player, codes in saved["inputs"]:
            rules.schema.input._check_codes(codes)
            simulation.inputs._set(player, codes)
        simulation.rewind.delays = {int(player): int(steps) for player, steps in saved["delays"]}
        if simulation.rewind.kinds and saved["rewind"] is not None:
            load_rewind(simulation.rewind, saved["rewind"], setup.settings)
        return simulation
