"""Frames run from a plain loop, on a plain surface, with no window."""

import subprocess
import sys
import time

import pygame
import pytest

from truetick.games.pong import HEIGHT, REACH, Paddle
from truetick_client import Disconnected, connect
from truetick_client.app.device_state import DeviceState
from truetick_client.app.frame_runner import FrameRunner

from tests.processes import serving


@pytest.fixture
def server():
    pygame.font.init()
    with serving("pong", "--no-record", "--admin-token=secret", stderr=subprocess.DEVNULL) as process:
        yield process
    pygame.font.quit()


class OwnLoop:
    """What a program with a loop of its own would write."""

    def __init__(self, client, **options):
        self.clock = client._link.clock
        self.runner = FrameRunner(client, **options)
        self.screen = pygame.Surface(self.runner.size)
        self.runner.start()

    def frame(self, **devices):
        return self.runner.run_frame(self.clock.now_ns(), self.screen, DeviceState(**devices))

    def run_until(self, condition, **devices):
        give_up = time.monotonic() + 20
        while True:
            frame = self.frame(**devices)
            if frame is not None and condition(frame):
                return frame
            assert time.monotonic() < give_up
            time.sleep(1 / 60)

    def has_overlay_text(self):
        return pygame.mask.from_threshold(self.screen, "#8f9bb8", (1, 1, 1)).count() > 20


def test_a_plain_loop_steers_draws_and_learns_of_the_end(server):
    with connect(server.url) as client:
        loop = OwnLoop(client)
        loop.run_until(lambda frame: list(frame.world[Paddle].y) == [HEIGHT - REACH], held={"key_down"})
        assert loop.screen.get_at((20, HEIGHT - 5)) == pygame.Color("gold")
        assert not loop.has_overlay_text()

        loop.frame(pressed={pygame.K_F3})
        loop.run_until(lambda frame: loop.has_overlay_text())

        server.stdin.close()
        with pytest.raises(Disconnected) as end:
            loop.run_until(lambda frame: False)
        assert end.value.orderly


def test_the_admin_keys_pause_the_server(server):
    with connect(server.url) as client:
        loop = OwnLoop(client, admin_token="secret")
        loop.run_until(lambda frame: frame.speed == 1)
        loop.frame(pressed={pygame.K_F5})
        loop.run_until(lambda frame: frame.speed == 0)
        assert loop.has_overlay_text()


def test_the_exports_and_the_bots_import_no_pygame():
    code = """
import sys
from truetick_client import *
import truetick_client.app.bots, truetick_client.games.arena_bot, truetick_client.games.pong_bot
assert "pygame" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
