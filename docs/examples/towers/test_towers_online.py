"""The game as players get it: real clients, bots and the view, on a slow network and a virtual clock."""

import subprocess
import sys
from pathlib import Path

import pygame
from towers import Towers
from towers_bot import TowersBot
from towers_view import TowersView

from truetick.testing import Network, Rig
from truetick_client import RigWindow

from drawing import bar, menus, paint
from rules.balance import Design
from rules.kinds import Hero, Phase, Progress, Round, Tower
from rules.level import centre_of
from rules.messages import Blasted, Controls, Said, Say

SLOW = Network(lag=0.15, jitter=0.02)


def test_a_hero_answers_before_the_server_knows(truetick_rig):
    rig = truetick_rig(Towers)
    ann = rig.join("ann", network=SLOW)
    rig.run(1)
    start_x = rig.world.one(Hero).x

    ann.controls = Controls(dx=-1, dy=0.2, blast=True)
    rig.run(0.05)
    assert ann.world.one(Hero).x < start_x
    assert ann.world.one(Hero).blast_cooldown > 0
    assert rig.world.one(Hero).x == start_x
    rig.run(2)
    assert [type(event) for event in ann.events] == [Blasted]
    assert ann.vitals.corrections == 0


def test_bots_win_a_short_round_while_somebody_watches(truetick_rig):
    rig = truetick_rig(Towers, settings={"waves": 2}, tick_rate=20)
    for seed, name in enumerate(("ann", "bob")):
        rig.join(name, profile=name, network=SLOW, fps=10).controls = TowersBot(seed).controls
    window = RigWindow(rig.join(spectate=True, fps=2), TowersView)
    while rig.world.one(Round).phase not in (Phase.WON, Phase.LOST) and rig.time < 180:
        rig.run(1)
    assert rig.world.one(Round).phase is Phase.WON
    rig.run(1)
    assert window.screen.get_at((menus.SHEET.left + 10, menus.SHEET.centery)) == pygame.Color(paint.PANEL)

    rig.clients[0].disconnect()
    rig.run(1)
    ann = rig.join("ann", profile="ann")
    rig.run(1)
    assert ann.world.one(Progress, owner=ann.player).wins == 1


def test_a_round_replays_bit_for_bit(tmp_path):
    """The check's play is short. Here the bot plays a whole round."""
    rig = Rig(Towers, settings={"waves": 1}, tick_rate=20, record=tmp_path / "round.ttr")
    rig.join("ann", fps=10).controls = TowersBot().controls
    while rig.world.one(Round).phase is not Phase.WON and rig.time < 120:
        rig.run(1)
    assert rig.world.one(Round).phase is Phase.WON
    assert rig.world.all(Tower)
    rig.close()

    game = Path(__file__).with_name("towers.py")
    verify = [sys.executable, "-m", "truetick", "verify", tmp_path / "round.ttr", "--game", game]
    assert subprocess.run(verify).returncode == 0


def test_the_mouse_readies_builds_upgrades_and_sells(truetick_rig):
    rig = truetick_rig(Towers)
    window = RigWindow(rig.join("ann", fps=10), TowersView)
    site = centre_of((19, 7))
    for place in (menus.READY_BUTTON.center, bar.CARDS[Design.ARCHER].center, site, site):
        window.click(place)
        rig.run(0.6)
    assert rig.world.one(Tower).level == 2
    window.click(site, "mouse_right")
    rig.run(0.6)
    assert len(rig.world[Tower]) == 0


def test_typing_chats_and_does_not_walk(truetick_rig):
    rig = truetick_rig(Towers)
    ann = rig.join("ann", fps=10)
    window = RigWindow(ann, TowersView)
    for key in ("key_r", "key_enter"):
        window.press(key)
        rig.run(0.6)
    start_x = rig.world.one(Hero).x
    window.held.add("key_a")
    window.type("à gauche")
    rig.run(0.5)
    assert rig.world.one(Hero).x == start_x
    window.type("\n")
    rig.run(0.6)
    assert list(ann.events) == [Said(player=ann.player, text="à gauche")]
    assert rig.world.one(Hero).x < start_x


def test_names_and_chat_may_be_any_text(truetick_rig):
    rig = truetick_rig(Towers)
    texts = ["\ufe0f", "\u0301", "赤組 😀", "علي"]  # pygame's own font raises on the first two.
    players = [rig.join(text, fps=5) for text in texts]
    window = RigWindow(players[-1], TowersView)
    rig.run(0.5)
    for player, text in zip(players, texts, strict=True):
        player.send(Say(text=text))
    rig.run(0.6)
    assert sorted(line.text for line in window.view.chat.lines) == sorted(texts)
