"""How fast to send snapshots to a peer that is not keeping up. One that keeps up has none of this.

A network hides many seconds of data, so we go by which snapshots the client says that it has.

    WAITING ──has read it all──▶ CATCHING_UP ──is near the present──▶ keeps up again
       │  ◀──falls further behind──┘    ▲
       └──read it too slowly──▶ SLOWED ─┘ the link has got better
"""

import enum
import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from truetick.codec.delta import Baseline
from truetick.protocol.server.limits import Limits
from truetick.rules.setup import Setup

UNSEEN_SNAPSHOTS_MAX = 8192  # On their way to a peer that is catching up. Over: it skips.
_TRIAL_SECONDS_MIN = 0.5  # A backlog that is read in less time than this says nothing of the link's speed.
_HEADROOM = 1.15  # A link counts as wide enough for the deltas if it can carry this many times as much.
# Reports are coarse, so a peer that has not fallen behind lately gets the benefit of the doubt, down to this.
_DOUBTFUL_HEADROOM = 0.8
_QUEUE_SECONDS = 0.15  # A snapshot that waits longer than this behind others shows that the rate is too high.
_SLOWER = 1.25  # The time between two snapshots is then multiplied by this,
_FASTER = 0.9  # and by this if it waits under half as long, once in each round trip.
_COARSE_QUEUE_SECONDS = 0.7  # For a client that takes no leaps, and may report only four times a second.
_MEASURING_SECONDS = 2  # Over which the bytes that a slowed link carries are counted.
_RECOVERED_SECONDS = 10  # With no snapshot skipped, after which a link is no longer taken to be slow.
_DELTAS_SMOOTHED = 8


class Mode(enum.Enum):
    """What is being done about the peer."""

    WAITING = enum.auto()  # It is sent nothing until it has read all that it was sent.
    CATCHING_UP = enum.auto()  # It was sent a sync or a leap, and the deltas follow however long that takes.
    SLOWED = enum.auto()  # Its link cannot carry the deltas, so it gets only some of the snapshots.


@dataclass(slots=True)
class Unseen:
    """A snapshot that was sent, and that the client has yet to report."""

    tick: int
    is_delta: bool
    had_link_to_itself: bool
    size_bytes: int = 0  # Known once it is encoded.


class Flow:
    """Decides which snapshots one peer gets. `Laggards` asks it on each snapshot, and says what was sent.

    Times are in ticks. What is on its way to the peer never grows past twice its last sync or leap, on top
    of what any peer may have.
    """

    def __init__(
        self, mode: Mode, seen_tick: int | None, setup: Setup, limits: Limits, *, takes_leaps: bool
    ) -> None:
        self.mode = mode
        self.was_behind_lately = False
        self.alive_tick = 0  # When the client last showed that bytes are reaching it.
        self.baselines: Mapping[int, Baseline] | None = None  # What it has, once it has read all it was sent.
        self.reserved_bytes = 0  # Of the room's memory for catching up. With none, it gets no allowance.
        self._rate = setup.tick_rate
        self._interval_ticks = setup.tick_rate / setup.snapshot_rate
        self._unseen_ticks_max = setup.ticks(limits.unseen_seconds_max + 1 / setup.snapshot_rate)
        self._patience_ticks = setup.ticks(limits.idle_seconds_max / 2)
        self._seen_tick = seen_tick
        self._unseen: deque[Unseen] = deque()
        self._unseen_delta_bytes = 0
        self._delta_bytes = 0.0  # The size of a typical one.
        self._restart = Unseen(0, is_delta=False, had_link_to_itself=True)  # The last sync or leap.

        # While waiting: the time of the first report, and the tick that it named.
        self._first_report: tuple[int, int] | None = None

        # While slowed.
        self._queue_ticks = setup.tick_rate * (_QUEUE_SECONDS if takes_leaps else _COARSE_QUEUE_SECONDS)
        self._gap_ticks = math.inf  # Between two snapshots.
        self._due_tick = 0.0
        self._trip_ticks = 0  # From sending a snapshot to hearing of it, with none ahead of it.
        self._adjusted_tick = 0
        self._skipped_tick = 0
        self._measured_from_tick = 0
        self._carried_bytes = 0

    def may_send(self, tick: int, sent_tick: int, seen_tick: int | None, *, congested: bool) -> bool:
        """Whether the peer is to get the snapshot of that tick."""
        if seen_tick is not None and seen_tick != self._seen_tick:
            self._on_report(tick, seen_tick)
        if self.mode is Mode.CATCHING_UP:
            if self._is_within_allowance(tick, congested):
                return True
            self.mode = Mode.WAITING
            self._first_report = None
            return False
        if self.mode is Mode.SLOWED:
            return self._is_due(tick, congested)
        if congested or (seen_tick is not None and seen_tick < sent_tick):
            return False
        self._stop_waiting(tick, sent_tick)
        return True

    def is_over(self, tick: int) -> bool:
        """Whether the peer can be treated as any other from now on."""
        if self.mode is not Mode.CATCHING_UP:
            return False
        if self._seen_tick is None:  # It may never report, and then only congestion can tell us anything.
            return not self._is_within_allowance(tick, congested=True)
        has_restarted = self._seen_tick >= self._restart.tick
        return has_restarted and tick - self._seen_tick <= self._unseen_ticks_max / 2

    def note_sent(self, tick: int, *, is_delta: bool) -> Unseen:
        """Give what this returns to `note_size`, once the snapshot is encoded."""
        sent = Unseen(tick, is_delta, had_link_to_itself=not self._unseen)
        self._unseen.append(sent)
        if not is_delta:
            self._restart = sent
        if self.mode is Mode.SLOWED:
            self._due_tick = max(self._due_tick, tick - self._interval_ticks) + self._gap_ticks
        return sent

    def note_size(self, sent: Unseen, size_bytes: int) -> None:
        sent.size_bytes = size_bytes
        if sent.is_delta:
            self._unseen_delta_bytes += size_bytes
            weight = 1 / _DELTAS_SMOOTHED if self._delta_bytes else 1
            self._delta_bytes += (size_bytes - self._delta_bytes) * weight

    def _on_report(self, tick: int, seen_tick: int) -> None:
        self._seen_tick = seen_tick
        self.alive_tick = tick
        if self._first_report is None and seen_tick:
            self._first_report = (tick, seen_tick)
        while self._unseen and self._unseen[0].tick <= seen_tick:
            arrived = self._unseen.popleft()
            self._carried_bytes += arrived.size_bytes
            if arrived.is_delta:
                self._unseen_delta_bytes -= arrived.size_bytes
            if self.mode is Mode.SLOWED:
                self._adjust_gap(tick, arrived)

    # Catching up

    def _is_within_allowance(self, tick: int, congested: bool) -> bool:
        """On a link that can carry the deltas, those that pile up behind a sync are smaller than the sync."""
        age_ticks = tick - max(self._seen_tick or 0, self._restart.tick)
        if age_ticks <= self._unseen_ticks_max and not congested:
            return True
        silent_ticks = tick - max(self.alive_tick, self._restart.tick)
        if silent_ticks > self._patience_ticks or len(self._unseen) >= UNSEEN_SNAPSHOTS_MAX:
            return False
        allowance_bytes: float = min(self._restart.size_bytes, self.reserved_bytes)
        if not congested:
            allowance_bytes += self._delta_bytes * self._unseen_ticks_max / self._interval_ticks
        return bool(self.reserved_bytes) and self._unseen_delta_bytes < allowance_bytes

    def _stop_waiting(self, tick: int, sent_tick: int) -> None:
        """After a stall the backlog is read in a rush. On a narrow link it takes longer than it lasted."""
        self.mode = Mode.CATCHING_UP
        self._unseen.clear()
        self._unseen_delta_bytes = 0
        self.alive_tick = tick
        headroom = _HEADROOM if self.was_behind_lately else _DOUBTFUL_HEADROOM
        self.was_behind_lately = True
        if self._first_report is None:
            return
        reported_at_tick, reported_tick = self._first_report
        reading_ticks = tick - reported_at_tick
        is_fair_trial = reading_ticks >= _TRIAL_SECONDS_MIN * self._rate
        if is_fair_trial and sent_tick - reported_tick < reading_ticks * headroom:
            self.mode = Mode.SLOWED
            self._gap_ticks = math.inf
            self._skipped_tick = tick
            self._measured_from_tick = tick
            self._carried_bytes = 0

    # At a lower rate

    def _is_due(self, tick: int, congested: bool) -> bool:
        """One snapshot at a time is always safe. More may be on their way, evenly spaced, if none waits."""
        is_due = not congested
        if self._unseen:
            waited_ticks = tick - self._unseen[0].tick - self._trip_ticks
            is_due &= tick >= self._due_tick and waited_ticks < self._queue_ticks / 2
        if not is_due:
            self._skipped_tick = tick
        elif self._has_recovered(tick):
            self.mode = Mode.CATCHING_UP
        return is_due

    def _adjust_gap(self, tick: int, arrived: Unseen) -> None:
        took_ticks = tick - arrived.tick
        if arrived.had_link_to_itself or took_ticks < self._trip_ticks:
            self._trip_ticks = took_ticks
        if arrived.tick < self._adjusted_tick:  # It left too early to show what the last change did.
            return
        waited_ticks = took_ticks - self._trip_ticks
        if self._queue_ticks / 2 < waited_ticks <= self._queue_ticks:
            return
        self._adjusted_tick = tick
        gap_ticks = self._gap_ticks * (_SLOWER if waited_ticks > self._queue_ticks else _FASTER)
        self._gap_ticks = max(self._interval_ticks, min(gap_ticks, took_ticks))
        self._due_tick = min(self._due_tick, tick + self._gap_ticks)

    def _has_recovered(self, tick: int) -> bool:
        """A leap can be far larger than a delta, so a link that is full of leaps may have room for deltas."""
        if tick - self._skipped_tick >= _RECOVERED_SECONDS * self._rate:
            return True
        measured_ticks = tick - self._measured_from_tick
        if measured_ticks < _MEASURING_SECONDS * self._rate:
            return False
        needed_bytes = self._delta_bytes * measured_ticks / self._interval_ticks
        has_room = 0 < needed_bytes * _HEADROOM**2 < self._carried_bytes
        self._measured_from_tick = tick
        self._carried_bytes = 0
        return has_room
