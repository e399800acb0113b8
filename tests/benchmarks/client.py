"""The client's benchmarks, through the real frame loop, network thread and sockets."""

import subprocess
import time
from contextlib import contextmanager

import numpy as np

from truetick.loading.rules import load_rules
from truetick.testing import Rig
from truetick_client.app.client import Client
from truetick_client.desktop.showing import link_for
from truetick_client.desktop.window import Display, Window
from truetick_client.games.swarm_view import SwarmView
from truetick_client.transport.address import Target

from tests.benchmarks import firing_range, steady
from tests.benchmarks.feel import BAD, Tester, on_rig
from tests.processes import serving


@contextmanager
def playing(game, *options, fps, seconds, network=None, size=(320, 200)):
    """A server, and a client of it with a headless window whose frames are capped."""
    display = Display(pacing="capped", fps=fps, headless=True, seconds=seconds)
    with (
        serving(game, "--no-record", *options, stderr=subprocess.DEVNULL) as server,
        Client(link_for(Target.of(server.url), load_rules(game), "", display, network)) as client,
        Window(size, "", display, client._link.clock) as window,
    ):
        yield client, window


def speed():
    """A steady mover's drawn speed from each frame to the next, against its true speed."""
    figures = {}
    for fps in (30, 60, 144):
        drawn = []
        with playing(steady.__file__, fps=fps, seconds=11) as (client, window):
            for now_ns in window.frames():
                if frame := client._update(None, now_ns):
                    drawn.append((now_ns / 1e9, frame.world.one(*frame.world.kinds).x))
        times, places = np.array(drawn[fps:]).T  # From the second second on.
        errors = np.diff(places) / np.diff(times) / steady.SPEED - 1
        figures[f"{fps} fps, worst frame's error, %"] = 100 * np.abs(errors).max()
        figures[f"{fps} fps, steps backwards"] = int((errors < -1).sum())
    return figures


def pacing():
    """How evenly frames begin while playing pong, and in the same loop with no game, as a yardstick."""
    figures = {}
    for fps in (60, 144):
        starts = []
        with playing("pong", fps=fps, seconds=21) as (client, window):
            for now_ns in window.frames():
                starts.append(time.perf_counter())
                client._update(None, now_ns)
        empty = Display(pacing="capped", fps=fps, headless=True, seconds=11)
        with Window((320, 200), "", empty, client._link.clock) as window:
            idle = np.diff([time.perf_counter() for _ in window.frames()][fps:])
        lengths = np.diff(starts[fps:])
        figures[f"capped {fps}, rate error, %"] = 100 * abs(1 / lengths.mean() / fps - 1)
        figures[f"capped {fps}, p99 frame error, ms"] = 1000 * np.percentile(np.abs(lengths - 1 / fps), 99)
        figures[f"capped {fps}, likewise with no game, ms"] = 1000 * np.percentile(np.abs(idle - 1 / fps), 99)
    return figures


def swarm_frame():
    """CPU time of both threads for each frame, at 60 fps, less the wait between frames."""
    view, costs = SwarmView(), []
    with playing("swarm", "--set=bodies=10000", fps=60, seconds=11, size=view.size) as (client, window):
        view.start()
        for now_ns in window.frames():
            before = time.thread_time()
            if frame := client._update(client._game.schema.input(dx=1), now_ns):
                view.draw(window.screen, frame)
                costs.append((time.thread_time() - before, time.process_time() - time.thread_time()))
    drawing, network = np.array(costs[60:]).T
    return {"ms a frame": 1000 * (drawing.mean() + np.ptp(network) / len(network))}


def feel_virtual():
    """Ten minutes of the firing range on the virtual clock, and one with compensation off."""
    figures = []
    for compensate, seconds in ((True, 600), (False, 60)):
        rig = Rig(firing_range.Range, settings={"compensate": compensate})
        client, tester = on_rig(rig, network=BAD)
        rig.run(2)
        tester.begin(client.vitals)
        rig.run(seconds)
        tester.firing = False
        rig.run(1)
        figures.append(tester.figures(client.vitals))
    return figures[0] | {"beam hits with compensation off, %": figures[1]["beam hits, %"]}


def feel_sockets():
    """The same over real sockets, with --lag 150 --jitter 30, for a minute and for ten seconds."""
    figures = []
    for compensate, seconds in ((True, 60), (False, 10)):
        tester, option = Tester(), f"--set=compensate={compensate}"
        game = firing_range.__name__
        with playing(game, option, fps=60, seconds=seconds + 4, network=BAD) as (client, window):
            start, begun = time.perf_counter(), False
            for now_ns in window.frames():
                if frame := client._update(tester.controls(now_ns / 1e9), now_ns):
                    tester.saw(now_ns / 1e9, frame)
                if not begun and time.perf_counter() - start > 3:
                    begun = True
                    tester.begin(client._link.vitals()[0])
                tester.firing &= time.perf_counter() - start < seconds + 3
            figures.append(tester.figures(client._link.vitals()[0]))
    return figures[0] | {"beam hits with compensation off, %": figures[1]["beam hits, %"]}
