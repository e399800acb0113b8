"""The `truetick` command, as a user runs it from a folder of their own."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pygame
import pytest

from truetick.games import pong
from truetick.recording.reader import Reader
from truetick.recording.summary import summarise
from truetick.testing import Rig
from truetick_client.desktop.timing_report import print_tables
from truetick_client.games import pong_view

from tests.processes import TRUETICK, get, run, serving, started, stats, stop_in_order, wait_until

SAMPLE = Path(__file__).parent / "recording" / "format-1.ttr"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def own_pong(folder, old="", new=""):
    """pong as a user's own two files."""
    folder.mkdir(exist_ok=True)
    rules, view = (Path(module.__file__).read_text(encoding="utf-8") for module in (pong, pong_view))
    (folder / "pong.py").write_text(rules.replace(old, new), encoding="utf-8")
    (folder / "pong_view.py").write_text(view.replace("truetick.games.pong", "pong"), encoding="utf-8")
    return folder / "pong.py"


def recorded_here(folder):
    """Three seconds of pong. Of `SAMPLE`, the tools say that it is from another platform, where it is."""
    rig = Rig("pong", record=folder / "here.ttr")
    rig.join()
    rig.run(3)
    rig.close()
    return folder / "here.ttr"


def has_gold(path):
    return pygame.mask.from_threshold(pygame.image.load(path), "gold", (1, 1, 1)).count() > 300


@pytest.mark.skipif(sys.platform == "win32", reason="Windows always has a display")
def test_with_no_display_the_demo_of_a_users_game_saves_a_screenshot_and_verifies(tmp_path):
    result = run("demo", own_pong(tmp_path / "my gamé"), "--seconds=1", "--port=0", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "there is no display" in result.stderr
    assert "replayed bit for bit" in result.stdout
    assert has_gold(next(tmp_path.glob("recordings/*.png")))


@posix
@pytest.mark.parametrize("stop", ["SIGINT", pytest.param("SIGTERM", marks=pytest.mark.slow)])
def test_a_signal_closes_clients_and_the_recording(tmp_path, call, stop):
    with (
        serving("swarm", "--set=bodies=50", cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        started([*TRUETICK, "bots", server.url, "--count=3", "--json"], stdout=subprocess.PIPE) as bots,
    ):
        wait_until(lambda: (now := stats(server.url))["players"] == 3 and now["syncs_sent"] == 3)
        server.send_signal(getattr(signal, stop))
        assert (server.wait(20), bots.wait(20)) == (0, 0)
        assert json.loads(bots.stdout.read())["joined"] == 3
    status, out, _ = call("verify", "recordings", "--json")
    assert (status, json.loads(out)["ok"], json.loads(out)["closed"]) == (0, True, True)


@posix
@pytest.mark.parametrize("stop", [pytest.param("SIGINT", marks=pytest.mark.slow), "SIGTERM"])
def test_a_signal_makes_bots_give_up_their_seats_and_report(tmp_path, stop):
    with (
        serving("pong", cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        started([*TRUETICK, "bots", server.url, "--count=2", "--json"], stdout=subprocess.PIPE) as bots,
    ):
        wait_until(lambda: stats(server.url)["syncs_sent"] == 2)
        bots.send_signal(getattr(signal, stop))
        assert bots.wait(20) == 0
        assert json.loads(bots.stdout.read())["bots"] == 2
        wait_until(lambda: stats(server.url)["players"] == 0)


def test_after_kill_9_the_recording_verifies(tmp_path, call):
    with serving("pong", cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: stats(server.url)["tick"] > 45)
    status, out, _ = call("verify", "recordings")
    assert status == 0
    assert "unclosed" in out
    assert json.loads(call("info", "recordings", "--json")[1])["ticks"] > 0


def test_the_record_of_a_tick_that_hangs_reaches_the_disk(tmp_path):
    rules = own_pong(
        tmp_path, "        ball, score =", "        while world.tick == 5: pass\n        ball, score ="
    )

    def aborted_tick():
        with Reader.open(tmp_path / "recordings") as reader:
            return summarise(reader).aborted_tick

    with serving(rules, cwd=tmp_path, stderr=subprocess.DEVNULL):
        assert wait_until(aborted_tick) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot limit the size of a process's files")
@pytest.mark.slow
def test_a_full_disk_is_reported_the_game_goes_on_and_recording_picks_up_again(tmp_path, call):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    with serving("swarm", cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=limit_files) as server:
        wait_until(lambda: not stats(server.url)["recording"])
        assert "truetick_recorders_failing 1.0" in get(server.url, "/metrics")
        wait_until(lambda: len(list(tmp_path.glob("recordings/*.ttr"))) == 2)
        tick = stats(server.url)["tick"]
        wait_until(lambda: stats(server.url)["tick"] > tick + 5)
        assert "RECORDING HAS STOPPED, and the game goes on" in server.communicate(timeout=20)[1]
    status, out, err = call("verify", "recordings", "--all")
    assert (status, out.count("replayed bit for bit"), "cut short" in out) == (2, 2, True)
    assert re.search(r"ticks \d+ to 180 are lost", err)


def test_an_exception_shows_the_games_traceback_and_ends_the_recording_on_that_tick(tmp_path, call):
    rules = own_pong(tmp_path, "        ball, score =", "        1 / (world.tick - 7)\n        ball, score =")
    result = run("serve", rules, cwd=tmp_path, TRUETICK_PORT="0")
    assert result.returncode == 1
    assert "1 / (world.tick - 7)" in result.stderr
    assert "asyncio" not in result.stderr
    assert result.stderr.endswith("truetick: the game raised ZeroDivisionError in step on tick 7\n")
    assert "the game raised in step on tick 7" in call("info", "recordings")[1]
    status, out, _ = call("verify", "recordings", "--game", rules)
    assert status == 1
    assert "on tick 7, as it did when recorded" in out
    assert "tick 7 no longer raises" in call("verify", "recordings", "--game", "pong")[1]


def test_verify_names_what_changed_rules_changed(tmp_path, call):
    rules = own_pong(
        tmp_path, "ball.x += ball.vx * world.dt", "ball.x += ball.vx * world.dt + (world.tick > 9)"
    )
    status, out, err = call("verify", SAMPLE, "--game", rules, "--json")
    result = json.loads(out)
    assert (status, result["ok"], result["ticks"], result["first_bad_tick"], result["fields"]) == (
        1,
        False,
        9,
        10,
        ["Ball.x"],
    )
    assert "the rules have changed" in err


def test_replay_draws_the_recording(tmp_path, call):
    assert call("replay", SAMPLE, "--headless", "--seconds=0.3", "--screenshot=shot.png")[0] == 0
    game = pygame.image.load(tmp_path / "shot.png").subsurface(0, 30, 890, 350)
    assert pygame.mask.from_threshold(game, "white", (9, 9, 9)).count() > 300


def test_bad_input_gets_one_line_and_status_2(tmp_path, call):
    data = recorded_here(tmp_path).read_bytes()
    (tmp_path / "foreign.ttr").write_bytes(b"PK\3\4" * 50)
    (tmp_path / "damaged.ttr").write_bytes(data[:2000] + bytes(8) + data[2008:])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{unused.getsockname()[1]}"
        for arguments, cause in (
            (["serve", "missing.py"], "there is no game 'missing.py'"),
            (["serve", "pong", "--tick-rate=1001"], "1001 is not in the range"),
            (["serve", "pong", "--snapshot-rate=61"], "cannot pass the tick rate"),
            (["serve", "swarm", "--set=bodys=1"], "Did you mean 'bodies'"),
            (["serve", "swarm", "--set=bodies"], "NAME=VALUE"),
            (["verify", "missing.ttr"], "No such file"),
            (["verify", "foreign.ttr"], "not a truetick recording"),
            (["verify", "damaged.ttr"], "is damaged: bytes"),
            (["verify", SAMPLE, "--game=swarm"], "wrong game"),
            (["info", "foreign.ttr"], "not a truetick recording"),
            (["replay", "foreign.ttr"], "not a truetick recording"),
            (["play", nowhere], "connection refused"),
            (["play", "--fps=nan"], "not a finite number"),
            (["play", "--screenshot=no/shot.png"], "no such folder"),
            (["bots", nowhere, "--count=2"], "connection refused"),
            (["bots", "--lag=-1"], "not in the range"),
            (["timing", "--plot=timing.txt"], "ending in .png"),
            (["srve"], "No such command"),
        ):
            status, out, err = call(*arguments)
            assert (status, out, err.count("\n")) == (2, "", 1), (arguments, err)
            assert cause in err


def test_help_loads_none_of_the_heavy_libraries():
    result = run("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "serve" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "pygame", "websockets"))


@pytest.mark.slow
def test_stopping_a_hung_server_shows_where_it_was_stuck(tmp_path, call):
    hang = "        print('hanging', flush=True)\n        while True: pass\n        ball, score ="
    with serving(
        own_pong(tmp_path, "        ball, score =", hang), cwd=tmp_path, stderr=subprocess.PIPE
    ) as server:
        assert "hanging\n" in iter(server.stderr.readline, "")
        stop_in_order(server)
        report = server.stderr.read()
        assert server.returncode == 1
    assert "while True: pass" in report
    assert report.endswith("raised Stuck in step on tick 1\n")
    assert json.loads(call("info", "recordings", "--json")[1])["aborted_tick"] == 1


def test_a_burst_of_signals_stops_a_server_as_one_does(tmp_path, call):
    burst = "        for _ in range(3 * (world.tick == 5)): __import__('signal').raise_signal(15)\n"
    rules = own_pong(tmp_path, "        ball, score =", burst + "        ball, score =")
    assert run("serve", rules, "--port=0", cwd=tmp_path).returncode == 0
    assert json.loads(call("info", "recordings", "--json")[1])["aborted_tick"] is None


def test_an_exception_in_start_leaves_a_recording_that_raises_it_again(tmp_path, call):
    rules = own_pong(tmp_path, "world.spawn(Score)", "print('noise'), {}[world.random.integers(10**9)]")
    status, _, first = call("serve", rules)
    again, out, second = call("verify", "recordings", "--game", rules, "--json")
    assert (status, again, json.loads(out)["first_bad_tick"]) == (1, 1, 0)
    assert first.splitlines()[-2:] == second.splitlines()[-2:]


@pytest.mark.slow
def test_timing_measures_each_clock_and_each_pacing_mode(tmp_path, call, capsys):
    status, out, _ = call(
        "timing", "--headless", "--seconds=0.05", "--fps=500", "--json", "--plot=timing.png"
    )
    results = json.loads(out)
    assert status == 0
    assert [clock["name"] for clock in results["clocks"]] == ["perf_counter", "monotonic", "coarse"]
    assert results["clocks"][2]["smallest_step_ns"] % 10**6 == 0
    assert [row["mode"] for row in results["pacing"]] == ["vsync", "capped", "uncapped", "vrr"]
    assert pygame.image.load(tmp_path / "timing.png").width > 1000
    print_tables(results)
    assert "capped 500" in capsys.readouterr().out
