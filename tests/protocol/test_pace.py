"""Pausing, stepping and changing speed, bookmarks, and going on from a recording."""

import numpy as np
import pytest

from truetick.games.pong import Controls, Paddle
from truetick.protocol.server.admission import Inherited
from truetick.protocol.server.machine import RoomMachine
from truetick.protocol.server.requests import Pause, Resume, SetSpeed, Step
from truetick.replay import Recording
from truetick.replay.branch import branch
from truetick.testing import Network, Rig

from tests.benchmarks import steady
from tests.test_commands import SAMPLE

BAD = Network(lag=0.1, jitter=0.01)


def test_clients_come_to_rest_on_the_paused_tick_and_show_each_step(tmp_path, verified):
    rig = Rig("pong", record=tmp_path / "run.ttr")
    ann = rig.join(network=BAD)
    room = rig._server.room
    rig.run(2.02)
    room.request(Pause())
    rig.run(1)
    watcher, late = rig.join(spectate=True), rig.join()
    ann.controls = Controls(move=1)
    rig.run(40)
    assert (rig.world.tick, ann.world.tick, watcher.world.tick) == (121, 121, 121)
    assert (ann.frame.speed, ann.closed, late.player) == (0, None, None)
    for steps, tick in ((1, 122), (1, 123), (10, 133)):
        room.request(Step(steps))
        rig.run(0.5)
        assert [world.tick for world in (rig.world, ann.world, watcher.world, late.world)] == [tick] * 4
        assert ann.world.one(Paddle, owner=1).y == pytest.approx(225 + 6 * (tick - 121))
    room.request(Resume())
    ann.controls = Controls(move=-1)
    rig.run(0.3)
    corrections = ann.vitals.corrections
    rig.run(0.5)
    assert (ann.frame.speed, ann.vitals.corrections) == (1, corrections)
    assert abs(rig.world.tick - 133 - 48) <= 3
    rig.close()
    assert verified(tmp_path / "run.ttr", "pong") == rig.world.tick


@pytest.mark.parametrize("speed", [1 / 16, 0.5, 2, 8])
def test_views_follow_a_change_of_speed_smoothly_and_never_run_backwards(speed):
    rig, times = Rig(steady.__file__), []
    client = rig.join(network=Network(lag=0.04, jitter=0.002))
    client.on_frame = lambda frame: times.append(frame.time)
    rig.run(2)
    for wanted in (speed, 1):
        rig._server.room.request(SetSpeed(wanted))
        rig.run(2)
        tick, starved = rig.world.tick, client.vitals.starved_frames
        rig.run(2)
        assert abs(rig.world.tick - tick - 120 * wanted) <= 1
        assert np.diff(times[-100:]) * 60 == pytest.approx(wanted, rel=0.05)
        assert (client.frame.speed, client.vitals.starved_frames) == (wanted, starved)
    assert np.diff(times).min() >= 0
    assert 0 < rig.world.tick / 60 - times[-1] < 0.12


def test_late_ticks_and_bookmarks_are_marked_and_a_flood_of_bookmarks_is_not(tmp_path):
    rig = Rig("pong", record=tmp_path / "run.ttr")
    watcher = rig.join(spectate=True)
    rig.run(1)
    rig.freeze(0.04)
    rig.run(1)
    seen = watcher.world.tick
    for _ in range(50):
        watcher.bookmark()
    rig.run(0.1)
    with Recording(tmp_path / "run.ttr") as recording:
        marks = [mark for mark in recording.marks() if mark.what != "event"]
    assert marks == [(61, "late", 23333), (seen, "bookmark", 0)]


def test_newcomers_to_a_branch_take_over_its_players_by_name():
    with Recording(SAMPLE) as recording:
        then = recording.seek(200)
        simulation, parent = branch(recording, 200, {}, seed=None, tick_rate=None, snapshot_rate=None)
    assert (simulation.digest(), parent["tick"]) == (then.digest, 200)
    rig = Rig("pong")
    rig._simulation = simulation
    rig._server.room = RoomMachine(simulation, 0, inherited=Inherited.VACANT)
    rig.run(0.5)
    assert rig.world[Paddle].y.tolist() == then.world[Paddle].y.tolist()
    assert [player.connected for player in rig.world.players.values()] == [False, False]
    clients = [rig.join(name) for name in ("right", "anybody", "one too many")]
    clients[0].controls = Controls(move=1)
    rig.run(2)
    assert [client.player for client in clients] == [2, 1, None]
    assert [player.connected for player in rig.world.players.values()] == [True, True]
    assert rig.world.one(Paddle, owner=2).y == 410
