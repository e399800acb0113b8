"""Nodes that are killed from outside, again and again, cost no room."""

import asyncio

import pytest

from tests.benchmarks.containment import deploy
from tests.cluster.fleet import all_play, fleet_in, playing
from tests.cluster.fragile import Fragile
from tests.test_commands import posix


@posix
@pytest.mark.slow
def test_killing_each_node_in_turn_costs_no_room(needs, tmp_path):
    needs("redis-server", "nginx")
    with fleet_in(tmp_path, deploy(tmp_path), size=2, flags=["--limit=trial_rooms_max=0"]) as fleet:
        asyncio.run(kill_in_turn(fleet))
    assert not any("GIVEN UP" in log.read_text(encoding="utf-8") for log in tmp_path.glob("truetick-*.log"))


async def kill_in_turn(fleet, kills=2):
    async with playing(fleet.url, 3, Fragile) as players:
        for number in range(kills):
            name = f"truetick-{number % 2}"
            fleet.nodes[name].kill()
            await asyncio.to_thread(fleet.start, name)
            await all_play(players)
        assert all(player.returns for player in players)
