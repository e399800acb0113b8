"""The viewer's window and frame loop."""

from contextlib import suppress
from dataclasses import replace

import pygame

from truetick.prediction.frame import DT_SECONDS_MAX
from truetick.recording.summary import summarise
from truetick.replay import Recording
from truetick.timing.clocks import named_clock
from truetick_client.desktop.window import Display, Window, check_size
from truetick_client.viewer.deck import BAR_HEIGHT, WIDTH_MIN, Deck
from truetick_client.viewer.stage import Stage

_REPEAT_MS = (300, 33)


def watch(
    recording: Recording,
    ticks: tuple[int, int],
    tick: int | None,
    speed: float,
    player: int | None,
    display: Display,
) -> None:
    """At the end a window stays open on the last tick. A headless run stops when it pauses."""
    if tick is not None:
        recording._check_tick(tick)
    stage, clock = Stage(recording, ticks, player), named_clock(display.clock)
    (width, height), playback = check_size(stage.view.size), stage.playback
    size = (max(width, WIDTH_MIN), height + BAR_HEIGHT)
    with Window(size, f"{stage.name} (replay)", display, clock) as window, suppress(KeyboardInterrupt):
        stage.start()
        pygame.key.set_repeat(*_REPEAT_MS)
        deck = Deck(recording, stage, window.screen, clock)
        frame = stage.arrive_at(
            window.screen.subsurface(deck.picture), min(max(tick or 0, ticks[0]), ticks[1])
        )
        playback.paused, playback.speed, last_ns = tick is not None, speed, None
        for now_ns in window.frames():
            for event in window.devices.events:
                deck.handle(event, frame)
            # A slow frame slows the replay, or at high speed each frame would have more to do than the last.
            frame = playback.advance(min(DT_SECONDS_MAX, (now_ns - (last_ns or now_ns)) / 1e9))
            last_ns = now_ns
            x, y = pygame.mouse.get_pos()
            deck.draw(window.screen, replace(frame, mouse=(x - deck.picture.left, y)))
            pygame.mouse.set_visible(True)  # Whatever the view does with it.
            if display.headless and playback.paused and not deck.timeline.scanning:
                break
    if display.headless and display.seconds is None and tick is None:
        summarise(recording._reader).check_whole(recording._reader.name)
