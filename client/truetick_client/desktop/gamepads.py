"""Follows each gamepad by itself, and gives a view all of them as one."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import pygame
from pygame._sdl2 import controller

from truetick.prediction.buttons import AXES, PAD_BUTTONS

DEAD_ZONE = 0.15  # A stick never rests at exactly zero, so this share of its travel is ignored.
# A worn stick may rest this far beyond the dead zone, so only the pad in use can give so little.
DRIFT_MAX = 0.2
EVENTS = (
    pygame.CONTROLLERBUTTONDOWN,
    pygame.CONTROLLERBUTTONUP,
    pygame.CONTROLLERAXISMOTION,
    pygame.CONTROLLERDEVICEADDED,
    pygame.CONTROLLERDEVICEREMOVED,
)
_SDL_AXIS_MAX = 32767


@dataclass
class _PadState:
    held: set[str] = field(default_factory=set)
    axes: dict[str, float] = field(default_factory=dict)


class Gamepads:
    """Every gamepad that is plugged in. A button is down if it is on any, and the furthest stick counts."""

    def __init__(self) -> None:
        # A pad sends events only while something refers to it.
        self._opened: list[controller.Controller] = []
        self._states: defaultdict[int, _PadState] = defaultdict(_PadState)  # By SDL's instance id.
        self._in_use: int | None = None  # The pad on which the player last did something.
        with suppress(pygame.error):
            controller.init()
            self._open_all()  # An earlier loop, such as a menu's, may have taken their "added" events.

    def close(self) -> None:
        """SDL's gamepads stay on until the window closes, since a menu or the next game may be using them."""
        self._opened.clear()

    @property
    def held(self) -> set[str]:
        return {button for state in self._states.values() for button in state.held}

    @property
    def axes(self) -> dict[str, float]:
        axes: dict[str, float] = {}
        for pad, state in self._states.items():
            for name, value in state.axes.items():
                is_drift = abs(value) <= DRIFT_MAX and self._in_use not in (None, pad)
                if not is_drift and abs(value) > abs(axes.get(name, 0.0)):
                    axes[name] = value
        return axes

    def take(self, event: pygame.Event) -> set[str]:
        """Take one of `EVENTS`, and return the button that it presses, if any."""
        if event.type == pygame.CONTROLLERDEVICEADDED:
            self._open_all()
            return set()
        pad = getattr(event, "instance_id", 0)  # An event that a program has posted may name no pad.
        if event.type == pygame.CONTROLLERDEVICEREMOVED:
            self._forget(pad)
        elif event.type == pygame.CONTROLLERAXISMOTION:
            if event.axis < len(AXES):
                self._move(pad, AXES[event.axis], _axis_value(event.value))
        elif event.button < len(PAD_BUTTONS):
            button = PAD_BUTTONS[event.button]
            held = self._states[pad].held
            if event.type == pygame.CONTROLLERBUTTONUP:
                held.discard(button)
            elif button not in held:
                held.add(button)
                self._in_use = pad
                return {button}
        return set()

    def release_all(self) -> None:
        self._states.clear()

    def _move(self, pad: int, axis: str, value: float) -> None:
        self._states[pad].axes[axis] = value
        if abs(value) > DRIFT_MAX:
            self._in_use = pad

    def _forget(self, pad: int) -> None:
        self._opened = [opened for opened in self._opened if opened.attached()]
        self._states.pop(pad, None)
        if self._in_use == pad:
            self._in_use = None

    def _open_all(self) -> None:
        opened = []
        for index in range(controller.get_count()):
            with suppress(pygame.error, IndexError):  # It may be no gamepad, or have been pulled out again.
                opened.append(controller.Controller(index))
        self._opened = opened


def _axis_value(sdl_value: int) -> float:
    """Return a value from −1 to 1. It is 0 in the dead zone, and rises smoothly from the edge of that."""
    travel = min(1.0, abs(sdl_value) / _SDL_AXIS_MAX)
    if travel <= DEAD_ZONE:
        return 0.0
    return math.copysign((travel - DEAD_ZONE) / (1 - DEAD_ZONE), sdl_value)
