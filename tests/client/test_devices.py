import ctypes
from pathlib import Path

import pygame
import pytest

import truetick as tt
from truetick.prediction.frame import Frame


@pytest.fixture
def poll(window_of, monkeypatch):
    monkeypatch.setenv("SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1")
    window = window_of((10, 10))

    def pump(*events):
        for kind in events:
            pygame.event.post(pygame.Event(kind, key=pygame.K_a))
        window.devices.pump()
        return window.devices.state().attach(Frame(world=None, player=1, settings={}, dt=0, time=0))

    return pump


def state(frame):
    return frame.held(pygame.K_a), frame.pressed(pygame.K_a)


def test_a_tap_shorter_than_a_frame_shows_in_exactly_one(poll):
    assert [state(poll(pygame.KEYDOWN, pygame.KEYUP)), state(poll())] == [(True, True), (False, False)]


def test_losing_focus_releases_the_keys(poll):
    states = [state(poll(pygame.KEYDOWN)), state(poll()), state(poll(pygame.WINDOWFOCUSLOST))]
    assert states == [(True, True), (True, False), (False, False)]


def test_a_wrong_name_for_a_button_or_an_axis_says_so(poll):
    with pytest.raises(tt.GameError, match=r"use pygame\.K_a"):
        poll().held("left")
    with pytest.raises(tt.GameError, match="Did you mean 'left_x'"):
        poll().axis("leftx")


def test_a_gamepad_is_picked_up_when_plugged_in_and_let_go_when_pulled_out(poll):
    """Through SDL's own virtual gamepad."""
    libraries = list(Path(pygame.__file__).parents[1].glob("pygame_ce.libs/libSDL2-2*"))
    if not libraries:
        pytest.skip("needs the SDL library of pygame-ce's Linux wheel")
    sdl = ctypes.CDLL(str(libraries[0]))
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
    index = sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)
    pad = ctypes.c_void_p(sdl.SDL_JoystickOpen(index))
    poll(), poll()
    sdl.SDL_JoystickSetVirtualAxis(pad, 0, -32768), sdl.SDL_JoystickSetVirtualAxis(pad, 1, 2000)
    sdl.SDL_JoystickSetVirtualButton(pad, 0, 1)
    frame = poll()
    assert (frame.axis("left_x"), frame.axis("left_y"), frame.pressed("pad_a")) == (-1, 0, True)
    sdl.SDL_JoystickDetachVirtual(index)
    frame = poll()
    assert (frame.axis("left_x"), frame.held("pad_a")) == (0, False)
