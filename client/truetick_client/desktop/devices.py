"""Follows the keyboard, mouse and gamepads through pygame's events."""

import pygame

from truetick.prediction.buttons import MOUSE_BUTTONS
from truetick_client.app.device_state import DeviceState
from truetick_client.desktop import gamepads
from truetick_client.desktop.keyboard import Keyboard, layout_labels


class Devices:
    """The state of the input devices. The window calls `pump` once a frame.

    It follows events, rather than asking pygame which keys are down, so that it never misses a tap that is
    shorter than a frame.
    """

    def __init__(self) -> None:
        self.events: list[pygame.Event] = []  # Those that the last `pump` took.
        self.pressed: set[int | str] = set()  # The keys that went down in those events.
        self._keyboard = Keyboard()
        self._key_labels = layout_labels()
        self._mouse_held: set[str] = set()
        self._gamepads = gamepads.Gamepads()
        # A view or a TextBox may switch typing off, but each view, and a menu after it, finds it on.
        pygame.key.start_text_input()

    def close(self) -> None:
        self._gamepads.close()
        pygame.key.start_text_input()

    def state(self) -> DeviceState:
        """Return the devices as of the last `pump`. Later ones do not change the result."""
        return DeviceState(
            held=frozenset(self._keyboard.held | self._mouse_held | self._gamepads.held),
            pressed=self.pressed,
            axes=self._gamepads.axes,
            mouse=pygame.mouse.get_pos(),
            events=self.events,
            key_labels=self._key_labels,
        )

    def pump(self) -> None:
        """Take the events that are waiting. It never blocks."""
        self.events = pygame.event.get()
        self.pressed = set()
        for event in self.events:
            if event.type == pygame.KEYDOWN:
                self.pressed |= self._keyboard.press(event)
            elif event.type == pygame.KEYUP:
                self._keyboard.release(event)
            elif event.type == pygame.KEYMAPCHANGED:
                self._key_labels = layout_labels()
            elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
                self._take_mouse_button(event)
            elif event.type in gamepads.EVENTS:
                self.pressed |= self._gamepads.take(event)
            elif event.type == pygame.WINDOWFOCUSLOST:
                # Another window will get the events for keys that are let go, so let go of them all now.
                self._keyboard.release_all()
                self._mouse_held.clear()
                self._gamepads.release_all()

    def _take_mouse_button(self, event: pygame.Event) -> None:
        if not 1 <= event.button <= len(MOUSE_BUTTONS):
            return
        button = MOUSE_BUTTONS[event.button - 1]
        if event.type == pygame.MOUSEBUTTONUP:
            self._mouse_held.discard(button)
        elif button not in self._mouse_held:
            self._mouse_held.add(button)
            self.pressed.add(button)
