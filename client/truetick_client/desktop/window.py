"""The window and its frame loop: pump events, find the time, let the caller draw, present, wait."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pygame

from truetick.errors import TruetickError
from truetick.text import brief
from truetick.timing.clocks import Clock
from truetick.timing.pacing import MODES, Pacer
from truetick.timing.waiting import SpinMargin, sleep_until
from truetick_client.desktop.devices import Devices

log = logging.getLogger("truetick")

SIDE_PIXELS_MAX = 8192
_SWITCH_SECONDS = 0.0002  # The longest that the network thread can keep a frame waiting.
_WINDOW_SIZE_MIN = (160, 90)
_LINUX_SOUND = ("/dev/snd", os.path.expandvars("$XDG_RUNTIME_DIR/pulse"))
_INVISIBLE_DRIVERS = ("dummy", "offscreen")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tga")


@dataclass(frozen=True, kw_only=True)
class Display:
    """The command line's say in how to show a game."""

    pacing: str = "vsync"
    fps: float | None = None
    headless: bool = False
    seconds: float | None = None
    screenshot: Path | None = None
    fullscreen: bool = False
    overlay: bool = False
    clock: str | None = None

    def or_headless(self, consequence: str) -> Self:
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


def has_display() -> bool:
    """With no display, SDL quietly opens a window that nobody can see. Somebody who asks for that may."""
    if os.environ.get("SDL_VIDEODRIVER") in _INVISIBLE_DRIVERS:
        return True
    if sys.platform == "linux":
        # Stops libwayland from printing a complaint of its own while SDL tries each driver.
        os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    if pygame.display.get_driver() in _INVISIBLE_DRIVERS:
        pygame.display.quit()
    return pygame.display.get_init()


def _open_mixer() -> None:
    """With no sound device, sounds load and play all the same, in silence."""
    # ALSA prints a screenful of complaints when there is no card.
    no_device = sys.platform == "linux" and not any(map(os.path.exists, _LINUX_SOUND))
    for silent in (no_device and "PULSE_SERVER" not in os.environ, True):
        if silent:
            os.environ["SDL_AUDIODRIVER"] = "dummy"
        with suppress(pygame.error, NotImplementedError):
            return pygame.mixer.init(44_100, -16, 2, allowedchanges=0)


def open_unseen() -> None:
    """Make pygame ready for a view's `start`, with nothing on the screen or in the speakers."""
    before = {name: os.environ.get(name) for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER")}
    os.environ.update(dict.fromkeys(before, "dummy"))
    try:
        pygame.font.init()
        _open_mixer()
        if not pygame.display.get_init():
            pygame.display.init()
            pygame.display.set_mode((1, 1))  # Which `Surface.convert` needs.
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


def _own_window() -> pygame.Window:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Deprecated, but nothing else reaches a window of `set_mode`.
        return pygame.Window.from_display_module()


def check_size(size: tuple[int, int]) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) else ()
    if len(sides) != 2 or not all(isinstance(side, int) and 0 < side <= SIDE_PIXELS_MAX for side in sides):
        raise TruetickError(f"a view's size is two ints from 1 to {SIDE_PIXELS_MAX}, not {brief(size)}")
    return size


class Window:
    screen: pygame.Surface
    pacer: Pacer

    def __init__(self, size: tuple[int, int], title: str, display: Display, clock: Clock) -> None:
        check_size(size)
        self.began_ns = 0  # When this frame really began.
        self._switch_seconds = sys.getswitchinterval()
        self._size, self._display, self._clock = size, display, clock
        if display.headless:
            os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
        os.environ.setdefault("SDL_RENDER_SCALE_QUALITY", "linear")
        os.environ.setdefault("SDL_HINT_RENDER_SCALE_QUALITY", "1")  # Or pygame scales by whole numbers only.
        pygame.display.init()
        pygame.font.init()
        _open_mixer()
        pygame.display.set_caption(title)
        self.devices = Devices()
        self._fullscreen = display.fullscreen
        self._open(display.pacing)

    def _open(self, mode: str) -> None:
        self._mode, self._resized = mode, False
        visible = pygame.display.get_driver() not in _INVISIBLE_DRIVERS
        flags = (
            pygame.SCALED | pygame.DOUBLEBUF | (pygame.FULLSCREEN if self._fullscreen else pygame.RESIZABLE)
        )
        flags *= visible
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as "no fast renderer", which the pacer finds for itself.
            try:
                self.screen = pygame.display.set_mode(
                    self._size, flags, vsync=visible and mode in ("vsync", "vrr")
                )
                # pygame would not let the window be smaller than the view.
                _own_window().minimum_size = _WINDOW_SIZE_MIN
            except pygame.error:
                try:
                    self.screen = pygame.display.set_mode(self._size)
                except pygame.error as error:
                    raise TruetickError(f"cannot open a window: {error}") from error
        if not visible and mode == "vsync":
            mode = "capped"
        self.pacer = Pacer(mode, fps=self._display.fps, refresh_hz=pygame.display.get_current_refresh_rate())
        self._margin = SpinMargin(1e9 / self.pacer.cap_hz, self._clock)

    def resize(self, size: tuple[int, int]) -> None:
        """From the next frame."""
        if tuple(size) != tuple(self._size):
            self._size, self._resized = check_size(size), True

    def _next_pacing(self) -> None:
        size, place = pygame.display.get_window_size(), pygame.display.get_window_position()
        self._open(MODES[(MODES.index(self._mode) + 1) % len(MODES)])
        if not self._fullscreen:
            window = _own_window()
            window.size, window.position = size, place

    def frames(self) -> Iterator[int]:
        """Yields the time of each frame, to be drawn on `screen`, until the window closes or time is up."""
        clock, seconds = self._clock, self._display.seconds
        gc.freeze()  # A full collection would otherwise walk every module, and cost a frame or two.
        sys.setswitchinterval(_SWITCH_SECONDS)
        now_ns = start_ns = clock.now_ns()
        while seconds is None or now_ns - start_ns < seconds * 1e9:
            self.devices.pump()
            for event in self.devices.events:
                if event.type == pygame.QUIT:
                    return
                if event.type in (pygame.WINDOWSHOWN, pygame.WINDOWRESTORED, pygame.WINDOWEXPOSED):
                    self.pacer.retry_vsync()
            if pygame.K_F2 in self.devices.pressed:
                self._next_pacing()
            if pygame.K_F11 in self.devices.pressed:
                self._fullscreen = not self._fullscreen
                self._open(self._mode)
            if self._resized:
                self._open(self._mode)
            self.began_ns = now_ns
            yield self.pacer.begin(now_ns)
            drawn_ns = clock.now_ns()
            pygame.display.flip()
            now_ns = clock.now_ns()
            next_ns = self.pacer.presented(now_ns, now_ns - drawn_ns)
            now_ns = sleep_until(clock, next_ns, self._margin)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if (path := self._display.screenshot) is not None:
                pygame.image.save(self.screen, path)
        except (OSError, pygame.error) as error:
            raise TruetickError(f"cannot save {path}: {error}") from error
        finally:
            gc.unfreeze()
            sys.setswitchinterval(self._switch_seconds)
            self.devices.close()
            pygame.quit()
