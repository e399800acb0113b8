"""Cuts a range of ticks into a recording that stands alone.

A recording must start with a keyframe. If the rules reproduce the range, it is run and recorded again, which
gives a keyframe on just the tick that was asked for. If not, chunks are copied from the keyframe before.
So they are if `world.cached` held something on that tick, and then the keyframe is the last cold one.
"""

from dataclasses import replace
from pathlib import Path

from truetick import shapes
from truetick.errors import GameCrash, RecordingError, parsing
from truetick.packing import pack, unpack_all
from truetick.recording.format import HEADER_COPIES, RECORD, Chunk, ChunkKind, Header, pack_again
from truetick.recording.reader import Damage, End, Note, Reader, Tick, UploadPlace
from truetick.recording.recorder import ending
from truetick.recording.rerun import RecordingLoader
from truetick.recording.writer import NewFile, Writer
from truetick.replay.recording import Recording

_CLIPPED = "clipped"
_NOTE_DELAY_SECONDS_MAX = 3  # A bookmark is written a little after the tick that it marks.


def clip(recording: Recording, path: Path, first: int, last: int) -> int:
    """Write those ticks to a new file, and return the tick that it starts on, which may be before `first`.

    A clip that reaches the end of a crashed recording has the crash.
    """
    header = replace(recording._reader.header, origin="clip")
    if last == recording.last_tick:
        last = recording._tail.last_tick  # This is one more if the last tick never finished.
    if recording._same_fields and first > 0 and _record_again(recording, path, header, first, last):
        return first
    return _copy_chunks(recording, path, header, first, last)


def _record_again(recording: Recording, path: Path, header: Header, first: int, last: int) -> bool:
    """Return whether the rules reproduced the range. If they did not, no file is left."""
    try:
        step, digest = recording._step_at(first, quiet=True)
    except (GameCrash, RecordingError):
        return False
    if digest != step.digest or not step.simulation.cache.is_cold:
        return False
    writer = Writer(path, header, step.simulation)
    reproduced = False
    try:
        if _write_ticks(recording, writer, first, last):
            writer.close(_CLIPPED)
            reproduced = True
    except GameCrash as crash:  # The writer has put it in the file.
        reproduced = crash.tick == last and _is_the_recorded_crash(crash, recording._tail.end)
    finally:
        if not reproduced:
            path.unlink()
    return reproduced


def _write_ticks(recording: Recording, writer: Writer, first: int, last: int) -> bool:
    """Run and write the ticks after `first`, with their notes. Return whether all came out as recorded."""
    reader = recording._reader
    simulation = writer.simulation
    loader = RecordingLoader(reader, simulation.rules)
    for place in _uploads_between(reader, first, last):
        writer.recorder.frames(place.player, place.tick, reader.upload_at(place))
    _, offset = reader.keyframe_before(first)
    last_with_notes = last + _NOTE_DELAY_SECONDS_MAX * recording.tick_rate
    for item in reader.items([ChunkKind.SNAPSHOTS, ChunkKind.KEYFRAME], offset):
        if isinstance(item, Note) and first <= item.tick <= last:
            writer.recorder.note(item.tick, item.what, item.value)
        if not isinstance(item, Tick):
            continue
        tick = item.record.tick
        if tick > last_with_notes:
            break
        if tick == simulation.tick + 1 and tick <= last:
            record = loader.runnable(item.record, simulation)
            writer.advance(record, last=tick == last, look=item.digest is None)
            if simulation.digest() != item.digest:
                return False
            if recording._progress:
                recording._progress(tick)
    return simulation.tick == last


def _uploads_between(reader: Reader, first: int, last: int) -> list[UploadPlace]:
    """A bookmark's frames reach the file some seconds after it, so they are chosen by its tick."""
    return [place for place in reader.uploads if first <= place.tick <= last]


def _is_the_recorded_crash(crash: GameCrash, end: End | None) -> bool:
    if end is None or end.tick != crash.tick:
        return False
    recorded: dict[str, object] = {"reason": end.reason, "hook": end.hook, "error": end.error}
    if end.hung:
        recorded["hung"] = True
    return ending(end.reason, crash) == pack(recorded)


def _copy_chunks(recording: Recording, path: Path, header: Header, first: int, last: int) -> int:
    """Copy from the cold keyframe before `first`, and return that keyframe's tick."""
    reader = recording._reader
    keyframe_tick, offset = reader.cold_keyframe_before(first)
    ends_in_the_crash = last == recording._tail.aborted_tick
    skipped_kinds = [ChunkKind.HEADER, ChunkKind.FRAMES]
    if not ends_in_the_crash:
        skipped_kinds.append(ChunkKind.END)

    file = NewFile(path, header)
    file.add([Chunk(ChunkKind.HEADER, keyframe_tick, keyframe_tick, header.encode())] * HEADER_COPIES)
    for place in _uploads_between(reader, keyframe_tick, last):
        payload = pack((place.player, place.tick, reader.upload_at(place)))
        file.add([Chunk(ChunkKind.FRAMES, keyframe_tick, keyframe_tick, payload)])
    for chunk in reader.chunks(skipped_kinds, offset):
        if isinstance(chunk, Damage):
            if not chunk.is_tail:
                recording._warnings.warn_of_losses([], [chunk])
        elif chunk.last_tick <= last:
            file.add([chunk])
        elif chunk.kind == ChunkKind.KEYFRAME:
            break
        elif chunk.first_tick <= last:
            with parsing(RecordingError, f"tick {chunk.first_tick} of {reader.name}"):
                payload = _entries_up_to(chunk, last)
            file.add([chunk._replace(last_tick=last, payload=payload)])
    if not ends_in_the_crash:
        file.add([Chunk(ChunkKind.END, last, last, ending(_CLIPPED, None))])
    return keyframe_tick


def _entries_up_to(chunk: Chunk, last: int) -> bytes:
    """The chunk's payload, cut before the first snapshot or tick record that comes after that tick."""
    kept = []
    for entry in unpack_all(chunk.payload):
        tick = _tick_of(entry, chunk.kind)
        if tick is not None and tick > last:
            break
        kept.append(pack_again(entry, "an entry"))
    return b"".join(kept)


def _tick_of(entry: object, chunk_kind: int) -> int | None:
    """The tick of a snapshot or a tick record, or None for any other entry."""
    values = shapes.array(entry, "an entry")
    if chunk_kind == ChunkKind.SNAPSHOTS:
        tick, _, _ = shapes.array(values, "a snapshot", 3)
    elif values and values[0] == RECORD:
        _, tick = shapes.array(values[:2], "the start of a tick record", 2)
    else:
        return None
    return shapes.integer(tick, "a tick")
