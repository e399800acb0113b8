"""Reads and changes the mode of the window that `pygame.display.set_mode` opens.

Two ways of doing that corrupt memory in pygame-ce 2.5, so every change goes through this file.
"""

import warnings
from typing import NamedTuple

import pygame
from pygame._sdl2.video import Renderer

# How pygame scales a picture to its window. Without the second, it scales by whole numbers only.
SCALING_VARIABLES = {"SDL_RENDER_SCALE_QUALITY": "linear", "SDL_HINT_RENDER_SCALE_QUALITY": "1"}


class Mode(NamedTuple):
    """The arguments of `pygame.display.set_mode`."""

    size: tuple[int, int]
    flags: int = 0
    has_vsync: bool = False


def mode_of(screen: pygame.Surface) -> Mode:
    """The display's surface never has the flag SCALED, and may have OPENGL falsely."""
    flags = screen.get_flags() & (pygame.RESIZABLE | pygame.NOFRAME)
    if pygame.display.is_fullscreen():  # The surface has this flag too, but with the wrong sign.
        flags |= pygame.FULLSCREEN
    if draws_with_opengl():
        flags |= pygame.OPENGL | pygame.DOUBLEBUF
    elif _is_scaled():
        flags |= pygame.SCALED
    return Mode(screen.size, flags, pygame.display.is_vsync())


def set_mode(mode: Mode) -> pygame.Surface:
    """Open the window, or change it. pygame has one Surface object for it, so an earlier one stays good.

    If a scaled window changes its size in a call that has the flag RESIZABLE, pygame frees its surface twice.
    So the window is made resizable only afterwards.
    """
    size, flags, has_vsync = mode
    with warnings.catch_warnings():
        # pygame warns of such things as "no fast renderer", which the pacer finds out for itself.
        warnings.simplefilter("ignore")
        screen = pygame.display.set_mode(size, flags & ~pygame.RESIZABLE, vsync=has_vsync)
        if flags & pygame.RESIZABLE and flags & pygame.SCALED:
            pygame_window().resizable = True
        elif flags & pygame.RESIZABLE:  # Only this call makes the surface follow the window's size.
            screen = pygame.display.set_mode(size, flags, vsync=has_vsync)
    return screen


def resize_window(size: tuple[int, int]) -> None:
    """Do as a player would by dragging its corner, and so do nothing to a window that has a fixed size.

    pygame does not expect such a window to change. The next `get_surface` would free the pixels of the
    display's Surface, which the program goes on using.
    """
    window = pygame_window()
    if (window.resizable or _is_scaled()) and window.size != size:
        window.size = size


def _is_scaled() -> bool:
    try:
        return tuple(Renderer.from_window(pygame_window()).logical_size) != (0, 0)
    except RuntimeError:  # The window has no renderer.
        return False


def draws_with_opengl() -> bool:
    """Whether the program draws with OpenGL itself. pygame shows that only by refusing this call."""
    try:
        pygame.display.update([])
    except pygame.error:
        return True
    return False


def pygame_window() -> pygame.Window:
    with warnings.catch_warnings():
        # This call is deprecated, but nothing else can size a window that `set_mode` opened. A
        # `pygame.Window` of our own would not do, since views and menus use `pygame.display`.
        # pyproject.toml keeps to pygame-ce 2 for that reason.
        warnings.simplefilter("ignore")
        return pygame.Window.from_display_module()
