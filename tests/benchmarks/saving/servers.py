"""Real servers of the bazaar, which may be killed at any moment, even as they start.

Each is forked from a process that has done the imports, which would otherwise take most of a round.
"""

import asyncio
import json
import multiprocessing
import os
import runpy
import subprocess
import sys

from tests.processes import free_port, get, listening, started, wait_until

START_SECONDS_MAX = 60
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "tests.benchmarks.saving.rounds",
        "truetick.cli",
        "truetick_server.commands",
        "truetick_server.process",
        "truetick_server.server",
        "truetick_server.cluster",
        "truetick_server.saves.postgres",
    ]
)


def truetick(arguments, folder, log, pipe):
    """The `truetick` command, in the new process. The pipe is its input and its output."""
    os.chdir(folder)
    os.environ["BAZAAR_HEARD"] = str(folder / "heard")
    os.dup2(pipe.fileno(), 0)
    os.dup2(pipe.fileno(), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    sys.stdin = os.fdopen(os.dup(0))
    sys.argv = ["truetick", *arguments]
    runpy.run_module("truetick", run_name="__main__")


class Node:
    """One server's place: its port, its log, and the process that is there now."""

    def __init__(self, folder, name, flags):
        self.port = free_port()
        self.url = f"ws://127.0.0.1:{self.port}"
        self.log = folder / f"{name}.log"
        self.process = None
        self.version = None
        self.is_ready = False
        self._folder = folder
        self._flags = [f"--port={self.port}", "--json", "--stop-with-stdin", *flags]
        self._last_flags = ()
        self._pipe = None

    def start(self, version, *flags):
        self.version = version
        self._last_flags = flags
        with self.log.open("a") as log:
            print(f"--- {version.name}", *flags, file=log)
        self._pipe, theirs = FORKS.Pipe()
        arguments = ["serve", str(version.path), *self._flags, *flags]
        with theirs:
            self.process = FORKS.Process(target=truetick, args=(arguments, self._folder, self.log, theirs))
            self.process.start()

    async def until_ready(self):
        """If it refuses to start, on a full disk or because no room fits the rules, act as an operator."""
        has_spoken = await asyncio.to_thread(self._pipe.poll, START_SECONDS_MAX)
        self.is_ready = has_spoken and os.read(self._pipe.fileno(), 4096).startswith(b"{")
        if self.is_ready:
            return
        last_words = self.log.read_text(encoding="utf-8")[-2000:]
        refusal = last_words.splitlines()[-1]
        if "No space left" in refusal:
            (self._folder / "recordings" / "filler").unlink()
            flags = self._last_flags
        else:
            assert "the rules no longer have" in refusal, f"it did not start:\n{last_words}"
            flags = ["--no-resume"]
        await self.ended()
        self._pipe.close()
        self.start(self.version, *flags)
        await self.until_ready()

    def has_rooms(self):
        return bool(json.loads(get(self.url, "/stats?ticks=1"))["rooms"])

    async def ended(self):
        """Wait for that, and return the exit status."""
        while self.process.exitcode is None:
            await asyncio.sleep(0.005)
        return self.process.exitcode

    async def kill(self):
        self.is_ready = False
        if self.process:
            self.process.kill()
            await self.ended()
            self._pipe.close()


def make_nodes(stack, folder, saves, size):
    """One server, or that many nodes with a Redis."""
    (folder / "heard").touch()
    if size == 1:
        return [Node(folder, "server", [f"--saves={saves}"])]
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    stack.enter_context(started(command, cwd=folder, stdout=subprocess.DEVNULL))
    wait_until(lambda: listening(port))
    flags = [f"--saves={saves}", f"--cluster=redis://127.0.0.1:{port}"]
    return [Node(folder, f"node-{number}", [*flags, f"--node=node-{number}"]) for number in range(size)]
