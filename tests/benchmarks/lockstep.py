"""How fast two agents step a server, beside the round trips of a bare `websockets` echo."""

import asyncio
import subprocess
import sys
import tempfile
import time

import uvloop
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from tests.agents.remote import digests_of_a_run, play_remotely
from tests.processes import started

STEPS = 10_000


async def echo():
    async def answer(socket):
        async for message in socket:
            await socket.send(message)

    async with serve(answer, "127.0.0.1", 0, compression=None) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.sleep(120)


async def round_trips_per_second(port):
    async with connect(f"ws://127.0.0.1:{port}", compression=None, proxy=None) as socket:
        began = time.perf_counter()
        for _ in range(STEPS):
            await socket.send(bytes(8))
            await socket.recv()
        return STEPS / (time.perf_counter() - began)


def lockstep():
    with started([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as server:
        trips = asyncio.run(round_trips_per_second(int(server.stdout.readline())))
    figures = {"round trips a second of an echo": trips}
    expected = digests_of_a_run(STEPS)
    for style, name in (("sync", "Client"), ("async", "AsyncClient")):
        with tempfile.TemporaryDirectory() as folder:
            rate, digests = play_remotely(folder, STEPS, [style, style])
        figures[f"{name}: steps a second"] = rate
        figures[f"{name}: against the echo"] = rate / trips
        figures[f"{name}: digests that equal a Run's"] = sum(map(bytes.__eq__, digests, expected))
    return figures


if __name__ == "__main__":
    uvloop.run(echo())
