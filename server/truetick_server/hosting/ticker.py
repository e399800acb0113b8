"""Runs every room's ticks on their deadlines, and sends between them.

Rooms share a few phases of the tick, so that one wake-up serves many, and sockets are polled in between.
"""

import asyncio
import heapq
import itertools
import time
from collections import Counter
from collections.abc import Callable

from truetick.errors import GameCrash
from truetick.timing.clocks import Clock
from truetick.timing.waiting import SPIN_SHARE_MAX, SpinMargin, spin_until
from truetick_server.hosting.alarm import make_alarm
from truetick_server.hosting.room import Room

PHASES = 4
SLICE_NS = 2_000_000  # A long fan-out, or many rooms, let the sockets be read this often.
SLEEP_NS_MAX = (
    100_000_000  # An alarm cannot be brought forward, so a new room's first tick may wait this long.
)
CROWD_MESSAGES_PER_TICK = 16  # From here on, messages are read in batches.
NAP_NS_MIN, NAP_NS_MAX = 1_000_000, 6_000_000
_READ_NS_MIN, _READ_NS_PER_MESSAGE = 500_000, 20_000  # Left before a tick, to read the last batch.


class Ticker:
    def __init__(
        self,
        clock: Clock,
        tick_rate: int,
        on_end: Callable[[Room, GameCrash | None], None],
        on_failure: Callable[[BaseException], None],
        *,
        portable: bool,
    ) -> None:
        """`on_end` is for a room that has stopped, and `on_failure` for a fault of our own."""
        self.running = True
        self.wake_ns = self._due_ns = self._alarm_ns = self._origin_ns = clock.now_ns()
        self._clock, self._on_end, self._on_failure = clock, on_end, on_failure
        self._tick_ns = 10**9 // tick_rate
        self._margin = SpinMargin(self._tick_ns, clock)
        self._loop = asyncio.get_running_loop()
        self._queue: list[tuple[int, int, Room]] = []
        self._numbers = itertools.count()
        self._phases: dict[Room, int] = {}
        self._unsent: dict[Room, None] = {}
        self._messages = self._reading_ns = self._rested_ns = 0
        self._crowded = self._napping = False
        self._sending: asyncio.Handle | None = None
        self.alarm = make_alarm(clock, self._wake, portable=portable)

    def add(self, room: Room) -> None:
        taken = Counter(self._phases.values())
        self._phases[room] = phase = min(range(PHASES), key=taken.__getitem__)
        rate, now_ns = (
            room.setup.tick_rate,
            max(self._clock.now_ns(), self._alarm_ns - 10**9 // room.setup.tick_rate),
        )
        ticks = -((self._origin_ns - now_ns) * rate // 10**9)
        room.start_clock(self._origin_ns + (ticks * PHASES + phase) * 10**9 // (rate * PHASES))
        heapq.heappush(self._queue, (room.due_ns, next(self._numbers), room))

    def remove(self, room: Room) -> None:
        self._phases.pop(room, None)
        self._unsent.pop(room, None)
        self._queue[:] = sorted(entry for entry in self._queue if entry[2] is not room)

    def start(self) -> None:
        self._plan()
        self._arm()

    def _plan(self) -> None:
        """Spinning takes its share of the time between deadlines, however many there are."""
        due_ns = self._queue[0][0] if self._queue else self._clock.now_ns() + 2 * SLEEP_NS_MAX
        self.wake_ns = due_ns - max(0, min(self._margin.ns, int((due_ns - self._due_ns) * SPIN_SHARE_MAX)))

    def _arm(self) -> None:
        self._alarm_ns = min(self.wake_ns, self._clock.now_ns() + SLEEP_NS_MAX)
        self.alarm.set(self._alarm_ns)

    def _wake(self) -> None:
        if (now_ns := self._clock.now_ns()) >= self._alarm_ns == self.wake_ns:
            self._margin.woke(now_ns - self.wake_ns)
        self._plan()
        self._work(now_ns)
        if self.running:
            self._arm()

    def poll(self, now_ns: int) -> None:
        """Sockets call this, so that a crowd of them cannot hold a tick back.

        A server that is behind always has a tick due. It gives them as long as it last worked, or it would
        read one message a tick.
        """
        if now_ns >= self._rested_ns:
            self._work(now_ns)

    def _work(self, now_ns: int) -> None:
        if now_ns < self.wake_ns or not self.running or not self._queue:
            return
        self._crowded = self._messages >= CROWD_MESSAGES_PER_TICK
        self._reading_ns, self._messages = _READ_NS_MIN + self._messages * _READ_NS_PER_MESSAGE, 0
        try:
            self._run_due()
            self._plan()
            self._send(behind_too=True)
        except Exception as error:
            self._on_failure(error)
        if (done_ns := self._clock.now_ns()) >= self.wake_ns + self._tick_ns:
            self._rested_ns = 2 * done_ns - now_ns

    def _run_due(self) -> None:
        """At most one tick for each room, so that sockets are polled even while catching up."""
        queue, ticked = self._queue, []
        self._due_ns = queue[0][0]
        now_ns = began_ns = spin_until(self._clock, self._due_ns)
        while queue and queue[0][0] <= now_ns < began_ns + SLICE_NS and self.running:
            room, crash = heapq.heappop(queue)[2], None
            try:
                room.tick(now_ns)
            except GameCrash as raised:
                crash = raised
            if room.authority.stopped is None:
                ticked.append(room)
            else:
                self._on_end(room, crash)
            now_ns = self._clock.now_ns()
        for room in ticked:
            heapq.heappush(queue, (room.due_ns, next(self._numbers), room))
            if room.authority.outbox:
                self._unsent[room] = None

    def after_message(self, room: Room | None) -> None:
        self._messages += 1
        if room is not None and room.authority.outbox:
            self._unsent[room] = None
            self._send_soon()
        elif self._crowded and not self._napping:
            self._napping = True
            self._loop.call_soon(self._nap)

    def _nap(self) -> None:
        """Block the loop, so that messages gather. Waking for each one costs more than reading it."""
        self._napping = False
        nap_ns = min(NAP_NS_MAX, self.wake_ns - self._reading_ns - self._clock.now_ns())
        if nap_ns >= NAP_NS_MIN and self.running and not self._unsent:
            time.sleep(nap_ns / 1e9)

    def _send_soon(self) -> None:
        if self._sending is None and self._unsent:
            self._sending = self._loop.call_soon(self._send_later)

    def _send_later(self) -> None:
        self._sending = None
        self._send(behind_too=not self.running)

    def _send(self, *, behind_too: bool) -> None:
        """Send until the next tick is near. A server that is behind still sends one slice after each tick."""
        now_ns = self._clock.now_ns()
        has_time = now_ns + SLICE_NS < self.wake_ns or not self.running
        if not (has_time or now_ns < self.wake_ns or behind_too):
            return
        until_ns = self.wake_ns if now_ns < self.wake_ns and not has_time else now_ns + SLICE_NS
        while self._unsent and now_ns < until_ns:
            del self._unsent[room := next(iter(self._unsent))]
            room.send(until_ns)
            if room.authority.outbox:
                self._unsent[room] = None
            now_ns = self._clock.now_ns()
        if has_time:
            self._send_soon()

    def stop(self) -> None:
        if self.running:
            self.running = False
            self.alarm.close()
