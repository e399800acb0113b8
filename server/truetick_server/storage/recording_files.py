"""Writes one room's recording as a chain of files, which are called its parts."""

import logging
import os
import traceback
from contextlib import suppress
from dataclasses import replace
from io import FileIO
from pathlib import Path

import zstandard

from truetick.packing import unpack
from truetick.recording import format
from truetick.recording.format import Chunk, ChunkKind, Header
from truetick.recording.recorder import Recorder
from truetick.windows import reason_of
from truetick_server.storage.claims import Claim, Claims
from truetick_server.storage.folder import Folder
from truetick_server.storage.standing import Standing, write_standing

log = logging.getLogger("truetick")

# Compressing can make a payload slightly larger, and the result must still fit in a chunk.
_PAYLOAD_SHARE_MAX = 0.99
_TICKS = ChunkKind.TICKS
_SNAPSHOTS = ChunkKind.SNAPSHOTS


class RecordingFiles:
    """Moves the chunks that one room's recorder has queued into files. `Disk.add` makes it.

    A header chunk opens a part, and an end chunk closes it. If a write fails, the part is closed and chunks
    are dropped until the next header. The room sees `failure`, and begins a new part at its next keyframe.

    Only the disk's writer thread may call `write_queued` and `finish`, or the event loop's thread while that
    one is not running. The event loop's thread may read any public attribute, and sets four: `is_lost`,
    `resumable`, `parked` and `closing`. It must set `closing` last, after the final chunk is queued.

    Writes are unbuffered, so a `kill -9` keeps every chunk that was written, and at worst cuts the last one
    short. The room's pointer or claim moves to a new part only once that holds a whole keyframe, so it
    always names a part that has a world in it. A part is forced out to the disk only at its end, so a power
    cut can lose more.
    """

    __slots__ = (
        "_claim",
        "_file",
        "_folder",
        "_has_keyframe",
        "_remembered",
        "_room",
        "closing",
        "failure",
        "finished",
        "is_lost",
        "parked",
        "part_bytes",
        "path",
        "recorder",
        "resumable",
        "written_bytes",
        "written_tick",
    )

    def __init__(self, folder: Folder, recorder: Recorder, claim: Claim | None = None) -> None:
        self.recorder = recorder
        self.path = folder.name_for(recorder.header)  # Of the latest part.
        self.written_bytes = 0  # In all parts together.
        self.part_bytes = 0  # In the latest part.
        self.written_tick = recorder.tick
        self.failure: str | None = None  # Why a write failed. A new part's first keyframe clears it.
        self.is_lost = False  # Another node has taken the room over, so nothing more is written.
        self.resumable = False  # The room will go on later or elsewhere, so its pointer or claim must stay.
        self.parked: Standing | None = None  # The note to leave, if it has crashed on probation.
        self.closing = False  # The room has queued its last chunk.
        self.finished = False  # Nothing more will be written, and the last part is closed.
        self._folder = folder
        self._claim = claim  # Only in a cluster.
        self._room = recorder.header.room
        self._file: FileIO | None = None  # None between parts, and after a failure.
        self._has_keyframe = False  # Whether the latest part has one.
        self._remembered = self.path  # The part that the room's pointer was last set to.

    def write_queued(self, compressor: zstandard.ZstdCompressor) -> None:
        """Write all that the recorder has queued. An error sets `failure`, and is not raised."""
        try:
            chunks = self.recorder.drain()
        except Exception as error:
            self._note_failure(error)
            return
        if len(chunks) == 2 and chunks[0].kind is _TICKS and chunks[1].kind is _SNAPSHOTS:
            groups = [chunks]  # As is usual. These need no more than to be written, and one write will do.
        else:
            groups = [[chunk] for chunk in chunks]
        for group in groups:
            try:
                if self.is_lost or self._has_lost_claim():
                    self.is_lost = True
                    self._close_part()
                    return
                self._write_chunks(group, compressor)
            except Exception as error:
                self._note_failure(error)

    def finish(self) -> None:
        """Close the last part. Unless the room is resumable, also see to it that no server resumes it."""
        self._close_part()
        try:
            self._settle_resuming()
        except Exception as error:
            self._note_failure(error)
        self.finished = True

    def _settle_resuming(self) -> None:
        folder = self._folder
        if self.parked is not None:
            pointer = self._claim.pointer if self._claim else folder.pointer_for(folder.code_for(self._room))
            write_standing(pointer, replace(self.parked, crashed_part=self._remembered.name))
        elif self.resumable:
            return
        elif self._claim is not None and not self.is_lost:
            self._claim.give_up()
        else:
            folder.forget(self._room, self._remembered)

    def _has_lost_claim(self) -> bool:
        claim = self._claim
        if claim is None or not claim.is_lost():
            return False
        return not Claims(self._folder).restore(claim, self._room)

    def _note_failure(self, error: Exception) -> None:
        """No error is let out, because it would end the one thread that writes every room's recording."""
        if isinstance(error, OSError):
            failure = reason_of(error)
        else:  # Memory has run out, or it is a bug of ours.
            failure = f"truetick itself raised {error!r}"
            if failure != self.failure:
                extra = {"room": self._room, "traceback": traceback.format_exc()}
                log.error("cannot write %s: %s", self.path, failure, extra=extra)
        self.failure = failure
        self._close_part()

    def _write_chunks(self, chunks: list[Chunk], compressor: zstandard.ZstdCompressor) -> None:
        """Any but the last must be a run of ticks."""
        chunk = chunks[-1]
        # A part begins with several copies of its header, and only the first opens a file.
        if chunk.kind == ChunkKind.HEADER and self._file is None:
            self._open_part(chunk)
        if self._file is None:
            return
        if max([len(one.payload) for one in chunks]) > format.CHUNK_BYTES_MAX * _PAYLOAD_SHARE_MAX:
            raise OSError("the world is too large for the recording format")
        if chunk.kind == ChunkKind.KEYFRAME and _is_missing(self.path):
            # Writing to a deleted file succeeds, so nothing else would show it. We look only at keyframes,
            # because each system call makes this thread take the interpreter's lock from the ticks again.
            raise OSError("the file has been deleted")
        self._write(self._file, b"".join([format.seal(one, compressor) for one in chunks]))
        self.written_tick = chunk.last_tick
        if chunk.kind == ChunkKind.KEYFRAME and not self._has_keyframe:
            self._remember_part()
        elif chunk.kind == ChunkKind.END:
            os.fsync(self._file.fileno())
            self._close_part()

    def _open_part(self, header_chunk: Chunk) -> None:
        self.part_bytes = 0
        self._has_keyframe = False
        header = Header.decode(unpack(header_chunk.payload))
        self.path, self._file = self._folder.create(header)
        self._write(self._file, header.preamble())

    def _remember_part(self) -> None:
        """Make the room resume from this part, whose first keyframe has just been written."""
        if self._claim is not None:
            self._claim.remember(self.path)
        else:
            self._folder.remember(self._room, self.path)
        self._has_keyframe = True
        self._remembered = self.path
        self.failure = None

    def _write(self, file: FileIO, data: bytes) -> None:
        """Write all of the data. An unbuffered file may take only some of it at a time."""
        left = memoryview(data)
        while left:
            written = file.write(left)
            self.written_bytes += written
            self.part_bytes += written
            left = left[written:]

    def _close_part(self) -> None:
        if self._file is None:
            return
        with suppress(OSError):
            self._file.close()
            # A part with no keyframe cannot be played, and a full disk would gain one at every new attempt.
            if not self._has_keyframe:
                self.path.unlink()
        self._file = None


def _is_missing(path: Path) -> bool:
    """It goes by the name, because NFS only renames a file that is deleted while this machine has it open."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return True
    return False
