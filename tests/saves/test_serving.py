"""`truetick serve --saves`: when a server opens the store, and what it says of it."""

import json
import subprocess

import pytest

from tests.processes import environment, get, serving
from tests.saves.databases import PASSWORD, query

RULES = """
import truetick as tt

class Progress(tt.Entity, saved=True):
    xp = tt.Int()

class Quest(tt.Game):
    entities = (Progress,)
"""


@pytest.fixture(autouse=True)
def _rules(tmp_path):
    (tmp_path / "quest.py").write_text(RULES)


def test_only_a_game_that_needs_the_file_makes_it(call, tmp_path):
    path = tmp_path / "saves.sqlite"
    assert call("serve", "pong", "--port=0", "--ticks=1", "--no-record")[0] == 0
    assert not path.exists()
    assert call("serve", "quest.py", "--port=0", "--ticks=2")[0] == 0
    assert [file.name for file in tmp_path.glob("saves*")] == ["saves.sqlite"]
    path.unlink()
    (recording,) = tmp_path.glob("recordings/*.ttr")
    assert call("serve", "quest.py", "--port=0", "--ticks=1", f"--from={recording}")[0] == 0
    assert not path.exists()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--saves=quest.py", "not a database"), ("--cluster=redis://127.0.0.1:1", "--saves postgresql://")],
)
def test_saves_that_will_not_do_stop_the_server_before_it_records(call, tmp_path, flag, cause):
    status, _, error = call("serve", "quest.py", "--port=0", flag)
    assert status == 2
    assert cause in error
    assert not [*tmp_path.glob("recordings/*.ttr"), *tmp_path.glob("saves*")]


@pytest.mark.slow
def test_a_server_reports_its_saves_and_leaves_them_in_order(saves, tmp_path):
    options = {"cwd": tmp_path, "env": environment(TRUETICK_SAVES=saves), "stderr": subprocess.PIPE}
    with serving("quest.py", "--record=.", "--keep=1s", **options) as server:
        pages = get(server.url, "/stats"), get(server.url, "/metrics")
        assert len(query(saves, "SELECT * FROM truetick_servers")) == 1
        _, log = server.communicate(timeout=20)
    assert server.returncode == 0, log
    assert json.loads(pages[0])["saves"]["is_up"]
    assert "truetick_saves_up 1.0" in pages[1]
    assert "saving to" in log
    assert PASSWORD not in "".join([log, *pages])
    assert query(saves, "SELECT * FROM truetick_servers") == []
