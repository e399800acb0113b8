"""`truetick timing`: measures this machine's clocks, its sleeps, and one animation under each pacing mode."""

import logging
import time
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pygame

from truetick.timing.clocks import Clock, clock_sources, named_clock
from truetick.timing.pacing import JUDGED_FRAMES, MODES
from truetick.timing.waiting import SpinMargin, sleep_until
from truetick_client.desktop.window import Display, Window

log = logging.getLogger("truetick")

SIZE = (640, 160)
BAR_PIXELS_PER_SECOND = 400
CLOCK_READS = 20_000
SLEEPS = 40
SLEEP_MS = (1, 10)
SETTLING_FRAMES = JUDGED_FRAMES + 5  # These are not measured, since the pacer is still judging vsync.
MEASURED_FRAMES_MIN = 3
FRAMES_MAX = 200_000  # For one pacing mode. Over: its measurement ends early.
PLOTTED_FRAMES_MAX = 300


class FrameTimes(NamedTuple):
    """When a frame began by the performance counter, and the time that the pacer told it to show."""

    began_ns: int
    shown_ns: int


def measure(display: Display, seconds: float) -> dict[str, Any]:
    """Return all the measurements, as `--json` prints them. Each pacing mode runs for `seconds`."""
    clock = named_clock(display.clock)
    clocks = [_measure_clock(source) for source in clock_sources()]
    sleeps = []
    for ms in SLEEP_MS:
        sleeps.append(_measure_sleep(clock, ms, spin=False))
        sleeps.append(_measure_sleep(clock, ms, spin=True))
    pacing = [_measure_pacing(replace(display, pacing=mode), clock, seconds) for mode in MODES]
    return {"clock": clock.name, "clocks": clocks, "sleeps": sleeps, "pacing": pacing}


def _measure_clock(clock: Clock) -> dict[str, Any]:
    """Return what one read of a clock costs, and the smallest step that it is seen to take."""
    read = clock.now_ns
    start_ns = time.perf_counter_ns()
    readings = [read() for _ in range(CLOCK_READS)]
    cost_ns = (time.perf_counter_ns() - start_ns) / CLOCK_READS

    # A coarse clock may not have stepped yet, so wait until it has.
    last_reading = read()
    while last_reading == readings[0]:
        last_reading = read()
    readings.append(last_reading)

    step_ns = min(later - earlier for earlier, later in pairwise(readings) if later > earlier)
    return {
        "name": clock.name,
        "stated_step_ns": clock.resolution_ns,
        "smallest_step_ns": step_ns,
        "read_ns": cost_ns,
    }


def _measure_sleep(clock: Clock, ms: int, *, spin: bool) -> dict[str, Any]:
    """Return how far a wait overshoots: the engine's own, which ends in a spin, or a plain `time.sleep`."""
    asked_ns = ms * 10**6
    margin = SpinMargin(asked_ns, clock)
    overshoots_ns = []
    for _ in range(SLEEPS):
        start_ns = time.perf_counter_ns()
        if spin:
            sleep_until(clock, clock.now_ns() + asked_ns, margin)
        else:
            time.sleep(ms / 1000)
        overshoots_ns.append(time.perf_counter_ns() - start_ns - asked_ns)
    return {
        "method": "sleep, then spin" if spin else "time.sleep",
        "asked_ms": ms,
        "median_over_us": float(np.median(overshoots_ns)) / 1000,
        "worst_over_us": max(overshoots_ns) / 1000,
    }


def _measure_pacing(display: Display, clock: Clock, seconds: float) -> dict[str, Any]:
    """Return how evenly frames come. They are timed on the performance counter, whatever paces them."""
    log.info("measuring %s", display.pacing)
    with Window(SIZE, f"truetick timing: {display.pacing}", display, clock) as window:
        frames = _animate(window, seconds)[SETTLING_FRAMES:]
    real_ms = np.diff([frame.began_ns for frame in frames]) / 1e6
    shown_ms = np.diff([frame.shown_ns for frame in frames]) / 1e6
    errors_ms = np.abs(real_ms - real_ms.mean())
    return {
        "mode": display.pacing,
        "in_effect": window.pacer.in_effect,
        "fps": 1000 / real_ms.mean(),
        "median_error_ms": float(np.median(errors_ms)),
        "p99_error_ms": float(np.percentile(errors_ms, 99)),
        "speed_percent": 100 * shown_ms.sum() / real_ms.sum(),
        "frame_ms": real_ms[:PLOTTED_FRAMES_MAX].round(3).tolist(),
    }


def _animate(window: Window, seconds: float) -> list[FrameTimes]:
    """Slide a bar across the window until the pacer has settled, and then for `seconds` more."""
    width, height = SIZE
    frames = []
    for shown_ns in window.frames():
        frames.append(FrameTimes(time.perf_counter_ns(), shown_ns))
        x = shown_ns / 1e9 * BAR_PIXELS_PER_SECOND % width
        window.screen.fill("#11151c")
        pygame.draw.rect(window.screen, "#6cb6ff", (x, 20, 24, height - 40))

        if len(frames) >= SETTLING_FRAMES + MEASURED_FRAMES_MIN:
            measured_ns = frames[-1].began_ns - frames[SETTLING_FRAMES].began_ns
            if measured_ns > seconds * 1e9 or len(frames) >= FRAMES_MAX:
                return frames
    raise KeyboardInterrupt  # The user closed the window, which ends the command as Ctrl-C does.
