"""A large world on a narrow link, over real sockets on loopback and then on the rig, which should agree."""

import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise

from truetick.testing import Network, Rig
from truetick_client import connect

from tests.benchmarks.measuring import HERE
from tests.narrow_link import NarrowLink
from tests.processes import serving, stats

GAME = HERE / "large_map.py"
MAP_BYTES = 2**20
STALL_SECONDS = 1.5
FRAME_SECONDS = 0.02
BEHIND_SECONDS_MAX = (
    0.3  # A view is normal while it moves on every frame, and is no further behind than this.
)


class OnSockets:
    """One player behind a narrow link. Its clock is the room's, as read once from `/stats`."""

    def __init__(self, link, client, room_began):
        self.link = link
        self.machine = client._link.machine
        self.stall = link.stall
        self._client = client
        self._room_began = room_began

    def now(self):
        return time.monotonic() - self._room_began

    def next_frame(self):
        time.sleep(FRAME_SECONDS)
        return self._client.update()

    def carried_bytes(self):
        return self.link.carried_bytes


class OnRig:
    """The same on the virtual clock."""

    def __init__(self, rig, client):
        self.machine = client._machine
        self.stall = client.stall
        self._rig = rig
        self._client = client

    def now(self):
        return self._rig.time

    def next_frame(self):
        self._rig.run(FRAME_SECONDS)
        return self._client.frame

    def carried_bytes(self):
        return self.machine.received_bytes


@contextmanager
def on_sockets(game, bytes_per_second):
    """Gives the player, and the time at which it began to dial."""
    with (
        serving(game, "--no-record", stderr=subprocess.DEVNULL) as server,
        NarrowLink(server.url, bytes_per_second) as link,
    ):
        time.sleep(0.5)
        report = stats(server.url)
        dialled = report["tick"] / report["tick_rate"]
        room_began = time.monotonic() - dialled
        with connect(link.url) as client:
            yield OnSockets(link, client, room_began), dialled


@contextmanager
def on_rig(game, bytes_per_second):
    rig = Rig(game)
    client = rig.join(network=Network(bytes_per_second=bytes_per_second), fps=1 / FRAME_SECONDS)
    yield OnRig(rig, client), 0


def normal_from(player, seconds):
    """Watch for that long, and return the time of the last frame that was not normal."""
    abnormal_at = player.now()
    until = abnormal_at + seconds
    drawn_before = 0
    while (now := player.now()) < until:
        frame = player.next_frame()
        drawn = frame.time if frame else 0
        if drawn <= drawn_before or now - drawn > BEHIND_SECONDS_MAX:
            abnormal_at = player.now()
        drawn_before = drawn
    return abnormal_at


def large_world():
    """A map of 1 MB: joining at 70 kB/s, and at 1 MB/s a join and then a stall."""
    figures = {}
    for where, playing in (("sockets", on_sockets), ("rig", on_rig)):
        with playing(GAME, 70_000) as (player, dialled):
            while not player.next_frame():
                assert player.now() - dialled < 60, "no frame came"
            ratio = (player.now() - dialled) / (MAP_BYTES / 70_000)
            figures[f"{where}, 70 kB/s: first frame, in transfer times"] = ratio
        with playing(GAME, 1_000_000) as (player, dialled):
            figures[f"{where}, 1 MB/s: normal after a join, s"] = normal_from(player, 6) - dialled
            stalled = player.now()
            player.stall(STALL_SECONDS)
            figures[f"{where}, 1 MB/s: normal after a stall began, s"] = normal_from(player, 6) - stalled
            figures[f"{where}, 1 MB/s: maps carried"] = player.carried_bytes() / MAP_BYTES
    return figures


def narrow_link(seconds=8):
    """The swarm on a link of 15 kB/s, which is too narrow for its deltas."""
    figures = {}
    for where, playing in (("sockets", on_sockets), ("rig", on_rig)):
        with playing("swarm", 15_000) as (player, _):
            normal_from(player, seconds)
            until = player.now() + seconds
            arrivals = []
            behind = []
            while (now := player.now()) < until:
                snapshots = player.machine.snapshots
                behind.append(now - player.next_frame().time)
                arrivals += [now] * (player.machine.snapshots - snapshots)
            figures[f"{where}: snapshots a second"] = len(arrivals) / seconds
            figures[f"{where}: longest gap, s"] = max(
                later - earlier for earlier, later in pairwise(arrivals)
            )
            figures[f"{where}: furthest behind, s"] = max(behind)
    return figures
