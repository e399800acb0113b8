"""The window's own keys, on a client with a made-up lag."""

import subprocess

import pygame

from truetick.testing import Network
from truetick_client.app.client import Client
from truetick_client.app.overlay import Overlay
from truetick_client.desktop.showing import link_for
from truetick_client.desktop.window import Display
from truetick_client.games.pong_view import PongView
from truetick_client.transport.address import Target

from tests.processes import serving


def test_the_keys_switch_pacing_and_show_measurements_and_ghosts(window_of):
    window, view, modes = window_of(PongView.size), PongView(), []
    presses = [pygame.K_F4, pygame.K_F11, pygame.K_F3, *[pygame.K_F2] * 4]
    with (
        serving("pong", "--no-record", "--clock=coarse", stderr=subprocess.DEVNULL) as server,
        Client(link_for(Target.of(server.url), None, "", Display(), Network(lag=0.2))) as client,
    ):
        overlay = Overlay(client._link, measuring=False)
        overlay.start()
        for now_ns in window.frames():
            if frame := client._update(None, now_ns):
                window.screen.fill("black")
                overlay.update(frame, window.devices.pressed, window.began_ns, window.pacer)
                overlay.draw(window.screen, view, frame)
                modes.append(window.pacer.mode)
                if presses:
                    key = presses.pop(0)
                    for kind in (pygame.KEYDOWN, pygame.KEYUP):
                        pygame.event.post(pygame.Event(kind, key=key))
                elif client._link.vitals()[0].ping and overlay._measurements_panel:
                    break
        assert client._link.vitals()[0].ping > 0.19
    assert modes[4:7] == ["capped", "uncapped", "vrr"]
    assert window.screen.get_at((20 - 12, 225)) == pygame.Color("#ff4fd8")  # A ring round the paddle.
    assert (
        pygame.mask.from_threshold(window.screen.subsurface(0, 0, 330, 200), "white", (9, 9, 9)).count() > 300
    )
