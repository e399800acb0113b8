"""A parked room in a cluster goes to a node with other rules, or is given up through any node."""

import asyncio
import json

import pytest

from truetick_client import connect_async

from tests.benchmarks.containment import TYPO, deploy
from tests.cluster.fleet import all_play, fleet_in, playing, until
from tests.cluster.fragile import Fragile
from tests.processes import get
from tests.test_commands import posix

OLD = "truetick-0"
NEW = "truetick-1"


@pytest.fixture
def fleet(needs, tmp_path):
    needs("redis-server")
    flags = ["--limit=trial_rooms_max=0"]
    with fleet_in(tmp_path, deploy(tmp_path), proxy=False, size=1, flags=flags) as fleet:
        yield fleet


@posix
@pytest.mark.slow
def test_a_node_with_other_rules_takes_a_parked_room_and_the_admin_can_end_one(fleet, call):
    asyncio.run(park_two_and_bring_one_back(fleet, call))


async def park_two_and_bring_one_back(fleet, call):
    async def parked():
        return set(json.loads(await asyncio.to_thread(get, fleet.nodes[NEW].url, "/stats"))["parked"])

    async def both_are_parked():
        return await parked() == {"r0", "r1"}

    async with playing(fleet.url, 2, Fragile) as players:
        deploy(fleet.folder, *TYPO)
        fleet.ports[NEW] = 0
        await asyncio.to_thread(fleet.start, NEW)
        await until(lambda: all(len(player.client._link.machine.places) == 2 for player in players))
        fleet.nodes[OLD].terminate()
        await until(both_are_parked)
        url = fleet.nodes[NEW].url
        with pytest.raises(Exception, match="the room is parked"):
            await connect_async(url, room="r0").__aenter__()

        command = ("admin", "give-up", "--room=r1", "--url", url, "--admin-token=secret")
        assert (await asyncio.to_thread(call, *command))[0] == 0
        assert await parked() == {"r0"}
        await until(lambda: players[2].has_ended and players[3].has_ended)

        deploy(fleet.folder)
        await asyncio.to_thread(fleet.nodes[OLD].wait, 25)
        await asyncio.to_thread(fleet.start, OLD)
        await all_play(players[:2])
        assert list(await fleet.rooms_of(OLD)) == ["r0"]
