"""A run of snapshots, and the world at any moment among them. Live views and replays both draw from one."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping

from truetick.codec.snapshot import Snapshot, TimedEvent
from truetick.rules.schema import Schema
from truetick.world.blend import Stretches
from truetick.world.entity import Entity
from truetick.world.fields import Rows
from truetick.world.state import Player, State, Stores
from truetick.world.store import Store
from truetick.world.world import World

BUFFER_SECONDS_MAX = 2
BUFFER_BYTES_MAX = 2**29
EVENTS_WAITING_MAX = 16_384  # Over: the oldest are dropped, and the next frame says so.
_READ_ONLY = "a view only reads the world. To change it, send an input or a command"


class Scene:
    def __init__(self, schema: Schema, tick_rate: int, snapshot_rate: int, viewer: int | None) -> None:
        """`viewer` is a player, 0 for a spectator, or None for somebody who may see everything."""
        self.snapshots: deque[Snapshot] = deque(maxlen=BUFFER_SECONDS_MAX * snapshot_rate + 4)
        self.events_lost = False
        self._kinds, self._tick_rate, self._viewer = schema.entities, tick_rate, viewer
        self._interval_ticks = -(-tick_rate // snapshot_rate)
        self._events: deque[TimedEvent] = deque(maxlen=EVENTS_WAITING_MAX)
        self._stretches: tuple[int, dict[type[Entity], Stretches]] = (-1, {})

    def add(self, snapshot: Snapshot, events: Iterable[TimedEvent]) -> None:
        if self.snapshots and snapshot.tick - self.snapshots[-1].tick > self._interval_ticks:
            # Snapshots were skipped, and with them the marks. A blend could glide through a teleport.
            self.snapshots.clear()
        self.snapshots.append(snapshot)
        if len(self.snapshots) > 4:  # A view that keeps up holds fewer.
            size_bytes = sum(column.nbytes for update in snapshot.tables for column in update.rows.values())
            while len(self.snapshots) > max(4, BUFFER_BYTES_MAX // max(1, size_bytes)):
                self.snapshots.popleft()
        for event in events:
            self.events_lost |= len(self._events) == EVENTS_WAITING_MAX
            self._events.append(event)

    def take_events(self, tick: int) -> list[TimedEvent]:
        """Those that the view has now reached."""
        reached = []
        while self._events and self._events[0].tick <= tick:
            reached.append(self._events.popleft())
        return reached

    def take_over(self, other: "Scene") -> None:
        """The events that an earlier connection's view never reached."""
        self._events, other._events = other._events, deque(maxlen=EVENTS_WAITING_MAX)

    def events_after(self, tick: int) -> list[TimedEvent]:
        return [timed for timed in self._events if timed.tick > tick]

    def withdraw(self, event: TimedEvent) -> None:
        """Prediction has shown it already."""
        self._events.remove(event)

    def rows_at(self, tick: int, fraction: float) -> Callable[[type[Entity]], Rows]:
        """A function that gives each kind's rows at that moment. Earlier snapshots are let go."""
        snapshots = self.snapshots
        while len(snapshots) > 2 and snapshots[1].tick <= tick:
            snapshots.popleft()
        before = snapshots[0]
        if len(snapshots) == 1 or tick < before.tick:
            return lambda kind: before.tables[self._kinds.index(kind)].rows
        after = snapshots[1]
        if self._stretches[0] != after.tick:
            self._stretches = (after.tick, {})
        made = self._stretches[1]

        def rows(kind: type[Entity]) -> Rows:
            old, new = (snapshot.tables[self._kinds.index(kind)] for snapshot in (before, after))
            if old.rows is new.rows and not new.starts and not new.ends:
                return new.rows
            if kind not in made:
                made[kind] = Stretches(kind, old.rows, before.tick, new, after.tick)
            if tick >= after.tick:
                return made[kind].beyond(new.rows, tick - after.tick + fraction)
            return made[kind].at(tick, fraction)

        return rows

    def players_at(self, tick: int) -> Mapping[int, Player]:
        """Those of the snapshots on both sides, so that whoever owns a drawn entity is among them."""
        before, after = self.snapshots[0], self.snapshots[min(1, len(self.snapshots) - 1)]
        if before.players is after.players or tick >= after.tick:
            return after.players
        return before.players if tick <= before.tick else {**before.players, **after.players}

    def world(self, tick: int, rows: Callable[[type[Entity]], Rows]) -> World:
        """A read-only world that works out each kind's rows when it is first asked for them."""
        stores = Stores(self._kinds, lambda k: Store(k, rows(k), read_only=_READ_ONLY, viewer=self._viewer))
        players = self.players_at(tick)
        return World(
            State(stores, tick=tick, tick_rate=self._tick_rate, players=players, read_only=_READ_ONLY)
        )
