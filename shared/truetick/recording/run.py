"""A game stepped in this process, with no network and no clock: for agents, experiments and quick tests."""

import os
from collections.abc import Mapping
from typing import NamedTuple, Self

from truetick.errors import GameCrash, GameError, TruetickError
from truetick.loading.rules import load_rules
from truetick.names import check_name
from truetick.recording import format
from truetick.recording.writer import Writer
from truetick.rules.game import Game
from truetick.rules.inputs import Codes, Input, zeroed
from truetick.rules.setup import Setup, check_range
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import brief
from truetick.timing.clocks import utc_now
from truetick.world.message import Command, Event
from truetick.world.world import World

TICKS_AT_ONCE_MAX = 2**40


class RefusedCommand(NamedTuple):
    player: int
    command: Command
    reason: str


class Run:
    """`join` some players, and `step` as fast as you like. Joins, leaves and commands wait for a tick."""

    def __init__(
        self,
        game: type[Game] | str | os.PathLike[str],
        *,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        tick_rate: int | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        """With `record`, a new file of that name gets the run, which is whole once this is closed."""
        rules = load_rules(game)
        setup = Setup.of(rules.game, seed=seed, tick_rate=tick_rate, settings=settings)
        self.refusals: list[RefusedCommand] = []  # Of the last `step`.
        self._simulation, self._writer, self._closed = Simulation.start(rules, setup), None, False
        self._joins: list[tuple[int, str]] = []
        self._leaves: set[int] = set()
        self._commands: list[tuple[int, Command]] = []
        self._held: dict[int, Codes] = {}  # For each player who will be there on the next tick.
        if record is not None:
            header = format.Header(rules.identity, rules.schema.describe(), setup, "main", utc_now(), True)
            self._writer = Writer(record, header, self._simulation)

    @property
    def world(self) -> World:
        """The whole world, hidden fields included. A run that is changed through it will not verify."""
        return self._simulation.world

    @property
    def ended(self) -> bool:
        """Whether the game has called `world.end()`."""
        return self._simulation.state.ended

    def join(self, name: str = "") -> int:
        """Return the new player's id."""
        simulation = self._simulation
        if not simulation.state.open:
            raise TruetickError("the game is closed to newcomers")
        if len(self._held) >= simulation.rules.game.max_players:
            raise TruetickError(f"the game is full, at {len(self._held)}")
        player = simulation.next_player + len(self._joins)
        self._joins.append((player, check_name(name) or f"player {player}"))
        self._held[player] = simulation.schema.input._neutral
        return player

    def leave(self, player: int) -> None:
        if self._playing(player) not in self._simulation.state.players or player in dict(self._commands):
            raise TruetickError(f"player {player} has a join or a command waiting: call step() first")
        del self._held[player]
        self._leaves.add(int(player))

    def send(self, player: int, command: Command) -> None:
        if type(command) not in self._simulation.schema.commands:
            raise GameError(f"{brief(command)} is not among the game's `commands`.")
        self._commands.append((self._playing(player), command))

    def step(self, controls: Mapping[int, Input] | None = None, *, ticks: int = 1) -> list[Event]:
        """Run that many ticks, or until the game ends, and return their events.

        A player's controls hold until they are given others, but a Press counts once.
        """
        check_range("ticks", ticks, 0, TICKS_AT_ONCE_MAX)
        if self._closed or self.ended:
            raise TruetickError(
                "the game has ended" if self.ended else "this run is closed, or its game raised"
            )
        if controls is not None:
            self._held |= self._codes(controls)
        self.refusals, events = [], list[Event]()
        for _ in range(ticks):
            self._tick()
            events += [emitted.event for emitted in self._simulation.state.emitted]
            if self.ended:
                break
        return events

    def _playing(self, player: int) -> int:
        if player not in self._held:
            raise TruetickError(f"there is no player {brief(player)}: join() gives one")
        return int(player)

    def _codes(self, controls: Mapping[int, Input]) -> dict[int, Codes]:
        kind = self._simulation.schema.input
        if not isinstance(controls, Mapping) or not all(isinstance(one, kind) for one in controls.values()):
            raise GameError(
                f"step takes a dict such as {{player: {kind.__name__}(...)}}, not {brief(controls)}."
            )
        return {self._playing(player): one._codes() for player, one in controls.items()}

    def _tick(self) -> None:
        simulation, kind = self._simulation, self._simulation.schema.input
        numbers, sent = dict(simulation.command_numbers), {}
        for player, command in sorted(self._commands, key=lambda entry: entry[0]):
            numbers[player] = numbers.get(player, 0) + 1
            sent[player, numbers[player]] = command
        record = TickRecord(
            simulation.tick + 1,
            tuple(sorted({*self._leaves, *simulation.state.kicked})),
            tuple(self._joins),
            tuple(
                entry for entry in self._held.items() if entry[1] != simulation.inputs._codes.get(entry[0])
            ),
            tuple(
                (*key, simulation.schema.commands.index(type(one)), one._to_plain())
                for key, one in sent.items()
            ),
        )
        self._joins, self._leaves, self._commands = [], set(), []
        try:
            (self._writer or simulation).advance(record)
        except GameCrash:
            self._closed = True
            raise
        self.refusals += [
            RefusedCommand(who, sent[who, number], why) for who, number, why in simulation.refusals
        ]
        kicked = simulation.state.kicked
        self._held = {
            who: zeroed(codes, kind._presses) for who, codes in self._held.items() if who not in kicked
        }

    def close(self) -> None:
        """Finish the recording."""
        if self._writer and not self._closed:
            self._writer.finish("ended" if self.ended else format.SHUTDOWN)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
