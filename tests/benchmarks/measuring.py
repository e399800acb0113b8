"""A server on one core and its players on another, measured from outside through Linux's /proc."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

from tests.processes import environment, started, stats

HERE = Path(__file__).parent
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def pinned(core):
    """Popen's options to keep a process on one core, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        return {}
    cores = sorted(os.sched_getaffinity(0))
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cores[core % len(cores)]})}


def ask(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


@contextmanager
def loading(port, players, seconds, *options):
    """Gives the process once all have joined."""
    with started(
        [sys.executable, HERE / "load.py", port, players, seconds + 60, *options], **PIPES, **pinned(1)
    ) as load:
        json.loads(load.stdout.readline())
        yield load


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def watch(server, load, seconds, timing):
    """`timing` gives the figures of the ticks since it was last called."""
    time.sleep(2)
    timing()
    before, cpu, start = ask(load), cpu_seconds(server), time.perf_counter()
    time.sleep(seconds)
    cpu, elapsed, after, ticks = cpu_seconds(server) - cpu, time.perf_counter() - start, ask(load), timing()
    return ticks | {
        "ticks": ticks["ticks"] / elapsed,
        "cpu": 100 * cpu / elapsed,
        # A server that fills its core skips snapshots, and then its share of the core understates its cost.
        "snapshot_us": cpu * 1e6 / (after["snapshots"] - before["snapshots"]),
        "bytes": (after["bytes"] - before["bytes"]) / (after["snapshots"] - before["snapshots"]),
        "memory": int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGE_SIZE")
        / 1e6,
        "missed": after["missed"] - before["missed"] + after["lost"],
    }


@contextmanager
def serving_pinned(game, flags, python, env):
    """Like `serving`, with only the flags that the first release has."""
    command = [python, "-m", "truetick", "serve", "--port=0", "--json", game, *flags]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, **pinned(0)}
    with (
        tempfile.TemporaryDirectory() as folder,
        started(command, environment(**env), cwd=folder, **options) as server,
    ):
        server.url = json.loads(server.stdout.readline())["url"]
        yield server


def truetick(game, players, *flags, load=(), seconds=6, python=sys.executable, **env):
    """Ticks a second in each room, % of a core, bytes a snapshot, MB of memory, and p99s in µs."""
    with (
        serving_pinned(game, flags, python, env) as server,
        loading(server.url.rpartition(":")[2], players, seconds, *load) as players,
    ):
        last = [0]
        rooms = len(stats(server.url, "?ticks=1")["rooms"])

        def timing():
            report = stats(server.url, f"?ticks={(seconds * 60 - 10) * rooms}")
            last.append(sum(room["tick"] for room in report["rooms"].values()) / rooms)
            p99s = {
                "interval_error_us": report["interval_error_us"]["p99"],
                "lateness_us": report["all_rooms"]["lateness_us"]["p99"],
            }
            return {"ticks": last[-1] - last[-2], **p99s}

        return watch(server, players, seconds, timing)


def pong_rooms(rooms, **options):
    return truetick(
        "pong", 2 * rooms, "--limit=rooms_max=2000", load=[f"--rooms={rooms}", "--axes=1"], **options
    )


def in_turn(ours, theirs, pairs):
    """Each is our figures and then theirs. The two take turns to go first."""
    return [[side() for side in (ours, theirs)[::way]][::way] for way in islice(cycle((1, -1)), pairs)]


def print_ratios(pairs, labels):
    """For each figure: our median, theirs, and the median and range of the pairs' ratios."""
    for name, label in labels.items():
        ours, theirs = (statistics.median(pair[side][name] for pair in pairs) for side in (0, 1))
        ratios = [one[name] / other[name] for one, other in pairs if other[name]]
        spread = f"{statistics.median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})" if ratios else ""
        print(f"  {label:<24}{ours:12,.1f}{theirs:12,.1f}   {spread}", flush=True)
