"""A bad network, freezes and odd clocks, on the virtual clock."""

import random

import numpy as np
import pytest

from truetick.prediction.timeline import Timeline
from truetick.protocol.client.uplink import Uplink
from truetick.testing import Network, Rig

from tests.benchmarks.feel import BAD, on_rig
from tests.benchmarks.firing_range import SPEED, Controls, Range, Runner, Target


def behind(rig, client):
    """Seconds from the moment that the client last drew to the server's present."""
    slip = rig._server.room.status().ticks_given_up * rig.world.dt
    return rig.time - slip - client.frame.time


def play(seconds, seed=0, fps=60, aiming=True, **setup):
    rig = Rig(Range, seed=seed, **setup)
    client, tester = on_rig(rig, network=BAD, fps=fps)
    tester.aiming = aiming
    rig.run(2)
    tester.begin(client.vitals)
    rig.run(seconds)
    tester.firing = False
    rig.run(1)
    return tester.figures(client.vitals), client.vitals


@pytest.mark.parametrize(("seed", "fps", "tick_rate"), [(1, 60, 60), (2, 144, 60), (3, 15, 60), (4, 60, 120)])
def test_it_feels_local_at_150_ms_with_30_ms_of_jitter(seed, fps, tick_rate):
    figures, vitals = play(10, seed, fps, tick_rate=tick_rate)
    assert figures["key press to movement, worst, ms"] <= 1000 / tick_rate + 1000 / fps
    assert figures["corrections"] == 0
    assert figures["starved frames, %"] <= 0.5
    assert figures["frames within 5% of true speed, %"] >= 99
    assert figures["beam hits, %"] >= 99
    assert vitals.ping == pytest.approx(0.16, abs=0.03)


def test_a_player_who_sends_few_inputs_is_not_corrected_either():
    assert play(10, seed=5, aiming=False)[0]["corrections"] == 0


def test_without_compensation_the_same_shots_miss():
    assert play(3, settings={"compensate": False})[0]["beam hits, %"] == 0


@pytest.mark.parametrize(("tick_rate", "snapshot_rate"), [(60, 20), (60, 60), (120, 30)])
def test_on_a_clean_network_the_view_is_at_most_one_and_a_half_snapshots_behind(tick_rate, snapshot_rate):
    rig, delays = Rig(Range, tick_rate=tick_rate, snapshot_rate=snapshot_rate), []
    client = rig.join()
    rig.run(0.5)
    client.on_frame = lambda frame: delays.append(behind(rig, client))
    rig.run(1)
    assert 1 / snapshot_rate <= min(delays) <= max(delays) <= 1.5 / snapshot_rate
    assert client.vitals.starved_frames == 0


def test_the_delay_grows_with_jitter_and_shrinks_again():
    rig = Rig(Range)
    client = rig.join(fps=20, spectate=True)
    delays = []
    for network, seconds in (
        (Network(lag=0.15), 2),
        (Network(lag=0.15, jitter=0.06), 6),
        (Network(lag=0.15), 12),
    ):
        client.set_network(network)
        rig.run(seconds)
        delays.append(behind(rig, client))
    assert delays[1] - delays[0] == pytest.approx(0.055, abs=0.015)
    assert delays[2] == pytest.approx(delays[0], abs=0.005)


@pytest.mark.parametrize("seconds", [0.25, 0.5, 3, 15])
@pytest.mark.parametrize("what", ["client", "server", "network", "window"])
def test_all_is_normal_within_a_second_of_a_freeze(what, seconds):
    rig = Rig(Range, seed=1)
    client, tester = on_rig(rig, network=BAD, fps=30)
    client._machine.extra_silence_seconds = seconds  # It keeps its connection. The next test's does not.
    rig.run(3)
    normal = (behind(rig, client), client.vitals.lead)
    {"client": client.freeze, "server": rig.freeze, "network": client.stall, "window": client.hitch}[what](
        seconds
    )
    times, dts = [], []
    client.on_frame = lambda frame: (
        tester.saw(rig.time, frame),
        times.append(frame.time),
        dts.append(frame.dt),
    )
    rig.run(seconds + 1)
    assert (behind(rig, client), client.vitals.lead) == pytest.approx(normal, abs=0.04)
    tester.begin(client.vitals)
    rig.run(1)
    tester.firing = False
    rig.run(0.5)
    figures = tester.figures(client.vitals)
    assert (figures["corrections"], figures["starved frames, %"], figures["beam hits, %"]) == (0, 0, 100)
    assert tester.speed_errors().max() <= 0.05
    assert times == sorted(times)
    assert max(dts) <= 0.1


@pytest.mark.parametrize("what", ["server", "network"])
def test_all_is_normal_within_a_second_of_a_freeze_so_long_that_the_client_reconnects(what):
    rig = Rig(Range, seed=1)
    client, tester = on_rig(rig, network=BAD, fps=30)
    rig.run(3)
    normal_delay = behind(rig, client)
    normal_lead = client.vitals.lead
    {"server": rig.freeze, "network": client.stall}[what](15)
    rig.run(16)
    assert client._machine.returns == 1
    assert behind(rig, client) < normal_delay + 0.04
    assert client.vitals.lead < normal_lead + 0.04
    tester.begin(client.vitals)
    rig.run(1)
    tester.firing = False
    rig.run(0.5)
    figures = tester.figures(client.vitals)
    assert (figures["corrections"], figures["starved frames, %"], figures["beam hits, %"]) == (0, 0, 100)


def test_twenty_server_stalls_leave_no_offset():
    rig = Rig(Range)
    client = rig.join(network=Network(lag=0.1), fps=20)
    rig.run(3)
    normal = (behind(rig, client), client.vitals.lead)
    for _ in range(20):
        rig.freeze(2)
        rig.run(2.5)
    rig.run(1)
    assert (behind(rig, client), client.vitals.lead) == pytest.approx(normal, abs=0.005)


def test_a_route_that_gets_much_slower_or_faster_is_followed():
    rig = Rig(Range)
    client = rig.join(fps=30)
    client.controls = lambda frame: Controls(run=frame.world.tick % 2)
    for lag in (0, 0.7, 0):
        client.set_network(Network(lag=lag))
        rig.run(3)
        before = client.vitals
        rig.run(1)
        assert (client.vitals.starved_frames, client.vitals.corrections) == (
            before.starved_frames,
            before.corrections,
        )
        assert behind(rig, client) == pytest.approx(lag / 2 + 0.07, abs=0.04)


@pytest.mark.parametrize("clock_rate", [0.999, 1.001])
def test_a_client_clock_that_is_fast_or_slow_for_an_hour_keeps_delay_and_lead_bounded(clock_rate):
    """The timeline and the uplink alone, which is all that looks at the clock, so that an hour is quick."""
    dice, timeline, uplink = random.Random(1), Timeline(60, 5), Uplink(Controls, 60, 5, 0.2)
    delays, leads = [], []
    for tick in range(0, 3600 * 60, 12):
        server = tick / 60 + 0.075 + dice.uniform(-0.03, 0.03)
        timeline.add_snapshot(tick, 0, server * clock_rate)
        delays.append(server - timeline.advance(server * clock_rate) / 60)
        stamp, *_ = uplink.advance(server * clock_rate, tick, 0, predicts=True)
        leads.append(stamp / 60 - server)
        early = leads[-1] - 0.075 - dice.uniform(-0.03, 0.03)
        uplink.measure(stamp, early, timeline.lag.usual, server * clock_rate)
    assert 0.28 < min(delays[50:]) < max(delays[50:]) < 0.33
    assert 0.1 < min(leads[50:]) < max(leads[50:]) < 0.18


def test_starved_it_extrapolates_briefly_then_holds_and_comes_to_rest_on_the_servers_value():
    rig = Rig(Range)
    runner, watcher, places = rig.join(), rig.join(spectate=True), []
    runner.controls = Controls(run=0.5)
    rig.run(1)
    watcher.stall(1)
    newest = watcher._machine._session.frames.server_world().one(Runner).x
    watcher.on_frame = lambda frame: places.append(frame.world.one(Runner).x)
    rig.run(0.05)
    runner.controls = Controls()
    rig.run(0.9)
    assert max(places) == places[-1] == pytest.approx(newest + 0.1 * SPEED / 2, abs=0.01)
    rig.run(0.5)
    assert places[-1] == round(rig.world.one(Runner).x * 256) / 256
    assert runner.world.one(Runner).x == rig.world.one(Runner).x


@pytest.mark.parametrize("fps", [15, 60, 1000])
def test_each_tap_fires_exactly_once(fps):
    rig = Rig(Range)
    client = rig.join(network=BAD, fps=fps)
    rig.run(0.5)
    taps = iter([True, True, False, True, False, False, True])
    client.controls = lambda frame: Controls(fire=next(taps, False))
    rig.run(1)
    assert rig.world.one(Runner).shots == client.world.one(Runner).shots == 4


def test_a_key_held_for_less_than_a_tick_moves_for_one():
    rig = Rig(Range)
    client = rig.join(fps=1000)
    rig.run(0.5)
    for _ in range(5):
        client.controls = Controls(run=1)
        rig.run(0.001)
        client.controls = None
        rig.run(0.103)
    assert rig.world.one(Runner).x == pytest.approx(5 * SPEED / 60)


def test_keys_do_not_stick_when_the_uplink_stalls():
    rig = Rig(Range)
    client = rig.join()
    client.controls = Controls(run=1)
    rig.run(1)
    client.stall(2, down=False)
    start = rig.world.one(Runner).x
    rig.run(0.1)
    client.controls = Controls()
    rig.run(3)
    assert rig.world.one(Runner).x - start <= 0.6 * SPEED
    assert client.world.one(Runner).x == rig.world.one(Runner).x


def test_a_second_of_saved_up_input_gives_no_speed_and_no_extra_shots():
    rig = Rig(Range)
    client, track = rig.join(), []
    client.controls = Controls(run=1, fire=True)
    rig.run(0.5)
    client.stall(1, down=False)
    for _ in range(120):
        rig.run(1 / 60)
        track.append((rig.world.tick, rig.world.one(Runner).x, rig.world.one(Runner).shots))
    ticks, moved, shots = np.diff(track, axis=0).T
    assert (moved <= ticks * SPEED / 60 + 1e-9).all()
    assert (shots <= ticks).all()


@pytest.mark.parametrize("wrap", [2**15, 2**16, 2**24, 2**32])
def test_inputs_snapshots_and_replay_work_across_a_counter_wrap(wrap, tmp_path, verified):
    rig = Rig(Range, _first_tick=wrap - 60, record=tmp_path / "wrap.ttr")
    client, tester = on_rig(rig, network=Network(lag=0.1), fps=30)
    rig.run(0.6)
    tester.begin(client.vitals)
    rig.run(0.8)
    tester.firing = False
    rig.run(0.4)
    figures = tester.figures(client.vitals)
    assert (figures["corrections"], figures["beam hits, %"]) == (0, 100)
    assert client.world.one(Target).x > 0
    assert verified(tmp_path / "wrap.ttr", Range) == 108


def test_a_press_is_judged_by_the_aim_and_the_moment_of_its_own_frame():
    rig, frames = Rig(Range, tick_rate=10, snapshot_rate=10), iter(range(10**6))
    client = rig.join(fps=144)
    rig.run(1)

    def controls(frame):
        fire = next(frames) % 31 == 0
        return Controls(fire=fire, aim=frame.world.one(Target).x * fire)

    client.controls = controls
    rig.run(2)
    assert rig.world.one(Runner).hits == rig.world.one(Runner).shots > 8
