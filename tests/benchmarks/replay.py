"""The replay tools, on an hour of the arena with eight of its bots."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from truetick.replay import Recording
from truetick.testing import Network, Rig
from truetick_client.app.bots import FRAMES_PER_SECOND
from truetick_client.games.arena_bot import ArenaBot

from tests.processes import TRUETICK


def recorded(minutes, fps=FRAMES_PER_SECOND):
    """Real clients on the virtual clock. It takes a while, so the file is kept for the next run."""
    path = Path(tempfile.gettempdir(), f"truetick-arena-{minutes}-minutes-{fps}-fps.ttr")
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        rig = Rig("arena", seed=1, record=partial)
        for number in range(8):
            network = Network(lag=0.02 + 0.015 * number, jitter=0.005)
            rig.join(f"bot {number + 1}", network=network, fps=fps).controls = ArenaBot(number).controls
        rig.run(minutes * 60)
        rig.close()
        partial.rename(path)
    return path


def verifying(path):
    """Seconds and peak megabytes of the whole command."""
    watch = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); print(resource.getrusage(-1)[2])"
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", watch, *TRUETICK, "verify", path, "--json"], text=True
    )
    result, kilobytes = output.splitlines()
    assert json.loads(result)["ok"]
    return time.perf_counter() - start, int(kilobytes) / 1000


def hour():
    path, short = recorded(60), recorded(6)
    start = time.perf_counter()
    with Recording(path) as recording:
        opened = time.perf_counter() - start
        digests, seeks = {}, []
        for tick in random.Random(1).sample(range(recording.last_tick + 1), 100):
            start = time.perf_counter()
            digests[tick] = recording.seek(tick).digest
            seeks.append(time.perf_counter() - start)
        same = sum(digests.get(moment.tick) == moment.digest for moment in recording)
    (seconds, memory), (_, short_memory) = verifying(path), verifying(short)
    return {
        "open, s": opened,
        "slowest of 100 seeks, ms": 1000 * max(seeks),
        "seeks that match playing straight through": same,
        "verify, × real time": 3600 / seconds,
        "verify, MB of memory": memory,
        "verify of six minutes, MB of memory": short_memory,
        "file, MB": path.stat().st_size / 1e6,
        "ten times six minutes at 60 fps, MB": recorded(6, fps=60).stat().st_size / 1e5,
    }
