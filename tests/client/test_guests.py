"""A player who is without their saved progress is told so."""

import logging
import subprocess

import pygame
import pytest

from truetick_client import connect
from truetick_client.app.device_state import DeviceState
from truetick_client.app.frame_runner import FrameRunner

from tests.processes import serving, wait_until
from tests.saving import market


def messages_in_the_window(client):
    runner = FrameRunner(client)
    runner.start()
    screen = pygame.Surface(runner.size)
    frames = []

    def has_a_frame():
        frames.append(runner.run_frame(client._link.clock.now_ns(), screen, DeviceState()))
        return frames[-1]

    wait_until(has_a_frame)
    return dict(runner._overlay._messages(frames[-1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "password", "is_told"),
    [(market.__file__, None, True), (market.__file__, "a login", False), ("pong", None, False)],
    ids=["saved", "login", "nothing saved"],
)
def test_a_second_client_of_a_profile_is_told_if_it_costs_progress(game, password, is_told, tmp_path, caplog):
    pygame.font.init()
    caplog.set_level(logging.WARNING)
    with (
        serving(game, "--no-record", cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        connect(server.url, game=game, name="ann", password=password) as first,
    ):
        assert "guest" not in messages_in_the_window(first)
        assert "guest" not in caplog.text
        with connect(server.url, game=game, name="ann", password=password, room="den") as second:
            assert ("guest" in messages_in_the_window(second)) == is_told
    assert ("no saved progress: another running client has the profile 'ann'" in caplog.text) == is_told
