"""Does the size of a swarm change how fast it moves? It tries many seeds on all cores, and saves a plot."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import matplotlib.pyplot as plt
import numpy as np

import truetick as tt
from truetick.games.swarm import Body

SIZES = (10, 30, 100, 300, 1000)
SEEDS = range(20)


def mean_speed(size, seed):
    run = tt.Run("swarm", seed=seed, settings={"bodies": size})
    run.step(ticks=300)
    bodies = run.world[Body]
    return np.hypot(bodies.vx, bodies.vy).mean()


if __name__ == "__main__":  # Each worker imports this file, and must not start workers of its own.
    with ProcessPoolExecutor() as pool:
        speeds = list(pool.map(mean_speed, *zip(*product(SIZES, SEEDS), strict=True)))
    by_size = np.reshape(speeds, (len(SIZES), len(SEEDS)))
    plt.errorbar(SIZES, by_size.mean(axis=1), by_size.std(axis=1), marker="o", capsize=4)
    plt.xscale("log")
    plt.xlabel("bodies")
    plt.ylabel("mean speed")
    plt.savefig("sweep.png")
    print(f"saved sweep.png, from {by_size.size} runs")
