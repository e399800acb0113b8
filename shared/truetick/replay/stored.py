"""Moments from the file alone, with no rules: rounded from the snapshot stream, or exact from keyframes."""

from collections import deque
from collections.abc import Iterator

from truetick import shapes
from truetick.codec.snapshot import Snapshot, SnapshotDecoder
from truetick.errors import RecordingError, parsing
from truetick.recording.reader import Damage, Keyframe, Reader, StoredSnapshot, Tick
from truetick.replay.moment import Moment, RecordedEvent
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord, check_runnable
from truetick.simulation.saving import load_delays, load_inputs, load_world
from truetick.world.blend import Update

RECORDS_AHEAD_MAX = 65_536  # Records that wait for their snapshot. Over: the oldest are not shown.


def stored_moments(
    reader: Reader, schema: Schema, start: int, *, keyframes: bool = False
) -> Iterator[Moment]:
    """A moment for each snapshot from that offset on. `schema` must have the same fields as the recording's.

    With `keyframes`, each keyframe gives an exact moment too, after the rounded one of its tick.
    """
    stream = _SnapshotStream(reader, schema)
    for item in reader.items(start=start):
        if isinstance(item, Damage):
            stream.is_synced = False
        elif isinstance(item, Tick) and stream.is_synced:
            stream.add_record(item.record)
        elif isinstance(item, StoredSnapshot) and stream.is_synced and item.tick > stream.tick:
            yield stream.apply_delta(item)
        elif isinstance(item, Keyframe) and item.tick >= stream.tick:
            is_there_already = stream.is_synced and item.tick == stream.tick
            if item.sync is not None and not is_there_already:
                yield stream.apply_sync(item, item.sync)
            if keyframes:
                yield _exact_moment(reader, schema, item)


def moments_without_rules(reader: Reader, first: int, last: int) -> Iterator[Moment]:
    """The moments that the file holds in that range: its snapshots, or if it has none, its keyframes."""
    # A snapshot has the events that led up to it only if it is decoded after the one before.
    _, start = reader.keyframe_before(first - 1)
    for moment in stored_moments(reader, reader.schema, start, keyframes=not reader.header.snapshots):
        if moment.tick > last:
            return
        if moment.tick >= first:
            yield moment


def moment_without_rules(reader: Reader, tick: int) -> Moment | None:
    """The last moment that the file holds up to that tick. A keyframe's has the exact world."""
    _, start = reader.keyframe_before(tick - 1)
    found = None
    for moment in stored_moments(reader, reader.schema, start, keyframes=True):
        if moment.tick > tick:
            break
        if found is not None and found.tick == moment.tick:
            moment._events = found._events
            moment._records = found._records
        found = moment
    return found


class _SnapshotStream:
    """Decodes a recording's snapshots as a client would, and follows the inputs that led to each.

    A delta makes sense only after the snapshot before it. So after damage the stream is out of sync, and
    stays so until a keyframe brings a sync.
    """

    def __init__(self, reader: Reader, schema: Schema) -> None:
        self.tick = -1  # Of the last snapshot that was decoded.
        self.is_synced = False
        self._schema = schema
        self._tick_rate = reader.header.setup.tick_rate
        self._settings = reader.header.setup.settings
        self._what = f"the snapshot stream of {reader.name}"
        with parsing(RecordingError, self._what):
            self._decoder = SnapshotDecoder(schema, reader.header.setup.settings, hidden=True)
        # A chunk of ticks comes before the chunk with their snapshots, so the records wait here.
        self._records_ahead: deque[TickRecord] = deque(maxlen=RECORDS_AHEAD_MAX)
        self._codes: dict[int, Codes] = {}
        self._delays: dict[int, int] = {}

    def add_record(self, record: TickRecord) -> None:
        self._records_ahead.append(record)

    def apply_sync(self, keyframe: Keyframe, sync: tuple[bytes, ...]) -> Moment:
        with parsing(RecordingError, self._what):
            world = shapes.mapping(keyframe.world, "a saved world", "inputs", "delays")
            self._codes = load_inputs(world["inputs"], self._schema)
            self._delays = load_delays(world["delays"])
            snapshot = self._decoder.decode(keyframe.tick, sync, sync=True)
        self._records_ahead.clear()
        self.tick = keyframe.tick
        self.is_synced = True
        return self._moment(snapshot, [], [])

    def apply_delta(self, stored: StoredSnapshot) -> Moment:
        events = []
        with parsing(RecordingError, self._what):
            snapshot = self._decoder.decode(stored.tick, stored.sections, sync=False)
            for packed, to in stored.events:
                (timed,) = self._decoder.decode_events((packed,))
                events.append(RecordedEvent(timed.tick, timed.event, to))
        self.tick = stored.tick
        return self._moment(snapshot, events, self._follow_records(snapshot))

    def _moment(self, snapshot: Snapshot, events: list[RecordedEvent], records: list[TickRecord]) -> Moment:
        moment = Moment(self._schema, self._tick_rate, snapshot, events, self._codes, self._delays)
        moment.rounded = True
        moment._records = records
        return moment

    def _follow_records(self, snapshot: Snapshot) -> list[TickRecord]:
        """Bring the inputs and delays up to this snapshot, and keep only those of its players.

        Return the records that led to it and hold more than inputs.
        """
        records = []
        while self._records_ahead and self._records_ahead[0].tick <= snapshot.tick:
            record = self._records_ahead.popleft()
            self._codes.update(record.inputs)
            self._delays.update(record.delays)
            if record.commands or record.loads or record.joins or record.leaves:
                with parsing(RecordingError, self._what):
                    check_runnable(
                        record._replace(joins=()),
                        self._schema,
                        self._settings,
                        after_tick=record.tick - 1,
                        next_player=1,
                    )
                records.append(record)
        neutral = self._schema.input._neutral
        self._codes = {player: self._codes.get(player, neutral) for player in snapshot.players}
        self._delays = {player: steps for player, steps in self._delays.items() if player in self._codes}
        with parsing(RecordingError, self._what):
            for codes in self._codes.values():
                self._schema.input._check_codes(codes)
        return records


def _exact_moment(reader: Reader, schema: Schema, keyframe: Keyframe) -> Moment:
    setup = reader.header.setup
    with parsing(RecordingError, f"the keyframe at tick {keyframe.tick} of {reader.name}"):
        world = load_world(keyframe.world, schema, setup.settings)
    snapshot = Snapshot(keyframe.tick, [Update(rows) for rows in world.tables], world.players)
    events = [RecordedEvent(keyframe.tick, emitted.event, emitted.to) for emitted in world.events]
    moment = Moment(schema, setup.tick_rate, snapshot, events, world.inputs, world.delays)
    moment._set_counters(world.drawn, world.next_id)
    return moment
