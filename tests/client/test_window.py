"""A real window under Xvfb, steered by real key events."""

import subprocess
import sys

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


@pytest.mark.slow
@pytest.mark.parametrize("size", [(320, 200), (2560, 1440)])
def test_a_window_fits_on_the_desktop_with_room_for_its_title_bar(display, size):
    program = f"""
import pygame
from truetick.timing.clocks import named_clock
from truetick_client.desktop.window import Display, Window
with Window({size}, "", Display(), named_clock()):
    print(*pygame.display.get_window_position(), *pygame.display.get_window_size())
"""
    done = subprocess.run([sys.executable, "-c", program], env=display, capture_output=True, text=True)
    window = pygame.Rect(*map(int, done.stdout.split()[-4:]))
    assert pygame.Rect(0, 40, 1280, 720).contains(window)
    assert window.width > 1000


@pytest.mark.slow
def test_a_window_that_is_reused_survives_each_change_of_mode(display):
    """Without OpenGL, as on Windows, pygame keeps the window, and used to free its surface twice."""
    program = """
import pygame
from truetick.timing.clocks import named_clock
from truetick_client.desktop.open_window import OpenWindow
from truetick_client.desktop.window import Display, Window

pygame.init()
for flags in (0, pygame.RESIZABLE, pygame.SCALED | pygame.RESIZABLE):
    menu = pygame.display.set_mode((320, 200), flags)
    with Window((900, 600), "", Display(), named_clock(), OpenWindow()) as window:
        for key, _ in zip([pygame.K_F2, pygame.K_F11, pygame.K_F11, pygame.K_F2, 0], window.frames()):
            pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key, scancode=0, mod=0))
    menu.fill("red")
    print(menu.size, menu is pygame.display.get_surface(), bool(menu.get_flags() & pygame.RESIZABLE))
"""
    env = display | {"SDL_RENDER_DRIVER": "software", "SDL_FRAMEBUFFER_ACCELERATION": "0"}
    env |= {"MALLOC_PERTURB_": "165"}  # Freed memory is then overwritten, so that using it fails.
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)
    expected = ["(320, 200) True False", "(320, 200) True True", "(320, 200) True True"]
    assert (done.returncode, done.stdout.splitlines()[-3:]) == (0, expected), done.stderr


@pytest.mark.slow
def test_full_screen_is_put_back_for_a_menu_and_kept_for_a_title_screen(display):
    program = """
import pygame
from truetick.timing.clocks import named_clock
from truetick_client.desktop.open_window import OpenWindow
from truetick_client.desktop.window import Display, Window

for keeps_f11 in (False, True):
    for was_full in (False, True):
        display = Display(fullscreen=was_full)
        with Window((640, 480), "", display, named_clock()) as menu:
            with Window((900, 600), "", display, named_clock(), OpenWindow(keeps_f11=keeps_f11)) as game:
                for key, _ in zip([pygame.K_F11, 0], game.frames()):
                    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key, scancode=0, mod=0))
            print(menu.screen.size, pygame.display.is_fullscreen() == was_full)
"""
    done = subprocess.run([sys.executable, "-c", program], env=display, capture_output=True, text=True)
    assert done.stdout.splitlines()[-4:] == ["(640, 480) True"] * 2 + ["(640, 480) False"] * 2, done.stderr
