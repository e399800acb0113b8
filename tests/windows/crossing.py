"""For .ci/windows: each of two systems serves a client of the other, and verifies what the other recorded.

python -m tests.windows.crossing WINDOWS_PYTHON FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path

from truetick.checking.job import Job
from truetick.checking.playing import play
from truetick.loading.rules import BUILT_IN, load_rules
from truetick.recording.reader import Reader
from truetick.recording.verify import verify

from tests.processes import environment, started

GAMES = {name: name for name in BUILT_IN} | {
    "kitchen": "tests/platforms/kitchen.py",
    "labyrinth": "tests/platforms/labyrinth.py",
}
SECONDS_MAX = 120  # For each process.


def record_all(folder):
    """Let random players play each game."""
    for name, game in GAMES.items():
        job = Job.of(load_rules(game), 1, 3, 4, {}, Path(folder, f"{name}.ttr"))
        assert [finding for finding in play(job) if finding.fails] == []


def verify_all(folder):
    (served,) = Path(folder, "served").glob("*.ttr")
    games = {Path(folder, f"{name}.ttr"): game for name, game in GAMES.items()} | {served: "arena"}
    ticks = 0
    for path, game in games.items():
        with Reader.open(path) as reader:
            verdict = verify(reader, load_rules(game))
        assert verdict.ok, (path, verdict)
        assert verdict.ticks >= 30, (path, verdict)
        ticks += verdict.ticks
    print(f"windows: {ticks} ticks that were recorded on {Path(folder).name} verify on {sys.platform}")


def run(*command):
    subprocess.run(command, env=environment(), stdin=subprocess.DEVNULL, check=True, timeout=SECONDS_MAX)


def call(python, function, folder):
    program = f"import sys, tests.windows.crossing as crossing; crossing.{function.__name__}(sys.argv[1])"
    run(python, "-c", program, folder)


def cross(maker, checker, folder):
    """`maker` and `checker` are the Pythons of the two systems."""
    folder.mkdir()
    call(maker, record_all, folder)
    serve = [maker, "-m", "truetick", "serve", "arena", "--port=0", "--json", "--stop-with-stdin"]
    serve.append(f"--record={folder / 'served'}")
    with started(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        run(checker, "-m", "tests.release.visiting", json.loads(server.stdout.readline())["url"], "arena")
        server.communicate(timeout=SECONDS_MAX)
        assert server.returncode == 0
    call(checker, verify_all, folder)


if __name__ == "__main__":
    windows_python, work = sys.argv[1:]
    cross(windows_python, sys.executable, Path(work, "Windows"))
    cross(sys.executable, windows_python, Path(work, "Linux"))
