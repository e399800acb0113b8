"""`truetick timing`: measures this machine's clocks, its sleeps, and one animation under each pacing mode."""

import logging
import time
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pygame

from truetick.timing.clocks import Clock, clock_sources, named_clock
from truetick.timing.pacing import JUDGED_FRAMES, MODES
from truetick.timing.waiting import SpinMargin, sleep_until
from truetick_client.desktop.window import Display, Window

log = logging.getLogger("truetick")

SIZE = (640, 160)
SPEED = 400  # Pixels a second.
READS = 20_000
SLEEPS = 40
SLEEP_MS = (1, 10)
SETTLING_FRAMES = JUDGED_FRAMES + 5
FRAMES_MAX = 200_000


def measure(display: Display, seconds: float) -> dict[str, Any]:
    clock = named_clock(display.clock)
    return {
        "clock": clock.name,
        "clocks": [_measure_clock(source) for source in clock_sources()],
        "sleeps": [_measure_sleep(clock, ms, precise) for ms in SLEEP_MS for precise in (False, True)],
        "pacing": [_measure_pacing(replace(display, pacing=mode), clock, seconds) for mode in MODES],
    }


def _measure_clock(clock: Clock) -> dict[str, Any]:
    read, start_ns = clock.now_ns, time.perf_counter_ns()
    readings = [read() for _ in range(READS)]
    cost_ns = (time.perf_counter_ns() - start_ns) / READS
    while (reading := read()) == readings[0]:  # A coarse clock may not have stepped yet.
        pass
    step_ns = min(later - earlier for earlier, later in pairwise([*readings, reading]) if later > earlier)
    return {
        "name": clock.name,
        "stated_step_ns": clock.resolution_ns,
        "smallest_step_ns": step_ns,
        "read_ns": cost_ns,
    }


def _measure_sleep(clock: Clock, ms: int, precise: bool) -> dict[str, Any]:
    margin, over_ns = SpinMargin(ms * 1e6, clock), []
    for _ in range(SLEEPS):
        start_ns = time.perf_counter_ns()
        if precise:
            sleep_until(clock, clock.now_ns() + ms * 10**6, margin)
        else:
            time.sleep(ms / 1000)
        over_ns.append(time.perf_counter_ns() - start_ns - ms * 10**6)
    return {
        "method": "sleep, then spin" if precise else "time.sleep",
        "asked_ms": ms,
        "median_over_us": float(np.median(over_ns)) / 1000,
        "worst_over_us": max(over_ns) / 1000,
    }


def _measure_pacing(display: Display, clock: Clock, seconds: float) -> dict[str, Any]:
    """Frames are timed on the performance counter, whichever clock paces them."""
    log.info("measuring %s", display.pacing)
    frames: list[tuple[int, int]] = []  # When each began, and the time that it showed.
    with Window(SIZE, f"truetick timing: {display.pacing}", display, clock) as window:
        for shown_ns in window.frames():
            frames.append((time.perf_counter_ns(), shown_ns))
            window.screen.fill("#11151c")
            x = shown_ns / 1e9 * SPEED % SIZE[0]
            pygame.draw.rect(window.screen, "#6cb6ff", (x, 20, 24, SIZE[1] - 40))
            measured = frames[SETTLING_FRAMES : SETTLING_FRAMES + 3]
            if len(frames) >= FRAMES_MAX or (
                len(measured) == 3 and frames[-1][0] - measured[0][0] > seconds * 1e9
            ):
                break
        else:
            raise KeyboardInterrupt  # The window was closed.
    real_ms, shown_ms = np.diff(np.array(frames[SETTLING_FRAMES:]), axis=0).T / 1e6
    errors_ms = np.abs(real_ms - real_ms.mean())
    return {
        "mode": display.pacing,
        "in_effect": window.pacer.in_effect,
        "fps": 1000 / real_ms.mean(),
        "median_error_ms": float(np.median(errors_ms)),
        "p99_error_ms": float(np.percentile(errors_ms, 99)),
        "speed_percent": 100 * shown_ms.sum() / real_ms.sum(),
        "frame_ms": real_ms[:300].round(3).tolist(),
    }
