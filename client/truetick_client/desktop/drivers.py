"""Starts SDL's video and sound drivers, on machines that may have no screen or no sound card."""

import os
import sys
from contextlib import suppress

import pygame

_INVISIBLE_DRIVERS = ("dummy", "offscreen")
_DRIVER_VARIABLES = ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER")
_LINUX_SOUND_PATHS = ("/dev/snd", os.path.expandvars("$XDG_RUNTIME_DIR/pulse"))


def has_display() -> bool:
    """Return whether a window can be opened.

    With no display, SDL quietly falls back to a driver whose windows nobody can see. That counts only if
    the user asked for such a driver.
    """
    if os.environ.get("SDL_VIDEODRIVER") in _INVISIBLE_DRIVERS:
        return True
    # Without this, SDL on Windows hides an input method's list of choices, for the game to draw.
    os.environ.setdefault("SDL_IME_SHOW_UI", "1")
    if sys.platform == "linux":
        # This stops libwayland from printing a complaint of its own while SDL tries each driver.
        os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    if not driver_is_visible():
        pygame.display.quit()
        return False
    return True


def driver_is_visible() -> bool:
    """Return whether the video driver that has been started shows its windows on a screen."""
    return pygame.display.get_driver() not in _INVISIBLE_DRIVERS


def choose_dummy_drivers() -> None:
    """Make the drivers that start after this draw to no screen, and play to no speakers."""
    for name in _DRIVER_VARIABLES:
        os.environ[name] = "dummy"


def start_mixer() -> None:
    """Start the mixer. With no sound device, sounds load and play all the same, in silence."""
    if _may_have_sound_device():
        with suppress(pygame.error, NotImplementedError):
            _init_mixer()
            return
    os.environ["SDL_AUDIODRIVER"] = "dummy"
    with suppress(pygame.error, NotImplementedError):
        _init_mixer()


def _may_have_sound_device() -> bool:
    """On Linux, look before trying, because ALSA prints a screenful of complaints when there is no card."""
    if sys.platform == "linux":
        return "PULSE_SERVER" in os.environ or any(map(os.path.exists, _LINUX_SOUND_PATHS))
    return True


def _init_mixer() -> None:
    # The format is the same on every machine, so that a view can make sounds from raw samples.
    pygame.mixer.init(frequency=44_100, size=-16, channels=2, allowedchanges=0)


def start_without_window() -> None:
    """Make pygame ready for a view's `start`, with nothing on the screen or in the speakers."""
    before = {name: os.environ.get(name) for name in _DRIVER_VARIABLES}
    choose_dummy_drivers()
    try:
        pygame.font.init()
        start_mixer()
        if not pygame.display.get_init():
            pygame.display.init()
            pygame.display.set_mode((1, 1))  # `Surface.convert` needs a display mode.
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
