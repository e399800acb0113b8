"""The database goes away for half a minute, while twelve accounts trade in three rooms."""

import asyncio
import json
import random
import sqlite3
import subprocess
import tempfile
from collections import Counter
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from pathlib import Path

from truetick_client.app.async_client import joined

from tests.benchmarks.measuring import pinned
from tests.benchmarks.saving import audit
from tests.benchmarks.saving.traders import ACCOUNTS, ROOMS, link_to
from tests.benchmarks.saving.versions import Version
from tests.cluster.fleet import until
from tests.processes import environment, get, serving
from tests.saves.databases import Postgres, query

TICK_RATE = 60
CATCH_UP_SECONDS = 5  # The ticks of this time after an outage count as part of it.


class Table:
    """The players, who count what they send. Each of their commands is one trade, and some are results."""

    def __init__(self, url, version, saves, heard_path):
        self.url = url
        self.version = version
        self.saves = saves
        self.heard_path = heard_path
        self.trades = Counter()
        self.results = Counter()
        self.is_trading = True

    async def trade(self, name, client):
        dice = random.Random(name)
        commands = self.version.commands
        async for _ in client.frames(fps=5):
            if not self.is_trading:
                continue
            is_win = dice.random() < 0.1
            pick = dice.randrange(ACCOUNTS)
            client.send(commands["Win"](pick=pick) if is_win else commands["Give"](pick=pick, xp=2))
            self.trades[name] += 1
            self.results[name] += is_win

    async def stats(self, ticks=1):
        return json.loads(await asyncio.to_thread(get, self.url, f"/stats?ticks={ticks}"))

    async def lateness(self, label, seconds):
        """Of that many seconds of ticks, which have just gone by."""
        report = await self.stats(round(seconds * TICK_RATE * len(ROOMS)))
        lateness = report["all_rooms"]["lateness_us"]
        return {f"{label}: {name} lateness, µs": lateness[name] for name in ("p99", "max")}

    async def books(self):
        return await asyncio.to_thread(audit.read_books, self.saves, self.heard_path)

    async def is_all_heard(self):
        books = await self.books()
        return not books.outbox and len(books.heard_before) >= self.results.total()

    async def through(self, outage, seconds):
        await asyncio.sleep(1 + seconds + CATCH_UP_SECONDS)
        figures = await self.lateness("before", seconds + CATCH_UP_SECONDS)
        results_before = self.results.total()
        with ExitStack() as away:
            await asyncio.to_thread(away.enter_context, outage())
            await asyncio.sleep(seconds)
            behind_seconds = (await self.stats())["saves"]["lag_seconds"]
            figures["results made in the outage"] = self.results.total() - results_before
            await asyncio.to_thread(away.close)
        assert behind_seconds > seconds - 2, f"the store was only {behind_seconds} s behind"
        await asyncio.sleep(CATCH_UP_SECONDS)
        figures |= await self.lateness("in the outage and after it", seconds + CATCH_UP_SECONDS)
        rooms = (await self.stats())["rooms"].values()
        figures["ticks given up"] = sum(room["ticks_given_up"] for room in rooms)

        self.is_trading = False
        await asyncio.sleep(0.5)
        await until(self.is_all_heard)
        await asyncio.sleep(1.5)  # For the next save.
        books = await self.books()
        audit.check(books)
        for name, saved in query(self.saves, "SELECT name, saved FROM truetick_accounts"):
            progress = json.loads(saved)["Progress"]
            levies = self.results[name] // 4
            sent = (self.trades[name] + levies, self.results[name])
            assert (progress["trades"], progress["results"]) == sent, f"{name} sent {sent}: {progress}"
        return figures | {
            "trades sent, all stored": self.trades.total(),
            "results, all heard": len(books.heard_after),
        }


async def play(folder, saves, outage, seconds):
    version = Version(folder, "first", [])
    heard_path = folder / "heard"
    heard_path.touch()
    flags = [version.path, f"--saves={saves}", f"--tick-rate={TICK_RATE}"]
    options = {"env": environment(BAZAAR_HEARD=str(heard_path)), "stderr": subprocess.DEVNULL, **pinned(0)}
    async with AsyncExitStack() as stack:
        server = stack.enter_context(serving(*flags, cwd=folder, **options))
        table = Table(server.url, version, saves, heard_path)
        clients = {}
        for number in range(ACCOUNTS):
            name = f"trader {number}"
            link = link_to(server.url, ROOMS[number % len(ROOMS)], version.rules, name)
            clients[name] = await stack.enter_async_context(joined(link))
        trading = [asyncio.create_task(table.trade(name, client)) for name, client in clients.items()]
        for task in trading:
            stack.callback(task.cancel)
        figures = await table.through(outage, seconds)
        assert not any(task.done() for task in trading), "a player was disconnected"
        return figures


@contextmanager
def between(begin, end):
    begin()
    try:
        yield
    finally:
        end()


def outage_locked(seconds=30):
    """Another program holds SQLite's write lock."""
    with tempfile.TemporaryDirectory() as folder:
        saves = f"{folder}/saves.sqlite"

        @contextmanager
        def locked():
            with closing(sqlite3.connect(saves, isolation_level=None, check_same_thread=False)) as database:
                database.execute("BEGIN EXCLUSIVE")
                yield

        return asyncio.run(play(Path(folder), saves, locked, seconds))


def outage_stopped(seconds=30):
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        saves = postgres.new_database()
        return asyncio.run(play(Path(folder), saves, lambda: between(postgres.stop, postgres.start), seconds))


def outage_frozen(seconds=30):
    """PostgreSQL's connections stay open, and nothing answers."""
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        saves = postgres.new_database()
        return asyncio.run(
            play(Path(folder), saves, lambda: between(postgres.freeze, postgres.thaw), seconds)
        )
