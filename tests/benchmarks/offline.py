"""Work that needs no socket: python offline.py NAME prints the microseconds of CPU for one unit of it.

It uses only what the first release has, because `release.py` runs it under both.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import truetick as tt
from truetick.games import pong
from truetick.testing import Network, Rig

TICKS = 12_000


class Spark(tt.Entity):
    x = tt.Float()
    y = tt.Float()
    vx = tt.Float()
    vy = tt.Float()
    gone_at = tt.Int()


class Sparks(tt.Game):
    """Each tick despawns the oldest of 30 entities and spawns another, unless it is told to rest."""

    entities = (Spark,)
    rests = tt.Setting(False)

    def start(self, world):
        world.spawn_many(Spark, 30)

    def step(self, world, inputs):
        oldest = world.all(Spark)[0]
        if not self.rests:
            world.despawn(oldest)
            world.spawn(Spark, x=1.0, y=2.0, vx=3.0, vy=4.0, gone_at=world.tick + 30)


def microseconds(work, units):
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1e6 / units


def spawn():
    """What a spawn and a despawn add to a tick, with the closing of the gap."""

    def a_tick(rests):
        run = tt.Run(Sparks, settings={"rests": rests})
        return microseconds(lambda: [run.step() for _ in range(TICKS)], TICKS)

    return a_tick(rests=False) - a_tick(rests=True)


def play_pong(run, ticks):
    """Each player changes their input on every other tick."""
    players = [run.join(), run.join()]
    moves = [pong.Controls(move=number / 50 - 1) for number in range(101)]
    for tick in range(ticks):
        run.step({players[tick % 2]: moves[tick * 37 % 101]})


def run():
    return microseconds(lambda: play_pong(tt.Run("pong"), TICKS), TICKS)


def verify():
    """The command's time for a long recording, less its time for an empty one."""

    def seconds(path):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-m", "truetick", "verify", path], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    with tempfile.TemporaryDirectory() as folder:
        empty, long = Path(folder, "empty.ttr"), Path(folder, "long.ttr")
        tt.Run("pong", record=empty).close()
        with tt.Run("pong", record=long) as recorded:
            play_pong(recorded, 4 * TICKS)
        return (seconds(long) - seconds(empty)) * 1e6 / (4 * TICKS)


def frame():
    """All that one of two clients does, with a view that reads what pong's does and draws nothing."""

    def follow(frame):
        paddles = frame.world.all(pong.Paddle, owner=frame.player)
        gap = frame.world.one(pong.Ball).y - paddles[0].y if paddles else 0
        return pong.Controls(move=tt.math.clamp(gap / 200, -1, 1))

    def look(frame):
        score, ball = frame.world.one(pong.Score), frame.world.one(pong.Ball)
        places = [(paddle.owner, paddle.x, paddle.y) for paddle in frame.world[pong.Paddle]]
        frames.append((score.left, score.right, places, ball.x, ball.y))

    def timed(function):
        def call(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    rig, network, frames, spent = Rig("pong"), Network(lag=0.15, jitter=0.03), [], []
    client, other = rig.join(network=network), rig.join(network=network)
    client.controls = other.controls = follow
    rig.run(2)
    # The rig's own imitation of a network is left out. The first release had other names for two of these.
    machine = getattr(client, "_machine", None) or client._replica
    upkeep = "handle_timer" if hasattr(machine, "handle_timer") else "report"
    for name in ("receive", upkeep, "take_controls", "frame", "outgoing"):
        setattr(machine, name, timed(getattr(machine, name)))
    client.controls, client.on_frame = timed(follow), timed(look)
    rig.run(30)
    return sum(spent) * 1e6 / len(frames)


if __name__ == "__main__":
    print({"spawn": spawn, "run": run, "verify": verify, "frame": frame}[sys.argv[1]]())
