"""The guide to agents, and its example."""

import shutil
import subprocess
import sys

import pytest

from truetick.replay import Recording

from tests.processes import environment, serving, started, stats, wait_until
from tests.test_docs import EXAMPLES, MAKING, names_defined_in


def test_the_guides_code_runs():
    names = names_defined_in(MAKING / "agents.md")
    assert (names["truncations"]["player_1"], len(names["goals"])) == (True, 3)


@pytest.mark.slow
def test_the_guides_agent_steps_a_server():
    with serving("pong", "--lockstep=1", "--no-record", stderr=subprocess.DEVNULL) as server:
        names_defined_in(MAKING / "agents.md")["play"](server.url, 50)
        wait_until(lambda: stats(server.url)["tick"] == 51)  # It leaves on the last.


@pytest.fixture
def python(tmp_path):
    shutil.copytree(EXAMPLES / "agents", tmp_path, dirs_exist_ok=True)
    return lambda script: subprocess.check_output(
        [sys.executable, script], cwd=tmp_path, env=environment(), text=True
    )


@pytest.mark.slow
def test_the_policy_learns_and_then_plays_on_a_server(python, tmp_path):
    first, *_, last = python("train.py").splitlines()
    assert float(first.split()[2]) > 5
    assert int(last.split()[-1]) <= 2
    with Recording(tmp_path / "episodes") as recording:
        assert recording.seek(recording.last_tick).matches
    with (
        serving("pong", cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        started([sys.executable, "trained_bot.py", server.url], cwd=tmp_path),
    ):

        def has_moved():
            with Recording(tmp_path / "recordings") as recording:
                return len(set(recording.history("Paddle.y").values)) > 10

        wait_until(has_moved)


@pytest.mark.slow
def test_the_sweep_saves_a_plot(python, tmp_path):
    assert python("sweep.py") == "saved sweep.png, from 100 runs\n"
    assert (tmp_path / "sweep.png").stat().st_size > 5000
