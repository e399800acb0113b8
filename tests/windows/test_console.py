"""What Windows does differently with arguments, pipes and consoles."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from truetick import cli
from truetick.testing import Rig
from truetick.text import for_a_shell

from tests.processes import TRUETICK, environment, serving
from tests.test_commands import own_pong

ROOT = Path(__file__).parents[2]
STEP = "        ball, score ="  # The first line of pong's `step`.
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="other systems have no such thing")


def test_arguments_arrive_as_they_were_typed(call, monkeypatch, tmp_path):
    (tmp_path / "a-file").touch()
    typed = ["pa$$word", "*", "%PATH%", "--password", "~/secret"]
    heard = []

    @click.command(context_settings={"ignore_unknown_options": True})
    @click.argument("words", nargs=-1)
    def listen(words):
        heard.extend(words)

    monkeypatch.setattr(cli, "truetick", listen)
    call(*typed, "~/games")
    assert heard == [*typed, os.path.expanduser("~/games") if sys.platform == "win32" else "~/games"]


@pytest.mark.parametrize(
    ("path", "quoted"),
    [
        (r"recordings\pong.ttr", r"recordings\pong.ttr"),
        (r"C:\Zoë's games (2)\pong.ttr", '"C:\\Zoë\'s games (2)\\pong.ttr"'),
        ("a,b&c", '"a,b&c"'),
    ],
)
def test_a_suggested_path_is_quoted_as_cmd_and_powershell_want(monkeypatch, path, quoted):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert for_a_shell(path) == quoted


def test_no_suggested_command_joins_two_in_a_way_that_powershell_rejects():
    packages = [path for package in ("shared", "server", "client") for path in (ROOT / package).rglob("*.py")]
    pages = [ROOT / "docs/making/installing.md", *(ROOT / "shared").rglob("README.md.txt")]
    assert [path for path in (*packages, *pages) if re.search(rb"\w && \w", path.read_bytes())] == []


def test_an_export_to_a_pipe_is_the_same_as_to_a_file(tmp_path):
    rig = Rig("pong", record=tmp_path / "run.ttr")
    rig.join("さくら")
    rig.run(0.2)
    rig.close()
    command = [*TRUETICK, "export", tmp_path / "run.ttr", "--kind=players", "--output=-"]
    piped = subprocess.run(command, env=environment(PYTHONIOENCODING="cp1252"), capture_output=True)
    assert ("さくら".encode() in piped.stdout, b"\r" in piped.stdout) == (True, False), piped.stderr


@pytest.mark.slow
def test_a_server_that_watches_its_input_can_still_load_a_library(tmp_path):
    loading = "        import sys, scipy.linalg\n        print('loaded', file=sys.stderr)\n"
    rules = own_pong(tmp_path, STEP, loading + STEP)
    options = ["--no-record", "--ticks=2", "--limit=hook_seconds_max=60"]
    with serving(rules, *options, stderr=subprocess.PIPE) as server:
        status = server.wait(60)
        said = server.stderr.read()
    assert (status, "loaded" in said) == (0, True), said


@windows_only
@pytest.mark.parametrize("event", [0, 1, 2], ids=["Ctrl-C", "Ctrl-Break", "the window is closed"])
def test_each_way_to_end_a_console_program_stops_the_server_in_order(tmp_path, event):
    # This is how Windows itself delivers such an event: it calls CtrlRoutine in a new thread.
    telling = f"""        if world.tick == 5:
            import ctypes
            kernel = ctypes.windll.kernel32
            kernel.SetConsoleCtrlHandler(None, False)  # Whoever started the tests may ignore Ctrl-C.
            kernel.CreateThread(None, 0, kernel.CtrlRoutine, {event}, 0, None)
"""
    rules = own_pong(tmp_path, STEP, telling + STEP)
    command = [*TRUETICK, "serve", rules, "--port=0", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, timeout=60)
    assert (done.returncode, b"stopped after" in done.stderr) == (0, True), done.stderr
