"""Lets the game's own bot play, since it gets to where random players never do, such as past a lobby.

There is no network. A bot's frame shows the world of the last tick, with only what its player may see, and
what the bot does goes into the record of the next.
"""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from truetick.errors import GameCrash, GameError, TruetickError
from truetick.loading.rules import BUILT_IN, Rules
from truetick.prediction.frame import Frame, Refused, Settings, events_in, frame_dt
from truetick.rules.inputs import zeroed
from truetick.simulation.hooks import GAME_FAILURES, explained
from truetick.simulation.record import TickRecord
from truetick.simulation.sending import events_sent_to, sent_settings, world_sent_to
from truetick.simulation.simulation import Simulation
from truetick.text import brief
from truetick.world.keywords import is_server_only
from truetick.world.message import Command, Event
from truetick.world.world import World

_FRAME_SECONDS = 0.05  # As for `truetick bots`.
_COMMANDS_PER_FRAME_MAX = 8  # Over: the rest are dropped.
_SEEDS_PER_CHECK = 100_003  # So that no bot has the seed of a bot in a check with another seed.

BotClass = Callable[[int], Any]  # A subclass of `truetick_client.Bot`. It is given a seed.


class BotFailure(Exception):
    """The bot could not be loaded, or it raised. That is no fault of the rules."""

    def __init__(self, crash: GameCrash) -> None:
        self.crash = crash


def find_bot(rules: Rules) -> BotClass | None:
    """The bot that `truetick bots` would use, if the game has one. Raises BotFailure."""
    # A bot is a class of the client's package, and imports it. The core does not depend on that package, so
    # it is loaded by name, and only in the process that is about to load the bot.
    view = importlib.import_module("truetick_client.app.view")
    try:
        bot_class: BotClass | None = view.find_companion(rules, "bot", view.Bot)
    except GameCrash as crash:
        raise BotFailure(crash) from crash
    except (TruetickError, SystemExit) as error:
        raise BotFailure(GameCrash(error, "the bot's file")) from error
    return bot_class


def may_have_a_bot(rules: Rules) -> bool:
    """Whether `find_bot` is worth a process. This imports nothing."""
    return rules.companion_path("bot").is_file() or rules.identity.name in BUILT_IN


class _Seat:
    """One bot, and what has happened to it since its last frame."""

    def __init__(self, bot: Any) -> None:
        self.bot = bot
        self.events: list[Event] = []
        self.refusals: list[Refused] = []
        self.commands: dict[int, Command] = {}  # Those of its last frame, by number.
        self.world: World | None = None  # That of its last frame.


class BotPlayers:
    """Makes each tick record from what the bots do. They join one after another, and stay.

    It looks at the simulation and never changes it.
    """

    def __init__(self, simulation: Simulation, bot_class: BotClass, count: int, seed: int) -> None:
        self._simulation = simulation
        self._bot_class = bot_class
        self._count = min(count, simulation.rules.game.max_players)
        self._seed = seed
        self._seats: dict[int, _Seat] = {}  # By player.
        self._frame_ticks = max(1, simulation.setup.ticks(_FRAME_SECONDS))
        self._settings = Settings(sent_settings(simulation.rules.game, simulation.setup))

    def next_record(self) -> TickRecord:
        """The record of the next tick. Raises BotFailure if a bot raises, and GameCrash if `visible` does."""
        simulation = self._simulation
        state = simulation.state
        input_type = simulation.schema.input
        inputs = []
        commands = []
        for player, seat in list(self._seats.items()):
            if player not in state.players or player in state.kicked:
                del self._seats[player]
                continue
            self._hear_last_tick(player, seat)
            held = simulation.inputs._codes[player]
            codes = zeroed(held, input_type._presses)  # A press lasts for one tick.
            if state.tick % self._frame_ticks == 0:
                codes = self._think(player, seat)._codes()
                for number, command in seat.commands.items():
                    command_type = simulation.schema.commands.index(type(command))
                    commands.append((player, number, command_type, command._to_plain()))
            if codes != held:
                inputs.append((player, codes))
        return TickRecord(state.tick + 1, joins=self._joins(), inputs=tuple(inputs), commands=tuple(commands))

    def _joins(self) -> tuple[tuple[int, str], ...]:
        simulation = self._simulation
        if len(self._seats) >= self._count or not simulation.state.open:
            return ()
        player = simulation.next_player
        bot = self._call_bot(self._bot_class, self._seed * _SEEDS_PER_CHECK + player)
        self._seats[player] = _Seat(bot)
        return ((player, f"bot {player}"),)

    def _hear_last_tick(self, player: int, seat: _Seat) -> None:
        simulation = self._simulation
        for refusal in simulation.refusals:
            if refusal.player == player:
                seat.refusals.append(Refused(seat.commands[refusal.number], refusal.reason))
        seat.events += events_sent_to(simulation, player)

    def _think(self, player: int, seat: _Seat) -> Any:
        """Show the bot a frame. Return its input, and leave its commands in the seat."""
        simulation = self._simulation
        world = world_sent_to(simulation, player)
        frame = Frame(
            world=world,
            player=player,
            settings=self._settings,
            dt=frame_dt(self._frame_ticks * simulation.state.dt),
            time=simulation.tick * simulation.state.dt,
            events=events_in(world, seat.events, {}),
            refusals=seat.refusals,
            _rules=simulation.rules,
            _schema=simulation.schema,
            _previous=seat.world,
            _send=partial(self._send, player, seat),
        )
        seat.world = world
        seat.events = []
        seat.refusals = []
        seat.commands = {}
        return self._call_bot(self._controls_of, seat.bot, frame)

    def _controls_of(self, bot: Any, frame: Frame) -> Any:
        input_type = self._simulation.schema.input
        controls = bot.controls(frame)
        if controls is None:
            return input_type()
        if not isinstance(controls, input_type):
            raise GameError(f"Controls must be an instance of {input_type.__name__}, not {brief(controls)}.")
        return controls

    def _send(self, player: int, seat: _Seat, command: Command) -> None:
        simulation = self._simulation
        if type(command) not in simulation.schema.commands or is_server_only(type(command)):
            raise GameError(f"{brief(command)} is not among the commands that a player can send.")
        if len(seat.commands) < _COMMANDS_PER_FRAME_MAX:
            number = simulation.command_numbers.get(player, 0) + len(seat.commands) + 1
            seat.commands[number] = command

    def _call_bot(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except GAME_FAILURES as error:
            raise BotFailure(GameCrash(explained(error), "the bot", self._simulation.tick)) from error
