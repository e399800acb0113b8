"""What a game's author subclasses on the client: a view for people, and a bot to play in their place."""

import importlib.util
import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from truetick.errors import GameCrash, GameError
from truetick.netcode.frame import Frame
from truetick.simulation.hooks import explained
from truetick.simulation.inputs import Input
from truetick.simulation.rules import Rules, only_subclass
from truetick.simulation.spelling import check_spelling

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

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def controls(self, frame: Frame) -> Input | None:
        """The bot's input, given the world as a player would see it."""
        return None


def find_companion(rules: Rules | None, suffix: str, base: type[T]) -> type[T] | None:
    """A game's view or bot, if it has one."""
    if rules is None:
        return None
    if not rules.identity.built_in:
        return rules.companion(suffix, base)
    name = f"truetick_client.games.{rules.identity.name}_{suffix}"
    return only_subclass(importlib.import_module(name), base) if importlib.util.find_spec(name) else None


def call_game(where: str, frame: Frame | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call into a view or a bot, and blame the game for whatever it raises."""
    try:
        return function(*arguments)
    except Exception as error:
        raise GameCrash(explained(error), where, frame.world.tick if frame else None) from error
