"""The panel that tells a host how friends join."""

from types import SimpleNamespace

import pygame
import pytest

from truetick_client.app.invitation import SHOWN_NS, Invitation


@pytest.fixture
def is_drawn(window_of):
    screen = window_of((640, 480)).screen

    def run_frame(invitation, now_ns, players, *pressed, code=None):
        frame = SimpleNamespace(code=code, world=SimpleNamespace(players=range(players)))
        invitation.start()
        invitation.update(frame, set(pressed), now_ns)
        screen.fill("black")
        invitation.draw(screen, frame)
        return pygame.transform.average_color(screen, (440, 200, 200, 80))[:3] != (0, 0, 0)

    return run_frame


def test_it_shows_while_the_host_is_alone_and_for_a_while_after_each_friend_comes(is_drawn):
    invitation = Invitation(["192.168.1.20:8765"])
    story = [
        (0, 1, True),
        (5, 1, True),
        (6, 2, True),
        (6.9, 2, True),
        (7, 2, False),
        (8, 3, True),
        (9, 2, False),
    ]
    for time, players, expected in story:
        assert is_drawn(invitation, time * SHOWN_NS, players) == expected, time


@pytest.mark.parametrize("key", [pygame.K_F10, "pad_back"])
def test_the_players_own_choice_lasts(is_drawn, key):
    invitation = Invitation([])
    assert not is_drawn(invitation, 0, 1, key, code="K7QF2M")
    assert not is_drawn(invitation, 1, 2, code="K7QF2M")
    assert is_drawn(invitation, 2, 2, key, code="K7QF2M")
    assert is_drawn(invitation, 9 * SHOWN_NS, 2, code="K7QF2M")


def test_with_nothing_to_tell_it_never_shows(is_drawn):
    assert not is_drawn(Invitation([]), 0, 1)
