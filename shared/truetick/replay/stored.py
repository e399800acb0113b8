"""Moments from the file alone, with no rules: rounded from the snapshot stream, or exact from keyframes."""

from collections import deque
from collections.abc import Iterator

from truetick.codec.snapshot import Snapshot, SnapshotDecoder
from truetick.errors import RecordingError, decoding
from truetick.recording.reader import Damage, Keyframe, Reader, StoredSnapshot, Tick
from truetick.replay.moment import Happening, Moment
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord
from truetick.simulation.saving import load_players, load_rows
from truetick.world.blend import Update

RECORDS_AHEAD_MAX = 65_536  # Of the snapshot that they lead to. Over: the oldest are not shown.


def stored_moments(
    reader: Reader, schema: Schema, start: int, *, keyframes: bool = False
) -> Iterator[Moment]:
    """`schema` must describe the same fields as the recording's. A keyframe follows its tick's snapshot."""
    setup = reader.header.setup
    ahead: deque[TickRecord] = deque(maxlen=RECORDS_AHEAD_MAX)
    codes: dict[int, Codes] = {}
    delays: dict[int, int] = {}
    last, in_step = -1, False  # The decoder's tick, and whether nothing has been lost since.
    with decoding(RecordingError, f"the snapshot stream of {reader.name}"):
        decoder = SnapshotDecoder(schema, setup.settings, hidden=True)
        for item in reader.items(start=start):
            if isinstance(item, Damage):
                in_step = False
            elif isinstance(item, Tick) and in_step:
                ahead.append(item.record)
            elif isinstance(item, StoredSnapshot) and in_step and item.tick > last:
                last, snapshot = item.tick, decoder.decode(item.tick, item.sections, sync=False)
                while ahead and ahead[0].tick <= last:
                    record = ahead.popleft()
                    codes.update(record.inputs)
                    delays.update((player, int(steps)) for player, steps in record.delays)
                codes = _checked(schema, {p: codes.get(p, schema.input._neutral) for p in snapshot.players})
                delays = {player: delays[player] for player in delays.keys() & codes.keys()}
                happenings = [
                    Happening(*decoder.decode_events([event])[0][:2], to and tuple(to))
                    for event, to in item.events
                ]
                yield Moment(schema, setup.tick_rate, snapshot, happenings, codes, delays)
            elif isinstance(item, Keyframe) and item.tick >= last:
                if item.sync is not None and (item.tick != last or not in_step):
                    ahead.clear()
                    codes = _checked(schema, dict(item.world["inputs"]))
                    delays = {int(player): int(steps) for player, steps in item.world["delays"]}
                    last, in_step, snapshot = item.tick, True, decoder.decode(item.tick, item.sync, sync=True)
                    yield Moment(schema, setup.tick_rate, snapshot, [], codes, delays)
                if keyframes:
                    yield _exact(reader, schema, item)


def _checked(schema: Schema, codes: dict[int, Codes]) -> dict[int, Codes]:
    for held in codes.values():
        schema.input._check_codes(held)
    return codes


def _exact(reader: Reader, schema: Schema, keyframe: Keyframe) -> Moment:
    setup, saved = reader.header.setup, keyframe.world
    pairs = zip(schema.entities, saved["tables"], strict=True)
    tables = [Update(load_rows(kind, parts, setup.settings)) for kind, parts in pairs]
    snapshot = Snapshot(keyframe.tick, tables, load_players(saved["players"]))
    moment = Moment(schema, setup.tick_rate, snapshot, [], {}, {})
    moment._counters = {"world.random": int(saved["drawn"]), "world.next_id": int(saved["next_id"])}
    return moment
