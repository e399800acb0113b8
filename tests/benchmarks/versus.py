"""truetick against Colyseus: python -m tests.benchmarks.versus [--most-bodies] [LOAD ...].

It needs Node 22 or newer on the PATH, and installs Colyseus from npm into a temporary folder.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.measuring import (
    HERE,
    PIPES,
    ask,
    in_turn,
    loading,
    pinned,
    pong_rooms,
    print_ratios,
    truetick,
    watch,
)
from tests.processes import free_port, started

BODIES = (100, 50_000, 200_000)
FIGURES = {
    "cpu": "CPU, % of a core",
    "bytes": "bytes a snapshot",
    "memory": "memory, MB",
    "interval_error_us": "p99 interval error, µs",
}


def install():
    folder = Path(tempfile.gettempdir(), "truetick-colyseus")
    shutil.copytree(HERE / "colyseus", folder, dirs_exist_ok=True)
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund"], cwd=folder, check=True)
    return folder


def colyseus(script, arguments, players, *load, seconds=6):
    port = free_port()
    with started(["node", script, port, *arguments], **PIPES, **pinned(0)) as server:
        while server.stdout.readline() not in ("ready\n", ""):
            pass
        with loading(port, players, seconds, "--colyseus", *load) as players:
            return watch(server, players, seconds, lambda: ask(server))


def pong(rooms, folder):
    return partial(pong_rooms, rooms), partial(colyseus, folder / "pong.js", [], 2 * rooms, "--axes=1")


def swarm(bodies, players, manner, folder):
    """A "lazy" Colyseus room writes its state only before a patch, which suits it better."""
    ours = partial(truetick, "swarm", players, f"--set=bodies={bodies}")
    return ours, partial(colyseus, folder / "swarm.js", [bodies, manner], players)


# Each has a title, and a function that gives the two sides to measure.
LOADS = {
    "rooms": ("50 rooms of pong", partial(pong, 50)),
    "crowd": ("1,000 bodies, 500 players", partial(swarm, 1000, 500, "lazy")),
    "world": ("10,000 bodies, 100 players", partial(swarm, 10_000, 100, "lazy")),
}


def save_plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.4 * len(results)), layout="constrained")
    for row, (title, pairs) in zip(
        figure.subfigures(len(results), squeeze=False)[:, 0], results.items(), strict=True
    ):
        row.suptitle(title)
        for axes, (name, label) in zip(row.subplots(1, len(FIGURES)), FIGURES.items(), strict=True):
            sides = [[pair[side][name] for pair in pairs] for side in (0, 1)]
            axes.bar(
                ["truetick", "Colyseus"], list(map(statistics.median, sides)), color=["#2a7de1", "#b0b6c3"]
            )
            for side, values in enumerate(sides):
                axes.plot([side] * len(values), values, "k.", markersize=3)
            axes.set_title(label, fontsize=10)
    figure.savefig(path, dpi=90)


def most_bodies(folder, pairs):
    print("bodies, 4 players: median p99 lateness in ms, and ticks a second, of truetick and of Colyseus")
    for bodies in BODIES:
        runs = in_turn(*swarm(bodies, 4, "plain", folder), pairs)
        medians = [
            statistics.median(run[side][name] for run in runs) / unit
            for side in (0, 1)
            for name, unit in (("lateness_us", 1000), ("ticks", 1))
        ]
        print(f"  {bodies:9,}" + "".join(f"{value:10.1f}" for value in medians), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--plot", type=Path, default="versus.png")
    parser.add_argument(
        "--most-bodies", action="store_true", help="compare lateness as the world grows instead"
    )
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=", ".join(LOADS))
    options, results, folder = parser.parse_args(), {}, install()
    if options.most_bodies:
        return most_bodies(folder, options.pairs)
    for name in options.loads or LOADS:
        title, sides = LOADS[name]
        results[title] = pairs = in_turn(*sides(folder), options.pairs)
        print(f"{title}: truetick, Colyseus, median ratio (range)")
        print_ratios(pairs, {**FIGURES, "ticks": "ticks a second", "missed": "gaps and lost players"})
    return save_plot(results, options.plot)


if __name__ == "__main__":
    main()
