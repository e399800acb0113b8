"""The viewer's keys and mouse, as events to a headless window."""

import pygame
import pytest

from truetick.games.pong import Ball, Score
from truetick.replay import Recording
from truetick.timing.clocks import named_clock
from truetick_client.viewer.interface import ViewerInterface
from truetick_client.viewer.renderer import ReplayRenderer
from truetick_client.viewer.status_bar import BAR_HEIGHT

from tests.test_commands import SAMPLE


class Viewer:
    def __init__(self, recording, screen):
        self.screen = screen
        self.renderer = ReplayRenderer(recording, (0, 420), None)
        self.renderer.start()
        self.playback = self.renderer.playback
        self.interface = ViewerInterface(recording, self.renderer, screen, named_clock())
        while self.run(0) is not None and self.interface.seek_bar.scanning:
            pass

    def run(self, seconds):
        self.frame = self.playback.advance(seconds)
        self.interface.draw(self.screen, self.frame)
        return self.playback.tick

    def press(self, *names, mod=0):
        for name in names:
            event = pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(name), unicode=name, mod=mod)
            self.interface.handle(event, self.frame)
        return self.run(0)

    def mouse(self, type, x, y):
        self.interface.handle(pygame.Event(type, button=1, pos=(x, y)), self.frame)
        return self.run(0)


@pytest.fixture
def viewer(window_of):
    with Recording(SAMPLE) as recording:
        yield Viewer(recording, window_of((800, 450 + BAR_HEIGHT)).screen)


def test_pause_step_reverse_and_speeds(viewer):
    assert viewer.run(1) == 60
    assert (viewer.press("space"), viewer.run(1)) == (60, 60)
    assert (viewer.press("left", "left"), viewer.press("right", mod=pygame.KMOD_SHIFT)) == (58, 118)
    assert (viewer.press("r"), viewer.run(0.5)) == (118, 88)
    viewer.press("r", *["up"] * 9)
    assert viewer.run(0.1) == 88 + 96
    viewer.press(*["down"] * 20)
    assert viewer.run(4) == 88 + 96 + 15
    assert (viewer.press("end"), viewer.press("space"), viewer.playback.paused) == (420, 0, False)


def test_going_to_a_tick_a_mark_and_a_place_on_the_timeline(viewer):
    assert viewer.press("g", "3", "1", "9", "backspace", "2", "return") == 312
    assert viewer.press("5", "escape") == 312
    marks = {mark.what: mark.tick for mark in viewer.renderer._recording.marks()}
    assert (viewer.press("page up"), viewer.press("page up")) == (marks["bookmark"], marks["join"])
    assert viewer.press("end") > viewer.press("e", mod=pygame.KMOD_SHIFT) == marks["event"]
    box = viewer.interface.seek_bar.box
    x = box.left + round(marks["bookmark"] / 420 * box.width) - 1
    assert viewer.screen.get_at((x, box.centery)) == pygame.Color("#ffd23f")
    assert viewer.mouse(pygame.MOUSEBUTTONDOWN, *box.center) == 210
    assert viewer.mouse(pygame.MOUSEMOTION, -50, 0) == 0
    viewer.mouse(pygame.MOUSEBUTTONUP, 0, 0)
    assert viewer.mouse(pygame.MOUSEMOTION, *box.center) == 0


def test_inspecting_help_players_and_saving(viewer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    viewer.press("3", "0", "return")
    ball = viewer.frame.world.one(Ball)
    pictures = [pygame.image.tobytes(viewer.screen, "RGB")]
    viewer.mouse(pygame.MOUSEBUTTONDOWN, ball.x + 5, ball.y)
    assert viewer.interface.inspector.chosen == (Ball, ball.id)
    for key in ("k", "i", "tab", "f4", "f1"):
        viewer.press(key)
        pictures.append(pygame.image.tobytes(viewer.screen, "RGB"))
    assert (viewer.interface.inspector.chosen[0], viewer.frame.player, len(set(pictures))) == (Score, 1, 6)
    viewer.press("s")
    viewer.press("s")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tick-30-2.png", "tick-30.png"]
