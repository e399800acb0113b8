"""No name or line of chat that a server accepts crashes a view of ours."""

import random

import pygame
import pytest

import truetick as tt
from truetick.games.arena import Arena, Said, Say
from truetick.names import check_name
from truetick.testing import Rig
from truetick_client import RigWindow
from truetick_client.app.generic_view import GenericView
from truetick_client.games.arena_view import ArenaView
from truetick_client.viewer.list_panel import ListPanel, Row, Rows
from truetick_client.viewer.style import TextPainter

from tests.client.odd_text import AWKWARD, odd_text


def is_accepted(check, text):
    try:
        check(text)
    except (tt.TruetickError, tt.GameError):
        return False
    return True


def texts(seed, count):
    rng = random.Random(seed)
    return [*AWKWARD, *(odd_text(rng, 8) for _ in range(count))]


@pytest.mark.parametrize("count", [0, pytest.param(150, marks=pytest.mark.slow)])
def test_the_arena_and_the_generic_view_draw_any_name_and_any_chat(count):
    rig = Rig(Arena, seed=1)
    ann, bob = rig.join("ann", fps=5), rig.join("bob", fps=5)
    RigWindow(ann, ArenaView)
    RigWindow(bob, lambda: GenericView(rig._rules.schema, "arena"))
    said = []
    for text in texts(17, count):
        player = rig.join(text if is_accepted(check_name, text) else "cy", fps=5)
        rig.run(0.3)
        if is_accepted(lambda text: Say(text=text), text):
            player.send(Say(text=text))
            said.append(text)
        rig.run(0.3)
        player.disconnect()
    rig.run(0.5)
    heard = [event.text for event in ann.events if isinstance(event, Said)]
    assert "\ufe0f" in heard
    assert len(heard) > len(said) / 2  # The arena refuses a blank line.


@pytest.mark.slow
def test_a_recording_with_such_names_plays_in_the_viewer(call, tmp_path):
    rig = Rig(Arena, seed=1, record=tmp_path / "odd.ttr")
    for name in ("\ufe0f", "\u0301", "赤組"):
        rig.join(name, fps=5)
    rig.run(1)
    rig.close()
    options = ["--headless", "--seconds=0.5", "--player=1", f"--screenshot={tmp_path}/shot.png"]
    status, _, err = call("replay", str(tmp_path / "odd.ttr"), *options)
    assert status == 0, err
    assert pygame.transform.average_color(pygame.image.load(tmp_path / "shot.png"))[:3] != (0, 0, 0)


def test_the_viewer_draws_any_text():
    pygame.font.init()
    screen = pygame.Surface((300, 200))
    painter = TextPainter()
    for text in texts(18, 50):
        screen.fill("white")
        ListPanel(screen.get_rect(), painter, 50).draw(screen, text, Rows.of([Row(text, text)]))
        assert screen.get_at((4, 10)) != pygame.Color("white")
