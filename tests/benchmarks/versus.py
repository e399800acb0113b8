"""truetick against Colyseus on swarm: python -m tests.benchmarks.versus [--pairs N] [--most-bodies].

It needs Node 22 or newer on the PATH, and installs Colyseus from npm into a temporary folder.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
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
    return folder


def colyseus(folder, bodies, players, *load, seconds=6):
    port = free_port()
    with started(["node", folder / "swarm.js", port, bodies], **PIPES, **pinned(0)) as server:
        while server.stdout.readline() not in ("ready\n", ""):
            pass
        with loading(port, players, seconds, "--colyseus", *load) as players:
            return watch(server, players, seconds, lambda: ask(server))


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


def most_bodies(folder, pairs):
    print("bodies, 4 players: median p99 lateness in ms, and ticks a second, of truetick and of Colyseus")
    for bodies in BODIES:
        runs = [
            (truetick("swarm", 4, f"--set=bodies={bodies}"), colyseus(folder, bodies, 4))
            for _ in range(pairs)
        ]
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
    options, folder, results = parser.parse_args(), install(), {}
    if options.most_bodies:
        return most_bodies(folder, options.pairs)
    for bodies, players in WORKLOADS:
        results[bodies, players] = pairs = [
            (truetick("swarm", players, f"--set=bodies={bodies}"), colyseus(folder, bodies, players))
            for _ in range(options.pairs)
        ]
        print(f"{bodies:,} bodies, {players} players: truetick, Colyseus, median ratio (range)")
        for name, label in {**FIGURES, "ticks": "ticks a second"}.items():
            ours, theirs = (statistics.median(pair[side][name] for pair in pairs) for side in (0, 1))
            ratios = [one[name] / other[name] for one, other in pairs]
            spread = f"{statistics.median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})"
            print(f"  {label:<24}{ours:12,.1f}{theirs:12,.1f}   {spread}", flush=True)
    return save_plot(results, options.plot)


if __name__ == "__main__":
    main()
