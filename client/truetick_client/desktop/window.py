"""The window and its frame loop: take events, find the time, let the caller draw, present, and wait."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pygame

from truetick.errors import TruetickError
from truetick.timing.clocks import Clock
from truetick.timing.pacing import MODES, Pacer
from truetick.timing.waiting import SpinMargin, sleep_until
from truetick_client.app.live_view import check_size
from truetick_client.desktop.devices import Devices
from truetick_client.desktop.drivers import choose_dummy_drivers, driver_is_visible, has_display, start_mixer

log = logging.getLogger("truetick")

_THREAD_SWITCH_SECONDS = 0.0002  # The longest that the network thread can keep a frame waiting.
_WINDOW_SIZE_MIN = (160, 90)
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

    def __init__(self, size: tuple[int, int], title: str, display: Display, clock: Clock) -> None:
        self.began_ns = 0  # When this frame really began. The time that `frames` yields is smoothed.
        self._size = check_size(size)
        self._display = display
        self._clock = clock
        self._pacing = display.pacing
        self._fullscreen = display.fullscreen
        self._resized = False
        self._switch_seconds_before = sys.getswitchinterval()

        if display.headless:
            choose_dummy_drivers()
        os.environ.setdefault("SDL_RENDER_SCALE_QUALITY", "linear")
        # Without this, pygame scales the picture by whole numbers only.
        os.environ.setdefault("SDL_HINT_RENDER_SCALE_QUALITY", "1")
        pygame.display.init()
        pygame.font.init()
        start_mixer()
        pygame.display.set_caption(title)
        self.devices = Devices()
        self._open()

    def frames(self) -> Iterator[int]:
        """Yield the time of each frame, to be drawn on `screen`, until the window closes or time is up."""
        clock = self._clock
        seconds = self._display.seconds
        gc.freeze()  # A full collection would otherwise walk every module, and cost a frame or two.
        sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
        start_ns = clock.now_ns()
        now_ns = start_ns
        while seconds is None or now_ns - start_ns < seconds * 1e9:
            self.devices.pump()
            for event in self.devices.events:
                if event.type == pygame.QUIT:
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
        visible = driver_is_visible()
        with warnings.catch_warnings():
            # pygame warns of such things as "no fast renderer", which the pacer finds out for itself.
            warnings.simplefilter("ignore")
            try:
                self.screen = self._open_scaled(visible)
            except pygame.error:
                self.screen = self._open_plain()

        pacing = self._pacing
        if pacing == "vsync" and not visible:
            pacing = "capped"
        refresh_hz = pygame.display.get_current_refresh_rate()
        self.pacer = Pacer(pacing, fps=self._display.fps, refresh_hz=refresh_hz)
        self._spin_margin = SpinMargin(1e9 / self.pacer.cap_hz, self._clock)

    def _open_scaled(self, visible: bool) -> pygame.Surface:
        flags = 0
        vsync = False
        if visible:
            flags = pygame.SCALED | pygame.DOUBLEBUF
            flags |= pygame.FULLSCREEN if self._fullscreen else pygame.RESIZABLE
            vsync = self._pacing in ("vsync", "vrr")
        screen = pygame.display.set_mode(self._size, flags, vsync=vsync)
        # pygame would not otherwise let the window be smaller than the view.
        _pygame_window().minimum_size = _WINDOW_SIZE_MIN
        return screen

    def _open_plain(self) -> pygame.Surface:
        """Open a window without scaling or vsync, for a driver that refuses those."""
        try:
            return pygame.display.set_mode(self._size)
        except pygame.error as error:
            raise TruetickError(f"cannot open a window: {error}") from error

    def _use_next_pacing(self) -> None:
        """Go on to the next pacing mode. That opens the window again, so its size and place are put back."""
        size = pygame.display.get_window_size()
        position = pygame.display.get_window_position()
        self._pacing = MODES[(MODES.index(self._pacing) + 1) % len(MODES)]
        self._open()
        if not self._fullscreen:
            window = _pygame_window()
            window.size = size
            window.position = position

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
            pygame.quit()


def _pygame_window() -> pygame.Window:
    with warnings.catch_warnings():
        # This call is deprecated, but nothing else reaches a window that `set_mode` opened.
        warnings.simplefilter("ignore")
        return pygame.Window.from_display_module()
