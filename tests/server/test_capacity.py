"""What tells an author how much a core holds, and which of their lines take it."""

import json
import subprocess
from itertools import pairwise

import pytest

from truetick_client.app.capacity import Capacity, Reading
from truetick_server.observing.slow_lines import table_of
from truetick_server.storage import hook_marks

from tests.processes import run, serving

SLOW = """
import truetick as tt


class Slow(tt.Game):
    def step(self, world, inputs):
        total = 0
        for number in range(60_000): total += number
"""


def capacity_from(*readings):
    capacity = Capacity()
    for before, after in pairwise(readings):
        capacity.add(Reading(*before), Reading(*after))
    return capacity


def test_rooms_per_core_is_game_time_over_cpu_time_while_the_rooms_stay_the_same():
    filling = [(5, 10, 1.0), (5, 15, 1.5), (20, 40, 3.0)]
    capacity = capacity_from(*filling, (20, 60, 3.1), (20, 80, 3.2), (3, 9, 3.3))
    assert capacity.rooms_per_core == 200
    assert capacity.sentence() == "one core of the server holds about 200 such rooms, going by 20 rooms"


@pytest.mark.parametrize(
    ("readings", "said"),
    [
        ([(1, 5, 1.0)], "no figure for how many rooms one core holds: the bots must play for three"),
        ([(1, 5, 1.0), (1, 5, 1.1)], "no figure"),  # The room is paused.
        ([(1, 5, 1.0), (1, 5.5, 2.0)], "cannot keep up with even one"),
        ([(1, 5, 1.0), (1, 6, 1.02)], "ten rooms or more"),
        ([(1, 5, 1.0, 1, 0.5), (1, 6, 1.75, 1, 1.0)], "about 4 such rooms"),  # The empty room does not count.
        ([(1, 5, 1.0, 9, 0.5), (1, 6, 1.75, 9, 1.0)], "9 empty rooms were open too"),
    ],
)
def test_a_figure_that_is_missing_or_unfair_says_so(readings, said):
    assert said in capacity_from(*readings).sentence()


@pytest.mark.slow
def test_bots_report_rooms_per_core(tmp_path):
    with serving("pong", cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        done = run("bots", server.url, "--count=4", "--any-room", "--seconds=4", "--json")
    assert json.loads(done.stdout)["rooms_per_core"] > 0


def test_a_sample_counts_for_the_games_innermost_line_and_only_inside_a_hook(tmp_path):
    rules = tmp_path / "rules.py"
    rules.write_text("outer()\ninner('\x1b')\n")
    frames = [
        {"name": "call_hook", "file": hook_marks.__file__, "line": 1},
        {"name": "step", "file": str(rules), "line": 1},
        {"name": "outer", "file": str(rules), "line": 2},
        {"name": "solve", "file": "/lib/site-packages/physics/space.py", "line": 9},
    ]
    samples = [[0, 1, 2, 3]] * 250 + [[0, 1]] * 125 + [[1]] * 999 + [[0]]
    _, first, second = table_of({"shared": {"frames": frames}, "profiles": [{"samples": samples}]})
    assert (first.split()[:2], second.split()) == (["rules.py:2", "20.0"], ["rules.py:1", "10.0", "outer()"])
    assert "\x1b" not in first


@pytest.mark.slow
def test_the_profile_names_the_slowest_line(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    with serving("slow.py", "--profile", "--ticks=1800", cwd=tmp_path, stderr=subprocess.PIPE) as server:
        for line in server.stderr:
            assert "cannot name your slowest lines" not in line
            if "slowest lines of the hooks" in line:
                break
        assert "slow.py:8" in server.stderr.readline()
