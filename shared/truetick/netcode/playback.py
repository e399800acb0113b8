"""Frames from a recording, blended just as a live client's are."""

import math
from collections.abc import Iterator

from truetick.errors import RecordingError, decoding
from truetick.netcode.frame import Frame, Settings, frame_dt
from truetick.netcode.scene import Scene
from truetick.recording.format import Kind
from truetick.recording.reader import Damage, Keyframe, Reader, StoredSnapshot
from truetick.recording.rerun import rerun
from truetick.recording.summary import Summary
from truetick.simulation.rules import Rules
from truetick.wire.snapshot import Snapshot, SnapshotDecoder, TimedEvent
from truetick.world.blend import Update, tick_marks
from truetick.world.world import World

Shown = tuple[Snapshot, list[TimedEvent]]


class Playback:
    """Runs the ticks again if the rules are the recording's own, and otherwise plays its snapshot stream."""

    def __init__(self, reader: Reader, rules: Rules | None) -> None:
        header, setup = reader.header, reader.header.setup
        same_rules = rules is not None and rules.identity.source == header.game.source
        self.exact = rules is not None and (same_rules or not header.snapshots)
        self.diverged_tick: int | None = None  # Where running the rules first left the recording.
        self.finished = False
        self._reader, self._rate = reader, setup.tick_rate
        self._schema = rules.schema if rules else reader.schema
        if rules is not None and self.exact:
            self._source, snapshot_rate = self._rerun(rules), setup.tick_rate
        elif header.snapshots:
            self._source, snapshot_rate = self._stream(), setup.snapshot_rate
        else:
            raise RecordingError(f"{reader.name} has no snapshot stream: name its rules file with --game")
        self._scene = Scene(self._schema, setup.tick_rate, snapshot_rate, None)
        if (first := next(self._source, None)) is None:
            raise RecordingError(f"{reader.name} is damaged: it has no keyframe to start from")
        self._scene.add(*first)
        self._tick, self._fraction = first[0].tick, 0.0
        self._drawn: World | None = None

    def advance(self, seconds: float) -> Frame:
        """Move on by that much game time. At the end, the last moment stays."""
        snapshots = self._scene.snapshots
        self._fraction += seconds * self._rate
        self._tick += math.floor(self._fraction)
        self._fraction %= 1
        while not self.finished and snapshots[-1].tick <= self._tick:
            if shown := next(self._source, None):
                self._scene.add(*shown)
            self.finished = shown is None
        if self.finished or self._tick < snapshots[0].tick:  # The end, or the far side of a gap.
            self._tick, self._fraction = snapshots[-1].tick, 0.0
        previous = self._drawn
        self._drawn = self._scene.world(self._tick, self._scene.rows_at(self._tick, self._fraction))
        return Frame(
            world=self._drawn,
            player=None,
            settings=Settings(self._reader.header.setup.settings),
            dt=frame_dt(seconds),
            time=(self._tick + self._fraction) / self._rate,
            events=[timed.event for timed in self._scene.take_events(self._tick)],
            _previous=previous,
        )

    def _rerun(self, rules: Rules) -> Iterator[Shown]:
        for simulation, recorded, stepped in rerun(self._reader, rules, Summary()):
            state = simulation.state
            if self.diverged_tick is None and recorded not in (None, simulation.digest()):
                self.diverged_tick = state.tick
            tables = []
            for store in simulation.stores:
                rows = {name: column.copy() for name, column in store.rows().items()}
                ends = tick_marks(store, state.tick, state.first_new_id)[1] if stepped else None
                tables.append(Update(rows, None, ends))
            events = [TimedEvent(state.tick, event, in_control) for event, _, in_control in state.emitted]
            yield Snapshot(state.tick, tables, state.players), events

    def _stream(self) -> Iterator[Shown]:
        reader, setup = self._reader, self._reader.header.setup
        with decoding(RecordingError, f"the header of {reader.name}"):
            decoder = SnapshotDecoder(self._schema, setup.settings, hidden=True)
        last: int | None = None  # The tick that the decoder has, unless something was lost since.
        for item in reader.items(skip=[Kind.TICKS]):
            if isinstance(item, Damage):
                last = None
            elif isinstance(item, StoredSnapshot) and last is not None:
                with decoding(RecordingError, f"the snapshot of tick {item.tick} in {reader.name}"):
                    snapshot = decoder.decode(item.tick, item.sections, sync=False)
                    events = decoder.decode_events([event for event, _ in item.events])
                last = item.tick
                yield snapshot, events
            elif isinstance(item, Keyframe) and item.tick != last:
                with decoding(RecordingError, f"the keyframe at tick {item.tick} of {reader.name}"):
                    snapshot = decoder.decode(item.tick, item.sync or (), sync=True)
                last = item.tick
                yield snapshot, []
