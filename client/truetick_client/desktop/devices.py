"""Keyboard, mouse and gamepad, followed through events so that a tap shorter than a frame is not missed."""

import math
from contextlib import suppress
from dataclasses import replace

import pygame
from pygame._sdl2 import controller

from truetick.prediction.frame import AXES, MOUSE_BUTTONS, PAD_BUTTONS, Frame

DEAD_ZONE = 0.15  # A stick never rests at exactly zero.


class Devices:
    def __init__(self) -> None:
        self.events: list[pygame.Event] = []
        self.held: set[int | str] = set()
        self.pressed: set[int | str] = set()
        self.axes: dict[str, float] = {}
        self._pads: list[controller.Controller] = []  # A pad sends events only while something refers to it.
        with suppress(pygame.error):
            controller.init()

    def close(self) -> None:
        self._pads.clear()
        controller.quit()

    def pump(self) -> None:
        """Take the events that are waiting. Never blocks."""
        self.events, self.pressed = pygame.event.get(), set()
        for event in self.events:
            if event.type in (pygame.KEYDOWN, pygame.KEYUP):
                self._set(event.key, event.type == pygame.KEYDOWN)
            elif event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
                if 0 < event.button <= len(MOUSE_BUTTONS):
                    self._set(MOUSE_BUTTONS[event.button - 1], event.type == pygame.MOUSEBUTTONDOWN)
            elif event.type in (pygame.CONTROLLERBUTTONDOWN, pygame.CONTROLLERBUTTONUP):
                if event.button < len(PAD_BUTTONS):
                    self._set(PAD_BUTTONS[event.button], event.type == pygame.CONTROLLERBUTTONDOWN)
            elif event.type == pygame.CONTROLLERAXISMOTION and event.axis < len(AXES):
                live = (min(1.0, abs(event.value) / 32767) - DEAD_ZONE) / (1 - DEAD_ZONE)
                self.axes[AXES[event.axis]] = math.copysign(live, event.value) if live > 0 else 0.0
            elif event.type == pygame.CONTROLLERDEVICEADDED:
                with suppress(pygame.error, IndexError):  # It may have gone again.
                    self._pads.append(controller.Controller(event.device_index))
            elif event.type == pygame.CONTROLLERDEVICEREMOVED:
                self._pads = [pad for pad in self._pads if pad.attached()]
                self.held.difference_update(PAD_BUTTONS)
                self.axes.clear()
            elif event.type == pygame.WINDOWFOCUSLOST:
                self.held.clear()
                self.axes.clear()

    def _set(self, key: int | str, down: bool) -> None:
        if not down:
            self.held.discard(key)
        elif key not in self.held:
            self.held.add(key)
            self.pressed.add(key)

    def attach(self, frame: Frame) -> Frame:
        return replace(
            frame,
            mouse=pygame.mouse.get_pos(),
            pygame_events=self.events,
            _held=frozenset(self.held),
            _pressed=self.pressed,
            _axes=dict(self.axes),
        )
