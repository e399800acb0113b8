"""A text box takes what is typed, in any script, and keeps those keys from the game."""

import pygame
import pytest

import truetick as tt
from truetick.games import arena
from truetick.games.pong import Controls, Paddle, Pong
from truetick.testing import Rig
from truetick_client import Font, RigWindow, TextBox, View
from truetick_client.app.device_state import DeviceState
from truetick_client.desktop.devices import Devices
from truetick_client.games.arena_view import ArenaView

from tests.test_docs import MAKING, names_defined_in

BOX = pygame.Rect(20, 10, 60, 30)


class Chatty(View):
    size = (100, 50)

    def start(self):
        self.font = Font(None, 24)
        self.box = TextBox(12)
        self.lines = []

    def controls(self, frame):
        frame = self.box.read(frame)
        if self.box.entered:
            self.lines.append(self.box.entered)
        if frame.pressed(pygame.K_RETURN):
            self.box.open()
        return Controls(move=frame.held("key_s") - frame.held("pad_up"))

    def draw(self, screen, frame):
        screen.fill("black")
        self.box.draw(screen, BOX, self.font)


@pytest.fixture
def rig():
    return Rig(Pong)


@pytest.fixture
def window(rig):
    """A window whose box has just been opened."""
    window = RigWindow(rig.join("ann"), Chatty)
    window.press(pygame.K_RETURN)
    rig.run(0.3)
    assert window.view.box.is_open
    return window


@pytest.fixture
def feed(rig, window):
    """Gives the box one frame with these events, and returns its text."""

    def feed(*events):
        window.view.box.read(DeviceState(events=events).attach(rig.clients[0].frame))
        return window.view.box.text

    return feed


def key(code, mod=0, scancode=0):
    return pygame.Event(pygame.KEYDOWN, key=code, mod=mod, scancode=scancode)


def typed(text):
    return pygame.Event(pygame.TEXTINPUT, text=text)


def composing(text):
    return pygame.Event(pygame.TEXTEDITING, text=text)


def test_enter_gives_the_line_once_and_does_not_open_the_box_again(rig, window):
    window.type(" да 你好x\b \nlate")
    rig.run(0.2)
    assert window.view.lines == ["да 你好"]
    assert not window.view.box.is_open
    assert window.view.box.text == ""


def test_escape_drops_the_line(rig, window):
    window.type("oops\x1b")
    rig.run(0.1)
    assert window.view.lines == []
    assert not window.view.box.is_open


def test_the_keyboard_does_not_play_while_the_box_is_open_but_a_gamepad_does(rig, window):
    window.held.add(pygame.K_s)
    rig.run(0.2)
    assert rig.world.one(Paddle).y == 225
    window.held.add("pad_up")
    rig.run(0.2)
    top = rig.world.one(Paddle).y
    assert top < 225
    window.held.remove("pad_up")
    window.type("\n")
    rig.run(0.3)
    assert rig.world.one(Paddle).y > top


def test_a_line_stops_at_its_length(feed):
    assert feed(typed("0123456789"), typed("abcdef")) == "0123456789ab"


@pytest.mark.parametrize("character", ["e\u0301", "🇯🇵", "👩‍👩‍👧", "👍🏽", "\u1112\u1161\u11ab"])
def test_a_character_of_several_code_points_is_deleted_whole_and_fits_whole(feed, character):
    assert feed(typed("a" + character), key(pygame.K_BACKSPACE)) == "a"
    assert feed(typed("0123456789" + character)) == "a0123456789"


def test_a_menu_with_no_frames_can_type_and_hold_backspace(window):
    box = window.view.box
    box.read_events([typed("abcdef"), key(pygame.K_BACKSPACE)], 0.1)
    box.read_events([], 0.45)
    assert box.text == "abc"
    box.read_events([pygame.Event(pygame.KEYUP, key=pygame.K_BACKSPACE)], 1)
    box.read_events([key(pygame.K_RETURN)], 1)
    assert box.entered == "abc"


def test_a_right_to_left_line_grows_from_the_right(rig, window):
    window.type("של")
    rig.run(0.1)
    window.screen.set_colorkey("black")
    assert window.screen.get_bounding_rect().left > BOX.centerx


def test_an_input_method_has_its_own_keys_until_it_has_composed(feed, window):
    feed(typed("a"), composing("にほ"), key(pygame.K_BACKSPACE), key(pygame.K_ESCAPE), key(pygame.K_RETURN))
    assert feed(typed("日本")) == "a日本"
    feed(key(pygame.K_KP_ENTER))
    assert window.view.box.entered == "a日本"


def test_a_space_that_overtakes_a_korean_syllable_goes_after_it(feed):
    feed(typed("한"), composing("글"))
    assert feed(typed(" "), typed("글"), composing("")) == "한글 "
    feed(composing("にほん"))
    assert feed(typed("a"), typed("b")) == "한글 ab"


@pytest.fixture
def typing(monkeypatch):
    """Each time that text input is switched on or off. While it is on, an input method takes letter keys."""
    switches = []
    monkeypatch.setattr(pygame.key, "start_text_input", lambda: switches.append("on"))
    monkeypatch.setattr(pygame.key, "stop_text_input", lambda: switches.append("off"))
    return switches


def test_in_the_arena_an_input_method_has_the_keys_only_while_the_player_chats(typing):
    rig = Rig(arena.Arena, seed=1)
    window = RigWindow(rig.join("ann", fps=5), ArenaView)
    assert typing == ["off"]
    window.press("key_enter")
    rig.run(0.6)
    assert typing == ["off", "on"]
    window.type("hi\n")
    rig.run(0.2)
    assert typing == ["off", "on", "off"]


def test_closing_a_closed_box_leaves_typing_on_for_another(typing):
    TextBox(9).open()
    TextBox(9).close()
    assert typing == ["on"]


def test_a_view_and_the_menu_after_it_each_find_typing_on(window, typing):
    devices = Devices()
    pygame.key.stop_text_input()
    devices.close()
    assert typing == ["on", "off", "on"]


@pytest.mark.parametrize(
    ("press", "text"),
    [
        (key(pygame.K_v, pygame.KMOD_LCTRL), "é b c"),
        (key(pygame.K_v, pygame.KMOD_LGUI), "é b c"),
        (key(pygame.K_INSERT, pygame.KMOD_RSHIFT), "é b c"),
        (key(ord("м"), pygame.KMOD_LCTRL, pygame.KSCAN_V), "é b c"),
        (key(pygame.K_k, pygame.KMOD_LCTRL, pygame.KSCAN_V), ""),
        (key(pygame.K_v, pygame.KMOD_LCTRL | pygame.KMOD_RALT), ""),
        (key(pygame.K_v), ""),
    ],
)
def test_pasting_gives_one_line_with_no_control_codes(feed, monkeypatch, press, text):
    monkeypatch.setattr(pygame.scrap, "get_text", lambda: "é\r\nb\t\0\x1bc\n")
    assert feed(press) == text


def test_backspace_repeats_after_a_pause(rig, window):
    window.type("0123456789\b")
    window.held.add(pygame.K_BACKSPACE)
    rig.run(0.3)
    assert window.view.box.text == "012345678"
    rig.run(0.6)
    assert window.view.box.text == ""


@pytest.mark.parametrize("text", ["", "\u200d", "W" * 12, "שלום עולם שלום", "赤組"])
def test_drawing_stays_in_the_box(rig, window, text):
    window.type(text)
    rig.run(0.1)
    window.screen.set_colorkey("black")
    drawn = window.screen.get_bounding_rect()
    assert drawn.width > 0
    assert BOX.contains(drawn)
    assert window.screen.get_clip() == window.screen.get_rect()


def test_the_guides_view_sends_a_line():
    rig = Rig(arena.Arena)
    ann = rig.join("ann")
    window = RigWindow(ann, names_defined_in(MAKING / "views.md")["ChatView"])
    for keys in ("\n", "hello\n"):
        window.type(keys)
        rig.run(0.4)
    assert arena.Said(player=ann.player, text="hello") in ann.events


def test_a_bad_length_is_refused():
    with pytest.raises(tt.GameError, match="max_length is an int from 1, not '80'"):
        TextBox("80")
