"""A view on a client of `truetick.testing`, so that a test can press keys and look at what is drawn."""

from dataclasses import replace
from typing import TYPE_CHECKING

from truetick.prediction.frame import Frame
from truetick.rules.inputs import Input
from truetick_client.app.view import View, for_controls

if TYPE_CHECKING:
    from truetick.testing import RigClient


class RigWindow:
    """It takes over the client's `controls` and `on_frame`, and opens no real window."""

    def __init__(self, client: "RigClient", view: type[View]) -> None:
        import pygame

        from truetick_client.desktop.window import check_size, open_unseen

        open_unseen()
        self.view = view()
        self.screen: pygame.Surface = pygame.Surface(check_size(self.view.size))
        self.held: set[int | str] = set()
        self.mouse: tuple[float, float] = (0, 0)
        self._pressed: set[int | str] = set()
        self._asked = False  # The first frame is drawn before any controls are read.
        self.view.start()
        client.controls, client.on_frame = self._controls, self._draw

    def press(self, key: int | str) -> None:
        """A tap, which the next frame sees."""
        self._pressed.add(key)

    def click(self, place: tuple[float, float], button: str = "mouse_left") -> None:
        self.mouse = place
        self.press(button)

    def _with_keys(self, frame: Frame) -> Frame:
        return replace(frame, mouse=self.mouse, _held=frozenset(self.held), _pressed=frozenset(self._pressed))

    def _controls(self, frame: Frame) -> Input | None:
        self._asked = True
        return self.view.controls(self._with_keys(for_controls(frame)))

    def _draw(self, frame: Frame) -> None:
        self.view.draw(self.screen, self._with_keys(frame))
        if self._asked:
            self._pressed.clear()
