"""Rooms of a game that uses `world.cached`: their parts, reloads and saves."""

import random

import pytest

from truetick.loading.rules import load_rules
from truetick.protocol.server.limits import Limits
from truetick.protocol.server.requests import SetSpeed
from truetick.replay import Recording
from truetick_server.hosting import recording as hosted

from tests.cached.coasting import Coasting, Puck, Solver
from tests.saving import crashes
from tests.saving.market import Give, Market, Progress
from tests.saving.test_crashes import ANN, BOB, run, stored
from tests.server.test_sockets import serve, until


@pytest.mark.slow
async def test_each_part_replays_alone_whether_it_began_for_size_or_for_a_reload(tmp_path, verified):
    async with serve(Coasting, record=tmp_path, limits=Limits(part_bytes_max=1)) as server:
        room = server.rooms["main"]
        room.machine.request(SetSpeed(8))
        await until(lambda: room.simulation.tick > 40)
        server.rooms.reload(load_rules(Coasting))
        reloaded_on = room.simulation.tick
        await until(lambda: room.simulation.tick > reloaded_on + 5)
    parts = list(tmp_path.glob("*.ttr"))
    assert len(parts) >= 3
    assert sum(verified(part, Coasting) for part in parts) == room.simulation.tick


@pytest.mark.slow
async def test_a_failing_disk_does_not_drop_the_cache_at_every_keyframe(tmp_path):
    async with serve(Coasting, record=tmp_path) as server:
        room = server.rooms["main"]
        room.machine.request(SetSpeed(8))
        room.recording.files.failure = "No space left on device"
        await until(lambda: room.recording.recorder.header.part > 1)
        await until(lambda: room.recording.files.failure is None)
    with Recording(max(tmp_path.glob("*-2.ttr")), Coasting) as second:
        assert second.first_tick >= hosted.CACHED_RETRY_SECONDS * second.tick_rate


class CoastingMarket(Market):
    entities = (Progress, Puck)

    def start(self, world):
        world.spawn(Puck)

    def step(self, world, inputs):
        solver = world.cached(Solver)
        solver.step(0, world.dt)
        world.one(Puck).speed = solver.speed


@pytest.mark.parametrize("has_parts", [False, True])
def test_the_ticks_that_the_store_never_got_are_saved_after_a_crash(has_parts, monkeypatch):
    def next_part(room):
        is_due = has_parts and room.simulation.tick > 150
        return room._header_after(room.recorder.header) if is_due else None

    monkeypatch.setattr(crashes, "RULES", load_rules(CoastingMarket))
    monkeypatch.setattr(crashes.Room, "_next_part", next_part)
    store = crashes.ModelStore()
    room = crashes.Room(store, random.Random(1), "00000001")
    room.open()
    room.join(ANN)
    room.join(BOB)
    run(room, ticks=70)
    room.send(room.peers()[0], Give(player=2, xp=3))
    run(room)  # This puts the stamp after a keyframe that is not cold.
    for _ in range(3):
        room.send(room.peers()[0], Give(player=2, xp=3))
        run(room, ticks=70, store_is_up=False)
    assert (len(room.parts) > 1, stored(store)) == (has_parts, [97, 103])
    room.resume()
    assert stored(store) == [88, 112]
