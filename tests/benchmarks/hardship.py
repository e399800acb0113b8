"""A server that is killed, set upon, and left to run. All of it is on loopback, and stops by itself."""

import asyncio
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from truetick.errors import TruetickError
from truetick.games.arena import Controls, Say, Ship
from truetick.timing.clocks import named_clock
from truetick_client import connect
from truetick_client.transport.address import Target
from truetick_client.transport.link import Link

from tests.benchmarks.measuring import HERE, ask, loading, pinned
from tests.processes import free_port, get, run, serving, started, stats, wait_until
from tests.protocol.faults import run_faults


def kills(rounds=50):
    """kill -9 at a random moment, with twelve players in three rooms of the arena, all flying and firing."""
    dice, port, resumes, lost, back = random.Random(1), free_port(), [], [], 0

    def play(clients):
        controls = Controls(dx=dice.uniform(-1, 1), dy=dice.uniform(-1, 1), aim=dice.uniform(0, 6), fire=True)
        return [client.update(controls) for client in clients]

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        clients, ships, reached = [], None, None
        for _ in range(rounds + 1):
            start = time.perf_counter()
            with serving("arena", "--resume", f"--port={port}", cwd=folder, stderr=subprocess.PIPE) as server:
                resumes.append(time.perf_counter() - start)
                clients = clients or [
                    stack.enter_context(connect(server.url, room=f"r{n % 3}")) for n in range(12)
                ]
                wait_until(lambda c=clients, s=server: play(c) and _connected(s) == 12)
                frames = wait_until(
                    lambda c=clients: (f := play(c)) and all(one and one.connected for one in f) and f
                )
                own = [(frame.player, frame.world.one(Ship, owner=frame.player).id) for frame in frames]
                back += ships is not None and sum(a == b for a, b in zip(own, ships, strict=True))
                ships, until = own, time.perf_counter() + dice.uniform(0.3, 3.3)
                while time.perf_counter() < until:
                    play(clients)
                    time.sleep(0.02)
                before, reached = reached, stats(server.url)["rooms"]["r0"]["tick"] + 1
                server.kill()
                log = server.stderr.read()
            if before:
                lost.append(before - int(re.search(r"\[r0\] resumed on tick (\d+)", log)[1]))
            wait_until(lambda c=clients: not any(frame.connected for frame in play(c)))
        stack.close()
        verdict = json.loads(run("verify", "recordings", "--all", "--json", cwd=folder).stdout)
    return {
        "slowest resume, start-up included, s": max(resumes),
        "most lost, s": max(lost) / 60,
        "players who got their own ship back, %": 100 * back / 12 / rounds,
        "recordings": verdict["files"],
        "that verify, as one chain for each room": verdict["files"] * verdict["ok"],
    }


def _connected(server):
    return sum(room["players"] for room in stats(server.url)["rooms"].values())


def hostile(seconds=20):
    """100 honest players of swarm, alone and then beside the clients of pests.py. The server has one core."""
    figures = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("swarm", cwd=folder, stderr=subprocess.DEVNULL, **pinned(0)) as server,
    ):
        port = server.url.rpartition(":")[2]
        with loading(port, 100, 2 * seconds) as players:
            time.sleep(seconds + 1)
            figures["p99 lateness alone, µs"] = stats(server.url, f"?ticks={seconds * 60}")["lateness_us"][
                "p99"
            ]
            with started([sys.executable, HERE / "pests.py", port, seconds + 2], **pinned(1)):
                time.sleep(seconds + 1)
                figures["p99 lateness with pests, µs"] = stats(server.url, f"?ticks={seconds * 60}")[
                    "lateness_us"
                ]["p99"]
            figures |= {f"honest players: {name}": ask(players)[name] for name in ("missed", "lost")}
        refusals = re.findall(r"refusals_total\{.*\} (\S+)", get(server.url, "/metrics"))
    return figures | {"refusals": sum(map(float, refusals))}


def soak(minutes=20):
    """Thirty visitors at a time come to new and old rooms of the arena, play, and leave or drop."""
    options = [
        "--keep=20MB",
        "--limit=room_empty_seconds=2",
        "--limit=reconnect_seconds=3",
        "--limit=part_seconds=60",
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("arena", *options, cwd=folder, stderr=subprocess.DEVNULL) as server,
    ):
        samples, visits = asyncio.run(_visit(server, minutes * 60))
        rooms = stats(server.url)["rooms"]
        kept_bytes = sum(path.stat().st_size for path in Path(folder).glob("recordings/*.ttr"))
    quarters = [np.median(quarter, axis=0) for quarter in np.array_split(np.array(samples), 4)]
    figures = {"visits": visits, "rooms open at the end": len(rooms), "on disk, MB": kept_bytes / 1e6}
    for number, (memory, files) in enumerate(quarters, start=1):
        figures |= {
            f"quarter {number}: memory, MB": memory / 1e6,
            f"quarter {number}: file descriptors": files,
        }
    return figures


def _held(server):
    """Its own memory, without libraries, whose pages the kernel may drop; and its file descriptors."""
    folder = Path(f"/proc/{server.pid}")
    kilobytes = re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())[1]
    return 1024 * int(kilobytes), len(list((folder / "fd").iterdir()))


async def _visit(server, seconds):
    dice, samples, visits, until = random.Random(1), [], 0, time.monotonic() + seconds

    async def visitor():
        nonlocal visits
        while time.monotonic() < until:
            room = f"r{int(time.monotonic() / 15) + dice.randrange(4)}"
            link = Link(
                Target.of(server.url, room=dice.choice([room, room, "main"]), reconnect=0),
                None,
                "",
                named_clock(),
            )
            task = asyncio.create_task(link.run())
            for _ in range(dice.randrange(1, 12)):
                await asyncio.sleep(0.5)
                if link.game and not task.done():
                    link.machine.stop_predicting()
                    link.update(Controls(dx=dice.uniform(-1, 1), fire=True))
                    link.send(Say(text="hello"))
            if (
                dice.random() < 0.3 and link.game and not task.done()
            ):  # A drop, whose seat is held and never taken.
                task.get_coro().cr_frame.f_locals["socket"].transport.abort()
                await asyncio.sleep(0.1)
            task.cancel()
            with suppress(asyncio.CancelledError, TruetickError):
                await task
            visits += 1

    visitors = asyncio.gather(*(visitor() for _ in range(30)))
    while time.monotonic() < until:
        await asyncio.sleep(5)
        await asyncio.to_thread(get, server.url, "/metrics")
        samples.append(_held(server))
    await visitors
    return samples, visits


def faults(seeds=1000):
    """A seed that fails raises."""
    return {"seeds": seeds, "commands, each run once": sum(map(run_faults, range(seeds)))}
