import ctypes
from pathlib import Path

import pygame
import pytest
from pygame._sdl2 import controller

import truetick as tt
from truetick.prediction.buttons import POSITIONS
from truetick.prediction.frame import Frame
from truetick_client.desktop.devices import Devices
from truetick_client.desktop.keyboard import shortcut_code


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
    with pytest.raises(tt.GameError, match=r"Did you mean 'key_left'"):
        poll().held("left")
    with pytest.raises(tt.GameError, match="Did you mean 'left_x'"):
        poll().axis("leftx")
    with pytest.raises(tt.GameError, match="Did you mean 'key_w'"):
        poll().pressed("W")
    with pytest.raises(tt.GameError, match="no position 'pad_a'"):
        poll().key_label("pad_a")


def key_event(kind, code, scancode):
    pygame.event.post(pygame.Event(kind, key=code, scancode=scancode))


def test_a_position_is_one_key_on_any_layout_and_a_code_keeps_its_meaning(poll):
    key_event(pygame.KEYDOWN, pygame.K_z, pygame.KSCAN_W)  # A French keyboard.
    frame = poll()
    assert [frame.pressed(key) for key in ("key_w", pygame.K_z, "key_z", pygame.K_w)] == [1, 1, 0, 0]


def test_a_key_is_let_go_even_if_the_layout_changed_while_it_was_down(poll):
    key_event(pygame.KEYDOWN, pygame.K_w, pygame.KSCAN_W)
    poll()
    key_event(pygame.KEYDOWN, ord("ц"), pygame.KSCAN_W)  # The key repeats.
    frame = poll()
    assert (frame.held("key_w"), frame.pressed("key_w")) == (True, False)
    key_event(pygame.KEYUP, ord("ц"), pygame.KSCAN_W)
    frame = poll()
    assert (frame.held("key_w"), frame.held(pygame.K_w), frame.held(ord("ц"))) == (False, False, False)


def test_the_positions_are_sdls(poll):
    """The dummy driver has a US layout."""
    scancode_of = pygame.key.ScancodeWrapper(range(512))
    for name, position in POSITIONS.items():
        assert scancode_of[position.us_code] == position.scancode, name
    labels = [poll().key_label(name) for name in ("key_w", "key_0", "key_slash", "key_left_shift", "key_f1")]
    assert labels == ["W", "0", "/", "Left Shift", "F1"]
    codes = [POSITIONS[f"key_{name}"].us_code for name in ("f12", "page_up", "up", "num_period", "right_alt")]
    assert codes == [pygame.K_F12, pygame.K_PAGEUP, pygame.K_UP, pygame.K_KP_PERIOD, pygame.K_RALT]


@pytest.mark.parametrize(
    ("code", "scancode", "shortcut"),
    [
        (ord("ы"), pygame.KSCAN_S, pygame.K_s),
        (pygame.K_o, pygame.KSCAN_S, pygame.K_o),
        (pygame.K_F4, pygame.KSCAN_F4, pygame.K_F4),
    ],
)
def test_a_shortcut_goes_by_its_letter_unless_the_layout_has_no_latin_ones(code, scancode, shortcut):
    assert shortcut_code(pygame.Event(pygame.KEYDOWN, key=code, scancode=scancode)) == shortcut


class VirtualPad:
    """One of SDL's own virtual gamepads."""

    def __init__(self, sdl):
        self.sdl = sdl
        self.joystick = ctypes.c_void_p(sdl.SDL_JoystickOpen(sdl.SDL_JoystickAttachVirtual(1, 6, 15, 0)))

    def push(self, axis, share):
        self.sdl.SDL_JoystickSetVirtualAxis(self.joystick, axis, round(share * 32767))

    def set_a(self, down):
        self.sdl.SDL_JoystickSetVirtualButton(self.joystick, 0, down)

    def unplug(self):
        own_id = self.sdl.SDL_JoystickInstanceID(self.joystick)
        for index in range(self.sdl.SDL_NumJoysticks()):
            if self.sdl.SDL_JoystickGetDeviceInstanceID(index) == own_id:
                self.sdl.SDL_JoystickDetachVirtual(index)


@pytest.fixture
def plug_in(poll):
    libraries = list(Path(pygame.__file__).parents[1].glob("pygame_ce.libs/libSDL2-2*"))
    if not libraries:
        pytest.skip("needs the SDL library of pygame-ce's Linux wheel")
    sdl = ctypes.CDLL(str(libraries[0]))
    sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
    pads = []
    yield lambda: pads.append(VirtualPad(sdl)) or pads[-1]
    for pad in pads:
        pad.unplug()


def test_a_gamepad_is_picked_up_when_plugged_in_and_let_go_when_pulled_out(poll, plug_in):
    pad = plug_in()
    poll(), poll()
    pad.push(0, -1), pad.push(1, 0.06), pad.set_a(True)
    frame = poll()
    assert (frame.axis("left_x"), frame.axis("left_y"), frame.pressed("pad_a")) == (-1, 0, True)
    pad.unplug()
    frame = poll()
    assert (frame.axis("left_x"), frame.held("pad_a")) == (0, False)


def test_one_gamepad_does_not_disturb_another(poll, plug_in):
    idle, used = plug_in(), plug_in()
    poll(), poll()
    used.push(0, 1), used.set_a(True)
    poll()
    idle.push(0, -0.1), idle.push(1, 0.25)  # One stick rests in the dead zone, and a worn one outside it.
    frame = poll()
    assert (frame.axis("left_x"), frame.axis("left_y")) == (1, 0)
    used.push(1, 0.25)
    assert poll().axis("left_y") == pytest.approx(0.12, abs=0.01)

    idle.set_a(True)
    assert poll().pressed("pad_a")
    idle.set_a(False)
    assert poll().held("pad_a")
    idle.unplug()
    frame = poll()
    assert (frame.axis("left_x"), frame.held("pad_a")) == (1, True)


def test_a_gamepad_works_though_a_menu_took_the_news_of_it_and_is_the_menus_again_after(plug_in):
    pad = plug_in()
    pygame.event.get()
    devices = Devices()
    devices.pump()
    pad.set_a(True)
    devices.pump()
    assert devices.pressed == {"pad_a"}
    devices.close()
    assert controller.get_init()
