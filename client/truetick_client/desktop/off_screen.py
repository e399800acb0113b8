"""A game's view that draws into an array, for an environment's `render`."""

import pygame

from truetick.loading.rules import Rules
from truetick.prediction.frame import Frame
from truetick.world.fields import Column
from truetick_client.app.live_view import check_size, make_view
from truetick_client.app.view import call_game
from truetick_client.desktop.drivers import start_without_window


class OffScreenView:
    """The game's own view, or else the generic one. It opens no window."""

    def __init__(self, rules: Rules) -> None:
        start_without_window()
        self._view = make_view(rules, rules.schema, rules.identity.name)
        self._screen = pygame.Surface(check_size(self._view.size))
        call_game("the view's start", None, self._view.start)

    def picture_of(self, frame: Frame) -> Column:
        """Return rows of pixels, each with its red, green and blue."""
        call_game("the view's draw", frame, self._view.draw, self._screen, frame)
        return pygame.surfarray.array3d(self._screen).swapaxes(0, 1).copy()
