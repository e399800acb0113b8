"""The crates example, whose pymunk space lives in `world.cached`."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import truetick as tt
from truetick.loading.rules import load_rules
from truetick.recording.reader import Reader
from truetick.recording.verify import verify
from truetick.replay import Recording
from truetick.replay.clip import clip
from truetick_client import connect

from tests.processes import run, serving, wait_until

CRATES = Path(__file__).parents[2] / "docs" / "examples" / "crates" / "crates.py"
SERVE = (CRATES, "--resume", "--seed=1", "--admin-token=t")


def shove_until_killed(folder, seconds):
    """Two players shove on a real server, at 8 times speed. Returns the recording that `kill -9` leaves."""
    controls = load_rules(CRATES).schema.input
    dice = random.Random(1)
    with (
        serving(*SERVE, cwd=folder, stderr=subprocess.DEVNULL) as server,
        connect(server.url, game=CRATES, name="ann") as ann,
        connect(server.url, game=CRATES, name="bob") as bob,
    ):
        assert run("admin", "speed", 8, f"--url={server.url}", "--admin-token=t").returncode == 0

        def play():
            for client in (ann, bob):
                frame = client.update(controls(dx=dice.choice((-1, 1)), shove=dice.random() < 0.1))
            if frame is None or frame.world.tick * frame.world.dt < seconds:
                return False
            porters = frame.world.all(frame.world.kinds[2], owner=frame.player)
            return any(porter.shoves["crate"] for porter in porters)

        wait_until(play, seconds + 60)
        server.kill()
        server.wait()
    return Path(folder, server.recording)


def verified_ticks(path):
    with Reader.open(path) as reader:
        verdict = verify(reader, load_rules(CRATES))
    return verdict.ticks if verdict.ok else 0


def shoved(seconds, seeks, clips):
    """Every match is with a digest that the live server recorded."""
    dice = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        path = shove_until_killed(folder, seconds)
        with Recording(path, CRATES) as recording:
            last = recording.seek(recording.last_tick)
            seek_seconds = []
            good_seeks = 0
            for tick in dice.sample(range(last.tick + 1), seeks):
                began = time.perf_counter()
                good_seeks += recording.seek(tick).matches
                seek_seconds.append(time.perf_counter() - began)
            good_clips = 0
            for number in range(clips):
                first, end = sorted(dice.sample(range(last.tick + 1), 2))
                start = clip(recording, Path(folder, f"{number}.ttr"), first, end)
                good_clips += start <= first and verified_ticks(Path(folder, f"{number}.ttr")) == end - start
        ticks = verified_ticks(path)

        began = time.perf_counter()
        with serving(*SERVE, "--ticks=30", cwd=folder, stderr=subprocess.DEVNULL) as server:
            resume_seconds = time.perf_counter() - began
            server.wait(60)
        with Recording(Path(folder, server.recording), CRATES) as resumed:
            first_moment = resumed.seek(resumed.first_tick)
        chain = run("verify", "recordings", "--all", f"--game={CRATES}", cwd=folder)
    return {
        "ticks": last.tick,
        "shoves": sum(porter.shoves["crate"] for porter in last.world["Porter"]),
        "ticks that verify": ticks,
        "seeks that match": good_seeks,
        "slowest seek, s": max(seek_seconds),
        "clips that verify": good_clips,
        "recorded ticks that the resume lost": last.tick - first_moment.tick,
        "the resumed world matches": int(last.matches and first_moment.digest == last.digest),
        "both parts verify as a chain": int(chain.returncode == 0),
        "start and resume, s": resume_seconds,
    }


def drift_when_left_alone(seconds):
    """The furthest that any crate is from where it began, looking once a second. A crate is 40 wide."""
    stack = tt.Run(CRATES)
    crates = stack.world.all(stack.world.kinds[0])
    starts = [(crate.x, crate.y) for crate in crates]
    furthest = 0.0
    for _ in range(seconds):
        stack.step(ticks=round(1 / stack.world.dt))
        for crate, (x, y) in zip(crates, starts, strict=True):
            furthest = max(furthest, tt.math.hypot(crate.x - x, crate.y - y))
    return furthest


def crates():
    """Five minutes, and then long enough that the kill is far from a drop and between two keyframes."""
    figures = shoved(seconds=328.5, seeks=100, clips=10)
    return figures | {"left alone for five minutes, furthest drift": drift_when_left_alone(300)}
