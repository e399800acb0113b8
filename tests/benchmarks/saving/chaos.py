"""Kills servers at random while players trade, and checks that nothing is made, lost or told wrongly.

    python -m tests.benchmarks.saving.chaos sqlite|cluster [--rounds N] [--seed N] [--keep]

The seed fixes each round's twist and the moment of its kill. The processes are real, so no two runs are
the same. A run that fails keeps its folder. It needs Linux, and the right to make a user namespace.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.processes import environment
from tests.saves.databases import Postgres

IN_A_NAMESPACE = ["unshare", "--map-root-user", "--mount"]
ROUNDS = "import sys; from tests.benchmarks.saving.rounds import main; main(*sys.argv[1:])"


def play(rounds, seed, *saves, keep=False):
    folder = Path(tempfile.mkdtemp(prefix="truetick-chaos-"))
    command = [sys.executable, "-c", ROUNDS, folder, str(rounds), str(seed), *saves]
    began = time.monotonic()
    with (folder / "rounds.log").open("w") as log:
        done = subprocess.run(
            [*IN_A_NAMESPACE, *command],
            cwd=Path(__file__).parents[3],
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=log,
            timeout=120 + 20 * rounds,
        )
    last_words = (folder / "rounds.log").read_text(encoding="utf-8")[-5000:]
    assert done.returncode == 0, f"{last_words}\nseed {seed} failed, and all is kept in {folder}"
    if keep:
        print(f"the logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return json.loads(done.stdout) | {"seconds": time.monotonic() - began}


def chaos_sqlite(rounds=200, seed=1, keep=False):
    """One server, which resumes."""
    return play(rounds, seed, keep=keep)


def chaos_cluster(rounds=200, seed=1, keep=False):
    """Three nodes, Redis and PostgreSQL. The disk that fills is the recordings'."""
    with Postgres() as postgres:
        return play(rounds, seed, postgres.new_database(), keep=keep)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", choices=["sqlite", "cluster"])
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    arguments = parser.parse_args()
    benchmark = chaos_sqlite if arguments.store == "sqlite" else chaos_cluster
    for name, figure in benchmark(arguments.rounds, arguments.seed, arguments.keep).items():
        print(f"{name}: {figure:.6g}")
