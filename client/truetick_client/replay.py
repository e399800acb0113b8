"""`truetick replay`: plays a recording in a window, through the game's own view."""

import logging
from contextlib import suppress

import pygame

from truetick.netcode.playback import Playback
from truetick.recording.reader import Reader
from truetick.simulation.rules import Rules
from truetick.timing.clocks import named_clock
from truetick_client.play import make_view
from truetick_client.view import call_game
from truetick_client.window import Display, Window

log = logging.getLogger("truetick")


def replay(reader: Reader, rules: Rules | None, display: Display) -> None:
    """Space pauses. At the end a window stays open on the last tick, and a headless run stops."""
    playback, name = Playback(reader, rules), reader.header.game.name
    if not playback.exact:
        why = "no rules here fit its fields" if rules is None else "the rules have changed"
        log.info("playing the stored snapshots, because %s", why)
    view = make_view(rules, rules.schema if rules else reader.schema, name)
    paused, last_ns, diverged = False, None, False
    with (
        Window(view.size, f"{name} (replay)", display, named_clock(display.clock)) as window,
        suppress(KeyboardInterrupt),
    ):
        call_game("the view's start", None, view.start)
        for now_ns in window.frames():
            paused ^= pygame.K_SPACE in window.devices.pressed
            frame = playback.advance(0 if paused or last_ns is None else (now_ns - last_ns) / 1e9)
            last_ns = now_ns
            call_game("the view's draw", frame, view.draw, window.screen, window.devices.attach(frame))
            state = "the end" if playback.finished else "paused" if paused else "space pauses"
            pygame.display.set_caption(f"{name} (replay), {frame.time:.0f} s, {state}")
            if playback.diverged_tick is not None and not diverged:
                diverged = True
                log.warning("from tick %d this is not what was recorded: run verify", playback.diverged_tick)
            if playback.finished and display.headless:
                break
