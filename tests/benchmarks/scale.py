"""How far one core goes."""

import subprocess
import tempfile
import time
import timeit

from tests.benchmarks.measuring import HERE, loading, pinned, truetick
from tests.games import Thing, game_with, simulate
from tests.processes import serving, stats


def labelled(label, figures, *names):
    return {f"{label}: {name}": figures[name] for name in names or ("cpu", "ticks", "lateness_us", "missed")}


def bodies():
    figures = {}
    for count in (20_000, 100_000, 200_000):
        figures |= labelled(f"{count:,} bodies", truetick("swarm", 4, f"--set=bodies={count}"))
    return figures


def crowd():
    """With inputs that change twice a second."""
    figures = {}
    for count in (150, 1000, 1500):
        figures |= labelled(
            f"{count:,} players", truetick("swarm", count, "--set=bodies=100", load=["--rate=2"])
        )
    return figures


def storm():
    """1,000 players join 10,000 bodies as fast as they can connect, and each needs a sync."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("swarm", "--set=bodies=10000", cwd=folder, stderr=subprocess.DEVNULL, **pinned(0)) as server,
    ):
        start = time.perf_counter()
        with loading(server.url.rpartition(":")[2], 1000, 10, "--rate=2"):
            seconds = time.perf_counter() - start
            report = stats(server.url, f"?ticks={round(seconds * 60)}")
    return {"seconds until all have a snapshot": seconds, "worst lateness, µs": report["lateness_us"]["max"]}


def churn():
    still, churning = (truetick(game, 100, "--set=bodies=10000") for game in ("swarm", HERE / "churning.py"))
    return {f"{name}, against none": churning[name] / still[name] for name in ("bytes", "cpu")}


def attribute():
    world = simulate(game_with()).world
    names = {"entity": world.spawn(Thing)}
    return {"entity.x += 1.0, ns": min(timeit.repeat("entity.x += 1.0", globals=names, number=100_000)) * 1e4}
