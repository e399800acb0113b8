"""The size of a packed pong, and how soon it shows its title screen.

If WINDOWS_PYTHON names a folder that `.ci/pack windows` has kept, it measures the program for Windows.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.processes import TRUETICK, environment

PAIRS = 7
SECONDS_MAX = 60


def _seconds_to_title(command, home):
    """Until the log says so. A packed game writes that to a file, so the other is made to as well."""
    home.mkdir()
    env = environment(TRUETICK_HOME=str(home))
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed truetick is compiled, as a packed one is.
    with (home / "terminal.log").open("w") as terminal:
        began = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": terminal}
        program = subprocess.Popen([*command, "--headless", "--seconds=0.5"], env=env, **streams)
        try:
            while not any(b"showing the title screen" in log.read_bytes() for log in home.rglob("*.log")):
                assert time.perf_counter() - began < SECONDS_MAX
                time.sleep(0.005)
            seconds = time.perf_counter() - began
            program.wait(SECONDS_MAX)
        finally:
            program.kill()
    return seconds


def packed():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truetick = TRUETICK
        program = [folder / "pong/pong"]
        if wine := os.environ.get("WINDOWS_PYTHON"):
            truetick = [f"{wine}/python", "-m", "truetick"]
            program = [f"{wine}/wine", folder / "pong/pong.exe"]
        zip_file = folder / "pong.zip"
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run([*truetick, "pack", "pong", "--output", zip_file], check=True, **quiet)
        subprocess.run(["unzip", "-q", zip_file, "-d", folder], check=True)
        pairs = [
            (
                _seconds_to_title(program, folder / f"packed-{number}"),
                _seconds_to_title([*truetick, "launch", "pong"], folder / f"plain-{number}"),
            )
            for number in range(PAIRS + 1)
        ][1:]  # The first pair fills the caches.
        return {
            "zip, MB": zip_file.stat().st_size / 1e6,
            "packed, s": statistics.median(first for first, _ in pairs),
            "truetick launch, s": statistics.median(second for _, second in pairs),
            "ratio": statistics.median(first / second for first, second in pairs),
        }
