"""A hook that does not return, on a real server."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from truetick.recording import format
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick_client import Disconnected, connect
from truetick_server.hosting.watchdog import HUNG_EXIT_STATUS
from truetick_server.storage.folder import Folder
from truetick_server.storage.running import sightings

from tests.processes import TRUETICK, get, run, serving, started, wait_until
from tests.server import hanging
from tests.test_commands import posix

RULES = Path(hanging.__file__)
SPIN_LINE = hanging.spin.__code__.co_firstlineno + 1
linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc, or Linux's own C library")


@contextmanager
def server_in(folder, *flags, seconds=0.2):
    """Its `log` gives the lines so far."""
    path = folder / "log"
    flags = (f"--limit=hook_seconds={seconds}", "--log-format=json", *flags)
    with path.open("w") as file, serving(RULES, *flags, cwd=folder, stderr=file) as server:
        server.log = lambda: [json.loads(line) for line in path.read_text().splitlines()]
        yield server


@contextmanager
def asking_for(what, url, room="bad"):
    with connect(url, game=hanging.Hanging, room=room) as client:
        wait_until(client.update)
        client.send(hanging.Do(what=what))
        yield client


def why_it_ends(client):
    with pytest.raises(Disconnected) as end:
        wait_until(lambda: client.update() and False)
    return str(end.value)


def plays_on(client):
    tick = wait_until(client.update).world.one(hanging.Clock).ticks
    return wait_until(lambda: client.update().world.one(hanging.Clock).ticks > tick + 10)


def errors(server):
    return [line for line in server.log() if line["level"] == "error"]


def recording_of(folder, room):
    for path in (folder / "recordings").glob("*.ttr"):
        with Reader.open(path) as reader:
            if reader.header.room == room:
                return path, summarise(reader).end


def seen_in(folder):
    recordings = Folder(folder / "recordings", "hanging")
    try:
        return [(sighting.room, sighting.hung) for sighting in sightings(recordings)]
    finally:
        recordings.close()


@pytest.fixture(scope="module", params=["spin", pytest.param("visible", marks=pytest.mark.slow)])
def hung(request, tmp_path_factory):
    """The recording of a room that hung, and its end."""
    folder = tmp_path_factory.mktemp("hung")
    with server_in(folder) as server, asking_for(request.param, server.url) as client:
        why_it_ends(client)
        wait_until(lambda: (found := recording_of(folder, "bad")) and found[1])
    return recording_of(folder, "bad")


def test_the_recording_has_the_line_and_each_tool_stops_there(hung, call):
    path, end = hung
    where = f"Hung: the hook did not return within 0.2 s, at hanging.py:{SPIN_LINE}"
    assert (end.reason, end.error, end.hung) == ("crashed", where, True)
    assert where in call("info", path)[1]

    def tool(name, *arguments, typed=""):
        status, out, err = call(name, path, f"--game={RULES}", *arguments, typed=typed)
        return status, where in out + err

    assert tool("verify") == (1, True)
    assert tool("debug") == (1, True)
    assert tool("debug", "--hook=command", typed="c\n") == (1, True)
    assert tool("shrink") == (2, False)
    assert "cannot be shrunk" in call("shrink", path, f"--game={RULES}")[2]
    assert tool("clip", "-o", "clip.ttr")[0] == 0
    assert where in "".join(call("verify", "clip.ttr", f"--game={RULES}")[1:])
    assert tool("state")[0] == 0
    assert tool("state", f"--tick={end.tick}")[0] == 0
    assert tool("find", "False")[0] == 0
    assert tool("trace", "Clock.ticks")[0] == 0
    assert tool("export", "--format=jsonl", "-o", "all.jsonl")[0] == 0
    assert tool("replay", "--png=last.png")[0] == 0
    stepping = call("debug", path, f"--game={RULES}", f"--hook={end.hook}", typed="q\n")[1]
    assert f"tick {end.tick}, in {end.hook}" in stepping


@pytest.mark.slow
def test_each_way_of_hanging_in_python_stops_one_room_and_no_other(tmp_path):
    ways = ["swallow", "swallow and return"]
    if sys.platform != "win32":  # There these end the server, as tests/windows/test_hangs.py shows.
        ways += ["sleep", "wait", "regex"]
    with server_in(tmp_path) as server, asking_for("", server.url, "good") as innocent:
        for number, way in enumerate(ways):
            with asking_for(way, server.url, f"r{number}") as client:
                assert "raised Hung in step" in why_it_ends(client)
        assert plays_on(innocent)
        assert innocent.player == 1
        assert [line["room"] for line in errors(server)] == [f"r{number}" for number in range(len(ways))]
        assert f'hanging.py", line {SPIN_LINE}, in spin' in errors(server)[0]["traceback"]
        if "sleep" in ways:
            assert "time.sleep(1000)" in errors(server)[2]["traceback"]


@pytest.mark.slow
def test_with_reload_a_room_that_hung_waits_to_be_mended(tmp_path):
    with server_in(tmp_path, "--reload") as server, asking_for("spin", server.url, "main"):
        wait_until(lambda: any("goes on when you save" in line["message"] for line in server.log()))


@pytest.mark.slow
@linux
@pytest.mark.parametrize("way", ["native", "native, waiting", "native, unlocked"])
def test_a_hang_in_native_code_ends_the_process_and_names_the_room(tmp_path, way, call):
    with server_in(tmp_path) as server, asking_for("", server.url, "good"), asking_for("", server.url) as bad:
        time.sleep(0.4)  # Until the room is on the disk.
        bad.send(hanging.Do(what=way))
        status = server.wait(30)
    (error,) = errors(server)
    assert error["room"] == "bad"
    assert 'hanging.py", line' in error["traceback"]
    assert "_run_chores" not in error["traceback"]  # The other threads are left out.
    assert seen_in(tmp_path) == [("bad", True)]
    if way == "native, unlocked":
        assert status == HUNG_EXIT_STATUS
        assert recording_of(tmp_path, "bad")[1].hung
    else:
        assert status == -signal.SIGKILL
        line = re.search(r'hanging.py", line (\d+)', error["traceback"])[1]
        with recording_of(tmp_path, "bad")[0].open("ab") as file:
            file.write(format.MARKER)  # As if it had died in the middle of a write.
        with server_in(tmp_path, "--resume"):
            path, end = recording_of(tmp_path, "bad")
        assert (end.hook, end.error.rpartition(" ")[2]) == ("step", f"hanging.py:{line}")
        status, out, err = call("verify", path, f"--game={RULES}")
        assert (status, end.error in err, f"Hung in step on tick {end.tick}" in out) == (1, True, True)


@pytest.mark.slow
@linux
def test_a_hang_while_a_resume_runs_the_ticks_again_names_the_room_and_tick(tmp_path):
    with server_in(tmp_path) as server, asking_for("", server.url, "main") as client:
        assert plays_on(client)
        time.sleep(0.3)  # Until those ticks are on the disk.
        server.kill()
    flags = ("--port=0", "--resume", "--limit=hook_seconds=0.2")
    done = run("serve", RULES, *flags, cwd=tmp_path, HANG_ON_TICK_3="native")
    assert "room 'main' on tick 3 has hung" in done.stderr
    assert ("main", True) in seen_in(tmp_path)


@pytest.mark.slow
@linux
def test_start_has_no_limit_even_in_native_code(tmp_path):
    with server_in(tmp_path, "--set=start_seconds=3") as server:
        assert get(server.url, "/healthz")
        assert errors(server) == []


@pytest.mark.slow
@posix
def test_a_server_that_was_frozen_inside_a_hook_blames_nobody(tmp_path):
    with server_in(tmp_path, seconds=1) as server, asking_for("freeze", server.url) as client:
        wait_until(lambda: "freezing" in (tmp_path / "log").read_text())
        time.sleep(2.6)
        server.send_signal(signal.SIGCONT)
        assert plays_on(client)
        assert "Hung" not in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_a_hook_may_wait_at_a_breakpoint(tmp_path):
    command = [*TRUETICK, "serve", RULES, "--port=0", "--json", "--limit=hook_seconds=0.2"]
    with (
        (tmp_path / "log").open("w") as log,
        started(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as server,
        asking_for("pdb", json.loads(server.stdout.readline())["url"]) as client,
    ):
        wait_until(lambda: "breakpoint()" in (tmp_path / "log").read_text())
        time.sleep(1)
        print("c", file=server.stdin, flush=True)
        assert plays_on(client)


@linux
def test_the_sentinel_does_not_outlive_a_server_that_is_killed(tmp_path):
    def is_alive(process):
        try:
            return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    with server_in(tmp_path) as server:
        (sentinel,) = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        assert is_alive(sentinel)
        os.kill(server.pid, signal.SIGKILL)
        wait_until(lambda: not is_alive(sentinel))
