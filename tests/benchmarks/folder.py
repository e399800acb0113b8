"""A server whose recordings folder has grown large."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measuring import pinned
from tests.processes import serving, stats

_LINKS_TO_A_FILE = 1000  # Links are quicker to make than files, but a file can have only so many.


def many_files(files=100_000, seconds=15):
    """Tick lateness with --keep, in an empty folder and among 100,000 files. All is on one core."""
    figures = {}
    for label, count in (("empty folder", 0), (f"{files:,} files", files)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _fill(folder, count)
            flags = (f"--record={folder}", "--resume", "--keep=10GB", "--keep=7d", "--limit=part_seconds=3")
            began = time.perf_counter()
            with serving("pong", *flags, stderr=subprocess.DEVNULL, **pinned(0)) as server:
                figures[f"{label}: start-up, s"] = time.perf_counter() - began
                time.sleep(seconds)
                lateness = stats(server.url, f"?ticks={seconds * 60}")["all_rooms"]["lateness_us"]
                # This shows that --keep was at work while the ticks were timed.
                assert not _old_part(folder).exists(), "--keep has not got through the folder"
        for figure in ("median", "p99", "max"):
            figures[f"{label}: lateness {figure}, µs"] = lateness[figure]
    return figures


def _old_part(folder):
    return folder / "pong-room-20200101-000000-ffffffff-1.ttr"


def _fill(folder, count):
    """That many parts that --keep allows, and one that is too old."""
    _old_part(folder).write_bytes(b"old")
    os.utime(_old_part(folder), (0, 0))
    for number in range(count):
        path = folder / f"pong-room-20300101-000000-{number:08x}-1.ttr"
        if number % _LINKS_TO_A_FILE == 0:
            path.write_bytes(bytes(1000))
            original = path
        else:
            os.link(original, path)
