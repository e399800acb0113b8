"""A view on a client of `truetick.testing`, so that a test can press keys and look at what is drawn."""

from typing import TYPE_CHECKING, Generic, TypeVar

from truetick.prediction.buttons import check_key
from truetick.prediction.frame import Frame
from truetick.rules.inputs import Input
from truetick_client.app.device_state import DeviceState
from truetick_client.app.view import View, for_controls

if TYPE_CHECKING:
    from truetick.testing import RigClient

V = TypeVar("V", bound=View)


class RigWindow(Generic[V]):
    """Stands in for a window and its devices in a test, and opens no real one.

    It takes over the client's `controls` and `on_frame`, so the rig drives it. Whatever the view raises
    reaches the test unchanged. Its keyboard has the US layout, so `pygame.K_w` and "key_w" are one key.
    """

    def __init__(self, client: "RigClient", view: type[V]) -> None:
        # These are imported here because no export of `truetick_client` may import pygame.
        import pygame

        from truetick_client.app.live_view import check_size
        from truetick_client.desktop.drivers import start_without_window

        start_without_window()
        self.view = view()
        self.screen: pygame.Surface = pygame.Surface(check_size(self.view.size))
        self.held: set[int | str] = set()
        self.mouse: tuple[float, float] = (0, 0)
        self._pressed: set[int | str] = set()
        self._events: list[pygame.Event] = []
        self._has_read_controls = False
        self.view.start()
        client.controls = self._controls
        client.on_frame = self._draw

    def press(self, key: int | str) -> None:
        """Tap a key. The next frame sees it."""
        check_key(key)
        self._pressed.add(key)

    def click(self, place: tuple[float, float], button: str = "mouse_left") -> None:
        """Move the mouse there, and tap one of its buttons."""
        self.mouse = place
        self.press(button)

    def type(self, text: str) -> None:
        r"""Type on the keyboard. In `text`, "\n" is Enter, "\b" is Backspace and "\x1b" is Escape."""
        import pygame

        keys = {"\n": pygame.K_RETURN, "\b": pygame.K_BACKSPACE, "\x1b": pygame.K_ESCAPE}
        for character in text:
            if character in keys:
                self.press(keys[character])
                self._events.append(pygame.Event(pygame.KEYDOWN, key=keys[character], mod=0))
            else:
                self._events.append(pygame.Event(pygame.TEXTINPUT, text=character))

    def _devices(self) -> DeviceState:
        from truetick_client.desktop.keyboard import on_us_keyboard

        for key in self.held:
            check_key(key)
        return DeviceState(
            held=on_us_keyboard(self.held),
            pressed=on_us_keyboard(self._pressed),
            mouse=self.mouse,
            events=tuple(self._events),
        )

    def _controls(self, frame: Frame) -> Input | None:
        self._has_read_controls = True
        return self.view.controls(self._devices().attach(for_controls(frame)))

    def _draw(self, frame: Frame) -> None:
        self.view.draw(self.screen, self._devices().attach(frame))
        # The first frame is drawn before any controls are read, so an early tap is kept for the second.
        if self._has_read_controls:
            self._pressed.clear()
            self._events.clear()
