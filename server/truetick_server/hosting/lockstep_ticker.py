"""Drives the rooms of a server in lockstep, whose ticks come with steps and have no deadline."""

import asyncio
import math
from collections.abc import Callable

from truetick.protocol.server.events import Crashed, Ended
from truetick.protocol.server.lockstep import BEATS_PER_SECOND_MIN
from truetick.timing.clocks import Clock
from truetick_server.hosting.room import HostedRoom
from truetick_server.observing.metrics import Metrics

_EARLY_SECONDS_MAX = 0.001  # By which an event loop's timer may fire too soon.


class LockstepTicker:
    """Stands in for a `Ticker`. It ticks and sends straight after a read, and never spins or naps."""

    timer_name = "lockstep"
    spun_ns = 0
    wake_ns = math.inf  # No tick falls due in the middle of a read.

    def __init__(
        self,
        clock: Clock,
        metrics: Metrics,
        on_stopped: Callable[[HostedRoom, Crashed | Ended], None],
        on_failure: Callable[[BaseException], None],
    ) -> None:
        """`on_stopped` is for a room that has stopped, and `on_failure` for a fault of our own."""
        self.running = True
        self._now_ns = clock.now_ns
        self._metrics = metrics
        self._on_stopped = on_stopped
        self._on_failure = on_failure
        self._rooms: dict[HostedRoom, None] = {}  # A set that keeps its order.

    def add(self, room: HostedRoom) -> None:
        room.start_clock(self._now_ns())
        self._rooms[room] = None

    def remove(self, room: HostedRoom) -> None:
        self._rooms.pop(room, None)

    def start(self) -> None:
        asyncio.get_running_loop().call_soon(self._beat)

    def stop(self) -> None:
        self.running = False

    def _beat(self) -> None:
        for room in list(self._rooms):
            self._attend_to(room)
        if self.running:
            now_ns = self._now_ns()
            latest_ns = now_ns + 10**9 // BEATS_PER_SECOND_MIN
            wake_ns = min([latest_ns, *(room.machine.timer_ns for room in self._rooms)])
            asyncio.get_running_loop().call_later((wake_ns - now_ns) / 1e9 + _EARLY_SECONDS_MAX, self._beat)

    def poll(self, now_ns: int) -> None:
        """A transport calls this in the middle of a read, when there is nothing to do."""

    def after_read(self, receiver: HostedRoom | None, size_bytes: int) -> None:
        self._metrics.received_bytes += size_bytes
        if receiver is not None:
            self._attend_to(receiver)

    def _attend_to(self, room: HostedRoom) -> None:
        if not self.running or room not in self._rooms:
            return
        try:
            now_ns = self._now_ns()
            ending = room.tick(now_ns) if now_ns >= room.machine.timer_ns else None
            if ending is not None:
                self._on_stopped(room, ending)
            if room.machine.unsent:
                room.send()
        except Exception as error:
            self._on_failure(error)
