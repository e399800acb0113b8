"""Keys by position in a real window under Xvfb, with real keyboard layouts."""

import json
import subprocess
import sys

import pytest

from tests.client.test_window import display as display
from tests.processes import started

pytestmark = pytest.mark.slow

X_KEY_CODE_OF_W = "25"
# It prints what it sees of one key whenever that changes, and stops by itself.
PROGRAM = """
import json, time, pygame
from truetick.prediction.frame import Frame
from truetick_client.desktop.devices import Devices

pygame.display.init()
pygame.display.set_mode((99, 99))
devices, last, end = Devices(), None, time.monotonic() + 120
while time.monotonic() < end:
    devices.pump()
    frame = devices.state().attach(Frame(world=None, player=1, settings={}, dt=0, time=0))
    seen = [frame.key_label("key_w"), frame.held("key_w"), frame.held(pygame.K_w)]
    if seen != last:
        print(json.dumps(last := seen), flush=True)
    time.sleep(0.01)
"""


def test_a_position_works_on_every_layout_and_across_a_change_of_layout(display, needs):
    needs("setxkbmap")
    display |= {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}

    def run(*command):
        subprocess.run(command, env=display, check=True, timeout=60)

    run("xdotool", "key", "Shift_L")  # X gives xdotool's keyboard a layout of its own when it is first used.
    with started([sys.executable, "-c", PROGRAM], env=display, stdout=subprocess.PIPE) as window:

        def wait_for(*seen):
            assert list(seen) in map(json.loads, window.stdout)

        wait_for("W", False, False)
        run("xdotool", "search", "--sync", "--onlyvisible", "--class", ".", "windowfocus", "--sync")
        for layout, label, types_w in (("fr", "Z", False), ("us dvorak", ",", False), ("us", "W", True)):
            run("setxkbmap", *layout.split())
            wait_for(label, False, False)
            run("xdotool", "keydown", X_KEY_CODE_OF_W)
            wait_for(label, True, types_w)
            run("xdotool", "keyup", X_KEY_CODE_OF_W)
            wait_for(label, False, False)

        run("xdotool", "keydown", X_KEY_CODE_OF_W)
        wait_for("W", True, True)
        run("setxkbmap", "fr")
        wait_for("Z", True, True)
        run("setxkbmap", "ru")
        wait_for("W", True, True)
        run("xdotool", "keyup", X_KEY_CODE_OF_W)
        wait_for("W", False, False)
        run("xdotool", "keydown", X_KEY_CODE_OF_W)
        wait_for("W", True, False)
