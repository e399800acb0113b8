"""What a game's author subclasses on the client: a view for people, and a bot to play in their place."""

import importlib.util
import random
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from truetick.errors import GameCrash, GameError
from truetick.loading.modules import import_with_substitute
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
    """Draws your game and reads the player's controls. Subclass it in NAME_view.py, beside the rules.

    The engine opens the window and runs the loop. It calls `start` once, and then `controls` and `draw` for
    each frame. A view only reads the world: to change it, return an input or send a command. Nothing that a
    view does is recorded, so it may keep its own state and use any library, clock or random number.

    Set `size` to the width and height of the surface that you want to draw on. The window scales it to fit.
    """

    size: tuple[int, int] = (800, 600)

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            check_spelling(cls, View, name, ("size", "start", "controls", "draw", "to_screen"))

    def start(self) -> None:
        """Runs once, when the window is open. Load fonts, images and sounds here."""

    def controls(self, frame: Frame) -> Input | None:
        """Return what the player is doing, as an instance of your game's input, or None for nothing.

        `frame` has the keys and the mouse as they are now, and the world as it was last drawn.
        """
        return None

    def to_screen(self, x: float, y: float) -> tuple[float, float]:
        """Return where a point of the world is drawn. Override this if your view has a camera or a scale.

        The F4 overlay and the replay viewer use it to put their marks on your picture.
        """
        return x, y

    def draw(self, screen: "pygame.Surface", frame: Frame) -> None:
        """Draw `frame.world` on `screen`. Every view must have this method."""
        raise GameError(f"{type(self).__name__} needs a method draw(self, screen, frame).")


class Bot:
    """Plays your game for `truetick bots` and `demo`. Subclass it in NAME_bot.py, beside the rules.

    A bot joins as any player does, and sees only what a player would. Each has an instance of its own, so
    it may keep its plans on `self`. `self.random` is a `random.Random`, made from `seed`.
    """

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            check_spelling(cls, Bot, name, ("controls",))

    def __init__(self, seed: int = 0) -> None:
        self.random = random.Random(seed)

    def controls(self, frame: Frame) -> Input | None:
        """Return what the bot does about `frame`, as an instance of your game's input, or None."""
        return None


def for_controls(frame: Frame) -> Frame:
    """The last frame that was drawn, without its events, refusals and changes.

    `draw` has had those, and `controls` must not see them happen a second time.
    """
    return replace(frame, events=(), refusals=(), _previous=frame.world, _renamed={})


def find_companion(rules: Rules | None, suffix: str, base: type[T]) -> type[T] | None:
    """A game's view or bot, if it has one. `suffix` is "view" or "bot", and `base` is its class."""
    if rules is None:
        return None
    if not rules.identity.built_in:
        own = rules.companion(suffix, base)
        if own is not None or rules.identity.name not in BUILT_IN:
            return own
    return _built_in_companion(rules, suffix, base)


def _built_in_companion(rules: Rules, suffix: str, base: type[T]) -> type[T] | None:
    """The view or bot of a built-in game. An edited copy keeps it while its name and fields are the same."""
    game = rules.identity.name
    module_name = f"truetick_client.games.{game}_{suffix}"
    if importlib.util.find_spec(module_name) is None:
        return None
    if rules.identity.built_in:
        return only_subclass(importlib.import_module(module_name), base)
    has_same_fields = rules.schema.describe() == load_rules(game).schema.describe()
    if not has_same_fields or rules.module is None:
        return None
    # The world holds the copy's entity classes, so the view must import those and not the built-in ones.
    module = import_with_substitute(module_name, f"truetick.games.{game}", rules.module)
    return only_subclass(module, base)


def call_game(where: str, frame: Frame | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call into a view or a bot, and blame the game for whatever it raises."""
    try:
        return function(*arguments)
    except Exception as error:
        tick = frame.world.tick if frame else None
        raise GameCrash(explained(error), where, tick) from error
