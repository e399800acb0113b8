"""The server's benchmarks. Each returns figures by name."""

import bisect
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import truetick as tt
from truetick.games import pong
from truetick.testing import Rig

from tests.benchmarks.measuring import HERE, loading, pinned
from tests.processes import run, serving, started, stats, wait_until


def ticks():
    """Ticks in 60 s, by the game's own reading of another clock."""
    figures = {}
    for rate, step_ms in ((60, 8), (120, 8)):
        options = [f"--tick-rate={rate}", f"--set=step_ms={step_ms}", f"--ticks={rate * 61}"]
        with tempfile.TemporaryDirectory() as folder:
            output = run("serve", HERE / "busy.py", "--port=0", *options, cwd=folder).stdout
        starts = json.loads(output)
        figures[f"{rate} Hz, {step_ms} ms step"] = bisect.bisect(starts, starts[0] + 60 - 0.5 / rate)
    return figures


def swarm(bodies, players, *options, seconds=20):
    """The server on one core, recording, and its players on another."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(
            "swarm", f"--set=bodies={bodies}", *options, cwd=folder, stderr=subprocess.DEVNULL, **pinned(0)
        ) as server,
        loading(server.url.rpartition(":")[2], players, seconds),
    ):
        wait_until(lambda: stats(server.url)["players"] == players)
        time.sleep(2)
        before = stats(server.url)
        time.sleep(seconds)
        after = stats(server.url, f"?ticks={seconds * 60 - 10}")
    change = {
        name: after[name] - before[name] for name, value in after.items() if type(value) in (int, float)
    }
    assert after["players"] == players
    assert change["snapshots_skipped"] == 0
    return {
        "CPU, % of a core": 100 * change["cpu_seconds"] / change["uptime_seconds"],
        "interval error median, µs": after["interval_error_us"]["median"],
        "interval error p99, µs": after["interval_error_us"]["p99"],
        "tick cost median, µs": after["tick_cost_us"]["median"],
        "bytes per moving body per snapshot": change["sent_bytes"]
        / change["snapshots"]
        / players
        / (bodies + players),
        "recording, MB an hour": change["recorded_bytes"] / change["uptime_seconds"] * 3600 / 1e6,
    }


def bare(bodies, players, seconds=20):
    """The same load on a loop with no engine."""
    command = [sys.executable, HERE / "bare.py", bodies, seconds]
    with (
        started(command, stdout=subprocess.PIPE, **pinned(0)) as server,
        loading(server.stdout.readline().strip(), players, seconds),
    ):
        joined, *figures = json.loads(server.stdout.readline())
    assert joined == players
    names = ("CPU, % of a core", "interval error median, µs", "interval error p99, µs")
    return {f"bare loop: {name}": figure for name, figure in zip(names, figures, strict=True)}


def swarm_1k():
    return swarm(1000, 100) | bare(1000, 100)


def swarm_1k_alone():
    return swarm(1000, 1)


def swarm_1k_portable():
    return swarm(1000, 100, "--portable-timer")


def swarm_10k():
    return swarm(10_000, 100) | bare(10_000, 100)


def kill():
    """The game time that a recording lacks after `kill -9`, at twenty moments."""
    lost = []
    for round in range(20):
        with tempfile.TemporaryDirectory() as folder:
            with serving("swarm", cwd=folder, stderr=subprocess.DEVNULL) as server:
                time.sleep(0.5 + round * 0.013)
                tick = stats(server.url)["tick"] + 1  # One more may run before the signal.
            result = json.loads(run("verify", "recordings", "--json", cwd=folder).stdout)
        assert result["ok"]
        lost.append((tick - result["ticks"]) / 60)
    return {"most lost, s": max(lost)}


def verify():
    """The whole command, start-up included, on ten minutes of pong in which both players keep moving."""
    seconds = 600

    def follow(frame):
        paddles = frame.world.all(pong.Paddle, owner=frame.player)
        gap = frame.world.one(pong.Ball).y - paddles[0].y if paddles else 0
        return pong.Controls(move=tt.math.clamp(gap / 200, -1, 1))

    with tempfile.TemporaryDirectory() as folder:
        rig = Rig("pong", record=Path(folder, "pong.ttr"))
        rig.join().controls = rig.join().controls = follow
        rig.run(seconds)
        rig.close()
        start = time.perf_counter()
        result = json.loads(run("verify", folder, "--json").stdout)
        elapsed = time.perf_counter() - start
        size_bytes = Path(folder, "pong.ttr").stat().st_size
    assert result["ok"]
    assert result["ticks"] == seconds * 60
    return {"× real time": seconds / elapsed, "recording, MB an hour": size_bytes / seconds * 3600 / 1e6}
