"""The arena's view in a headless window, with events posted as devices would send them."""

import math

import pygame
import pytest

from truetick.games.arena import Controls, Hit, Match, Said, Ship
from truetick_client.games.arena_bot import ArenaBot
from truetick_client.games.arena_view import ArenaView, art, sound


@pytest.fixture
def game(truetick_rig, window_of):
    """Returns the rig, our client, and a function that posts events and gives the controls that result."""
    rig, view = truetick_rig("arena", seed=4, settings={"round_seconds": 4, "rocks": 3}), ArenaView()
    client, window = rig.join("añn", fps=4), window_of(view.size)
    view.start()
    client.on_frame = lambda frame: view.draw(window.screen, window.devices.state().attach(frame))
    rig.run(0.3)

    def steer(*events):
        for kind, details in events:
            pygame.event.post(pygame.Event(kind, details))
        window.devices.pump()
        return view.controls(window.devices.state().attach(client.frame))

    return rig, client, steer


def key(code):
    return pygame.KEYDOWN, {"key": code}


def test_keyboard_mouse_and_gamepad(game):
    *_, steer = game
    keys = steer(key(pygame.K_d), key(pygame.K_SPACE), (pygame.MOUSEBUTTONDOWN, {"button": 3}))
    assert (keys.dx, keys.dash, keys.beam, keys.fire) == (1, True, True, False)
    sticks = [
        (pygame.CONTROLLERAXISMOTION, {"axis": n, "value": v})
        for n, v in ((1, -32768), (3, 32767), (5, 30000))
    ]
    pad = steer((pygame.WINDOWFOCUSLOST, {}), *sticks, (pygame.CONTROLLERBUTTONDOWN, {"button": 10}))
    assert pad == Controls(dy=-1, aim=math.pi / 2, fire=True, beam=True)


def test_the_keys_in_the_places_of_w_and_d_fly_on_a_russian_layout(game):
    *_, steer = game
    keys = steer(
        (pygame.KEYDOWN, {"key": ord("ц"), "scancode": pygame.KSCAN_W}),
        (pygame.KEYDOWN, {"key": ord("в"), "scancode": pygame.KSCAN_D}),
    )
    assert keys.dx > 0 > keys.dy


def test_typing_goes_to_the_chat_and_not_to_the_ship(game):
    rig, client, steer = game
    steer(key(pygame.K_RETURN), (pygame.KEYUP, {"key": pygame.K_RETURN}))
    assert steer(key(pygame.K_d), (pygame.TEXTINPUT, {"text": "d\0é!"})).dx == 0
    rig.run(0.3)
    steer(key(pygame.K_BACKSPACE), key(pygame.K_RETURN))
    rig.run(0.6)
    assert Said(player=1, text="dé") in client.events


def test_a_whole_round_is_drawn(game):
    rig, client, _ = game
    client.controls = ArenaBot(0).controls
    for seed in range(1, 5):
        rig.join(fps=10).controls = ArenaBot(seed).controls
    rig.run(0.2)
    for ship in rig.world[Ship]:
        rig.world.teleport(ship, x=900 + 60 * ship.owner, y=700, hp=20, shielded=False)
    rig.run(4)
    assert any(isinstance(event, Hit) and event.fatal for event in client.events)
    assert not client.world.one(Match).playing
    for ship in client.world[Ship]:
        assert pygame.mask.from_threshold(
            pygame.display.get_surface(), art.pilot_color(ship.owner - 1), (1, 1, 1)
        ).count()


@pytest.mark.parametrize("name", sound.RECIPES)
def test_each_sound_is_audible_and_neither_clips_nor_clicks(name):
    samples = memoryview(sound.synthesise(*sound.RECIPES[name])).cast("h")
    assert 2000 < max(samples) < 30_000
    assert samples[0] == samples[-1] == 0
