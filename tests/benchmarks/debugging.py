"""What it costs to keep a client's last frames, and how long `why` takes."""

import json
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

from truetick.replay import Recording
from truetick.testing import Network, Rig
from truetick_client.games.arena_bot import ArenaBot

from tests.benchmarks.replay import recorded
from tests.processes import TRUETICK

BAD = Network(lag=0.2, jitter=0.03, stall=0.5, stall_every=8)


def timed(holder, names, spent):
    """Add the time of each call of those methods to `spent`."""

    def wrap(function):
        def call(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    for name in names:
        setattr(holder, name, wrap(getattr(holder, name)))


def played(game, folder, fps=60):
    """Return the rig, the time of one client's frames with no drawing, and the journal's part of that."""
    rig = Rig(game, seed=1, record=Path(tempfile.mkdtemp(dir=folder), "a.ttr"))
    client = rig.join(network=BAD, fps=fps)
    if game == "arena":
        client.controls = ArenaBot(0).controls
        for number in range(1, 8):
            rig.join(fps=20).controls = ArenaBot(number).controls
    else:
        rig.join(fps=1)
    rig.run(2)
    machine = client._machine
    whole, keeping = [], []
    client.on_frame = lambda frame: [len(frame.world[kind]) for kind in frame.world.kinds]
    timed(client, ["on_frame"], whole)
    timed(machine, ["receive", "take_controls", "frame"], whole)
    timed(machine._bookmarked, ["on_snapshot", "due"], keeping)
    timed(machine._bookmarked.journal, ["add_input", "add_frame"], keeping)
    timed(machine._session, ["rough_ping"], keeping)
    rig.run(25)
    return rig, sum(whole), sum(keeping)


def memory_mb(game, settings, folder):
    rig = Rig(game, settings=settings, record=Path(tempfile.mkdtemp(dir=folder), "a.ttr"))
    client = rig.join(network=BAD, fps=144 if game == "arena" else 20)
    tracemalloc.start()
    rig.run(24)
    before = tracemalloc.get_traced_memory()[0]
    client.bookmark()
    client._machine._bookmarked.stop_keeping()
    freed = (
        before
        - tracemalloc.get_traced_memory()[0]
        + sum(len(one.data) for one in client._machine._bookmarked._uploader.waiting)
    )
    tracemalloc.stop()
    return freed / 1e6, rig


def span_seconds(rig):
    rig.close()
    with Recording(rig._file.path) as recording:
        times = [frame.time for frame in recording.frames(rig.clients[0].player)]
    return times[-1] - times[0]


def bookmarks():
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for game in ("arena", "pong"):
            _, whole, keeping = played(game, folder)
            figures[f"{game}: more time for a frame with no drawing, %"] = 100 * keeping / (whole - keeping)
        for fps in (60, 144):
            rig, _, _ = played("arena", folder, fps)
            start = time.perf_counter()
            rig.clients[0].bookmark()
            figures[f"arena at {fps} fps: packing, ms"] = 1000 * (time.perf_counter() - start)
            figures[f"arena at {fps} fps: span, s"] = span_seconds(rig)
            with Recording(rig._file.path) as recording:
                chunk = recording._reader._scanner.head_at(recording._reader.uploads[0].offset)
            figures[f"arena at {fps} fps: added to the file, kB"] = chunk.size_bytes / 1000
        figures["alone in the arena at 144 fps: memory, MB"], _ = memory_mb("arena", {}, folder)
        figures["10,000 bodies: memory, MB"], rig = memory_mb("swarm", {"bodies": 10_000}, folder)
        figures["10,000 bodies: span, s"] = span_seconds(rig)
    return figures


def why():
    """The whole command, on eleven minutes of the arena. The match is spawned once, before the first tick."""
    path = recorded(11)

    def ask(*question):
        start = time.perf_counter()
        answer = json.loads(subprocess.check_output([*TRUETICK, "why", path, *question, "--json"]))
        return time.perf_counter() - start, answer["tick"]

    with Recording(path) as recording:
        ship = recording.seek(36_000).world["Ship"].id[0]
    far, tick = ask("Match.owner", "--tick=36000")
    assert tick == 0
    near = [ask("Ship.hp", f"--id={ship}", "--tick=36000") for _ in range(3)]
    _, tick = near[0]
    just_before = [ask("Ship.hp", f"--id={ship}", f"--tick={tick}")[0] for _ in range(3)]
    return {
        "ten minutes back, s": far,
        f"{(36_000 - tick) / 60:.1f} s back, s": statistics.median(seconds for seconds, _ in near),
        "on the tick itself, s": statistics.median(just_before),
    }
