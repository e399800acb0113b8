"""The whole title screen in a window of the dummy driver, with real servers on loopback."""

import socket
import subprocess

import pygame
import pytest

from truetick.loading.rules import load_rules
from truetick_client.app.frame_runner import FrameRunner
from truetick_client.launcher.loop import Launcher
from truetick_client.launcher.memory import Memory
from truetick_client.launcher.pages import Title

from tests.launcher.driving import choose, enter, labels
from tests.processes import free_port, listening, serving


@pytest.fixture
def launch(window_of, tmp_path, monkeypatch):
    """Runs the title screen. Each step is for a frame of the menu, or if it is `InGame`, of the game."""

    def run(*steps, server=None, port=0):
        rules = load_rules("pong")
        title = Title(rules.game, server, Memory(tmp_path / "launch.json"), port)
        launcher = Launcher(rules, title, window_of((640, 480)))
        waiting = [*steps, lambda title: pygame.event.post(pygame.Event(pygame.QUIT))]
        tick, run_frame = launcher._controls.tick, FrameRunner.run_frame

        def on_menu_frame(*arguments):
            tick(*arguments)
            if waiting:
                assert not isinstance(waiting[0], InGame), title.menu.message
                waiting.pop(0)(title)

        def on_game_frame(*arguments, **options):
            frame = run_frame(*arguments, **options)
            if frame is not None:
                waiting.pop(0).action(frame)
                frame.leave()
            return frame

        monkeypatch.setattr(launcher._controls, "tick", on_menu_frame)
        monkeypatch.setattr(FrameRunner, "run_frame", on_game_frame)
        launcher.run()
        assert not waiting

    return run


class InGame:
    """A step for the first frame of a game, after which the player leaves."""

    def __init__(self, action):
        self.action = action


def host(title):
    choose(title, "Host a game", "Start")


@pytest.mark.slow
def test_hosting_on_a_busy_port_names_another_and_leaving_stops_the_server(launch):
    seen = []
    with socket.create_server(("127.0.0.1", 0)) as busy:
        launch(
            lambda title: enter(title, "Your name", "Zoë"),
            host,
            lambda title: (seen.append(title.menu.message), choose(title, "Play")),
            InGame(lambda frame: seen.append(frame.world.players[frame.player].name)),
            lambda title: seen.append(title.menu.message),
            port=busy.getsockname()[1],
        )
    notice, name, goodbye = seen
    assert (notice.startswith("Another program has port"), name, goodbye) == (
        True,
        "Zoë",
        "You left the game.",
    )
    assert not listening(int(notice.rpartition(":")[2]))


def test_a_machine_that_cannot_host_says_why(launch, truetick_home):
    truetick_home.write_text("a file")
    seen = []
    launch(host, lambda title: seen.append((title.menu.is_failure, title.menu.message)))
    ((is_failure, message),) = seen
    assert (is_failure, message.startswith("This computer cannot host (cannot use")) == (True, True)


def test_whoever_opens_a_private_room_can_find_it_again_after_a_crash(launch, tmp_path):
    seen = []
    with serving("pong", "--no-record", "--no-main", stderr=subprocess.DEVNULL) as server:
        launch(
            lambda title: choose(title, "New private room"),
            InGame(lambda frame: seen.extend([frame.code, Memory(tmp_path / "launch.json").unfinished.code])),
            lambda title: seen.append("Rejoin your game" in labels(title)),
            server=server.url,
        )
    assert seen == [seen[0], seen[0], False]
    assert len(seen[0]) == 6


def test_a_failed_join_is_not_offered_as_a_game_to_rejoin(launch):
    seen = []
    launch(
        lambda title: choose(title, "Quick match"),
        lambda title: seen.extend([title.menu.message, "Rejoin your game" in labels(title)]),
        server=f"127.0.0.1:{free_port()}",
    )
    assert (seen[0].startswith("The game's server did not answer"), seen[1]) == (True, False)


def test_a_mistyped_server_is_refused_before_any_window(call):
    status, _, err = call("launch", "pong", "--headless", "--server", "my server")
    assert (status, "is not a server's address" in err) == (2, True)
