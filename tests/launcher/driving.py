"""Drives a title screen's state, as a player would."""

import truetick as tt
from truetick_client.launcher.memory import Memory
from truetick_client.launcher.menu import Key
from truetick_client.launcher.pages import Title

SERVER = "wss://game.example.com"


class Plain(tt.Game):
    pass


class Tunable(tt.Game):
    track = tt.Setting("grass", choices=("grass", "deep_sand"), set_by="player")
    night = tt.Setting(False, set_by="player")
    laps = tt.Setting(3, min=1, max=5, set_by="player")
    grip = tt.Setting(0.5, min=0, max=1, set_by="player")
    motto = tt.Setting("go", set_by="player")
    cheats = tt.Setting(False)


def title_in(folder, game=Plain, server=None):
    return Title(game, server, Memory(folder / "launch.json"), 8765)


def labels(title):
    return [row.label for row in title.menu.page.rows]


def go_to(title, label):
    assert label in labels(title)
    while title.menu.focus.label != label:
        title.menu.press(Key.DOWN)
    return title.menu.focus


def choose(title, *chosen):
    for label in chosen:
        go_to(title, label)
        title.menu.press(Key.CHOOSE)


def enter(title, label, text):
    go_to(title, label).text = text
    title.menu.press(Key.CHOOSE)
