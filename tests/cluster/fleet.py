"""A real Redis, three nodes and the shipped nginx configuration, on loopback. For tests and benchmarks."""

import asyncio
import json
import re
import subprocess
import time
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from itertools import pairwise
from pathlib import Path

from truetick.games.pong import Controls, Pong
from truetick_client import connect_async

from tests.processes import free_port, get, listening, serving, started, wait_until

DOCKER = Path(__file__).parents[2] / "docker"
PROGRAMS = ("redis-server", "nginx")


class Fleet:
    def __init__(self, stack, folder, game, proxy, size, flags=()):
        self._flags = flags
        self.folder, self.nodes, self.proxied = folder, {}, proxy
        self._stack, self._game, self.redis_port = stack, game, free_port()
        self.ports = {f"truetick-{number}": free_port() for number in range(size)}
        self.start_redis()
        for name in self.ports:
            self.start(name)
        self.url = self._start_proxy() if proxy else self.nodes["truetick-0"].url

    def start_redis(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.redis_port, "--save", ""]
        self.redis = self._stack.enter_context(started(command, cwd=self.folder, stdout=subprocess.DEVNULL))
        wait_until(lambda: listening(self.redis_port))

    def start(self, name, game=None):
        flags = [
            f"--cluster=redis://127.0.0.1:{self.redis_port}",
            f"--node={name}",
            f"--port={self.ports[name]}",
        ]
        flags += ["--admin-token=secret", *["--behind-proxy"] * self.proxied, *self._flags]
        log = self._stack.enter_context((self.folder / f"{name}.log").open("a"))
        self.nodes[name] = self._stack.enter_context(
            serving(game or self._game, *flags, cwd=self.folder, stderr=log)
        )

    def _start_proxy(self):
        """Upstreams stand in for DNS."""
        port, text = free_port(), (DOCKER / "cluster" / "nginx.conf.template").read_text(encoding="utf-8")
        servers = {name: f"server 127.0.0.1:{port} max_fails=0;" for name, port in self.ports.items()}
        servers["any"] = " ".join(servers.values())
        upstreams = "".join(f"upstream {name} {{ {lines} }}\n" for name, lines in servers.items())
        text = re.sub(r"resolver .*", upstreams, text).replace("/tmp/", f"{self.folder}/")
        text = (
            text.replace("${NODES}", "any")
            .replace("${NODE_SUFFIX}", "")
            .replace("listen 8765", f"listen 127.0.0.1:{port}")
        )
        (self.folder / "nginx.conf").write_text(text, encoding="utf-8")
        alone = "daemon off; master_process off;"
        command = ["nginx", "-e", "stderr", "-g", alone, "-c", self.folder / "nginx.conf"]
        self._stack.enter_context(
            started(command, stderr=self._stack.enter_context((self.folder / "nginx.log").open("w")))
        )
        wait_until(lambda: listening(port))
        return f"ws://127.0.0.1:{port}"

    async def rooms_of(self, name):
        """By the node's own word, and not the directory's."""
        return json.loads(await asyncio.to_thread(get, self.nodes[name].url, "/stats?ticks=1"))["rooms"]

    async def listed(self, node="truetick-1"):
        """Each room's node, or nothing if Redis is down."""
        try:
            rooms = json.loads(await asyncio.to_thread(get, self.nodes[node].url, "/rooms"))["rooms"]
        except OSError:
            return {}
        return {room["name"]: room["node"] for room in rooms}

    def stop(self):
        for node in self.nodes.values():
            node.terminate()
        return [node.wait(25) for node in self.nodes.values()]


@contextmanager
def fleet_in(folder, game="pong", *, proxy=True, size=3, flags=()):
    with ExitStack() as stack:
        yield Fleet(stack, folder, game, proxy, size, flags)


class Player:
    """A real client that keeps moving, and notes when each snapshot came."""

    def __init__(self, client):
        self.client, self.first_id, self.heard = client, client.player, []
        self.last_ticks = {}  # The newest that it has heard from each process, by the room's nonce there.
        self._task = asyncio.create_task(self._play())

    async def _play(self):
        snapshots = 0
        async for frame in self.client.frames(fps=50):
            self.client.controls = Controls(move=frame.time % 2 - 1)
            machine = self.client._link.machine
            if machine.snapshots > snapshots and machine._session.newest:
                snapshots = machine.snapshots
                self.heard.append((time.monotonic(), machine._session.newest.tick))
                self.last_ticks[machine._session.welcome.process] = machine._session.newest.tick

    def has_played_since(self, moment):
        assert not self._task.done(), self._task.result()
        return len(self.heard) > 2 and self.heard[-3][0] > moment and self.client.player == self.first_id

    @property
    def has_ended(self):
        """Whether its client has given up, or been told that the game is over."""
        if self._task.done():
            self._task.exception()
        return self._task.done()

    @property
    def returns(self):
        return self.client._link.machine.returns

    @property
    def longest_pause(self):
        return max(after[0] - before[0] for before, after in pairwise(self.heard))


@asynccontextmanager
async def playing(url, rooms, game=Pong, seconds_apart=0):
    """Two players in each of that many rooms."""
    async with AsyncExitStack() as stack:
        players = []
        for number in range(2 * rooms):
            if number and number % 2 == 0:
                await asyncio.sleep(seconds_apart)
            client = await stack.enter_async_context(connect_async(url, game=game, room=f"r{number // 2}"))
            players.append(Player(client))
            stack.callback(players[-1]._task.cancel)
        await all_play(players)
        await asyncio.sleep(0.3)  # Until their joins are on the disk.
        yield players


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (result := await answer if asyncio.iscoroutine(answer := condition()) else answer):
            await asyncio.sleep(0.02)
    return result


async def all_play(players):
    """From now on, each as the player that they first were."""
    now = time.monotonic()
    await until(lambda: all(player.has_played_since(now) for player in players))
