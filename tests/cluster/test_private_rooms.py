"""Private rooms and quick matches across a cluster's nodes."""

import asyncio

import pytest
from redis import Redis

from truetick_client import Disconnected, connect_async, rooms
from truetick_client.transport.address import Target
from truetick_client.transport.dialling import request

from tests.cluster.fleet import PROGRAMS, fleet_in, until
from tests.server import camping
from tests.server.test_lobbies import joining, settings_of
from tests.test_commands import posix


@posix
@pytest.mark.slow
@pytest.mark.parametrize("proxy", [False, True], ids=["direct", "nginx"])
def test_a_code_and_a_rooms_settings_hold_at_any_node_and_follow_the_room(proxy, needs, tmp_path):
    needs(*PROGRAMS)
    with fleet_in(tmp_path, camping.__file__, proxy=proxy, flags=["--set=logs=3"]) as fleet:
        code = asyncio.run(play_on(fleet))
    for log in tmp_path.glob("*.log"):
        assert code not in log.read_text()


async def play_on(fleet):
    def url_of(name):
        return fleet.url if fleet.proxied else fleet.nodes[name].url

    async def node_with(room):
        for name in alive:
            target = Target.of(fleet.nodes[name].url, password="secret")
            if room in (await asyncio.to_thread(request, target, "GET", "/stats?ticks=1"))["rooms"]:
                return name

    alive = list(fleet.nodes)
    async with joining(url_of(alive[0])) as join, joining(url_of(alive[1])) as join_elsewhere:
        ann = await join(private=True, settings={"wood": "oak", "logs": 9})
        code = ann.code
        room = ann.room
        cy = await join(any_room=True, settings={"wood": "oak"})
        di = await join_elsewhere(any_room=True, settings={"wood": "oak"})
        assert cy.room == di.room != room
        assert await node_with(cy.room) != await node_with(room)  # A private room counts as load.
        listed = await asyncio.to_thread(rooms, url_of(alive[2]))
        assert [(one["name"], one["settings"]["wood"]) for one in listed] == [(cy.room, "oak")]
        with pytest.raises(Disconnected, match="no room has that code"):
            await join_elsewhere(code="222222" if code != "222222" else "333333")
        with Redis(port=fleet.redis_port, host="127.0.0.1") as redis:
            held = [(key, redis.hgetall(key)) for key in redis.scan_iter(_type="hash")]
        assert room in str(held)
        assert code not in str(held)

        for returns, way in enumerate(("terminate", "kill"), start=1):
            await asyncio.sleep(0.5)  # Until the room is on the disk.
            owner = await node_with(room)
            alive.remove(owner)
            getattr(fleet.nodes[owner], way)()
            await until(lambda returns=returns: ann._link.machine.returns == returns)
            assert (ann.room, ann.code, ann.player) == (room, code, 1)
            for name in alive:
                async with connect_async(url_of(name), code=code, spectate=True) as watcher:
                    settings = await settings_of(watcher)
                    assert (watcher.room, settings.wood, settings.logs) == (room, "oak", 9)
    return code
