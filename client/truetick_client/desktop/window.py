"""The window and its frame loop: take events, find the time, let the caller draw, present, and wait."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pygame
from pygame._sdl2 import controller

from truetick.errors import TruetickError
from truetick.timing.clocks import Clock
from truetick.timing.pacing import MODES, Pacer
from truetick.timing.waiting import SpinMargin, sleep_until
from truetick_client.app.live_view import check_size
from truetick_client.desktop.devices import Devices
from truetick_client.desktop.display_mode import (
    SCALING_VARIABLES,
    Mode,
    pygame_window,
    resize_window,
    set_mode,
)
from truetick_client.desktop.drivers import choose_dummy_drivers, driver_is_visible, has_display, start_mixer
from truetick_client.desktop.open_window import OpenWindow

log = logging.getLogger("truetick")

_THREAD_SWITCH_SECONDS = 0.0002  # The longest that the network thread can keep a frame waiting.
_WINDOW_SIZE_MIN = (160, 90)
_TITLE_BAR_HEIGHT = 40
SHARE_OF_DESKTOP_MAX = 0.85  # That leaves room for the window's title bar, and for a task bar.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tga")
_CAME_INTO_SIGHT = (pygame.WINDOWSHOWN, pygame.WINDOWRESTORED, pygame.WINDOWEXPOSED)


@dataclass(frozen=True, kw_only=True)
class Display:
    """The command line's options for how to show a game. Each field is the flag of that name."""

    pacing: str = "vsync"
    fps: float | None = None
    headless: bool = False
    seconds: float | None = None
    screenshot: Path | None = None
    fullscreen: bool = False
    overlay: bool = False
    clock: str | None = None

    def or_headless(self, consequence: str) -> Self:
        """Return these options, checked. With no display, make them headless and log the consequence."""
        display = self
        if not self.headless and not has_display():
            log.info("there is no display, %s", consequence)
            display = replace(self, headless=True)
        display.check()
        return display

    def check(self) -> None:
        """Raise now for what would otherwise fail after connecting, or after playing."""
        if self.screenshot is not None:
            if self.screenshot.suffix.lower() not in _PICTURE_SUFFIXES:
                raise TruetickError(f"--screenshot takes a file that ends in {', '.join(_PICTURE_SUFFIXES)}")
            if not os.path.isdir(self.screenshot.parent):
                raise TruetickError(f"cannot save {self.screenshot}: there is no such folder")
        if not self.headless and not has_display():
            raise TruetickError("there is no display to open a window on. Use --headless to run without one")


class Window:
    """A pygame window that paces its frames. A command opens one in a `with` block, and loops over `frames`.

    It knows nothing of games. `screen` has the size that was asked for, and is scaled to fit the real
    window. F2, F11 and `resize` replace `screen` and `pacer`, so read them afresh on each frame.
    """

    screen: pygame.Surface
    pacer: Pacer

    def __init__(
        self,
        size: tuple[int, int],
        title: str,
        display: Display,
        clock: Clock,
        lent: OpenWindow | None = None,
    ) -> None:
        """A window that is `lent` keeps its own title and place, and is given back afterwards."""
        self.was_closed = False  # By the player.
        self.began_ns = 0  # When this frame really began. The time that `frames` yields is smoothed.
        self._size = check_size(size)
        self._display = display
        self._clock = clock
        self._pacing = display.pacing
        self._fullscreen = display.fullscreen
        self._resized = False
        self._lent = lent
        self._program_uses_pygame = pygame.get_init() or pygame.font.get_init()
        self._program_uses_gamepads = controller.get_init()
        self._switch_seconds_before = sys.getswitchinterval()

        if display.headless:
            choose_dummy_drivers()
        for name, value in SCALING_VARIABLES.items():
            os.environ.setdefault(name, value)
        pygame.display.init()
        pygame.font.init()
        start_mixer()
        self._had_music = bool(pygame.mixer.get_init() and pygame.mixer.music.get_busy())
        if lent is None:
            pygame.display.set_caption(title)
        self.devices = Devices()
        if lent is not None and lent.mode == self._wanted_mode():  # As a title screen's is.
            self.screen = lent.screen
            self._start_pacing()
        else:
            self._open()
            if lent is not None and not self._fullscreen:
                self._keep_place_of(lent)

    def frames(self) -> Iterator[int]:
        """Yield the time of each frame, to be drawn on `screen`, until the window closes or time is up."""
        clock = self._clock
        seconds = self._display.seconds
        gc.freeze()  # A full collection would otherwise walk every module, and cost a frame or two.
        sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
        self._fullscreen = pygame.display.is_fullscreen()  # A game that had this window may have changed it.
        start_ns = clock.now_ns()
        now_ns = start_ns
        while seconds is None or now_ns - start_ns < seconds * 1e9:
            self.devices.pump()
            for event in self.devices.events:
                if event.type == pygame.QUIT:
                    self.was_closed = True
                    return
                if event.type in _CAME_INTO_SIGHT:
                    self.pacer.retry_vsync()  # Some drivers turn vsync off while a window is hidden.
            if pygame.K_F2 in self.devices.pressed:
                self._use_next_pacing()
            if pygame.K_F11 in self.devices.pressed:
                self._fullscreen = not self._fullscreen
                self._open()
            if self._resized:
                self._open()

            self.began_ns = now_ns
            yield self.pacer.begin(now_ns)

            drawn_ns = clock.now_ns()
            pygame.display.flip()
            presented_ns = clock.now_ns()
            next_ns = self.pacer.presented(presented_ns, presented_ns - drawn_ns)
            now_ns = sleep_until(clock, next_ns, self._spin_margin)

    def resize(self, size: tuple[int, int]) -> None:
        """Give `screen` this size from the next frame on."""
        if tuple(size) != tuple(self._size):
            self._size = check_size(size)
            self._resized = True

    def _open(self) -> None:
        """Open the window, or open it again after a change of size, pacing or full screen."""
        self._resized = False
        mode = self._wanted_mode()
        try:
            self.screen = set_mode(mode)
        except pygame.error:
            self.screen = self._open_plain()
        else:
            if mode.flags & pygame.RESIZABLE:
                _fit_on_desktop(pygame_window())
        self._start_pacing()

    def _wanted_mode(self) -> Mode:
        if not driver_is_visible():
            return Mode(self._size)
        flags = pygame.SCALED | (pygame.FULLSCREEN if self._fullscreen else pygame.RESIZABLE)
        return Mode(self._size, flags, has_vsync=self._pacing in ("vsync", "vrr"))

    def _open_plain(self) -> pygame.Surface:
        """Open a window without scaling or vsync, for a driver that refuses those."""
        try:
            return set_mode(Mode(self._size))
        except pygame.error as error:
            raise TruetickError(f"cannot open a window: {error}") from error

    def _start_pacing(self) -> None:
        pacing = self._pacing
        if pacing == "vsync" and not driver_is_visible():
            pacing = "capped"
        refresh_hz = pygame.display.get_current_refresh_rate()
        self.pacer = Pacer(pacing, fps=self._display.fps, refresh_hz=refresh_hz)
        self._spin_margin = SpinMargin(1e9 / self.pacer.cap_hz, self._clock)

    def _use_next_pacing(self) -> None:
        """Go on to the next pacing mode. That opens the window again, so its size and place are put back."""
        size = pygame.display.get_window_size()
        position = pygame.display.get_window_position()
        self._pacing = MODES[(MODES.index(self._pacing) + 1) % len(MODES)]
        self._open()
        if not self._fullscreen:
            resize_window(size)
            pygame_window().position = position

    def _keep_place_of(self, lent: OpenWindow) -> None:
        """The window grows only if the view would otherwise be drawn smaller than it is."""
        window = pygame_window()
        largest = window.size  # It has just been made as large as the desktop allows.
        width, height = map(max, lent.size, map(min, self._size, largest))
        resize_window((width, height))
        # It grows around its middle, but its title bar must not go off the top of the desktop.
        left, top = lent.position
        window.position = (
            max(min(left, 0), left - (width - lent.size[0]) // 2),
            max(min(top, _TITLE_BAR_HEIGHT), top - (height - lent.size[1]) // 2),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        path = self._display.screenshot
        try:
            if path is not None:
                pygame.image.save(self.screen, path)
        except (OSError, pygame.error) as error:
            raise TruetickError(f"cannot save {path}: {error}") from error
        finally:
            gc.unfreeze()
            sys.setswitchinterval(self._switch_seconds_before)
            self.devices.close()
            self._close()

    def _close(self) -> None:
        """A program that uses pygame itself keeps its fonts, its sounds and any music that it was playing."""
        if self._lent is None and not self._program_uses_gamepads:
            controller.quit()
        if self._lent is None and not self._program_uses_pygame:
            pygame.quit()
            return
        if pygame.mixer.get_init():
            pygame.mixer.stop()
            if not self._had_music:
                pygame.mixer.music.stop()
        if self._lent is not None:
            self._lent.put_back()
        else:
            pygame.display.quit()
            pygame.display.init()  # With no window, as `pygame.init` leaves it.


def _fit_on_desktop(window: pygame.Window) -> None:
    """pygame makes a scaled window fill the desktop, and lets a view that is larger than that overflow."""
    window.minimum_size = _WINDOW_SIZE_MIN  # pygame would not let it be smaller than the view.
    desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
    width, height = window.size
    scale = SHARE_OF_DESKTOP_MAX * min(desktop_width / width, desktop_height / height)
    if scale < 1:
        resize_window((max(1, round(width * scale)), max(1, round(height * scale))))
        window.position = pygame.WINDOWPOS_CENTERED
