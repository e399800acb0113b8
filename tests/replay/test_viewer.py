"""The viewer's keys and mouse, as events to a headless window."""

import numpy as np
import pygame
import pytest

import truetick as tt
from truetick.games.pong import Ball, Score
from truetick.replay import Recording
from truetick.replay.marks import Mark
from truetick.testing import Network, Rig
from truetick.timing.clocks import named_clock
from truetick_client.viewer import seek_bar
from truetick_client.viewer.interface import ViewerInterface
from truetick_client.viewer.layout import SIZE_MAX, SIZE_MIN, Layout
from truetick_client.viewer.renderer import ReplayRenderer, Showing
from truetick_client.viewer.value_rows import whole_value_rows

from tests.games import game_with
from tests.replay.drawn import Walk, Walker, Walled
from tests.test_commands import SAMPLE


class Viewer:
    def __init__(self, recording, screen):
        self.screen = screen
        self.renderer = ReplayRenderer(recording, (0, recording.last_tick), Showing())
        self.renderer.start()
        self.playback = self.renderer.playback
        self.interface = ViewerInterface(recording, self.renderer, screen.size, named_clock())
        self.panels = self.interface.panels
        self.settle()

    def settle(self):
        """Draw until all that works a little on each frame has finished."""
        self.run(0)
        while self.interface.is_working:
            self.run(0)
        return self.run(0)

    def run(self, seconds):
        self.frame = self.playback.advance(seconds)
        self.interface.draw(self.screen, self.frame)
        return self.playback.tick

    def press(self, *names, mod=0):
        for name in names:
            event = pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(name), unicode=name, mod=mod)
            self.interface.handle([event], 0)
        return self.run(0)

    def type(self, text):
        self.interface.handle([pygame.Event(pygame.TEXTINPUT, text=text)], 0)

    def mouse(self, type, x, y):
        self.interface.handle([pygame.Event(type, button=1, pos=(x, y))], 0)
        return self.run(0)

    def click_row(self, panel, name):
        index = [row.name for row in panel.shown].index(name)
        self.mouse(pygame.MOUSEBUTTONDOWN, *panel.row_box(index).center)
        return self.settle()

    def text_of(self, panel):
        return " ".join(f"{row.name or ''} {row.value}".strip() for row in panel.shown)

    @property
    def caption(self):
        return self.interface.stage.caption(self.frame)[0]


@pytest.fixture
def viewer(window_of):
    with Recording(SAMPLE) as recording:
        yield Viewer(recording, window_of(SIZE_MIN).screen)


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
    box = viewer.interface.stage.pictures[0].box
    scale = box.width / viewer.renderer.view.size[0]
    viewer.mouse(pygame.MOUSEBUTTONDOWN, box.left + ball.x * scale + 3, box.top + ball.y * scale)
    assert viewer.interface.inspector.chosen == (Ball, ball.id)
    for key in ("k", "j", "tab", "f4", "f1"):
        viewer.press(key)
        pictures.append(pygame.image.tobytes(viewer.screen, "RGB"))
    assert (viewer.interface.inspector.chosen[0], viewer.frame.player, len(set(pictures))) == (Score, 1, 6)
    viewer.press("s")
    viewer.press("s")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tick-30-2.png", "tick-30.png"]


@pytest.mark.parametrize("size", [SIZE_MIN, (1280, 720), SIZE_MAX])
def test_no_panel_covers_the_game_or_another(size):
    boxes = list(vars(Layout.of(size)).values())
    assert all(pygame.Rect((0, 0), size).contains(box) for box in boxes)
    assert all(len(box.collidelistall(boxes)) == 1 for box in boxes)


def test_find_and_then_why_on_a_click(viewer):
    viewer.press("f")
    viewer.type("any(ball.vx != was(ball).vx for ball in Ball) and tick > 90")
    viewer.press("return")
    tick = viewer.settle()
    moment = viewer.playback.moment
    assert (tick > 90, viewer.playback.paused) == (True, True)
    viewer.press("right", "right")
    viewer.click_row(viewer.panels.entities, f"Ball {moment.world.one(Ball).id}")
    viewer.click_row(viewer.panels.fields, "vx")
    answer = viewer.text_of(viewer.panels.answer)
    assert answer.startswith(f"tick {tick}: ")
    assert "pong.py:" in answer
    assert viewer.panels._near.values[tick] == moment.world.one(Ball).vx

    viewer.press("f")
    viewer.type(" and Bal")
    viewer.press("return")
    assert viewer.settle() == tick + 2
    assert "no name 'Bal'" in viewer.text_of(viewer.panels.answer)


def test_a_click_on_an_event_goes_to_its_tick(viewer):
    tick = viewer.press("e")
    viewer.press("right")
    viewer.settle()
    assert viewer.click_row(viewer.panels.events, str(tick)) == tick


def test_a_players_real_frames_are_told_from_a_reconstruction(window_of, tmp_path):
    rig = Rig(Walled, record=tmp_path / "a.ttr")
    ann = rig.join("ann", network=Network(lag=0.6), fps=30)
    ann.controls = Walk(move=1)
    rig.run(4.5)
    ann.bookmark()
    rig.run(1.5)
    rig.close()
    with Recording(tmp_path / "a.ttr", Walled) as recording:
        viewer = Viewer(recording, window_of((1280, 720)).screen)
        viewer.press("b")
        assert viewer.caption == "what ann's screen really showed"
        drawn, truth = (picture.frame.world.one(Walker).x for picture in viewer.interface.stage.pictures)
        assert (drawn > 850, truth) == (True, 700)
        assert "ping 600 ms" in viewer.text_of(viewer.panels.players)
        assert "capped at 500 ms" in viewer.text_of(viewer.panels.players)

        viewer.mouse(pygame.MOUSEBUTTONDOWN, *viewer.interface.stage.banner.center)
        viewer.settle()
        assert "705.0 -> 700.0 in step" in viewer.text_of(viewer.panels.answer)
        assert "min(walker.x, 700)" in viewer.text_of(viewer.panels.answer)

        viewer.press("end")
        assert viewer.caption.startswith("a reconstruction of ann's view")


def test_the_last_real_frame_is_shown_though_the_player_has_left_by_then(window_of, tmp_path):
    rig = Rig(Walled, record=tmp_path / "a.ttr")
    ann = rig.join("ann", network=Network(lag=0.3), fps=100)
    rig.run(1)
    ann.bookmark()
    ann.disconnect()
    rig.run(1)
    with Recording(tmp_path / "a.ttr", Walled) as recording:
        viewer = Viewer(recording, window_of(SIZE_MIN).screen)
        viewer.press("b", "space")
        shown = []
        while not viewer.playback.paused:
            viewer.run(0.09)
            if viewer.playback.drawn:
                shown.append((viewer.frame.time, 1 in viewer.playback.truth.players))
    assert shown[-1] == (ann.frame.time, False)


def test_late_ticks_do_not_swamp_the_timeline(monkeypatch):
    late = [Mark(tick, "late", 90_000 if tick == 201 else 2000) for tick in range(420) if tick % 5 < 2]
    monkeypatch.setattr(seek_bar, "scan", lambda reader: iter(late))
    with Recording(SAMPLE) as recording:
        bar = seek_bar.SeekBar(recording, (0, 420), pygame.Rect(0, 0, 800, 18), named_clock())
    while bar.scanning:
        bar.scan()
    assert len(bar._ticks_of("late")) == seek_bar.LATE_MARKS_MAX
    assert 201 in bar._ticks_of("late")


def test_every_cell_of_a_grid_is_listed():
    grid = np.arange(2 * 3 * 50).reshape(2, 3, 50)
    rows = whole_value_rows(grid, 30)
    lines = [rows.at(index) for index in range(rows.length)]
    assert " ".join(line.value for line in lines).split() == list(map(str, grid.ravel()))
    assert lines[-1].name.strip() == "[1, 2, 49]"


def test_the_generic_view_draws_a_grid(window_of, tmp_path):
    class Level(tt.Entity):
        tiles = tt.Array((2, 4), np.uint8)

    def start(world):
        world.spawn(Level).tiles[1, 3] = 1

    game = game_with(entities=(Level,), start=start)
    with tt.Run(game, record=tmp_path / "a.ttr") as run:
        run.step()
    with Recording(tmp_path / "a.ttr", game) as recording:
        canvas = Viewer(recording, window_of(SIZE_MIN).screen).interface.stage.canvas
    is_set = [
        [canvas.get_at((x, y)) == pygame.Color("#6cb6ff") for x in (90, 260, 430, 600)] for y in (110, 280)
    ]
    assert is_set == [[False] * 4, [False, False, False, True]]
