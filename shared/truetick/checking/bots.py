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
from truetick.prediction.exact_frames import LocalFrames
from truetick.prediction.frame import Frame, Refused
from truetick.protocol.client.fitting import checked_controls
from truetick.rules.inputs import zeroed
from truetick.simulation.hooks import GAME_FAILURES, explained
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import brief
from truetick.world.keywords import is_server_only
from truetick.world.message import Command

_FRAME_SECONDS = 0.05  # As for `truetick bots`.
_COMMANDS_PER_FRAME_MAX = 8  # Over: the rest are dropped.
_SEEDS_PER_CHECK = 100_003  # So that no bot has the seed of a bot in a check with another seed.

BotClass = Callable[[int], Any]  # A subclass of `truetick_client.Bot`. It is given a seed.


class BotFailure(Exception):
    """The bot could not be loaded, or it raised. That is no fault of the rules."""

    def __init__(self, crash: GameCrash) -> None:
        self.crash = crash


def from_client_package(module: str, name: str) -> Callable[..., Any]:
    """Views and bots are classes of the client's package, and import it.

    The core does not depend on that package, so it is loaded by name, and only for a game that has one.
    """
    found: Callable[..., Any] = getattr(importlib.import_module(f"truetick_client.{module}"), name)
    return found


def bot_class_of(rules: Rules) -> BotClass | None:
    """The bot that `truetick bots` would use, if the game has one."""
    find_companion = from_client_package("app.view", "find_companion")
    bot_class: BotClass | None = find_companion(rules, "bot", from_client_package("app.view", "Bot"))
    return bot_class


def find_bot(rules: Rules) -> BotClass | None:
    """`bot_class_of`, which raises BotFailure for all that goes wrong."""
    try:
        return bot_class_of(rules)
    except GameCrash as crash:
        raise BotFailure(crash) from crash
    except (TruetickError, SystemExit) as error:
        raise BotFailure(GameCrash(error, "the bot's file")) from error


def may_have_a_bot(rules: Rules) -> bool:
    """Whether `find_bot` is worth a process. This imports nothing."""
    return rules.companion_path("bot").is_file() or rules.identity.name in BUILT_IN


class _Seat:
    """One bot, its frames, and the commands that it sent on the last of them, by number."""

    def __init__(self, bot: Any, frames: LocalFrames) -> None:
        self.bot = bot
        self.frames = frames
        self.commands: dict[int, Command] = {}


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
                codes = self._think(seat)._codes()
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
        self._seats[player] = _Seat(bot, LocalFrames(simulation, player, partial(self._send, player)))
        return ((player, f"bot {player}"),)

    def _hear_last_tick(self, player: int, seat: _Seat) -> None:
        refusals = [one for one in self._simulation.refusals if one.player == player]
        seat.frames.listen([Refused(seat.commands[one.number], one.reason) for one in refusals])

    def _think(self, seat: _Seat) -> Any:
        """Show the bot a frame. Return its input, and leave its commands in the seat."""
        frame = seat.frames.next_frame()
        seat.commands = {}
        return self._call_bot(self._controls_of, seat.bot, frame)

    def _controls_of(self, bot: Any, frame: Frame) -> Any:
        return checked_controls(bot.controls(frame), self._simulation.schema.input)

    def _send(self, player: int, command: Command) -> None:
        simulation = self._simulation
        seat = self._seats[player]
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
