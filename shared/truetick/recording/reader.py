"""Reads a recording in constant memory, around any damage. Nothing in a file is ever run as code."""

import os
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from xxhash import xxh3_64_intdigest, xxh32_intdigest

from truetick.errors import RecordingError, TruetickError, decoding
from truetick.packing import decompress, unpack, unpack_all
from truetick.recording import format
from truetick.recording.format import Chunk, Header, Kind
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord

KEYFRAMES_INDEXED_MAX = 2**20  # Over: every other one is forgotten, and seeking takes longer.
_SEARCH_BYTES = 65_536


class Damage(NamedTuple):
    """Bytes that are not a whole chunk."""

    start: int
    end: int
    is_tail: bool  # The file stops part-way through a chunk, as it may when a server is killed.


class Keyframe(NamedTuple):
    tick: int
    world: dict[str, Any]
    digest: bytes
    sync: tuple[bytes, ...] | None


class Tick(NamedTuple):
    record: TickRecord
    digest: bytes | None  # None if the tick was aborted: it began, and the file never saw it finish.


class Note(NamedTuple):
    tick: int
    what: str
    value: int


class StoredSnapshot(NamedTuple):
    tick: int
    sections: tuple[bytes, ...]
    events: tuple[Any, ...]


class End(NamedTuple):
    tick: int
    reason: str
    hook: str | None
    error: str | None


class Index(NamedTuple):
    """Where the whole keyframes are, in order of tick."""

    ticks: "array[int]"
    offsets: "array[int]"


Item = Damage | Keyframe | Tick | Note | StoredSnapshot | End


def find_recording(path: str | os.PathLike[str]) -> Path:
    """The file itself, or a folder's newest."""
    path = Path(path)
    if not os.path.isdir(path):
        return path
    files = [file for file in path.glob(f"*{format.SUFFIX}") if file.is_file()]
    if not files:
        raise RecordingError(f"there is no recording (*{format.SUFFIX}) in {path}")
    newest = max(files, key=lambda file: (file.stat().st_mtime_ns, file.name))
    if ours := format.OUR_NAMES.fullmatch(
        newest.name
    ):  # A node that had lost the room may have written last.
        run = [
            file
            for file in files
            if file.name.count(f"-{ours['run']}-") and format.OUR_NAMES.fullmatch(file.name)
        ]
        return max([newest, *run], key=_place_in_history) if run[1:] else newest
    return newest


def _place_in_history(path: Path) -> tuple[int, int]:
    try:
        with Reader.open(path) as reader:
            return reader.header.epoch, reader.header.part
    except RecordingError:
        return 0, 0


class Reader:
    """An open recording. It sees the file as it was on opening, even if a server is still adding to it."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name, self._file = name, file
        self.size_bytes = file.seek(0, os.SEEK_END)
        preamble = self._read(0, format.PREAMBLE.size)
        self._has_magic = len(preamble) == format.PREAMBLE.size and preamble.startswith(format.MAGIC)
        if not self._has_magic and not _is_head(self._read(len(preamble), format.CHUNK_HEAD_BYTES)):
            raise RecordingError(f"{name} is {'not a truetick recording' if preamble else 'empty'}")
        self.version = format.PREAMBLE.unpack(preamble)[1]
        if self.version != format.VERSION:
            raise RecordingError(
                f"{name} has recording format {self.version}, and this truetick reads format "
                f"{format.VERSION}. It needs a newer truetick, unless it is damaged."
            )
        first = next((chunk for chunk in self.chunks() if isinstance(chunk, Chunk)), None)
        if first is None or first.kind != Kind.HEADER:
            raise RecordingError(f"{name} is damaged: its header is cut short or corrupt")
        with decoding(RecordingError, f"the header of {name}"):
            try:
                self.header = Header.decode(unpack(first.payload))
            except TruetickError as error:
                raise ValueError(error) from error
            self.schema = Schema.build(self.header.schema)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        path = find_recording(path)
        if os.path.exists(path) and not os.path.isfile(path):
            raise RecordingError(f"{path} is not a regular file")
        try:
            file = path.open("rb")
        except OSError as error:
            raise RecordingError(f"cannot open {path}: {error.strerror}") from error
        try:
            return cls(file, str(path))
        except BaseException:
            file.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(min(size, self.size_bytes - offset))

    @cached_property
    def index(self) -> Index:
        """From the chunks' heads alone, so a keyframe in it may yet prove to be corrupt."""
        ticks, offsets = index = Index(array("Q"), array("Q"))
        offset = format.PREAMBLE.size
        while offset < self.size_bytes:
            if not _is_head(head := self._read(offset, format.CHUNK_HEAD_BYTES)):
                offset = self._next_head(offset + 1)
                continue
            _, kind, tick, _, size, _ = format.CHUNK_FIELDS.unpack_from(head)
            if kind == Kind.KEYFRAME and (not ticks or tick > ticks[-1]):
                if len(ticks) == KEYFRAMES_INDEXED_MAX:
                    del ticks[1::2], offsets[1::2]
                ticks.append(tick)
                offsets.append(offset)
            offset += len(head) + size
        return index

    @cached_property
    def last_keyframe(self) -> tuple[int, int]:
        """Found from the end, so that it takes no longer in a long file."""
        mark = format.MARKER + bytes([Kind.KEYFRAME])
        for end in range(self.size_bytes, 0, -_SEARCH_BYTES):
            start = max(0, end - _SEARCH_BYTES)
            block = self._read(start, end - start + format.CHUNK_HEAD_BYTES)
            at = end - start + len(mark) - 1
            while (at := block.rfind(mark, 0, at)) >= 0:
                if _is_head(block[at : at + format.CHUNK_HEAD_BYTES]) and isinstance(
                    chunk := next(self.chunks(start=start + at)), Chunk
                ):
                    return chunk.first_tick, start + at
        return 0, format.PREAMBLE.size

    def keyframe_before(self, tick: int) -> tuple[int, int]:
        """The tick and offset of the last whole keyframe up to that tick, or else the start of the file."""
        if self.last_keyframe[0] <= tick:
            return self.last_keyframe
        ticks, offsets = self.index
        for place in reversed(range(bisect_right(ticks, tick))):
            if isinstance(next(self.chunks(start=offsets[place])), Chunk):
                return ticks[place], offsets[place]
        return 0, format.PREAMBLE.size

    def chunks(
        self, skip: Collection[Kind] = (), start: int = format.PREAMBLE.size
    ) -> Iterator[Chunk | Damage]:
        """Every chunk is checked. Those of the kinds in `skip` are then passed over."""
        offset = start
        if not self._has_magic and start == format.PREAMBLE.size:
            yield Damage(0, len(format.MAGIC), False)
        while offset < self.size_bytes:
            head = self._read(offset, format.CHUNK_HEAD_BYTES)
            if not _is_head(head):
                is_tail = len(head) < format.CHUNK_HEAD_BYTES and format.MARKER.startswith(head[:4])
                resume = self._next_head(offset + 1)
                yield Damage(offset, resume, is_tail)
                offset = resume
                continue
            _, kind, first, last, size, checksum = format.CHUNK_FIELDS.unpack_from(head)
            start, offset = offset, offset + len(head) + size
            if offset > self.size_bytes:
                yield Damage(start, self.size_bytes, True)
            elif xxh3_64_intdigest(stored := self._read(offset - size, size)) != checksum:
                yield Damage(start, offset, False)
            elif kind not in skip:
                with decoding(RecordingError, f"the chunk at byte {start} of {self.name}"):
                    payload = decompress(stored, format.CHUNK_BYTES_MAX)
                yield Chunk(kind, first, last, payload)

    def _next_head(self, offset: int) -> int:
        while offset < self.size_bytes:
            block = self._read(offset, _SEARCH_BYTES + format.CHUNK_HEAD_BYTES)
            at = -1
            while 0 <= (at := block.find(format.MARKER, at + 1)) < _SEARCH_BYTES:
                if _is_head(block[at : at + format.CHUNK_HEAD_BYTES]):
                    return offset + at
            offset += _SEARCH_BYTES
        return self.size_bytes

    def items(self, skip: Collection[Kind] = (), start: int = format.PREAMBLE.size) -> Iterator[Item]:
        """What the chunks hold, in file order, with each tick's record and digest together."""
        begun: TickRecord | None = None
        for chunk in self.chunks(skip, start):
            if isinstance(chunk, Damage):
                begun = None
                yield chunk
                continue
            items: list[Item] = []
            with decoding(RecordingError, f"tick {chunk.first_tick} of {self.name}"):
                if begun is not None and chunk.kind in (Kind.KEYFRAME, Kind.END):
                    items.append(Tick(begun, None))
                    begun = None
                if chunk.kind != Kind.TICKS:
                    items += _contents(chunk)
                for entry in unpack_all(chunk.payload) if chunk.kind == Kind.TICKS else ():
                    if entry[0] == format.RECORD:
                        begun = _record(entry)
                    elif entry[0] == format.DIGEST and begun is not None:
                        items.append(Tick(begun, entry[1] + b""))
                        begun = None
                    elif entry[0] == format.NOTE:
                        items.append(Note(_tick(entry[1]), str(entry[2]), int(entry[3])))
            yield from items
        if begun is not None:
            yield Tick(begun, None)


def _is_head(head: bytes) -> bool:
    return (
        len(head) == format.CHUNK_HEAD_BYTES
        and head.startswith(format.MARKER)
        and xxh32_intdigest(head[:-4]) == int.from_bytes(head[-4:], "little")
        and format.CHUNK_FIELDS.unpack_from(head)[4] <= format.CHUNK_BYTES_MAX
    )


def _tick(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**62:
        raise ValueError("a tick is out of range")
    return value


def _record(entry: tuple[Any, ...]) -> TickRecord:
    """Checks all that needs no schema."""
    record = TickRecord(_tick(entry[1]), *entry[2:])
    if not all(type(part) is tuple for part in record[1:]):
        raise ValueError("a tick record is not made of lists")
    players = list(record.leaves)
    for player, _ in record.inputs + record.delays + record.links + record.joins:
        players.append(player)
    for player, _, kind, _ in record.commands:
        players += (player, kind + 1)
    if not all(type(player) is int and 0 < player < 2**62 for player in players):
        raise ValueError("a player is out of range")
    if record.joins and not all(type(name) is str for _, name in record.joins):
        raise ValueError("a name is not text")
    return record


def _contents(chunk: Chunk) -> list[Item]:
    if chunk.kind == Kind.SNAPSHOTS:
        return [StoredSnapshot(_tick(tick), *rest) for tick, *rest in unpack_all(chunk.payload)]
    if chunk.kind == Kind.KEYFRAME:
        body = unpack(chunk.payload)
        if body["world"]["tick"] != chunk.first_tick:
            raise ValueError("a keyframe holds another tick than its head says")
        return [Keyframe(_tick(chunk.first_tick), body["world"], body["digest"] + b"", body["sync"])]
    if chunk.kind == Kind.END:
        body = {name: str(value) for name, value in unpack(chunk.payload).items()}
        return [End(_tick(chunk.first_tick), body["reason"], body.get("hook"), body.get("error"))]
    return []
