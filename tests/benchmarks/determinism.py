"""What tt.math, tt.space and `truetick check` cost."""

import tempfile
import time
import timeit

import numpy as np

import truetick as tt

from tests.processes import run


def least(statement, number, **names):
    return min(timeit.repeat(statement, globals=names, number=number, repeat=9)) / number


def scalars():
    calls = [f"{name}(0.7)" for name in ("sin", "cos", "tan", "asin", "acos", "exp", "log")]
    calls += ["atan2(0.7, -1.3)", "pow(0.7, 1.3)", "pow(0.7, 3)", "hypot(0.7, 1.3)", "normalize(0.7, 1.3)"]
    calls += ["rotate(0.7, 1.3, 2.1)", "angle_diff(0.7, 6.1)", "clamp(0.7, 0, 1)", "lerp(0.7, 1.3, 0.5)"]
    return {f"{call}, µs": 1e6 * least(call, 20_000, **vars(tt.math)) for call in calls}


def pairs():
    """Bodies of radius 4, as densely as 10,000 in swarm's 2,048 square."""
    figures = {}
    for count, wrapped, mixed in ((10_000, 0, 0), (10_000, 1, 0), (10_000, 0, 1), (100_000, 0, 0)):
        dice, side = np.random.default_rng(1), 2048 * (count / 10_000) ** 0.5
        bodies = tuple(dice.uniform(0, side, (2, count)))
        options = {"radius": dice.uniform(1, 8, count) if mixed else 4, "wrap": side if wrapped else None}
        label = f"{count:,}{', wrapped' * wrapped}{', radii from 1 to 8' * mixed}"
        figures[f"{label}: ms"] = 1e3 * least(lambda b=bodies, o=options: tt.space.pairs(b, **o), 10)
        figures[f"{label}: pairs"] = len(tt.space.pairs(bodies, **options)[0])
    return figures


def check():
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        assert run("check", "arena", cwd=folder).returncode == 0
    return {"arena, s": time.perf_counter() - start}
