"""Runs a room's ticks on their deadlines, and sends between them."""

import asyncio
import time
from collections.abc import Callable

from truetick.timing.clocks import Clock
from truetick.timing.waiting import SpinMargin, spin_until
from truetick_server.alarm import make_alarm
from truetick_server.room import Room

SEND_SLICE_NS = 2_000_000  # A long fan-out lets the sockets be read this often.
CROWD_MESSAGES_PER_TICK = 16  # From here on, messages are read in batches.
NAP_NS_MIN, NAP_NS_MAX = 1_000_000, 6_000_000
_READ_NS_MIN, _READ_NS_PER_MESSAGE = 500_000, 20_000  # Left before a tick, to read the last batch.


class Ticker:
    def __init__(
        self, room: Room, clock: Clock, on_stop: Callable[[BaseException | None], None], *, portable: bool
    ) -> None:
        """`on_stop` is called once, when the room has stopped or something has raised."""
        self._room, self._clock, self._on_stop = room, clock, on_stop
        self._margin = SpinMargin(1e9 / room.setup.tick_rate, clock)
        self._loop = asyncio.get_running_loop()
        self._running = True
        self._messages = self._reading_ns = 0
        self._crowded = self._napping = False
        self._sending: asyncio.Handle | None = None
        self.alarm = make_alarm(clock, self._wake, portable=portable)
        self._wake_ns = room.authority.due_ns - self._margin.ns
        self.alarm.set(self._wake_ns)

    def _wake(self) -> None:
        """One tick for each call, so that sockets are polled even while catching up."""
        room = self._room
        if (late_ns := self._clock.now_ns() - self._wake_ns) < 0:  # A coarse clock has yet to step.
            return self.alarm.set(self._wake_ns)
        self._margin.woke(late_ns)
        self._crowded = self._messages >= CROWD_MESSAGES_PER_TICK
        self._reading_ns, self._messages = _READ_NS_MIN + self._messages * _READ_NS_PER_MESSAGE, 0
        try:
            room.tick(spin_until(self._clock, room.authority.due_ns))
            self._wake_ns = room.authority.due_ns - self._margin.ns
            self._send(behind_too=True)
        except Exception as error:
            self.stop(error)
            return
        if room.authority.stopped is None:
            self.alarm.set(self._wake_ns)
        else:
            self.stop()

    def after_message(self) -> None:
        self._messages += 1
        if self._room.authority.outbox:
            self.send_soon()
        elif self._crowded and not self._napping:
            self._napping = True
            self._loop.call_soon(self._nap)

    def _nap(self) -> None:
        """Block the loop, so that messages gather. Waking for each one costs more than reading it."""
        self._napping = False
        now_ns = self._clock.now_ns()
        nap_ns = min(NAP_NS_MAX, self._wake_ns - self._reading_ns - now_ns)
        if nap_ns >= NAP_NS_MIN and self._running and not self._room.authority.outbox:
            time.sleep(nap_ns / 1e9)

    def send_soon(self) -> None:
        if self._sending is None and self._room.authority.outbox:
            self._sending = self._loop.call_soon(self._send_later)

    def _send_later(self) -> None:
        self._sending = None
        self._send(behind_too=not self._running)

    def _send(self, *, behind_too: bool) -> None:
        """Send until the next tick is near. A server that is behind still sends one slice after each tick."""
        if not self._room.authority.outbox:
            return
        now_ns = self._clock.now_ns()
        if now_ns + SEND_SLICE_NS < self._wake_ns or not self._running:
            self._room.send(now_ns + SEND_SLICE_NS)
            self.send_soon()
        elif now_ns < self._wake_ns:
            self._room.send(self._wake_ns)
        elif behind_too:
            self._room.send(now_ns + SEND_SLICE_NS)

    def stop(self, error: BaseException | None = None) -> None:
        if self._running:
            self._running = False
            self.alarm.close()
            self._on_stop(error)
