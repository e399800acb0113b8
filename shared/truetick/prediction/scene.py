"""Recent snapshots, and the world at any moment among them. Live clients and replays both draw from these.

A frame seldom falls on the tick of a snapshot. So each entity is drawn part of the way from where one
snapshot has it to where the next does, which is interpolation. If the next is late, the entity carries on at
its last speed, which is extrapolation. `world/blend.py` does the arithmetic.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from truetick.codec.snapshot import Snapshot, TimedEvent
from truetick.rules.schema import Schema
from truetick.world.blend import MARK_TICK, Segments
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store
from truetick.world.timer_field import run_on, timers_of
from truetick.world.world import World

Kind = type[Entity]
RowsByKind = Callable[[Kind], Rows]  # A function, so that a kind which is never drawn is never worked out.

# Over either of these, the oldest snapshots are dropped.
BUFFER_SECONDS_MAX = 2
BUFFER_BYTES_MAX = 2**29
EVENTS_WAITING_MAX = 16_384  # Over: the oldest are dropped, and the next frame says so.
_SNAPSHOTS_MIN = 4  # There is always room for this many. A client that keeps up holds fewer.
_READ_ONLY = "a view only reads the world. To change it, send an input or a command"


class Scene:
    """The snapshots and events that have arrived, and that the drawn moment has not yet passed.

    A client's session or a replay adds them, and asks for moments that never go backwards. The snapshots
    are always consecutive, so any two neighbours can be blended. Each event waits until its own tick is
    drawn, so that an explosion is heard when it is seen.
    """

    def __init__(self, schema: Schema, tick_rate: int, snapshot_rate: int, viewer: int | None) -> None:
        """`viewer` is a player, 0 for a spectator, or None for somebody who may see everything."""
        self.snapshots: deque[Snapshot] = deque(maxlen=BUFFER_SECONDS_MAX * snapshot_rate + _SNAPSHOTS_MIN)
        self.events_lost = False
        self._kinds = schema.entities
        self._has_timers = any(map(timers_of, schema.entities))
        self._tick_rate = tick_rate
        self._viewer = viewer
        self._interval_ticks_max = math.ceil(tick_rate / snapshot_rate)
        self._events: deque[TimedEvent] = deque(maxlen=EVENTS_WAITING_MAX)
        # Several frames fall between the same two snapshots, so each kind's paths between them are kept.
        self._segments: dict[Kind, Segments] = {}
        self._segments_end: int | None = None  # The tick of the later snapshot.

    def add(self, snapshot: Snapshot, events: Iterable[TimedEvent]) -> None:
        """Take in the next snapshot, and the events that came with it."""
        snapshots = self.snapshots
        if snapshots and snapshot.tick - snapshots[-1].tick > self._interval_ticks_max:
            # Some snapshots were skipped. They may have told of a teleport, which a blend would glide along.
            snapshots.clear()
        snapshots.append(snapshot)
        if len(snapshots) > _SNAPSHOTS_MIN:
            snapshots_max = max(_SNAPSHOTS_MIN, BUFFER_BYTES_MAX // max(1, _size_bytes(snapshot)))
            while len(snapshots) > snapshots_max:
                snapshots.popleft()
        for event in events:
            if len(self._events) == EVENTS_WAITING_MAX:
                self.events_lost = True
            self._events.append(event)

    def take_events(self, tick: int) -> list[TimedEvent]:
        """Remove and return the events up to that tick, which is now being drawn."""
        reached = []
        while self._events and self._events[0].tick <= tick:
            reached.append(self._events.popleft())
        return reached

    def take_over(self, other: "Scene") -> None:
        """Put first the events that were still waiting in the scene of an earlier connection."""
        events = [*other._events, *self._events]
        self.events_lost |= other.events_lost or len(events) > EVENTS_WAITING_MAX
        self.replace_events(events)

    def events_after(self, tick: int) -> list[TimedEvent]:
        """The waiting events that are later than that tick. They go on waiting."""
        return [timed for timed in self._events if timed.tick > tick]

    def replace_events(self, events: Iterable[TimedEvent]) -> None:
        """Make these the events that wait."""
        self._events = deque(events, maxlen=EVENTS_WAITING_MAX)

    def withdraw(self, event: TimedEvent) -> None:
        """Drop a waiting event, because prediction has shown it already."""
        self._events.remove(event)

    def rows_at(self, tick: int, fraction: float) -> RowsByKind:
        """Each kind's rows at that moment. Snapshots that are no longer needed for it are dropped.

        Their timers read right in a world of that whole tick.
        """
        rows = self._blended_rows(tick, fraction)
        if not self._has_timers:
            return rows
        # Before its first snapshot the world stands still, or a timer could read more than it was set to.
        ticks = max(fraction, self.snapshots[0].tick - tick)
        return lambda kind: run_on(kind, rows(kind), ticks)

    def _blended_rows(self, tick: int, fraction: float) -> RowsByKind:
        snapshots = self.snapshots
        while len(snapshots) > 2 and snapshots[1].tick <= tick:
            snapshots.popleft()
        before = snapshots[0]
        if len(snapshots) == 1 or tick < before.tick:
            return lambda kind: before.tables[self._kinds.index(kind)].rows
        after = snapshots[1]
        if self._segments_end != after.tick:
            self._segments_end = after.tick
            self._segments = {}
        segments = self._segments

        def blended(kind: Kind) -> Rows:
            index = self._kinds.index(kind)
            old = before.tables[index]
            new = after.tables[index]
            if old.rows is new.rows and not new.starts and not new.ends:  # Nothing of this kind has changed.
                return new.rows
            if kind not in segments:
                segments[kind] = Segments(kind, old.rows, before.tick, new, after.tick)
            if tick >= after.tick:
                return segments[kind].beyond(new.rows, tick - after.tick + fraction)
            return segments[kind].at(tick, fraction)

        return blended

    def teleported(self, kinds: Iterable[Kind], last_tick: int | None, tick: int) -> set[int]:
        """The ids that teleported or despawned after one drawn tick, up to the one that is drawn now."""
        ids: set[int] = set()
        if last_tick is None or last_tick == tick:
            return ids
        for kind in kinds:
            for snapshot in islice(self.snapshots, 2):
                ends = snapshot.tables[self._kinds.index(kind)].ends
                if ends:
                    ids.update(ends["id"][(last_tick < ends[MARK_TICK]) & (ends[MARK_TICK] <= tick)].tolist())
        return ids

    def players_at(self, tick: int) -> Mapping[int, Player]:
        """The players of the snapshots on both sides, so that whoever owns a drawn entity is among them."""
        before = self.snapshots[0]
        if len(self.snapshots) == 1:
            return before.players
        after = self.snapshots[1]
        if before.players is after.players or tick >= after.tick:
            return after.players
        if tick <= before.tick:
            return before.players
        return {**before.players, **after.players}

    def world(self, tick: int, rows: RowsByKind) -> World:
        """A read-only world that works out each kind's rows when it is first asked for them."""

        def make_store(kind: Kind) -> Store[Entity]:
            return Store(kind, rows(kind), read_only=_READ_ONLY, viewer=self._viewer)

        state = State(
            Stores(self._kinds, make_store),
            tick=tick,
            tick_rate=self._tick_rate,
            players=self.players_at(tick),
            read_only=_READ_ONLY,
        )
        return World(state)


def _size_bytes(snapshot: Snapshot) -> int:
    size_bytes = 0
    for update in snapshot.tables:
        for column in update.rows.values():
            size_bytes += column.nbytes
    return size_bytes
