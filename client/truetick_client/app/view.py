"""What a game's author subclasses on the client: a view for people, and a bot to play in their place."""

import importlib.util
import random
import sys
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from truetick import games
from truetick.errors import GameCrash, GameError
from truetick.loading.rules import BUILT_IN, Rules, load_rules, only_subclass
from truetick.prediction.frame import Frame
from truetick.rules.inputs import Input
from truetick.rules.spelling import check_spelling
from truetick.simulation.hooks import explained

if TYPE_CHECKING:
    import pygame

__all__ = ["Bot", "Frame", "View"]

T = TypeVar("T")


class View:
    """Draws a game and reads the player's controls. It goes in NAME_view.py, beside the rules."""

    size: tuple[int, int] = (800, 600)

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            check_spelling(cls, View, name, ("size", "start", "controls", "draw", "to_screen"))

    def start(self) -> None:
        """Runs once, when the window is open. Load fonts and images here."""

    def controls(self, frame: Frame) -> Input | None:
        """This frame's input. `frame` has the new keys, and the world as it was last drawn."""
        return None

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        """Where a point of the world is drawn. A view with a camera or a scale says so here, for F4."""
        return x, y

    def draw(self, screen: "pygame.Surface", frame: Frame) -> None:
        raise GameError(f"{type(self).__name__} needs a method draw(self, screen, frame).")


class Bot:
    """Plays a game for `truetick bots` and `demo`. It goes in NAME_bot.py, beside the rules."""

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            check_spelling(cls, Bot, name, ("controls",))

    def __init__(self, seed: int = 0) -> None:
        self.random = random.Random(seed)

    def controls(self, frame: Frame) -> Input | None:
        """The bot's input, given the world as a player would see it."""
        return None


def for_controls(frame: Frame) -> Frame:
    """The last frame, less what happened in it, which `draw` has had."""
    return replace(frame, events=(), refusals=(), _previous=frame.world)


def find_companion(rules: Rules | None, suffix: str, base: type[T]) -> type[T] | None:
    """A game's view or bot, if it has one."""
    if rules is None:
        return None
    game = rules.identity.name
    if not rules.identity.built_in and ((own := rules.companion(suffix, base)) or game not in BUILT_IN):
        return own
    name = f"truetick_client.games.{game}_{suffix}"
    if not importlib.util.find_spec(name):
        return None
    if rules.identity.built_in:
        return only_subclass(importlib.import_module(name), base)
    same_fields = rules.schema.describe() == load_rules(game).schema.describe()
    return (
        only_subclass(_import_over(name, game, rules.module), base) if same_fields and rules.module else None
    )


def _import_over(name: str, game: str, rules: ModuleType) -> ModuleType:
    """A private copy of a built-in view or bot, in which an edited copy of the rules stands for the game."""
    original = sys.modules[f"truetick.games.{game}"]
    loaded = {key: sys.modules.pop(key) for key in list(sys.modules) if key.startswith(name)}
    try:
        sys.modules[original.__name__] = vars(games)[game] = rules
        return importlib.import_module(name)
    finally:
        sys.modules[original.__name__] = vars(games)[game] = original
        for key in [key for key in sys.modules if key.startswith(name)]:
            del sys.modules[key]
        sys.modules.update(loaded)


def call_game(where: str, frame: Frame | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call into a view or a bot, and blame the game for whatever it raises."""
    try:
        return function(*arguments)
    except Exception as error:
        raise GameCrash(explained(error), where, frame.world.tick if frame else None) from error
