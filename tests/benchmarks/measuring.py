"""A server on one core and its players on another, measured from outside through Linux's /proc."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.processes import serving, started, stats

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
        "bytes": (after["bytes"] - before["bytes"]) / (after["snapshots"] - before["snapshots"]),
        "memory": int(Path(f"/proc/{server.pid}/statm").read_text().split()[1])
        * os.sysconf("SC_PAGE_SIZE")
        / 1e6,
        "missed": after["missed"] - before["missed"] + after["lost"],
    }


def truetick(game, players, *flags, load=(), seconds=6):
    """Ticks a second in each room, % of a core, bytes a snapshot, MB of memory, and p99s in µs."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(game, *flags, cwd=folder, stderr=subprocess.DEVNULL, **pinned(0)) as server,
        loading(server.url.rpartition(":")[2], players, seconds, *load) as players,
    ):
        last = [0]

        def timing():
            rooms = len(stats(server.url, "?ticks=1")["rooms"])
            report = stats(server.url, f"?ticks={(seconds * 60 - 10) * rooms}")
            last.append(sum(room["tick"] for room in report["rooms"].values()) / rooms)
            p99s = {
                "interval_error_us": report["interval_error_us"]["p99"],
                "lateness_us": report["all_rooms"]["lateness_us"]["p99"],
            }
            return {"ticks": last[-1] - last[-2], **p99s}

        return watch(server, players, seconds, timing)
