"""A window that the program had open before a game, and that it gets back afterwards."""

import os

import pygame

from truetick_client.desktop.display_mode import (
    SCALING_VARIABLES,
    mode_of,
    pygame_window,
    resize_window,
    set_mode,
)


class OpenWindow:
    """Notes all that a game may change about the window that `pygame.display.set_mode` has opened."""

    def __init__(self, *, keeps_f11: bool = False) -> None:
        """With `keeps_f11`, it comes back in full screen or out of it as the player last had the game."""
        self._keeps_f11 = keeps_f11
        screen = pygame.display.get_surface()
        assert screen is not None
        self.screen = screen
        self.mode = mode_of(screen)
        self.is_fullscreen = pygame.display.is_fullscreen()
        self.size = pygame.display.get_window_size()
        self.position = pygame.display.get_window_position()
        self._picture = screen.copy()
        self._caption = pygame.display.get_caption()
        self._size_min = pygame_window().minimum_size
        self._mouse_is_visible = pygame.mouse.get_visible()
        self._has_grab = pygame.event.get_grab()
        self._cursor = pygame.mouse.get_cursor()
        self._key_repeat = pygame.key.get_repeat()
        self._unset_variables = [name for name in SCALING_VARIABLES if name not in os.environ]

    def put_back(self) -> None:
        """If the game has played in the same mode, the window stays wherever the player has put it."""
        for name in self._unset_variables:
            os.environ.pop(name, None)
        now = mode_of(self.screen)
        wanted = self.mode._replace(flags=now.flags) if self._keeps_f11 else self.mode
        if now != wanted:
            if set_mode(wanted).size != wanted.size:
                set_mode(wanted)  # On X11, a window that leaves full screen first gets its old size back.
            if not wanted.flags & pygame.FULLSCREEN:
                self._put_back_place()
        if self._caption:
            pygame.display.set_caption(*self._caption)
        pygame.mouse.set_visible(self._mouse_is_visible)
        pygame.event.set_grab(self._has_grab)
        if pygame.mouse.get_cursor() != self._cursor:  # Some drivers have no cursors, and refuse any.
            pygame.mouse.set_cursor(self._cursor)
        pygame.key.set_repeat(*self._key_repeat)
        if not self.mode.flags & pygame.OPENGL:
            self.screen.blit(self._picture)
            pygame.display.flip()

    def _put_back_place(self) -> None:
        window = pygame_window()
        window.minimum_size = (max(1, self._size_min[0]), max(1, self._size_min[1]))
        if not self.is_fullscreen:
            resize_window(self.size)
            window.position = self.position
