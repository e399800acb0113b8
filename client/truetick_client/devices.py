"""Keyboard, mouse and gamepad, followed through events so that a tap shorter than a frame is not missed."""

from dataclasses import replace

import pygame

from truetick.netcode.frame import Frame

_MOUSE_BUTTONS = {pygame.BUTTON_LEFT: "mouse1", pygame.BUTTON_RIGHT: "mouse2", pygame.BUTTON_MIDDLE: "mouse3"}


class Devices:
    def __init__(self) -> None:
        self.events: list[pygame.Event] = []
        self.held: set[int | str] = set()
        self.pressed: set[int | str] = set()

    def pump(self) -> None:
        """Take the events that are waiting. Never blocks."""
        self.events, self.pressed = pygame.event.get(), set()
        for event in self.events:
            if event.type in (pygame.KEYDOWN, pygame.KEYUP):
                self._set(event.key, event.type == pygame.KEYDOWN)
            elif (
                event.type in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)
                and event.button in _MOUSE_BUTTONS
            ):
                self._set(_MOUSE_BUTTONS[event.button], event.type == pygame.MOUSEBUTTONDOWN)
            elif event.type == pygame.WINDOWFOCUSLOST:
                self.held.clear()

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
        )
