"""A real window under Xvfb, steered by real key events."""

import subprocess

import pygame
import pytest

from truetick.games.pong import HEIGHT, REACH, Paddle
from truetick_client import connect

from tests.processes import TRUETICK, environment, serving, started, wait_until


@pytest.fixture
def display(needs):
    needs("Xvfb", "xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb:
        yield environment(DISPLAY=f":{xvfb.stdout.readline().strip()}", SDL_AUDIODRIVER="dummy")
        xvfb.terminate()
        xvfb.wait(10)


def test_a_key_steers_the_paddle_that_the_window_draws(display, tmp_path):
    def xdotool(*arguments):
        return subprocess.run(
            ["xdotool", *arguments], env=display, capture_output=True, text=True, timeout=30
        ).stdout

    with (
        serving("pong", "--no-record", stderr=subprocess.DEVNULL) as server,
        started(
            [*TRUETICK, "play", server.url, "--screenshot", tmp_path / "shot.png"], env=display
        ) as window,
        connect(server.url, spectate=True) as watcher,
    ):
        xdotool("search", "--sync", "--onlyvisible", "--class", ".", "windowfocus", "--sync")
        xdotool("search", "--onlyvisible", "--class", ".", "windowsize", "400", "300", "key", "F2")
        xdotool("keydown", "Down")
        wait_until(lambda: (frame := watcher.update()) and list(frame.world[Paddle].y) == [HEIGHT - REACH])
        xdotool("keyup", "Down")
        reached = watcher.update().time
        wait_until(lambda: watcher.update().time > reached + 0.3)
        server.stdin.close()
        assert window.wait(20) == 0
    shot = pygame.image.load(tmp_path / "shot.png")
    assert shot.get_at((20, HEIGHT - 5)) == pygame.Color("gold")
    assert shot.get_at((20, HEIGHT // 2 - 20)) != pygame.Color("gold")
