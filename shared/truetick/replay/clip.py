"""Cuts a range of ticks into a recording that stands alone."""

from dataclasses import replace
from pathlib import Path

from truetick.errors import GameCrash, RecordingError, decoding
from truetick.packing import pack, unpack_all
from truetick.recording.format import HEADER_COPIES, RECORD, Chunk, Header, Kind
from truetick.recording.reader import Note, Tick
from truetick.recording.recorder import ending
from truetick.recording.writer import NewFile, Writer
from truetick.replay.recording import Recording

_CLIPPED = "clipped"


def clip(recording: Recording, path: Path, first: int, last: int) -> int:
    """Return its first tick. Without rules that reproduce the range, that is the keyframe before `first`.

    A clip that reaches the end of a crashed recording has the crash.
    """
    header = replace(recording._reader.header, origin="clip")
    if last == recording.last_tick:
        last = recording._tail.last_tick
    if recording._same_fields and first > 0 and _rerecord(recording, path, header, first, last):
        return first
    return _copy(recording, path, header, first, last)


def _rerecord(recording: Recording, path: Path, header: Header, first: int, last: int) -> bool:
    reader = recording._reader
    try:
        (simulation, recorded, _), digest = recording._step_at(first, quiet=True)
    except (GameCrash, RecordingError):
        return False
    if digest != recorded:
        return False
    writer, end = Writer(path, header, simulation), recording._tail.end
    try:
        for item in reader.items([Kind.SNAPSHOTS, Kind.KEYFRAME], reader.keyframe_before(first)[1]):
            if isinstance(item, Note) and first <= item.tick <= last:
                writer.recorder.note(*item)
            elif isinstance(item, Tick) and item.record.tick > last + 3 * recording.tick_rate:
                break  # A bookmark is written a little after the tick that it marks.
            elif isinstance(item, Tick) and item.record.tick == simulation.tick + 1 <= last:
                with decoding(RecordingError, f"the record of tick {item.record.tick} in {reader.name}"):
                    writer.advance(item.record, last=item.record.tick == last, look=item.digest is None)
                if simulation.digest() != item.digest:
                    break
                digest = item.digest
                if recording._progress:
                    recording._progress(simulation.tick)
        if simulation.tick == last and simulation.digest() == digest:
            writer.close(_CLIPPED)
            return True
    except GameCrash as crash:
        if end and crash.tick == end.tick == last and ending(end.reason, crash) == _ending_of(recording):
            return True
    except BaseException:
        path.unlink()
        raise
    path.unlink()
    return False


def _ending_of(recording: Recording) -> bytes:
    end = recording._tail.end
    return pack({"reason": end.reason, "hook": end.hook, "error": end.error}) if end else b""


def _copy(recording: Recording, path: Path, header: Header, first: int, last: int) -> int:
    reader = recording._reader
    first, offset = reader.keyframe_before(first)
    file, crashed = NewFile(path), last == recording._tail.aborted_tick
    file.add([Chunk(Kind.HEADER, first, first, header.encode())] * HEADER_COPIES)
    for chunk in reader.chunks([Kind.HEADER] if crashed else [Kind.HEADER, Kind.END], offset):
        if not isinstance(chunk, Chunk):
            recording._warn_of_losses([], [] if chunk.is_tail else [chunk])
        elif chunk.last_tick <= last:
            file.add([chunk])
        elif chunk.kind == Kind.KEYFRAME:
            break
        elif chunk.first_tick <= last:
            with decoding(RecordingError, f"tick {chunk.first_tick} of {reader.name}"):
                file.add([chunk._replace(last_tick=last, payload=_up_to(chunk, last))])
    if not crashed:
        file.add([Chunk(Kind.END, last, last, ending(_CLIPPED, None))])
    return first


def _up_to(chunk: Chunk, last: int) -> bytes:
    kept = []
    for entry in unpack_all(chunk.payload):
        late = entry[0] > last if chunk.kind == Kind.SNAPSHOTS else (entry[0] == RECORD and entry[1] > last)
        if late:
            break
        kept.append(pack(entry))
    return b"".join(kept)
