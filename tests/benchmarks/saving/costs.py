"""What saving costs a server in CPU, and what a large store costs a join."""

import asyncio
import json
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from truetick.loading.rules import load_rules
from truetick_client.app.async_client import joined

from tests.benchmarks.measuring import cpu_seconds, loading, pinned
from tests.benchmarks.saving import grind
from tests.benchmarks.saving.traders import link_to
from tests.processes import get, serving
from tests.saves.databases import Postgres, query

ROOMS = 100
PLAYERS = 2 * ROOMS
SPAWNING = "\n    def join(self, world, player):\n        world.spawn(Progress, owner=player)\n"
# The players of load.py have no profiles, and a guest is not saved as an account is.
LOGIN = """
import secrets

from truetick_server import Account


async def anybody(*_):
    return Account(secrets.token_hex(16), "somebody")
"""
SAVED = json.dumps({"Progress": {"xp": 5, "distance": 0.5}})
FILL = "INSERT INTO truetick_accounts (game, id, name, saved) SELECT 'grind', 'key:' || {}, 'somebody', '{}' "
FILL_POSTGRES = FILL.format("md5(n::text)", SAVED) + "FROM generate_series(1, COUNT) AS n ORDER BY 2"
FILL_SQLITE = FILL.format("lower(hex(randomblob(16)))", SAVED) + (
    "FROM (WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT COUNT) SELECT n FROM up) "
    "ORDER BY 2"
)


def cpu_a_tick(saves, seconds):
    """The CPU time of all the server's threads for one room's tick, in µs. With None, nothing is saved."""
    source = Path(grind.__file__).read_text(encoding="utf-8")
    if saves is None:
        source = source.replace(", saved=True", "") + SPAWNING
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "grind.py").write_text(source, encoding="utf-8")
        (folder / "login.py").write_text(LOGIN, encoding="utf-8")
        saves = saves and saves.replace("FOLDER", name)
        flags = ["grind.py", "--no-main", "--auth=login.py:anybody", *[f"--saves={saves}"] * bool(saves)]
        with (
            serving(*flags, cwd=folder, stderr=subprocess.DEVNULL, **pinned(0)) as server,
            loading(
                server.url.rpartition(":")[2], PLAYERS, seconds, f"--rooms={ROOMS}", "--axes=1", "--rate=10"
            ),
        ):

            def ticks():
                rooms = json.loads(get(server.url, "/stats?ticks=1"))["rooms"]
                assert sum(room["players"] for room in rooms.values()) == PLAYERS
                return sum(room["tick"] for room in rooms.values())

            def stored_xp():
                rows = query(saves, "SELECT saved FROM truetick_accounts") if saves else []
                return sum(json.loads(saved)["Progress"]["xp"] for (saved,) in rows)

            time.sleep(2)
            xp_before = stored_xp()
            ticks_before = ticks()
            cpu_before = cpu_seconds(server)
            time.sleep(seconds)
            cpu = cpu_seconds(server) - cpu_before
            ticks_run = ticks() - ticks_before
            if saves:  # Two players earn on each tick, and the store is at most a second behind.
                assert stored_xp() - xp_before > 2 * ticks_run * (seconds - 1.5) / seconds
            return 1e6 * cpu / ticks_run


def saving_cpu(turns=3, seconds=6):
    """100 rooms of two players, at 60 ticks a second. PostgreSQL's own processes are not counted."""
    costs = {"not saving": [], "SQLite": [], "PostgreSQL": []}
    with Postgres(fsync=True) as postgres:
        for _ in range(turns):
            costs["SQLite"].append(cpu_a_tick("FOLDER/saves.sqlite", seconds))
            costs["not saving"].append(cpu_a_tick(None, seconds))
            costs["PostgreSQL"].append(cpu_a_tick(postgres.new_database(), seconds))
    figures = {f"{name}: CPU for a room's tick, µs": statistics.median(runs) for name, runs in costs.items()}
    for name in ("SQLite", "PostgreSQL"):
        ratios = [saving / plain for saving, plain in zip(costs[name], costs["not saving"], strict=True)]
        for label, pick in (("median", statistics.median), ("least", min), ("most", max)):
            figures[f"{name}: more CPU, {label} of the turns, %"] = 100 * (pick(ratios) - 1)
    return figures


async def time_joins(urls, count):
    """From dialling until the welcome, in ms, on each server in turn. Each account joins twice in all."""
    rules = load_rules(grind.Grind)
    dice = random.Random(1)
    times = {}
    for visit in ("new", "returning"):
        for number in range(count):
            for label, url in urls.items():
                await asyncio.sleep(dice.uniform(0.02, 0.02 + 1 / 60))  # So as to come anywhere in a tick.
                began = time.perf_counter()
                async with joined(link_to(url, None, rules, f"player {number}")):
                    times.setdefault((visit, label), []).append(1000 * (time.perf_counter() - began))
    return times


def joins_beside(empty, full, fill, accounts, count):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def serve(saves):
            flags = [grind.__file__, "--no-record", f"--saves={saves}"]
            return serving(*flags, cwd=folder, stderr=subprocess.DEVNULL)

        with serve(full):  # It makes the tables.
            pass
        query(full, fill.replace("COUNT", str(accounts)))
        urls = {"none": stack.enter_context(serve(empty)).url, "many": stack.enter_context(serve(full)).url}
        times = asyncio.run(time_joins(urls, count))
        assert query(full, "SELECT count(*) FROM truetick_accounts") == [(accounts + count,)]
    figures = {}
    for visit in ("new", "returning"):
        none, many = (statistics.mean(times[visit, label]) for label in urls)
        figures[f"a {visit} account's join with none stored, mean, ms"] = none
        figures[f"longer with {accounts:,} stored, for a {visit} account, ms"] = many - none
    slowest = {label: max(times["new", label] + times["returning", label]) for label in urls}
    return figures | {f"slowest join with {label} stored, ms": value for label, value in slowest.items()}


def million_sqlite(accounts=1_000_000, count=60):
    with tempfile.TemporaryDirectory() as folder:
        return joins_beside(f"{folder}/empty.sqlite", f"{folder}/full.sqlite", FILL_SQLITE, accounts, count)


def million_postgres(accounts=1_000_000, count=60):
    with Postgres(fsync=True) as postgres:
        return joins_beside(postgres.new_database(), postgres.new_database(), FILL_POSTGRES, accounts, count)
