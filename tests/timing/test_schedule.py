import logging

import pytest

from truetick.protocol.server.machine import RoomMachine
from truetick.timing.clocks import Clock, choose_clock
from truetick.timing.schedule import Schedule
from truetick.timing.waiting import SpinMargin

from tests.games import Blank, simulate


@pytest.mark.parametrize("rate", [1, 7, 60, 128, 1000])
def test_deadlines_never_drift(rate):
    year = 365 * 86_400
    assert Schedule(rate, 5).due_ns(rate * year) == 5 + year * 10**9


@pytest.mark.parametrize(("rate", "step_ms"), [(20, 20), (60, 8), (120, 8)])
def test_work_does_not_stretch_the_tick(rate, step_ms):
    room, now_ns = RoomMachine(simulate(Blank, tick_rate=rate, snapshot_rate=1), 0), 0
    while (now_ns := max(now_ns, room.timer_ns)) <= 60 * 10**9:
        room.handle_timer(now_ns)
        now_ns += step_ms * 10**6
    assert room.status().tick == 60 * rate


@pytest.mark.parametrize(
    ("stall_ms", "at_once", "given_up"), [(200, 12, 0), (3000, 1, 179), (86_400_000, 1, 5_183_999)]
)
def test_catch_up_is_bounded_and_what_is_given_up_is_counted(stall_ms, at_once, given_up):
    room, now_ns = RoomMachine(simulate(Blank), 0), stall_ms * 10**6
    while room.timer_ns <= now_ns:
        room.handle_timer(now_ns)
    assert (room.status().tick, room.status().ticks_given_up) == (at_once, given_up)


def test_the_finest_monotonic_clock_wins_and_a_coarse_one_warns(caplog):
    fine, coarse, wall = Clock("fine", int, 100), Clock("coarse", int, 15.6e6), Clock("wall", int, 1, False)
    with caplog.at_level(logging.WARNING):
        assert choose_clock([coarse, wall, fine]) is fine
        assert not caplog.text
        assert choose_clock([coarse, wall]) is coarse
    assert "falling back to the clock coarse, which steps by 15.6 ms" in caplog.text


def test_spinning_follows_late_wake_ups_within_a_twentieth_of_the_period():
    margin = SpinMargin(10_000_000, Clock("fine", int, 1))
    for _ in range(5000):
        margin.woke(10_000)
    assert margin.ns == 100_000
    for _ in range(50):
        margin.woke(10**9)  # No margin would have covered these, so they are not worth spinning for.
    assert margin.ns == 100_000
    for late_ns in (300_000, 500_000):
        for _ in range(50):
            margin.woke(late_ns)
        assert late_ns * 0.95 <= margin.ns <= min(late_ns * 1.1, 500_000)
