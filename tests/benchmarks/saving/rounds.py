"""Rounds of `kill -9` among twelve traders. Run it through `tests.benchmarks.saving.chaos`.

It mounts small disks, so that they can really be full. So it must have a mount namespace of its own.
"""

import asyncio
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.benchmarks.saving import audit
from tests.benchmarks.saving.servers import make_nodes
from tests.benchmarks.saving.traders import ACCOUNTS, Traders
from tests.benchmarks.saving.versions import EDITS, Version
from tests.cluster.fleet import until

DISK_MEGABYTES = 128
SETTLE_SECONDS_MAX = 60
# Each ten rounds have all of these, in a random order. A deploy that is bad is soon rolled back.
TWISTS = ("changed rules", "changed rules", "bad deploy", "full disk", "no record", "early kill", *[""] * 4)
# What the servers' logs say has happened.
LOG_LINES = {
    "rooms resumed": "resumed on tick",
    "resumes that saved from the recording": "that only the recording had",
    "resumes that lost ticks to changed rules": "play them differently",
    "resumes after an account had gone elsewhere": "must leave, because",
    "starts afresh, because no room fitted the rules": "--- .* --no-resume",
    "crashes with a trade half done": "raised NameError in command",
    "complaints of a full disk": "No space left|disk is full",
}


class Disk:
    def __init__(self, path):
        path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MEGABYTES}m", "chaos", path], check=True)
        self.path = path
        self._filler = path / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.path).free - 2**18)
            while True:
                file.write(bytes(4096))

    def free(self):
        self._filler.unlink(missing_ok=True)


class Rounds:
    def __init__(self, stack, folder, saves, seed):
        self.folder = folder
        self.dice = random.Random(seed)
        self.counts = Counter()
        self.recordings = Disk(folder / "recordings")
        self.saves_disk = Disk(folder / "saves")
        self.saves = saves or str(self.saves_disk.path / "saves.sqlite")
        self.nodes = make_nodes(stack, folder, self.saves, 3 if saves else 1)
        self.is_cluster = len(self.nodes) > 1
        self.versions = {name: Version(folder, name, edits) for name, edits in EDITS.items()}
        self.deployed = self.versions["first"]
        self.traders = Traders(seed, self.choose_server)
        self.books = None

    async def choose_server(self):
        while not (ready := [node for node in self.nodes if node.is_ready]):
            await asyncio.sleep(0.02)
        node = random.choice(ready)
        return node.url, node.version

    async def play(self, rounds):
        try:
            for node in self.nodes:
                node.start(self.deployed, "--resume")
            for node in self.nodes:
                await node.until_ready()
            async with asyncio.TaskGroup() as group:
                trading = group.create_task(self.traders.run())
                await self.until_somebody_trades()
                await asyncio.sleep(1)
                twists = []
                while self.counts["kills"] < rounds - 1:
                    twists = twists or self.dice.sample(TWISTS, len(TWISTS))
                    await self.round(twists.pop())
                while self.counts["kills"] < rounds or any(n.version.name == "broken" for n in self.nodes):
                    node = await self.kill_one(is_last=True)
                    node.start(self.deployed, "--resume")
                    await node.until_ready()
                trading.cancel()
            await self.settle()
        finally:
            for node in self.nodes:
                await node.kill()

    async def kill_one(self, is_last=False):
        """Then check the store. In a cluster, a bad deploy may stay while another node's rooms come to it."""
        candidates = [node for node in self.nodes if node.version.name == "broken"]
        if self.is_cluster and not (candidates and (is_last or self.dice.random() < 0.4)):
            candidates = [node for node in self.nodes if await asyncio.to_thread(node.has_rooms)]
        node = self.dice.choice(candidates or self.nodes)
        bad = node.version.name == "broken"
        may_have_ended = bad or not node.is_ready
        assert may_have_ended or node.process.exitcode is None, f"a server ended by itself: see {node.log}"
        await node.kill()
        self.counts["kills"] += node.process.exitcode == -signal.SIGKILL
        self.counts["rollbacks"] += bad
        self.saves_disk.free()  # A server does not start without its store.
        await self.check()
        return node

    async def check(self):
        books = await asyncio.to_thread(audit.read_books, self.saves, self.folder / "heard")
        audit.check(books, self.books)
        self.books = books

    async def round(self, twist):
        dice = self.dice
        began = time.monotonic()
        node = await self.kill_one()
        if dice.random() < 0.6:  # Otherwise a full disk is still full when the next server starts.
            self.recordings.free()
        flags = ["--resume"]
        if twist == "changed rules":
            good = [version for version in self.versions.values() if version.name != "broken"]
            self.deployed = dice.choice([version for version in good if version is not self.deployed])
            self.counts["rollbacks"] += self.deployed.name == "first"
        version = self.versions["broken"] if twist == "bad deploy" else self.deployed
        if twist == "no record" and not self.is_cluster:  # A cluster refuses the flag.
            flags = ["--no-record"]
        elif twist == "no record":
            twist = ""
        if self.is_cluster and dice.random() < 0.7:  # The trial would keep a bad deploy from every room.
            flags.append("--limit=trial_rooms_max=0")
        self.counts[twist] += 1
        node.start(version, *flags)
        if twist == "early kill" and not self.is_cluster:
            await asyncio.sleep(dice.uniform(0, 0.3))
            return
        await node.until_ready()
        ready = time.monotonic()
        if twist != "early kill":
            await self.until_somebody_trades()
        if twist == "full disk":
            await asyncio.sleep(dice.uniform(0, 0.5))
            self.recordings.fill()
            if dice.random() < 0.5:
                self.saves_disk.fill()
            await asyncio.sleep(0.5)
        seconds_max = 2
        if twist == "early kill":
            seconds_max = 0.2
        elif self.is_cluster and twist != "bad deploy":
            seconds_max = 0.6  # The other nodes have played on while this one waited for its name.
        await asyncio.sleep(dice.uniform(0, seconds_max))
        times = f"{ready - began:.1f} s to start, {time.monotonic() - ready:.1f} s of play"
        print(
            f"round {self.counts['kills']}: {times}, {self.books.total('trades')} trades so far. {twist}",
            file=sys.stderr,
        )

    async def until_somebody_trades(self):
        """So that a slow machine still kills under play. Nobody may, while all accounts are in dead rooms."""
        before = self.traders.counts["commands"]
        with suppress(TimeoutError):
            await until(lambda: self.traders.counts["commands"] > before + ACCOUNTS, 2)

    async def settle(self):
        """Let the service hear what is left, and stop in good order."""
        self.recordings.free()
        async with asyncio.timeout(SETTLE_SECONDS_MAX):
            await self.check()
            while self.books.outbox:
                await asyncio.sleep(0.3)
                await self.check()
            for node in self.nodes:
                node.process.terminate()
            for node in self.nodes:
                assert await node.ended() == 0, f"a server did not stop well: see {node.log}"
        await self.check()

    def figures(self):
        rules = {version.rules.identity.source: version.rules for version in self.versions.values()}
        ticks = {path: audit.verify_file(path, rules) for path in self.recordings.path.glob("*.ttr")}
        longest = max(ticks, key=ticks.get)
        wrong = {}
        for name, version in self.versions.items():
            edits = [*EDITS[name], ("uniform(0, 1,", "uniform(0, 2,")]
            wrong[version.rules.identity.source] = Version(self.folder, f"wrong-{name}", edits).rules
        planted = audit.check_the_checks(self.books, longest, rules, wrong, self.folder)
        log = "".join(node.log.read_text(encoding="utf-8") for node in self.nodes)
        for traceback in re.findall(r"Traceback.*\n(?:\s.*\n)*.*", log):
            assert "STRIED" in traceback, f"the engine raised:\n{traceback}"
        heard = audit.heard(self.folder / "heard")
        assert len(self.books.accounts) == ACCOUNTS
        figures = {
            "kills, each followed by a check of the store": self.counts["kills"],
            "trades stored": self.books.total("trades"),
            "moves to another room": self.traders.counts["moves"],
            "joins twice at once, with one or both let in": self.traders.counts["twice"],
            "results that the store took": self.books.total("results"),
            "results heard": len(set(heard)),
            "recordings that verify": len(ticks),
            "ticks in them": sum(ticks.values()),
        }
        for name, count in figures.items():
            assert count >= self.counts["kills"] / 5, f"the run was idle: {count} {name}"
        figures["results heard again, under the same key"] = len(heard) - len(set(heard))
        figures["seats taken back"] = self.traders.counts["returns"]
        figures |= {f"rounds with: {twist}": self.counts[twist] for twist in TWISTS if twist}
        figures["rollbacks"] = self.counts["rollbacks"]
        figures |= {name: len(re.findall(words, log)) for name, words in LOG_LINES.items()}
        return figures | {"planted faults, all noticed": planted}


def main(folder, rounds, seed, saves=None):
    folder = Path(folder)
    with ExitStack() as stack:
        run = Rounds(stack, folder, saves, int(seed))
        try:
            asyncio.run(run.play(int(rounds)))
            print(json.dumps(run.figures()))
        except BaseException:
            for disk in (run.recordings, run.saves_disk):  # They go with this process.
                disk.free()
                shutil.copytree(disk.path, folder / f"kept-{disk.path.name}")
            raise
        finally:
            for ending, count in run.traders.endings.most_common():
                print(f"{count} visits ended with: {ending}", file=sys.stderr)
