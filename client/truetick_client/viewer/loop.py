"""The viewer's window and frame loop."""

from contextlib import suppress

import pygame

from truetick.errors import TruetickError
from truetick.prediction.frame import DT_SECONDS_MAX
from truetick.recording.summary import summarise
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.timing.clocks import named_clock
from truetick_client.app.live_view import check_size
from truetick_client.desktop.display_mode import resize_window
from truetick_client.desktop.window import SHARE_OF_DESKTOP_MAX, Display, Window
from truetick_client.viewer.interface import ViewerInterface
from truetick_client.viewer.layout import SIZE_HEADLESS, SIZE_MAX, SIZE_MIN
from truetick_client.viewer.renderer import ReplayRenderer, Showing

_KEY_REPEAT_DELAY_MS = 300
_KEY_REPEAT_INTERVAL_MS = 33


def watch(
    recording: Recording,
    ticks: tuple[int, int],
    tick: int | None,
    speed: float,
    showing: Showing,
    display: Display,
    size: tuple[int, int] | None = None,
) -> None:
    """Play a range of ticks in a window, or with a `tick`, open paused on that one.

    A window stays open on the last tick. A headless run stops when the playback pauses.
    With no `size`, the window suits the screen.
    """
    if size is not None and (size[0] < SIZE_MIN[0] or size[1] < SIZE_MIN[1]):
        raise TruetickError(f"the viewer needs a --size of at least {SIZE_MIN[0]}x{SIZE_MIN[1]}")
    first, last = ticks
    opening_tick = first
    if tick is not None:
        recording._check_tick(tick)
        opening_tick = min(max(tick, first), last)
    renderer = ReplayRenderer(recording, ticks, showing)
    clock = named_clock(display.clock)
    check_size(renderer.view.size)

    with (
        Window(size or SIZE_HEADLESS, f"{renderer.game_name} (replay)", display, clock) as window,
        suppress(KeyboardInterrupt),
    ):
        if size is None:
            size = SIZE_HEADLESS if display.headless else _size_for_desktop(display.fullscreen)
            window.resize(size)
        elif not (display.headless or display.fullscreen):
            resize_window(size)  # The window has made itself as large as the desktop allows.
        renderer.start()
        pygame.key.set_repeat(_KEY_REPEAT_DELAY_MS, _KEY_REPEAT_INTERVAL_MS)
        interface = ViewerInterface(recording, renderer, size, clock)
        renderer.warm_up_to(interface.stage.canvas, opening_tick)
        renderer.log_what_is_shown()
        renderer.playback.paused = tick is not None
        renderer.playback.speed = speed
        _run_frames(window, interface, renderer.playback, headless=display.headless)

    # Nobody saw the status bar of a headless run to the end, so report a damaged recording as an error.
    if display.headless and display.seconds is None and tick is None:
        summarise(recording._reader).check_whole(recording._reader.name)


def _size_for_desktop(fullscreen: bool) -> tuple[int, int]:
    """The size at which the window is not scaled, so that its text is sharp, as far as that is possible."""
    share = 1.0 if fullscreen else SHARE_OF_DESKTOP_MAX
    sides = zip(pygame.display.get_desktop_sizes()[0], SIZE_MIN, SIZE_MAX, strict=True)
    width, height = (min(max(int(side * share), least), most) for side, least, most in sides)
    return width, height


def _run_frames(window: Window, interface: ViewerInterface, playback: Playback, *, headless: bool) -> None:
    last_ns = None
    was_working = True
    for now_ns in window.frames():
        # A slow frame slows the replay. At high speed, each would otherwise have more to do than the last.
        seconds = 0.0
        if last_ns is not None:
            seconds = min(DT_SECONDS_MAX, (now_ns - last_ns) / 1e9)
        last_ns = now_ns
        interface.handle(window.devices.events, seconds)
        interface.draw(window.screen, playback.advance(seconds))
        pygame.mouse.set_visible(True)  # The view may have hidden the pointer, but the viewer needs it.
        if headless and playback.paused and not (was_working or interface.is_working):
            break
        was_working = interface.is_working
