"""truetick against Colyseus on swarm: python -m tests.benchmarks.versus [--lazy] [--most-bodies].

It needs Node 22 or newer on the PATH, and installs Colyseus from npm into a temporary folder.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from tests.benchmarks.measuring import HERE, PIPES, ask, loading, pinned, truetick, watch
from tests.processes import free_port, started

WORKLOADS = ((10_000, 100), (1000, 500))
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
    return folder / "swarm.js"


def colyseus(script, manner, bodies, players, seconds=6):
    port = free_port()
    with started(["node", script, port, bodies, manner], **PIPES, **pinned(0)) as server:
        while server.stdout.readline() not in ("ready\n", ""):
            pass
        with loading(port, players, seconds, "--colyseus") as players:
            return watch(server, players, seconds, lambda: ask(server))


def in_turn(peer, bodies, players, pairs):
    """Each is truetick's figures and then the peer's. They take turns to go first."""
    sides = (partial(truetick, "swarm", players, f"--set=bodies={bodies}"), partial(peer, bodies, players))
    return [[side() for side in sides[::way]][::way] for way in islice(cycle((1, -1)), pairs)]


def save_plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.4 * len(results)), layout="constrained")
    for row, ((bodies, players), pairs) in zip(
        figure.subfigures(len(results), squeeze=False)[:, 0], results.items(), strict=True
    ):
        row.suptitle(f"{bodies:,} bodies, {players} players")
        for axes, (name, label) in zip(row.subplots(1, len(FIGURES)), FIGURES.items(), strict=True):
            sides = [[pair[side][name] for pair in pairs] for side in (0, 1)]
            axes.bar(
                ["truetick", "Colyseus"], list(map(statistics.median, sides)), color=["#2a7de1", "#b0b6c3"]
            )
            for side, values in enumerate(sides):
                axes.plot([side] * len(values), values, "k.", markersize=3)
            axes.set_title(label, fontsize=10)
    figure.savefig(path, dpi=90)


def most_bodies(peer, pairs):
    print("bodies, 4 players: median p99 lateness in ms, and ticks a second, of truetick and of Colyseus")
    for bodies in BODIES:
        runs = in_turn(peer, bodies, 4, pairs)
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
    parser.add_argument("--lazy", action="store_true", help="the peer writes its state only before a patch")
    options, results = parser.parse_args(), {}
    peer = partial(colyseus, install(), "lazy" if options.lazy else "plain")
    if options.most_bodies:
        return most_bodies(peer, options.pairs)
    for bodies, players in WORKLOADS:
        results[bodies, players] = pairs = in_turn(peer, bodies, players, options.pairs)
        print(f"{bodies:,} bodies, {players} players: truetick, Colyseus, median ratio (range)")
        for name, label in {**FIGURES, "ticks": "ticks a second"}.items():
            ours, theirs = (statistics.median(pair[side][name] for pair in pairs) for side in (0, 1))
            ratios = [one[name] / other[name] for one, other in pairs]
            spread = f"{statistics.median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})"
            print(f"  {label:<24}{ours:12,.1f}{theirs:12,.1f}   {spread}", flush=True)
        missed = [sum(pair[side]["missed"] for pair in pairs) for side in (0, 1)]
        print(f"  {'gaps and lost players':<24}{missed[0]:12,}{missed[1]:12,}", flush=True)
    return save_plot(results, options.plot)


if __name__ == "__main__":
    main()
