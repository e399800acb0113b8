"""Follows the keyboard, mouse and gamepads through pygame's events."""

import math
from contextlib import suppress

import pygame
from pygame._sdl2 import controller

from truetick.prediction.frame import AXES, MOUSE_BUTTONS, PAD_BUTTONS
from truetick_client.app.device_state import DeviceState

DEAD_ZONE = 0.15  # A stick never rests at exactly zero, so this share of its travel is ignored.
_SDL_AXIS_MAX = 32767


class Devices:
    """The state of the input devices. The window calls `pump` once a frame.

    It follows events, rather than asking pygame which keys are down, so that it never misses a tap that is
    shorter than a frame.
    """

    def __init__(self) -> None:
        self.events: list[pygame.Event] = []  # Those that the last `pump` took.
        self.pressed: set[int | str] = set()  # The keys that went down in those events.
        self._held: set[int | str] = set()
        self._axes: dict[str, float] = {}
        self._pads: list[controller.Controller] = []  # A pad sends events only while something refers to it.
        with suppress(pygame.error):
            controller.init()

    def close(self) -> None:
        self._pads.clear()
        controller.quit()

    def state(self) -> DeviceState:
        """Return the devices as of the last `pump`. Later ones do not change the result."""
        return DeviceState(
            held=frozenset(self._held),
            pressed=self.pressed,
            axes=dict(self._axes),
            mouse=pygame.mouse.get_pos(),
            events=self.events,
        )

    def pump(self) -> None:
        """Take the events that are waiting. It never blocks."""
        self.events = pygame.event.get()
        self.pressed = set()
        for event in self.events:
            if event.type in (pygame.KEYDOWN, pygame.KEYUP):
                self._set_key(event.key, down=event.type == pygame.KEYDOWN)
            elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
                if 1 <= event.button <= len(MOUSE_BUTTONS):
                    self._set_key(MOUSE_BUTTONS[event.button - 1], down=event.type == pygame.MOUSEBUTTONDOWN)
            elif event.type in (pygame.CONTROLLERBUTTONDOWN, pygame.CONTROLLERBUTTONUP):
                if event.button < len(PAD_BUTTONS):
                    self._set_key(PAD_BUTTONS[event.button], down=event.type == pygame.CONTROLLERBUTTONDOWN)
            elif event.type == pygame.CONTROLLERAXISMOTION:
                if event.axis < len(AXES):
                    self._axes[AXES[event.axis]] = _axis_value(event.value)
            elif event.type == pygame.CONTROLLERDEVICEADDED:
                with suppress(pygame.error, IndexError):  # The pad may have been pulled out again.
                    self._pads.append(controller.Controller(event.device_index))
            elif event.type == pygame.CONTROLLERDEVICEREMOVED:
                self._pads = [pad for pad in self._pads if pad.attached()]
                self._held.difference_update(PAD_BUTTONS)
                self._axes.clear()
            elif event.type == pygame.WINDOWFOCUSLOST:
                # Another window will get the events for keys that are let go, so let go of them all now.
                self._held.clear()
                self._axes.clear()

    def _set_key(self, key: int | str, *, down: bool) -> None:
        if not down:
            self._held.discard(key)
        elif key not in self._held:  # A key's auto-repeat is not a new press.
            self._held.add(key)
            self.pressed.add(key)


def _axis_value(sdl_value: int) -> float:
    """Return a value from −1 to 1. It is 0 in the dead zone, and rises smoothly from the edge of that."""
    travel = min(1.0, abs(sdl_value) / _SDL_AXIS_MAX)
    if travel <= DEAD_ZONE:
        return 0.0
    return math.copysign((travel - DEAD_ZONE) / (1 - DEAD_ZONE), sdl_value)
