"""How long players wait when a node of three goes. Nodes, Redis, nginx and 24 players share the machine."""

import asyncio
import tempfile
import time
from pathlib import Path

from truetick.recording.reader import Reader
from truetick.recording.summary import summarise

from tests.cluster.fleet import all_play, fleet_in, playing, until

ROOMS = 12


def measured(scenario):
    async def play(fleet):
        async with playing(fleet.url, ROOMS) as players:
            await asyncio.sleep(2)
            for player in players:
                del player.heard[:-1]
            return await scenario(fleet, players)

    with tempfile.TemporaryDirectory() as folder, fleet_in(Path(folder)) as fleet:
        return asyncio.run(play(fleet))


def drain():
    async def scenario(fleet, players):
        rooms = await fleet.rooms_of("truetick-0")
        fleet.nodes["truetick-0"].terminate()
        await until(lambda: sum(player.returns for player in players) == 2 * len(rooms))
        await all_play(players)
        return {
            "rooms moved": len(rooms),
            "longest wait for a snapshot, s": max(p.longest_pause for p in players),
        }

    return measured(scenario)


def failover():
    async def scenario(fleet, players):
        async def is_back():
            return {*await fleet.rooms_of("truetick-1"), *await fleet.rooms_of("truetick-2")} >= {*rooms}

        rooms = await fleet.rooms_of("truetick-0")  # Their ticks, within a few milliseconds of the kill.
        fleet.nodes["truetick-0"].kill()
        killed = time.monotonic()
        await until(is_back)
        back = time.monotonic() - killed
        await all_play(players)
        lost = []
        for path in fleet.folder.glob("recordings/*-1.ttr"):
            with Reader.open(path) as reader:
                if room := rooms.get(reader.header.room):
                    lost.append((room["tick"] + 1 - summarise(reader).last_tick) / 60)
        return {
            "until every room runs again, s": back,
            "longest wait for a snapshot, s": max(player.longest_pause for player in players),
            "most game time lost, s": max(lost),
        }

    return measured(scenario)
