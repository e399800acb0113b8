"""One room's recording, as a chain of files. `write_queued` and `finish` belong to the disk's thread."""

import os
from contextlib import suppress
from io import FileIO

import zstandard

from truetick.packing import unpack
from truetick.recording import format
from truetick.recording.format import Chunk, Header, Kind
from truetick.recording.recorder import Recorder
from truetick_server.storage.claims import Claim
from truetick_server.storage.folder import Folder


class Tape:
    def __init__(self, folder: Folder, recorder: Recorder, claim: Claim | None = None) -> None:
        self.recorder, self.path = recorder, folder.name_for(recorder.header)
        self.written_bytes = self.part_bytes = 0
        self.written_tick = recorder.tick
        self.failure: str | None = None  # Chunks are dropped until a new part can be written.
        self.closing = self.resumable = self.finished = False
        self.is_lost = False  # To another node, so nothing more is written.
        self._claim = claim
        self._folder, self._room = folder, recorder.header.room
        self._file: FileIO | None = None
        self._remembered = self.path
        self._has_keyframe = False

    def write_queued(self, compressor: zstandard.ZstdCompressor) -> None:
        for chunk in self.recorder.drain():
            if self.is_lost or (self._claim and self._claim.is_lost()):
                self.is_lost = True
                return self._close_part()
            try:
                self._take(chunk, compressor)
            except OSError as error:
                self.failure = error.strerror or str(error)
                self._close_part()
        return None

    def _take(self, chunk: Chunk, compressor: zstandard.ZstdCompressor) -> None:
        if chunk.kind == Kind.HEADER and self._file is None:
            self.part_bytes, self._has_keyframe = 0, False
            self.path, self._file = self._folder.create(Header.decode(unpack(chunk.payload)))
            self._write(self._file, format.PREAMBLE.pack(format.MAGIC, format.VERSION))
        if self._file is None:
            return
        if len(chunk.payload) > format.CHUNK_BYTES_MAX * 0.99:
            raise OSError("the world is too large for the recording format")
        self._write(self._file, format.seal(chunk, compressor))
        self.written_tick = chunk.last_tick
        if chunk.kind == Kind.KEYFRAME and not self._has_keyframe:
            if self._claim:
                self._claim.remember(self.path)
            else:
                self._folder.remember(self._room, self.path)
            self._has_keyframe, self._remembered, self.failure = True, self.path, None
        elif chunk.kind == Kind.END:
            os.fsync(self._file.fileno())
            self._close_part()

    def _write(self, file: FileIO, data: bytes) -> None:
        left = memoryview(data)
        while left:
            written = file.write(left)
            self.written_bytes += written
            self.part_bytes += written
            left = left[written:]

    def _close_part(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
                if not self._has_keyframe:  # It holds nothing, and a full disk would get one every 3 s.
                    self.path.unlink()
            self._file = None

    def finish(self) -> None:
        self._close_part()
        if self._claim and not self.resumable and not self.is_lost:
            self._claim.give_up()
        elif not self.resumable:
            self._folder.forget(self._room, self._remembered)
        self.finished = True
