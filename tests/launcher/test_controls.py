"""The title screen under pygame's events, and as it is drawn."""

import pygame
import pytest

from truetick.loading.rules import Rules, load_rules
from truetick_client.app.device_state import DeviceState
from truetick_client.launcher.controls import Controls
from truetick_client.launcher.layout import arrows, screen_size_for
from truetick_client.launcher.look import Look, game_title
from truetick_client.launcher.painter import Painter
from truetick_client.launcher.plans import Host, Join

from tests.games import game_with
from tests.launcher.driving import SERVER, Plain, Tunable, choose, go_to, title_in


class Player:
    """Gives a title screen one event to a frame."""

    def __init__(self, title, screen):
        self.title = title
        self.screen = screen
        self.controls = Controls(title.menu)
        self.painter = Painter(Look(Rules.of(Plain)))

    def draw(self):
        self.painter.draw(self.screen, self.title.menu, self.controls.box, 0, by_pad=self.controls.by_pad)
        return self.painter.layout

    def do(self, kind, **fields):
        self.controls.take(pygame.Event(kind, **fields), self.painter.layout)
        self.wait(0.01)

    def wait(self, seconds, **axes):
        for _ in range(round(seconds / 0.01)):
            self.controls.tick(DeviceState(axes=axes), 0.01)

    def key(self, *keys, mod=0):
        for key in keys:
            self.do(pygame.KEYDOWN, key=key, mod=mod, scancode=0)
            self.do(pygame.KEYUP, key=key, mod=mod, scancode=0)

    def type(self, text):
        for character in text:
            self.do(pygame.TEXTINPUT, text=character)

    def pad(self, *names):
        for name in names:
            button = getattr(pygame, f"CONTROLLER_BUTTON_{name}")
            self.do(pygame.CONTROLLERBUTTONDOWN, button=button)
            self.do(pygame.CONTROLLERBUTTONUP, button=button)

    def type_by_pad(self, *keys):
        keyboard = self.title.menu.keyboard
        for key in keys:
            assert any(key in row for row in keyboard.rows)
            while key not in keyboard.rows[keyboard.row]:
                self.pad("DPAD_DOWN")
            while key != keyboard.rows[keyboard.row][keyboard.column]:
                self.pad("DPAD_RIGHT")
            self.pad("A")

    def rect_of(self, label):
        return next(rect for row, rect in self.draw().rows.items() if row.label == label)

    def click(self, place, button=pygame.BUTTON_LEFT):
        self.do(pygame.MOUSEMOTION, pos=place)
        self.do(pygame.MOUSEBUTTONDOWN, pos=place, button=button)


@pytest.fixture
def player_of(window_of, tmp_path):
    screen = window_of((520, 600)).screen
    return lambda **options: Player(title_in(tmp_path, **options), screen)


def test_a_gamepad_alone_gives_a_name_and_enters_a_code(player_of):
    player = player_of(server=SERVER)
    player.pad("A")
    player.type_by_pad("Shift", "A", "Shift", "n", "n", "x", "Erase", "Done")
    player.pad("DPAD_DOWN", "DPAD_DOWN", "A", "A")
    player.type_by_pad(*"K7QF2MM")
    player.pad("X", "START")
    assert (player.title.name, player.title.plan) == ("Ann", Join(SERVER, code="K7QF2M"))


def test_a_stick_moves_once_for_a_push_and_repeats_while_held(player_of):
    player = player_of(game=Tunable)
    player.wait(0.2, left_y=0.9)
    player.wait(0.1, left_y=0.5)
    player.wait(0.05, left_y=0.9)
    player.wait(1)
    assert player.title.menu.focus.label == "Host a game"
    player.pad("A")
    grip = go_to(player.title, "Grip")
    player.wait(1, left_x=-1)
    assert grip.text == "0.0"


def test_a_mouse_alone_hosts_for_friends(player_of):
    player = player_of(game=Tunable)
    player.click(player.rect_of("Host a game").center)
    player.click(arrows(player.rect_of("Who can join"))[1].center)
    player.click(arrows(player.rect_of("Laps"))[0].center)
    assert "Start" not in [row.label for row in player.draw().rows]
    for _ in range(3):
        player.do(pygame.MOUSEWHEEL, y=-1)
    player.click(player.rect_of("Start").center)
    assert isinstance(player.title.plan, Host)
    assert (player.title.plan.is_open, player.title.plan.settings["laps"]) == (True, 2)


def test_typing_replaces_what_a_box_had_unless_the_player_goes_to_its_end(player_of):
    player = player_of()
    player.type("bob")
    player.key(pygame.K_TAB, pygame.K_UP)
    player.type("سلمى")
    assert player.title.name == "سلمى"
    player.key(pygame.K_TAB)
    player.key(pygame.K_TAB, mod=pygame.KMOD_SHIFT)
    player.key(pygame.K_END, pygame.K_BACKSPACE)
    player.type("ا")  # noqa: RUF001
    assert player.title.name == "سلما"
    player.key(pygame.K_a, mod=pygame.KMOD_CTRL)
    player.key(pygame.K_BACKSPACE)
    assert player.title.name == ""


def test_enter_belongs_to_an_input_method_while_it_composes(player_of):
    player = player_of()
    player.do(pygame.TEXTEDITING, text="たろう")
    player.draw()
    player.key(pygame.K_DOWN, pygame.K_RETURN)
    player.do(pygame.TEXTINPUT, text="太郎")
    assert (player.title.name, player.title.menu.focus.label) == ("太郎", "Your name")


@pytest.mark.parametrize("by_mouse", [False, True])
def test_a_pasted_message_replaces_the_last_address(player_of, monkeypatch, by_mouse):
    monkeypatch.setattr(pygame.scrap, "get_text", lambda: "I'm at\r\n10.0.0.7:9000\r\n")
    player = player_of()
    choose(player.title, "Join a game")
    player.title.menu.focus.text = "10.0.0.1"
    if by_mouse:
        player.click(player.rect_of("Address").center, pygame.BUTTON_RIGHT)
    else:
        player.key(pygame.K_v, mod=pygame.KMOD_CTRL)
    player.key(pygame.K_RETURN)
    assert player.title.plan == Join("10.0.0.7:9000")


def test_the_space_that_opens_a_page_does_not_wipe_its_box(player_of, tmp_path):
    (tmp_path / "launch.json").write_text('{"address": "10.0.0.1"}')
    player = player_of()
    go_to(player.title, "Join a game")
    player.key(pygame.K_SPACE)
    player.type(" ")
    assert player.title.menu.focus.text == "10.0.0.1"


@pytest.mark.parametrize("view_size", [(1, 1), (320, 180), (400, 900), (1600, 120), (1280, 720)])
def test_the_focus_is_on_the_screen_whatever_the_views_size(player_of, view_size):
    player = player_of(game=Tunable)
    player.screen = pygame.Surface(screen_size_for(view_size))
    menu = player.title.menu
    choose(player.title, "Host a game", "Who can join")
    menu.say("A very long sentence. " * 30)
    for label in ("Back", "Password"):
        go_to(player.title, label)
        if label == "Password":
            player.pad("A")
        layout = player.draw()
        assert player.screen.get_rect().contains(layout.panel)
        assert not layout.panel.colliderect(layout.title.inflate(0, -2))
        assert all(map(layout.panel.contains, [layout.rows[menu.focus], *layout.keys.values()]))
    assert layout.keys


@pytest.mark.parametrize(
    ("name", "title"), [("TowerDefence", "Tower Defence"), ("TagGame", "Tag"), ("UFOHunt2", "UFO Hunt 2")]
)
def test_the_title_is_the_games_name_in_words(name, title):
    game = game_with()
    game.__name__ = name
    assert game_title(Rules.of(game)) == title


def test_a_picture_beside_the_rules_gives_the_look_and_a_broken_one_is_done_without(
    window_of, tmp_path, caplog
):
    screen = window_of((64, 48)).screen
    (tmp_path / "pictured.py").write_text("import truetick as tt\nclass Pictured(tt.Game): pass\n")
    picture = pygame.Surface((300, 100))
    picture.fill((0, 200, 0))
    pygame.image.save(picture, tmp_path / "title.png")
    (tmp_path / "icon.png").write_bytes(b"not a picture")
    look = Look(load_rules(tmp_path / "pictured.py"))
    look.draw_backdrop(screen, 0)
    assert screen.get_at((0, 0)).g > 190 < screen.get_at((63, 47)).g
    assert round(look.accent.hsla[0]) == 120
    assert look.icon is None
    assert "icon.png" in caplog.text
