"""A game stepped in this process, with no network and no clock: for agents, experiments and quick tests."""

import os
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple, NoReturn, Self

from truetick.compiled import twinned
from truetick.errors import GameCrash, GameError, TruetickError
from truetick.loading.rules import load_rules
from truetick.names import check_name
from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.recording.rerun import GameSource, rules_for, simulation_at
from truetick.recording.writer import Writer
from truetick.rules.game import Game
from truetick.rules.inputs import Codes, Input, zeroed
from truetick.rules.setup import Setup, check_range
from truetick.simulation.record import SERVER, Load, TickRecord
from truetick.simulation.sending import world_sent_to
from truetick.simulation.simulation import Simulation
from truetick.simulation.stored_values import loads_for, stored_from
from truetick.text import brief
from truetick.timing.clocks import utc_now
from truetick.world.entity import Entity
from truetick.world.keywords import is_server_only
from truetick.world.message import Command, Event
from truetick.world.setting import python_number
from truetick.world.world import World

TICKS_AT_ONCE_MAX = 2**40
_CLOSED = "this run is closed, or its game raised"


class RefusedCommand(NamedTuple):
    """A command to which the game said no, by raising `Refuse`."""

    player: int
    command: Command
    reason: str


def _not_controls(kind: type[Input], given: object) -> GameError:
    return GameError(f"step takes a dict such as {{player: {kind.__name__}(...)}}, not {brief(given)}.")


class Run:
    """A game that your own code drives: `join` some players, and `step` as fast as you like.

    Joins, leaves and commands wait for the next tick, and go into its record just as on a server.
    """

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
        self._begin(Simulation.start(rules, setup), record)

    def _begin(self, simulation: Simulation, record: str | os.PathLike[str] | None = None) -> None:
        self.refusals: list[RefusedCommand] = []  # Those of the last `step`.
        self._simulation = simulation
        self._closed = False
        self._joins: list[tuple[int, str]] = []
        self._loads: list[Load] = []
        self._leaves: set[int] = set()
        self._commands: list[tuple[int, Command]] = []
        self._held: dict[int, Codes] = {}  # The input of each player who will be there on the next tick.
        self._writer: Writer | None = None
        if record is not None:
            rules = simulation.rules
            header = format.Header(
                rules.identity,
                rules.schema.describe(),
                simulation.setup,
                room="main",
                started=utc_now(),
                snapshots=True,
            )
            self._writer = Writer(record, header, simulation)

    @classmethod
    def from_recording(
        cls, path: str | os.PathLike[str], *, game: GameSource | None = None, tick: int | None = None
    ) -> Self:
        """Go on from the world after that tick of a recording, or else after its last.

        The recorded players are there, and hold the keys that they held.
        """
        run = object.__new__(cls)
        with Reader.open(path) as reader:
            run._begin(simulation_at(reader, rules_for(reader, game, same_fields=False), python_number(tick)))
        run._held = dict(run._simulation.inputs._codes)
        run._let_go()
        return run

    def fork(self) -> Self:
        """Return a run that stands where this one does, and from here goes its own way. It is not recorded.

        What `world.cached` holds cannot be copied. So both runs drop it, and thus stay equal to each other.
        """
        if self._closed:
            raise TruetickError(_CLOSED)
        simulation = self._simulation
        if self._writer is not None and not simulation.cache.is_cold:
            raise TruetickError(
                "a fork drops what world.cached holds, and then this run's recording would not replay. "
                "Fork a run that is not being recorded"
            )
        simulation.cache.drop(simulation.tick)
        fork = object.__new__(type(self))
        fork._begin(simulation.copy())
        fork._joins = self._joins.copy()
        fork._loads = self._loads.copy()
        fork._leaves = self._leaves.copy()
        fork._commands = self._commands.copy()
        fork._held = self._held.copy()
        return fork

    def __deepcopy__(self, memo: object) -> Self:
        return self.fork()

    def __reduce__(self) -> NoReturn:
        raise TruetickError(
            "a run cannot be pickled. Give the other process its seed and settings, "
            "or a recording for Run.from_recording"
        )

    def reset(self, seed: int | None = None, *, record: str | os.PathLike[str] | None = None) -> None:
        """Start a new game with no players, under the same rules and settings. With no seed, that too stays.

        Any recording so far is finished. With `record`, a new file of that name gets the new game.
        """
        setup = self._simulation.setup
        if seed is not None:
            setup = Setup(python_number(seed), setup.tick_rate, setup.snapshot_rate, setup.settings)
        self.close()
        self._begin(Simulation.start(self._simulation.rules, setup), record)

    def visible_to(self, player: int) -> World:
        """Return a read-only copy of the world, with only what that player may see. Nothing is rounded."""
        if player not in self._simulation.state.players:
            advice = "call step() first" if player in self._held else "join() gives one"
            raise TruetickError(f"there is no player {brief(player)} in the world: {advice}")
        return world_sent_to(self._simulation, int(player))

    @property
    def world(self) -> World:
        """The whole world, hidden fields included. A run that is changed through it will not verify."""
        return self._simulation.world

    @property
    def ended(self) -> bool:
        """Whether the game has called `world.end()`."""
        return self._simulation.state.ended

    def join(
        self, name: str = "", *, saved: Mapping[type[Entity], Mapping[str, object]] | None = None
    ) -> int:
        """Add a player on the next tick, and return their id.

        `saved` is the progress that they come with: `{Progress: {"xp": 5}}`. The rest has its defaults.
        """
        simulation = self._simulation
        if not simulation.state.open:
            raise TruetickError("the game is closed to newcomers")
        if len(self._held) >= simulation.rules.game.max_players:
            raise TruetickError(f"the game is full, at {len(self._held)}")
        player = simulation.next_player + len(self._joins)
        name = check_name(name) or f"player {player}"
        if saved is not None:
            settings = simulation.setup.settings
            stored = stored_from(simulation.schema, settings, saved)
            self._loads += loads_for(simulation.schema, settings, player, stored)
        self._joins.append((player, name))
        self._held[player] = simulation.schema.input._neutral
        return player

    def leave(self, player: int) -> None:
        """Remove a player on the next tick."""
        player = self._checked_player(player)
        is_joining = player not in self._simulation.state.players
        if is_joining or any(sender == player for sender, _ in self._commands):
            raise TruetickError(f"player {player} has a join or a command waiting: call step() first")
        del self._held[player]
        self._leaves.add(player)

    def send(self, player: int, command: Command) -> None:
        """Have a player send a command, which runs on the next tick.

        A command that is declared with `sent_by="server"` comes from player 0.
        """
        if type(command) not in self._simulation.schema.commands:
            raise GameError(f"{brief(command)} is not among the game's `commands`.")
        name = type(command).__name__
        if not is_server_only(type(command)):
            self._commands.append((self._checked_player(player), command))
        elif player == SERVER:
            self._commands.append((SERVER, command))
        else:
            raise GameError(
                f"{name} has sent_by='server', so no player can send it: use send(0, {name}(...))."
            )

    def step(self, controls: Mapping[int, Input] | None = None, *, ticks: int = 1) -> list[Event]:
        """Run that many ticks, or until the game ends, and return their events, the server's among them.

        A player's controls hold until they are given others, but a Press counts once.
        """
        state = self._simulation.state
        if ticks != 1 or type(ticks) is not int:
            ticks = python_number(ticks)
            check_range("ticks", ticks, 0, TICKS_AT_ONCE_MAX)
        if state.ended:
            raise TruetickError("the game has ended")
        if self._closed:
            raise TruetickError(_CLOSED)
        if controls is not None:
            self._held |= self._codes(controls)
        self.refusals = []
        events: list[Event] = []
        for _ in range(ticks):
            self._tick()
            if state.emitted:
                events += self._simulation.events()
            if state.ended:
                break
        return events

    def _checked_player(self, player: int) -> int:
        """The id as a plain int, which msgpack can record. An agent may well pass a numpy integer."""
        if player not in self._held:
            raise TruetickError(f"there is no player {brief(player)}: join() gives one")
        return int(player)

    @twinned()
    def _codes(self, controls: Mapping[int, Input]) -> dict[int, Codes]:
        kind = self._simulation.schema.input
        if not isinstance(controls, (dict, Mapping)):  # `dict` is named first because it is quicker to test.
            raise _not_controls(kind, controls)
        codes = {}
        for player, one in controls.items():
            if not isinstance(one, kind):
                raise _not_controls(kind, controls)
            codes[self._checked_player(player)] = one._codes()
        return codes

    @twinned(GameCrash=GameCrash)
    def _tick(self) -> None:
        simulation = self._simulation
        commands = self._numbered_commands() if self._commands else {}
        record = self._take_record(commands)
        try:
            if self._writer is None:
                simulation.advance(record)
            else:
                self._writer.advance(record)
        except GameCrash:
            self._closed = True
            raise
        for player, number, reason in simulation.refusals:
            self.refusals.append(RefusedCommand(player, commands[player, number], reason))
        if simulation.state.kicked or simulation.schema.input._presses:
            self._let_go()

    def _let_go(self) -> None:
        """A Press counts once, and whoever was kicked will not be there on the next tick."""
        presses = self._simulation.schema.input._presses
        kicked = self._simulation.state.kicked
        held = self._held.items()
        self._held = {player: zeroed(codes, presses) for player, codes in held if player not in kicked}

    def _numbered_commands(self) -> dict[tuple[int, int], Command]:
        """The waiting commands by player and number, in order of player, as a server would run them."""
        last_numbers = dict(self._simulation.command_numbers)
        commands = {}
        for player, command in sorted(self._commands, key=itemgetter(0)):
            number = last_numbers.get(player, 0) + 1
            last_numbers[player] = number
            commands[player, number] = command
        return commands

    def _take_record(self, commands: Mapping[tuple[int, int], Command]) -> TickRecord:
        """The next tick's record, with all that has been waiting for it."""
        simulation = self._simulation
        applied = simulation.inputs._codes
        changed_inputs = []
        for player, codes in self._held.items():
            if codes != applied.get(player):
                changed_inputs.append((player, codes))
        if not (commands or self._joins or self._leaves or simulation.state.kicked):
            return TickRecord(simulation.state.tick + 1, (), (), tuple(changed_inputs))

        plain_commands = []
        for (player, number), command in commands.items():
            command_type = simulation.schema.commands.index(type(command))
            plain_commands.append((player, number, command_type, command._to_plain()))
        record = TickRecord(
            simulation.tick + 1,
            leaves=tuple(sorted({*self._leaves, *simulation.state.kicked})),
            joins=tuple(self._joins),
            inputs=tuple(changed_inputs),
            commands=tuple(plain_commands),
            loads=tuple(self._loads),
        )
        self._joins = []
        self._loads = []
        self._leaves = set()
        self._commands = []
        return record

    def close(self) -> None:
        """Finish the recording."""
        if self._writer and not self._closed:
            self._writer.finish("ended" if self.ended else format.SHUTDOWN)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
