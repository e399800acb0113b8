from dataclasses import replace

import pygame

from truetick.testing import Rig
from truetick_client.app.generic_view import COLORS, GenericView

from tests.games import Churn


def drawn(game):
    rig = Rig(game)
    client = rig.join()
    rig.join()
    rig.run(1)
    pygame.font.init()
    view = GenericView(rig._rules.schema, "game")
    view.start()
    screen = pygame.Surface(view.size)
    view.draw(screen, client.frame)
    return view, client.frame, screen


def pixels_of(screen, color):
    return pygame.mask.from_threshold(screen, color, (1, 1, 1)).count()


def test_kinds_with_a_place_are_dots():
    *_, screen = drawn("swarm")
    assert pixels_of(screen.subsurface(0, 0, 700, 700), COLORS[0]) > 10_000


def test_every_type_of_field_can_be_listed_and_every_key_has_a_job():
    view, frame, screen = drawn(Churn)
    assert pixels_of(screen, "gray80") > 100
    keys = view.controls(replace(frame, _held={"key_left", "key_space"}, _pressed={"key_z"}))
    assert (keys.move, keys.boost, keys.fire) == (-1, True, True)
