"""What one bad room, or one bad deploy, costs the rest. Servers and players share the machine."""

import asyncio
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from truetick.errors import RecordingError
from truetick.recording.reader import Reader
from truetick_server.storage.folder import Folder
from truetick_server.storage.running import sightings

from tests.cluster import fragile
from tests.cluster.fleet import all_play, fleet_in, playing, until
from tests.processes import free_port, serving

ROOMS = 12
FAULTS = {"r0": "hang", "r1": "hang natively", "r2": "exit"}
WATCH_SECONDS_MAX = 90
TICKS_UNHEARD_MAX = 2  # That a server may have run since its last snapshot.
TYPO = ("+= STRIDE", "+= STRIED")


def deploy(folder, old="", new=""):
    """Write the rules into that folder, with one edit."""
    source = Path(fragile.__file__).read_text(encoding="utf-8")
    assert old in source
    (folder / "fragile.py").write_text(source.replace(old, new), encoding="utf-8")
    return "fragile.py"


def ticks_lost(folder, players):
    """For each time that one of their rooms was resumed, how far that was behind what they had heard."""
    heard = Counter()
    for player in players:
        heard |= player.last_ticks
    headers = []
    for path in folder.glob("recordings/*.ttr"):
        with suppress(RecordingError), Reader.open(path) as reader:  # A node may have died as it began one.
            headers.append(reader.header)
    nonces = {(header.run, header.epoch): header.nonce for header in headers}
    for header in headers:
        nonce = nonces.get((header.run, header.parent["epoch"])) if header.parent else None
        if nonce in heard:
            yield heard[nonce] + TICKS_UNHEARD_MAX - header.parent["tick"]


async def restart_the_dead(fleet, deaths):
    """As a supervisor would."""
    while True:
        for name, node in list(fleet.nodes.items()):
            if node.poll() is not None:
                deaths.append(name)
                await asyncio.to_thread(fleet.start, name)
        await asyncio.sleep(0.05)


async def poison(fleet):
    def named():
        log = "".join(path.read_text(encoding="utf-8") for path in fleet.folder.glob("truetick-*.log"))
        errors = [line for line in log.splitlines() if "error" in line]
        return {room for room in FAULTS if any(f"[{room}]" in line for line in errors)}

    deaths = []
    async with playing(fleet.url, ROOMS, fragile.Fragile) as players:
        guilty = [player for player in players if player.client.room in FAULTS]
        others = [player for player in players if player not in guilty]
        supervisors = asyncio.create_task(restart_the_dead(fleet, deaths))
        await asyncio.sleep(2)
        for player in guilty[::2]:
            player.client.send(fragile.Fail(how=FAULTS[player.client.room]))
        try:
            await until(lambda: all(player.has_ended for player in guilty), WATCH_SECONDS_MAX)
            await all_play(others)
            await until(lambda: all(node.poll() is None for node in fleet.nodes.values()))
        finally:
            supervisors.cancel()
        return {
            "process deaths": len(deaths),
            "guilty rooms named, of 3": len(named()),
            "seats kept, of 18": sum(player.client.player == player.first_id for player in others),
            "most game time lost in one death, s": max(ticks_lost(fleet.folder, others)) / 60,
            "longest wait for a snapshot, s": max(player.longest_pause for player in others),
        }


def bad_rooms():
    with tempfile.TemporaryDirectory() as folder, fleet_in(Path(folder), deploy(Path(folder))) as fleet:
        return asyncio.run(poison(fleet))


async def kill_at_random(start, kills, rooms):
    chance = random.Random(1)
    server = start()
    async with playing(server.url, rooms, fragile.Fragile) as players:
        for _ in range(kills):
            await asyncio.sleep(chance.uniform(0.1, 0.5))
            server.kill()
            await asyncio.to_thread(server.wait)
            server = await asyncio.to_thread(start)
        await asyncio.sleep(3)
        return sum(not player.has_ended for player in players)


def outside_kills(kills=200, rooms=4):
    """`kill -9` at random moments, among light rooms that have done nothing wrong."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        flags = [deploy(folder), "--resume", f"--port={free_port()}"]
        log = stack.enter_context((folder / "log").open("w"))

        def start():
            return stack.enter_context(serving(*flags, cwd=folder, stderr=log))

        players = asyncio.run(kill_at_random(start, kills, rooms))
        recordings = Folder(folder / "recordings", "fragile")
        stack.callback(recordings.close)
        seen = sightings(recordings)
        return {
            f"kills that landed in a tick, of {kills}": len(seen),
            "those that landed in a hook": sum(bool(sighting.hook) for sighting in seen),
            "rooms given up": (folder / "log").read_text(encoding="utf-8").count("GIVEN UP"),
            f"players left, of {2 * rooms}": players,
        }


async def typo_and_rollback(folder, url, restart):
    async with playing(url, ROOMS, fragile.Fragile) as players:
        ticks_before = [player.heard[-1][1] for player in players]
        deploy(folder, *TYPO)
        await asyncio.to_thread(restart)
        await asyncio.sleep(3)
        deploy(folder)
        began = time.monotonic()
        await asyncio.to_thread(restart)
        await all_play(players)
        back = Counter(
            player.client.room
            for player, tick in zip(players, ticks_before, strict=True)
            if player.returns and player.heard[-1][1] > tick
        )
        return {
            f"rooms back, of {ROOMS}": len(back),
            f"players back, of {2 * ROOMS}": back.total(),
            "from the start of the rollback until all play, s": time.monotonic() - began,
        }


def rollback():
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        flags = [deploy(folder), "--resume", f"--port={free_port()}"]
        servers = []

        def restart():
            if servers:
                servers[-1].terminate()
                servers[-1].wait(25)
            servers.append(stack.enter_context(serving(*flags, cwd=folder, stderr=subprocess.DEVNULL)))

        restart()
        return asyncio.run(typo_and_rollback(folder, servers[0].url, restart))


def rollback_cluster(*flags):
    """Every node is replaced, one at a time, as by an upgrade that does not wait for readiness."""
    with (
        tempfile.TemporaryDirectory() as folder,
        fleet_in(Path(folder), deploy(Path(folder)), flags=flags) as fleet,
    ):

        def restart():
            for name, node in list(fleet.nodes.items()):
                node.terminate()
                node.wait(25)
                fleet.start(name)

        return asyncio.run(typo_and_rollback(fleet.folder, fleet.url, restart))


def rollback_cluster_untried():
    """The nodes do not try their rules before they take rooms, so every room crashes and is parked."""
    return rollback_cluster("--limit=trial_rooms_max=0")
