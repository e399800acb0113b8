"""`truetick_client.play`, in a window of the dummy driver."""

import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pygame
import pytest

import truetick as tt
from truetick.errors import GameCrash
from truetick.loading.modules import importing_privately
from truetick.loading.rules import load_rules
from truetick.protocol.client.endings import Disconnected
from truetick.protocol.messages import Close
from truetick_client import View, connect, host, play
from truetick_client.app.device_state import DeviceState
from truetick_client.app.ending import ending_after
from truetick_client.app.overlay import Overlay
from truetick_client.app.way_out import HOLD_NS, WayOut
from truetick_client.transport.address import Target

from tests.processes import environment, free_port, serving

CAMP = Path(__file__).parents[2] / "docs/examples/camp"


@pytest.fixture
def menu(monkeypatch):
    """The surface of a program's own window."""
    for variable in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        monkeypatch.setenv(variable, "dummy")
    pygame.quit()
    pygame.init()
    pygame.display.set_caption("my menu")
    yield pygame.display.set_mode((300, 200))
    pygame.quit()


@pytest.fixture(scope="module")
def pong():
    with serving("pong", "--no-record", "--password=secret", stderr=subprocess.DEVNULL) as server:
        yield server.url


class Doing(View):
    """Does something on its first frame."""

    size = (500, 400)

    def __init__(self, action=lambda frame: frame.leave()):
        self.action = action
        self.drawn_on = None

    def draw(self, screen, frame):
        if self.drawn_on is None:
            self.drawn_on = screen.size
            self.action(frame)


def test_the_programs_window_is_left_as_it_was(menu, pong):
    def meddle(frame):
        pygame.mouse.set_visible(False)
        pygame.display.set_caption("the view's")
        frame.leave()

    font = pygame.Font(None, 20)
    menu.fill("red")
    view = Doing(meddle)
    ended = play(pong, view=view, password="secret")
    assert (ended.kind, ended.window_closed, view.drawn_on) == ("left", False, (500, 400))
    assert pygame.display.get_surface() is menu
    assert (menu.size, menu.get_at((5, 5))) == ((300, 200), pygame.Color("red"))
    assert (pygame.display.get_caption()[0], pygame.mouse.get_visible()) == ("my menu", True)
    assert font.size("still good")[0] > 0

    with pytest.raises(GameCrash, match="ZeroDivisionError"):
        play(pong, view=Doing(lambda frame: 1 / 0), password="secret")
    assert menu.size == (300, 200)


def test_with_no_window_it_opens_and_closes_its_own(menu, pong):
    pygame.display.quit()
    font = pygame.Font(None, 20)
    ended = play(pong, view=Doing(lambda _: pygame.event.post(pygame.Event(pygame.QUIT))), password="secret")
    assert (ended.window_closed, pygame.display.get_surface()) == (True, None)
    assert font.size("still good")[0] > 0


def test_each_failure_to_join_has_its_kind_and_a_sentence_for_a_player(menu, pong):
    endings = [
        ("bad_address", play("not an address")),
        ("nobody_there", play(f"127.0.0.1:{free_port()}")),
        ("password", play(pong)),
        ("password", play(pong, password="wrong")),
        ("wrong_code", play(pong, password="secret", code="ABCDEF")),
        ("other_game", play(pong, password="secret", game="swarm")),
        ("refused", play(pong, name="x" * 99)),
    ]
    with connect(pong, password="secret", room="two"), connect(pong, password="secret", room="two", name="b"):
        endings.append(("full", play(pong, password="secret", room="two", name="c")))
    for kind, ending in endings:
        assert (ending.kind, ending.window_closed, bool(ending.detail)) == (kind, False, True)
        assert ending.reason[0].isupper()
        assert ending.reason.endswith(".")
        assert "--" not in ending.reason
        assert "ws:" not in ending.reason
    assert endings[2][1].reason != endings[3][1].reason


def test_a_copy_with_other_fields_is_out_of_date(menu, pong, tmp_path):
    (tmp_path / "pong.py").write_text(
        "import truetick as tt\nclass Pong(tt.Game):\n    def step(self, world, inputs): pass\n"
    )
    with importing_privately():
        assert play(pong, password="secret", game=tmp_path / "pong.py").kind == "out_of_date"


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (Disconnected("kicked: no camping", Close.KICKED), "kicked", "you: no camping."),
        (
            Disconnected("the game is closed to newcomers; you can still --spectate", 4002),
            "refused",
            "comers.",
        ),
        (Disconnected("the server is shutting down", Close.SHUTDOWN), "stopped", "host has stopped"),
        (Disconnected("the connection was lost, and redialling did not help"), "lost", "was lost"),
    ],
)
def test_the_servers_goodbyes_are_put_into_a_players_words(error, kind, words):
    ending = ending_after(error, Target.of("localhost"), "pong", had_joined=True)
    assert (ending.kind, words in ending.reason) == (kind, True)


def test_a_mistake_of_the_program_is_raised(menu):
    with pytest.raises(tt.TruetickError, match="choose just one"):
        play(private=True, code="ABCDEF")
    with pytest.raises(tt.TruetickError, match="a view is"):
        play(view="pong_view")


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        (pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE), "cancelled"),
        (pygame.Event(pygame.QUIT), "window_closed"),
    ],
)
def test_the_player_can_cancel_connecting_and_starting(menu, event, kind):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pygame.event.post(event)
        assert play(f"127.0.0.1:{silent.getsockname()[1]}").kind == kind
    pygame.event.post(event)
    with host("pong", port=0) as server:
        assert play(server.url).kind == kind


def test_escape_must_be_held_to_leave():
    escape = {pygame.K_ESCAPE}
    way_out = WayOut()
    for now_ns, devices in [
        (0, DeviceState(held=escape, pressed=escape)),
        (HOLD_NS // 2, DeviceState()),
        (HOLD_NS, DeviceState(held=escape, pressed=escape)),
        (2 * HOLD_NS - 1, DeviceState(held=escape)),
    ]:
        way_out.update(devices, now_ns, is_playing=True)
        assert not way_out.is_taken
    way_out.update(DeviceState(held=escape), 2 * HOLD_NS, is_playing=True)
    assert way_out.is_taken


@pytest.mark.slow
def test_a_host_whose_server_is_killed_is_told_at_once(menu, caplog):
    def kill_the_server(frame):
        (server,) = psutil.Process(own._process._keeper.pid).children()
        server.kill()

    with host("pong", port=0) as own:
        ended = play(own.url, view=Doing(kill_the_server), reconnect=600)
    assert (ended.kind, str(own.folder) in ended.reason) == ("crashed", True)
    assert "the server failed" in caplog.text


# It runs the example as it is. A player presses H, holds Escape once in the game, and closes the menu.
PLAYER = """
import runpy, sys, pygame
sys.path.insert(0, sys.argv[1])
flip = pygame.display.flip
steps = [
    ((640, 360), pygame.Event(pygame.KEYDOWN, key=pygame.K_h)),
    (None, pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE, scancode=pygame.KSCAN_ESCAPE, mod=0)),
    ((640, 360), pygame.Event(pygame.QUIT)),
]

def watch():
    size = pygame.display.get_surface().size
    if steps and (steps[0][0] == size or (steps[0][0] is None and size != (640, 360))):
        pygame.event.post(steps.pop(0)[1])
    flip()

pygame.display.flip = watch
print(runpy.run_path(sys.argv[1] + "/camp_menu.py", run_name="__main__")["note"])
"""


def test_the_example_of_a_menu_hosts_plays_and_comes_back(truetick_home):
    env = environment(SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
    command = [sys.executable, "-c", PLAYER, CAMP]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "You left the game."), done.stderr
    assert (truetick_home / "games/camp/saves.sqlite").is_file()


def test_a_copy_with_the_same_fields_but_other_rules_plays_with_a_warning(menu, pong, tmp_path, monkeypatch):
    shown = []
    render_panel = Overlay._render_panel
    monkeypatch.setattr(
        Overlay, "_render_panel", lambda self, lines: shown.extend(lines) or render_panel(self, lines)
    )
    assert (play(pong, password="secret", view=Doing()).kind, shown) == ("left", [])
    source = Path(load_rules("pong").files[0]).read_text(encoding="utf-8")
    (tmp_path / "pong.py").write_text(f"{source}\nEDITED = True\n", encoding="utf-8")
    with importing_privately():
        assert play(pong, password="secret", game=tmp_path / "pong.py", view=Doing()).kind == "left"
    assert shown == [("out of date?", "the host has another version")]


def test_a_view_that_is_smaller_than_a_fixed_window_keeps_its_size(menu, pong):
    """Resizing that window behind pygame's back left the program's surface pointing at freed memory."""
    sizes = []
    view = Doing(lambda frame: (sizes.append(pygame.display.get_window_size()), frame.leave()))
    view.size = (100, 80)
    play(pong, view=view, password="secret")
    assert (sizes, pygame.display.get_surface() is menu, menu.size) == ([(100, 80)], True, (300, 200))
