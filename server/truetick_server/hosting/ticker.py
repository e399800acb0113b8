"""Runs every room's ticks on their deadlines, and sends between them."""

import asyncio
import heapq
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from fractions import Fraction

from truetick.compiled import twinned
from truetick.protocol.server.events import Crashed, Ended
from truetick.timing.clocks import Clock
from truetick.timing.waiting import SPIN_SHARE_MAX, SpinMargin, spin_until
from truetick_server.hosting.alarm import make_alarm
from truetick_server.hosting.room import HostedRoom
from truetick_server.observing.metrics import Metrics

PHASES = 4  # Rooms tick at this many moments within a tick's length, so that one wake-up serves many.
SLICE_NS = 2_000_000  # A long fan-out, or many rooms, let the sockets be read this often.
SLEEP_NS_MAX = (
    100_000_000  # An alarm cannot be brought forward, so a new room's first tick may wait this long.
)
SPINNING_ROOMS_MAX = 2 * PHASES  # With more, most rooms wait for others, so spinning would gain them nothing.
CROWD_MESSAGES_PER_TICK = 16  # From here on, messages are read in batches.
NAP_NS_MIN = 1_000_000
NAP_NS_MAX = 6_000_000
# A nap ends this long before a tick, so that the last batch can be read.
_READ_NS_MIN = 500_000
_READ_NS_PER_MESSAGE = 20_000


class Ticker:
    """The one timer of a server, which shares the event loop between ticks, sending and reading.

    Ticks come first. An event loop's timers are too coarse for them, so an alarm wakes us a little early and
    we spin for the rest. Sending stops before each deadline and goes on after it. No tick runs early, and
    none is skipped.
    """

    __slots__ = (
        "__weakref__",
        "_alarm_ns",
        "_clock",
        "_counted_ns",
        "_crowded",
        "_deadlines",
        "_last_deadline_ns",
        "_loop",
        "_margin",
        "_may_nap",
        "_metrics",
        "_on_failure",
        "_on_stopped",
        "_origin_ns",
        "_phases",
        "_reading_ns",
        "_reads",
        "_rest_until_ns",
        "_rooms_due",
        "_sending",
        "_tick_ns",
        "_unsent",
        "alarm",
        "running",
        "spun_ns",
        "wake_ns",
    )

    def __init__(
        self,
        clock: Clock,
        metrics: Metrics,
        tick_rate: int,
        on_stopped: Callable[[HostedRoom, Crashed | Ended], None],
        on_failure: Callable[[BaseException], None],
        *,
        portable: bool,
    ) -> None:
        """`on_stopped` is for a room that has stopped, and `on_failure` for a fault of our own."""
        now_ns = clock.now_ns()
        self.running = True
        self.wake_ns = now_ns  # When to start spinning for the next deadline.
        self.spun_ns = 0  # How long it has spent spinning, in all.
        self._clock = clock
        self._metrics = metrics
        self._on_stopped = on_stopped
        self._on_failure = on_failure
        self._loop = asyncio.get_running_loop()
        self._tick_ns = 10**9 // tick_rate
        self._margin = SpinMargin(self._tick_ns, clock)

        self._origin_ns = now_ns  # Phases are counted from here.
        self._phases: dict[HostedRoom, int] = {}
        self._deadlines: list[int] = []  # A heap.
        self._rooms_due: dict[int, deque[HostedRoom]] = {}  # At each of those. Rooms of one phase share one.
        self._last_deadline_ns = now_ns
        self._alarm_ns = now_ns
        self._rest_until_ns = 0  # While behind, sockets get the loop until then.

        self._unsent: dict[HostedRoom, None] = {}  # Rooms with messages to send, in order of their turn.
        self._sending: asyncio.Handle | None = None
        self._reads = 0  # Of sockets, since they were last counted.
        self._counted_ns = now_ns
        self._crowded = False
        self._reading_ns = 0
        self._may_nap = False  # In a crowd, while no nap is planned and there may be time for one.
        self.alarm = make_alarm(clock, self._wake, portable=portable)

    @property
    def timer_name(self) -> str:
        return self.alarm.name

    def add(self, room: HostedRoom) -> None:
        """Start the room's clock in the phase that has the fewest rooms."""
        rooms_by_phase = Counter(self._phases.values())
        phase = min(range(PHASES), key=lambda one: rooms_by_phase[one])
        self._phases[room] = phase
        rate = room.tick_rate
        # Its first tick must not be due before the alarm that is already set.
        earliest_ns = max(self._clock.now_ns(), self._alarm_ns - 10**9 // rate)
        whole_ticks = math.ceil(Fraction((earliest_ns - self._origin_ns) * rate, 10**9))
        phases_from_origin = whole_ticks * PHASES + phase
        room.start_clock(self._origin_ns + phases_from_origin * 10**9 // (rate * PHASES))
        self._queue_up(room)

    def _queue_up(self, room: HostedRoom) -> None:
        deadline_ns = room.machine.timer_ns
        if deadline_ns not in self._rooms_due:
            self._rooms_due[deadline_ns] = deque()
            heapq.heappush(self._deadlines, deadline_ns)
        self._rooms_due[deadline_ns].append(room)

    def remove(self, room: HostedRoom) -> None:
        self._phases.pop(room, None)
        self._unsent.pop(room, None)
        for deadline_ns, rooms in list(self._rooms_due.items()):
            if room in rooms:
                rooms.remove(room)
                if not rooms:
                    del self._rooms_due[deadline_ns]
                    self._deadlines[:] = sorted(self._rooms_due)  # A sorted list is a heap.

    def start(self) -> None:
        self._plan()
        self._set_alarm()

    def stop(self) -> None:
        if self.running:
            self.running = False
            self.alarm.close()

    # Waking

    def _plan(self) -> None:
        """Choose when to wake. Spinning takes only its share of the time between deadlines, however close."""
        if self._deadlines:
            deadline_ns = self._deadlines[0]
        else:
            deadline_ns = self._clock.now_ns() + 2 * SLEEP_NS_MAX
        spin_ns_max = 0
        if len(self._phases) <= SPINNING_ROOMS_MAX:
            spin_ns_max = int((deadline_ns - self._last_deadline_ns) * SPIN_SHARE_MAX)
        self.wake_ns = deadline_ns - max(0, min(self._margin.ns, spin_ns_max))

    def _set_alarm(self) -> None:
        self._alarm_ns = min(self.wake_ns, self._clock.now_ns() + SLEEP_NS_MAX)
        self.alarm.set(self._alarm_ns)

    def _wake(self) -> None:
        now_ns = self._clock.now_ns()
        was_for_this_deadline = self._alarm_ns == self.wake_ns
        if was_for_this_deadline and now_ns >= self.wake_ns:
            self._margin.woke(now_ns - self.wake_ns)
        self._plan()
        self._work(now_ns)
        if self.running:
            self._set_alarm()
        if self._may_nap and not self._unsent:
            self._nap_soon()

    def poll(self, now_ns: int) -> None:
        """Run what is due. Sockets call this, so that a crowd of them cannot hold a tick back.

        A server that is behind always has a tick due, and would read only one message for each. So after such
        a tick the sockets get as long as it took.
        """
        if now_ns >= self._rest_until_ns:
            self._work(now_ns)

    def _work(self, now_ns: int) -> None:
        if now_ns < self.wake_ns or not self.running or not self._deadlines:
            return
        if now_ns - self._counted_ns >= self._tick_ns // 2:
            self._count_reads(now_ns)
        self._may_nap = self._crowded
        try:
            self._run_due()
            self._plan()
            self._send(even_if_behind=True)
        except Exception as error:
            self._on_failure(error)
        done_ns = self._clock.now_ns()
        if done_ns >= self.wake_ns + self._tick_ns:
            self._rest_until_ns = done_ns + (done_ns - now_ns)

    def _run_due(self) -> None:
        """At most one tick for each room, so that sockets are read even while catching up."""
        deadlines = self._deadlines
        read_clock = self._clock.now_ns
        self._last_deadline_ns = deadlines[0]
        self.spun_ns += max(0, self._last_deadline_ns - read_clock())
        now_ns = spin_until(self._clock, self._last_deadline_ns)
        slice_end_ns = now_ns + SLICE_NS
        ticked = []
        while deadlines and deadlines[0] <= now_ns < slice_end_ns and self.running:
            rooms = self._rooms_due[deadlines[0]]
            room = rooms.popleft()
            if not rooms:
                del self._rooms_due[heapq.heappop(deadlines)]
            ending = room.tick(now_ns)
            if ending is None:
                ticked.append(room)
            else:
                self._on_stopped(room, ending)
            now_ns = read_clock()
        for room in ticked:
            self._queue_up(room)
            if room.machine.unsent:
                self._unsent[room] = None

    # Reading

    @twinned()
    def after_read(self, receiver: HostedRoom | None, size_bytes: int) -> None:
        """A socket has been read. Send any answer soon, or in a crowd let more messages gather."""
        self._reads += 1
        self._metrics.received_bytes += size_bytes
        if receiver is not None and receiver.machine.unsent:
            self._unsent[receiver] = None
            self._send_soon()
        elif self._may_nap:
            self._nap_soon()

    def _count_reads(self, now_ns: int) -> None:
        """Judge whether there is a crowd, and how long it takes to read what gathers during one nap."""
        reads_per_tick = self._reads * self._tick_ns // (now_ns - self._counted_ns)
        self._reads = 0
        self._counted_ns = now_ns
        self._crowded = reads_per_tick >= CROWD_MESSAGES_PER_TICK
        nap_ns = min(NAP_NS_MAX, self._tick_ns // min(PHASES, len(self._phases) or 1))
        self._reading_ns = _READ_NS_MIN + _READ_NS_PER_MESSAGE * reads_per_tick * nap_ns // self._tick_ns

    def _nap_soon(self) -> None:
        self._may_nap = False
        self._loop.call_soon(self._nap)

    def _nap(self) -> None:
        """Block the loop for a moment, because waking for each message costs more than reading it."""
        nap_ns = min(NAP_NS_MAX, self.wake_ns - self._reading_ns - self._clock.now_ns())
        if nap_ns >= NAP_NS_MIN and self.running:
            self._may_nap = nap_ns == NAP_NS_MAX or bool(self._unsent)
            if not self._unsent:
                time.sleep(nap_ns / 1e9)

    # Sending

    def _send_soon(self) -> None:
        if self._sending is None and self._unsent:
            self._sending = self._loop.call_soon(self._send_more)

    def _send_more(self) -> None:
        self._sending = None
        self._send(even_if_behind=False)

    def _send(self, *, even_if_behind: bool) -> None:
        """Send for one slice, or until it is time to wake. What is left goes on the loop's next turn."""
        now_ns = self._clock.now_ns()
        until_ns = now_ns + SLICE_NS
        has_time_after = until_ns < self.wake_ns or not self.running
        if not has_time_after:
            if now_ns < self.wake_ns:
                until_ns = self.wake_ns
            elif not even_if_behind:  # A server that is behind still sends one slice after each tick.
                return
        unsent = self._unsent
        while unsent and now_ns < until_ns:
            room = next(iter(unsent))
            del unsent[room]
            room.send(until_ns)
            if room.machine.unsent:
                unsent[room] = None
            now_ns = self._clock.now_ns()
        if has_time_after:
            self._send_soon()
