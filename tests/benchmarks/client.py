"""The client's benchmarks, through the real frame loop, network thread and sockets."""

import subprocess

import numpy as np

from truetick_client import connect
from truetick_client.window import Display, Window

from tests.benchmarks import steady
from tests.processes import serving


def speed():
    """A steady mover's drawn speed from each frame to the next, against its true speed."""
    figures = {}
    with serving(steady.__file__, "--no-record", stderr=subprocess.DEVNULL) as server:
        for fps in (30, 60, 144):
            drawn = []
            display = Display(pacing="capped", fps=fps, headless=True, seconds=11)
            with (
                connect(server.url, game=steady.Steady) as client,
                Window((320, 200), "", display, client._link.clock) as window,
            ):
                for now_ns in window.frames():
                    if frame := client._update(None, now_ns):
                        drawn.append((now_ns / 1e9, frame.world.one(steady.Mover).x))
            times, places = np.array(drawn[fps:]).T  # From the second second on.
            errors = np.diff(places) / np.diff(times) / steady.SPEED - 1
            figures[f"{fps} fps, worst frame's error, %"] = 100 * np.abs(errors).max()
            figures[f"{fps} fps, overall error, %"] = 100 * abs(
                np.ptp(places) / np.ptp(times) / steady.SPEED - 1
            )
            figures[f"{fps} fps, steps backwards"] = int((errors < -1).sum())
    return figures
