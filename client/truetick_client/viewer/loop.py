"""The viewer's window and frame loop."""

from contextlib import suppress
from dataclasses import replace

import pygame

from truetick.prediction.frame import DT_SECONDS_MAX, Frame
from truetick.recording.summary import summarise
from truetick.replay import Recording
from truetick.replay.playback import Playback
from truetick.timing.clocks import named_clock
from truetick_client.app.live_view import check_size
from truetick_client.desktop.window import Display, Window
from truetick_client.viewer.interface import ViewerInterface
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.status_bar import BAR_HEIGHT, BAR_WIDTH_MIN

_KEY_REPEAT_DELAY_MS = 300
_KEY_REPEAT_INTERVAL_MS = 33


def watch(
    recording: Recording,
    ticks: tuple[int, int],
    tick: int | None,
    speed: float,
    player: int | None,
    display: Display,
) -> None:
    """Play a range of ticks in a window, or with a `tick`, open paused on that one.

    A window stays open on the last tick. A headless run stops when the playback pauses.
    """
    first, last = ticks
    opening_tick = first
    if tick is not None:
        recording._check_tick(tick)
        opening_tick = min(max(tick, first), last)
    renderer = ReplayRenderer(recording, ticks, player)
    clock = named_clock(display.clock)
    width, height = check_size(renderer.view.size)
    size = (max(width, BAR_WIDTH_MIN), height + BAR_HEIGHT)

    with (
        Window(size, f"{renderer.game_name} (replay)", display, clock) as window,
        suppress(KeyboardInterrupt),
    ):
        renderer.start()
        pygame.key.set_repeat(_KEY_REPEAT_DELAY_MS, _KEY_REPEAT_INTERVAL_MS)
        interface = ViewerInterface(recording, renderer, window.screen, clock)
        frame = renderer.warm_up_to(window.screen.subsurface(interface.picture_box), opening_tick)
        renderer.playback.paused = tick is not None
        renderer.playback.speed = speed
        _run_frames(window, interface, renderer.playback, frame, headless=display.headless)

    # Nobody saw the status bar of a headless run to the end, so report a damaged recording as an error.
    if display.headless and display.seconds is None and tick is None:
        summarise(recording._reader).check_whole(recording._reader.name)


def _run_frames(
    window: Window, interface: ViewerInterface, playback: Playback, frame: Frame, *, headless: bool
) -> None:
    last_ns = None
    for now_ns in window.frames():
        for event in window.devices.events:
            interface.handle(event, frame)

        # A slow frame slows the replay. At high speed, each would otherwise have more to do than the last.
        seconds = 0.0
        if last_ns is not None:
            seconds = min(DT_SECONDS_MAX, (now_ns - last_ns) / 1e9)
        last_ns = now_ns
        frame = playback.advance(seconds)

        x, y = pygame.mouse.get_pos()
        interface.draw(window.screen, replace(frame, mouse=(x - interface.picture_box.left, y)))
        pygame.mouse.set_visible(True)  # The view may have hidden the pointer, but the viewer needs it.
        if headless and playback.paused and not interface.seek_bar.scanning:
            break
