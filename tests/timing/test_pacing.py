"""The pacer against made-up screens."""

import math
import random

import numpy as np
import pytest

from truetick.timing.pacing import MODES, Pacer


def real_vsync(hz):
    """A screen: given when a frame is presented, it returns when presenting stops blocking."""
    return lambda now_ns: math.ceil(now_ns * hz / 1e9) * 1e9 / hz


def no_vsync(now_ns):
    return now_ns


simulated_vsync = real_vsync(62.5)  # SDL's counts whole milliseconds.


class Loop:
    """A frame loop whose work and wake-ups are noisy."""

    def __init__(self, mode, **options):
        self.pacer = Pacer(mode, **options)
        self.now_ns = 1
        self.dice = random.Random(1)

    def run(self, seconds, present, work_ms=2.0, noise_ms=1.5):
        """Returns when each frame began, and the time that it showed, in ms."""
        frames = []
        end_ns = self.now_ns + seconds * 1e9
        while self.now_ns < end_ns:
            frames.append((self.now_ns / 1e6, self.pacer.begin(self.now_ns) / 1e6))
            drawn_ns = self.now_ns + round(work_ms * 1e6)
            shown_ns = round(present(drawn_ns))
            if shown_ns > drawn_ns:  # Presenting blocked, so the loop wakes a little late.
                shown_ns += round(self.dice.uniform(0, noise_ms) * 1e6)
            self.now_ns = max(shown_ns, self.pacer.presented(shown_ns, shown_ns - drawn_ns))
        return np.array(frames).T


def fps(times_ms):
    return 1000 / np.diff(times_ms).mean()


@pytest.mark.parametrize("cap", [15, 60, 144, 400])
def test_a_cap_is_exact(cap):
    assert fps(Loop("capped", fps=cap).run(10, no_vsync)[0]) == pytest.approx(cap, rel=1e-6)


def test_vrr_stays_just_under_the_refresh_rate_and_uncapped_does_not_wait():
    assert 139 < fps(Loop("vrr", refresh_hz=144).run(2, no_vsync)[0]) < 141
    assert fps(Loop("uncapped").run(1, no_vsync, work_ms=1)[0]) == pytest.approx(1000)


@pytest.mark.parametrize(("stated", "real"), [(60, 60), (60, 59.94), (59, 59.95), (144, 143.86), (0, 60)])
def test_under_vsync_noise_leaves_dt_and_time_does_not_drift(stated, real):
    loop = Loop("vsync", refresh_hz=stated)
    began, shown = loop.run(60, real_vsync(real))
    assert loop.pacer.vsync_holds
    assert np.diff(began).std() > 0.5
    assert np.abs(np.diff(shown[600:]) - 1000 / real).max() < 0.1
    assert np.abs(shown - began).max() < 300 / real


def test_a_slow_machine_that_misses_refreshes_keeps_vsync():
    loop = Loop("vsync", refresh_hz=60)
    _, shown = loop.run(5, real_vsync(60), work_ms=20)
    assert loop.pacer.vsync_holds
    assert np.diff(shown[50:]) == pytest.approx(1000 / 30, abs=0.1)


@pytest.mark.parametrize("present", [no_vsync, simulated_vsync])
def test_vsync_that_is_missing_or_simulated_gives_way_to_a_cap(present):
    loop = Loop("vsync", refresh_hz=60)
    loop.run(1.5, present, noise_ms=0.1)
    assert loop.pacer.in_effect == "capped 60 (no vsync)"
    assert fps(loop.run(120, present, noise_ms=0.1)[0]) == pytest.approx(60, rel=0.005)


def test_a_hidden_window_is_capped_and_vsync_returns_when_it_is_shown():
    loop = Loop("vsync", refresh_hz=144)
    loop.run(1, real_vsync(144))
    assert fps(loop.run(10, no_vsync)[0]) == pytest.approx(144, rel=0.01)
    assert not loop.pacer.vsync_holds
    loop.pacer.retry_vsync()
    loop.run(1, real_vsync(144))
    assert loop.pacer.in_effect == "vsync 144"


@pytest.mark.parametrize("mode", MODES)
def test_shown_time_keeps_up_with_real_time_through_a_hitch_with_no_burst_after(mode):
    loop = Loop(mode, refresh_hz=60)
    present = real_vsync(60) if mode == "vsync" else no_vsync
    loop.run(1, present)
    loop.run(1, present, work_ms=10_000)
    began, shown = loop.run(1, present, work_ms=5)
    assert np.abs(shown - began).max() < 5
    assert len(began) <= (201 if mode == "uncapped" else 63)
