"""F9, and a crash in a view, in a real window with real sockets."""

import pickle
import subprocess
from pathlib import Path

import pytest

from tests.processes import run, serving
from tests.replay.drawn import Walled
from tests.replay.test_frames import redrawn

VIEW = """\
import os, pickle
import pygame
from truetick_client import View
from tests.replay.drawn import Walk, contents

class WalledView(View):
    size = (80, 60)

    def start(self):
        self.drawn = []

    def controls(self, frame):
        if len(self.drawn) > 450:
            frame.leave()
        return Walk(move=1 if len(self.drawn) % 200 < 150 else -1)

    def draw(self, screen, frame):
        self.drawn.append(contents(frame))
        if len(self.drawn) in (300, 450):
            with open("drawn", "wb") as file:
                pickle.dump(self.drawn, file)
        if len(self.drawn) == 300:
            if os.environ["CRASHES"]:
                raise ValueError("the view broke")
            pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_F9, scancode=pygame.KSCAN_F9, mod=0))
"""


@pytest.mark.slow
@pytest.mark.parametrize("crashes", ["", "yes"], ids=["f9", "crash"])
def test_the_recording_has_each_frame_that_was_drawn(tmp_path, monkeypatch, crashes):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    (tmp_path / "walled.py").write_text("from tests.replay.drawn import Walled\n", encoding="utf-8")
    (tmp_path / "walled_view.py").write_text(VIEW, encoding="utf-8")
    options = ["--game=walled.py", "--headless", "--fps=100", "--lag=200", "--jitter=30", "--stall=400"]
    with serving("walled.py", cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        result = run("play", server.url, *options, cwd=tmp_path, CRASHES=crashes)
    assert result.returncode == (1 if crashes else 0), result.stderr
    frames = redrawn(tmp_path / "recordings", Walled, 1)
    assert len(frames) == (300 if crashes else 301)
    assert frames == pickle.loads((tmp_path / "drawn").read_bytes())[: len(frames)]
