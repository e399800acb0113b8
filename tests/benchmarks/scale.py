"""How far one core goes."""

import timeit

from tests.benchmarks.measuring import HERE, truetick
from tests.games import Thing, game_with, simulate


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


def sighted():
    return labelled("20,000 bodies, 200 players", truetick(HERE / "sighted.py", 200, "--set=bodies=20000"))


def rooms():
    return labelled("200 rooms of pong", truetick("pong", 400, load=["--rooms=200", "--axes=1"]))


def churn():
    still, churning = (truetick(game, 100, "--set=bodies=10000") for game in ("swarm", HERE / "churning.py"))
    return {f"{name}, against none": churning[name] / still[name] for name in ("bytes", "cpu")}


def attribute():
    world = simulate(game_with()).world
    names = {"entity": world.spawn(Thing)}
    return {"entity.x += 1.0, ns": min(timeit.repeat("entity.x += 1.0", globals=names, number=100_000)) * 1e4}
