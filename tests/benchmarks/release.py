"""Today's truetick against its first release: python -m tests.benchmarks.release [--pure] [NAME ...].

It installs that release from this repository's history into a temporary folder.
"""

import argparse
import platform
import subprocess
import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

from tests.benchmarks.measuring import HERE, in_turn, pinned, pong_rooms, print_ratios, truetick
from tests.processes import environment

RELEASE = "a1ce39a"
LABELS = {
    "cpu": "CPU, % of a core",
    "snapshot_us": "CPU for each snapshot delivered, µs",
    "ticks": "ticks a second",
    "lateness_us": "p99 lateness, µs",
    "bytes": "bytes a snapshot",
    "memory": "memory, MB",
    "missed": "gaps and lost players",
    "each_us": "µs for each",
    "rooms": "rooms",
    "room_kb": "kB for each room",
}


def install():
    folder = Path(tempfile.gettempdir(), f"truetick-{RELEASE}-{platform.python_version()}")
    if not (folder / "bin/truetick").exists():
        venv.create(folder, with_pip=True)
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True).stdout
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            pip = [folder / "bin/pip", "install", "--quiet", "--constraint", "constraints.txt", "."]
            subprocess.run(pip, cwd=source, check=True)
    return folder / "bin/python"


def offline(name, python, **env):
    command = [python, HERE / "offline.py", name]
    return {"each_us": float(subprocess.check_output(command, env=environment(**env), **pinned(0)))}


def capacity(**side):
    """The most rooms of pong, to a twentieth, in which no tick's time is given up and no snapshot missed."""

    def holds(rooms):
        figures = pong_rooms(rooms, seconds=4, **side)
        return figures["ticks"] > 59.5 and not figures["missed"]

    held, failed = 0, 50
    while holds(failed):
        held, failed = failed, 2 * failed
    while failed - held > max(1, held // 20):
        middle = (held + failed) // 2
        held, failed = (middle, failed) if holds(middle) else (held, middle)
    return {"rooms": held}


def memory(rooms, **side):
    """What each room adds to a server that has one."""
    one, many = (pong_rooms(count, seconds=2, **side)["memory"] for count in (1, rooms))
    return {"room_kb": (many - one) * 1000 / (rooms - 1)}


WORKS = {
    "rooms": partial(pong_rooms, 50),
    "capacity": capacity,
    "arena": partial(truetick, "arena", 40, load=["--rooms=5", "--arena"]),
    "sighted": partial(truetick, HERE / "sighted.py", 200, "--set=bodies=20000"),
    "crowd": partial(truetick, "swarm", 500, "--set=bodies=1000"),
    "world": partial(truetick, "swarm", 100, "--set=bodies=10000"),
    "memory_20": partial(memory, 20),
    "memory_200": partial(memory, 200),
    **{name: partial(offline, name) for name in ("spawn", "verify", "run", "frame")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKS))
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--pure", action="store_true", help="turn today's compiled module off")
    options, release = parser.parse_args(), install()
    env = {"TRUETICK_PURE": "1"} if options.pure else {}
    for name in options.names or WORKS:
        today = partial(WORKS[name], python=sys.executable, **env)
        pairs = in_turn(today, partial(WORKS[name], python=release), options.pairs)
        print(f"{name}: today, {RELEASE}, median ratio (range)")
        print_ratios(pairs, {figure: label for figure, label in LABELS.items() if figure in pairs[0][0]})


if __name__ == "__main__":
    main()
