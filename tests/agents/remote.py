"""Agents in processes of their own, on a real server in lockstep. A test and a benchmark both run this."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import truetick as tt
import truetick_client
from truetick.games import pong
from truetick.recording.reader import Reader, Tick

from tests.processes import serving, started, stop_in_order

ROOT = Path(__file__).parents[2]
SEED = 7


def action(world, player):
    """It depends on the exact world and on the tick, so any rounding or any slip changes the whole game."""
    if world is None:
        return pong.Controls(move=1)
    gap = world.one(pong.Ball).y - world.one(pong.Paddle, owner=player).y
    return pong.Controls(move=tt.math.clamp(gap / 50 + (world.tick * player % 7 - 3) / 4, -1, 1))


def play(url, steps):
    with truetick_client.connect(url) as client:
        frame = client.step(action(None, client.player))
        began = time.perf_counter()
        for tick in range(2, steps + 1):
            frame = client.step(action(frame.world, client.player))
            assert frame.world.tick == tick
        return time.perf_counter() - began


async def play_async(url, steps):
    async with truetick_client.connect_async(url) as client:
        frame = await client.step(action(None, client.player))
        began = time.perf_counter()
        for tick in range(2, steps + 1):
            frame = await client.step(action(frame.world, client.player))
            assert frame.world.tick == tick
        return time.perf_counter() - began


def digests_of_a_run(steps):
    run = tt.Run("pong", seed=SEED)
    players = [run.join(), run.join()]
    digests = []
    for tick in range(steps):
        run.step({player: action(run.world if tick else None, player) for player in players})
        digests.append(run._simulation.digest())
    return digests


def play_remotely(folder, steps, styles):
    """Return the steps a second, and each tick's recorded digest. A style is "sync" or "async"."""
    flags = ("--lockstep=2", f"--seed={SEED}", f"--ticks={steps}", f"--record={folder}")
    with serving("pong", *flags, stderr=subprocess.DEVNULL) as server, ExitStack() as stack:
        commands = [[sys.executable, "-m", __name__, server.url, steps, style] for style in styles]
        agents = [
            stack.enter_context(started(command, stdout=subprocess.PIPE, cwd=ROOT)) for command in commands
        ]
        seconds = max(json.loads(agent.communicate(timeout=120)[0]) for agent in agents)
        stop_in_order(server)
    with Reader.open(server.recording) as reader:
        return (steps - 1) / seconds, [item.digest for item in reader.items() if isinstance(item, Tick)]


if __name__ == "__main__":
    _, url, steps, style = sys.argv
    print(play(url, int(steps)) if style == "sync" else asyncio.run(play_async(url, int(steps))))
