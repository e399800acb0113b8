"""Reads a recording in constant memory, around any damage. Nothing in a file is ever run as code.

Bytes that fail their checksum are damage, which is reported and passed over. A chunk whose checksum is right
and whose contents are not was written wrongly, and raises `RecordingError`.
"""

import os
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

from xxhash import xxh3_64_intdigest

from truetick import shapes
from truetick.compiled import twinned
from truetick.errors import GameError, Malformed, RecordingError, parsing
from truetick.packing import decompress, unpack, unpack_all
from truetick.recording import format
from truetick.recording.format import Chunk, ChunkKind, Header
from truetick.recording.scanner import ChunkScanner
from truetick.rules.renames import restore_renames
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord, parse_record, player_pairs
from truetick.simulation.saving import load_recipients
from truetick.world.values import INT_MAX, INT_MIN

UPLOADS_INDEXED_MAX = 10_000  # Over: the later ones are not found.
KEYFRAMES_INDEXED_MAX = 2**20  # Over: every other one is forgotten, and seeking takes longer.


class Damage(NamedTuple):
    """A range of bytes that is not a whole chunk."""

    start: int
    end: int
    is_tail: bool  # The file stops part-way through a chunk, as it may when a server is killed.


class Keyframe(NamedTuple):
    """The whole world after one tick. A replay can start from it if it is cold."""

    tick: int
    world: dict[str, Any]  # Only its tick has been checked. `load_world` checks the rest.
    digest: bytes
    sync: tuple[bytes, ...] | None  # The sections from which the snapshot stream can start, if there is one.
    owners: tuple[tuple[int, bytes], ...] = ()  # Each player whose seat has an `Owner`, and its mark.
    replay_from: int | None = None  # If `world.cached` held something: the tick of the last cold keyframe.

    @property
    def is_cold(self) -> bool:
        """Whether nothing was cached, so that it holds all that the next tick depended on."""
        return self.replay_from is None


class Tick(NamedTuple):
    """What went into one tick, and the digest of the world that came out."""

    record: TickRecord  # Only its shape has been checked. `check_runnable` checks the rest.
    digest: bytes | None  # None if the tick was aborted: it began, and the file never saw it finish.


class Note(NamedTuple):
    """Something that the game never saw, such as a bookmark or a late tick."""

    tick: int
    what: str
    value: int


class Owner(NamedTuple):
    """Whose a seat is, on a server with a login function. The mark means nothing without the server's key."""

    player: int
    mark: bytes


class StoredSnapshot(NamedTuple):
    """One snapshot of the stream, still encoded, for a `SnapshotDecoder` to check."""

    tick: int
    sections: tuple[bytes, ...]
    events: tuple[tuple[Any, tuple[int, ...] | None], ...]  # Each with its recipients.


class UploadPlace(NamedTuple):
    """Where the file has the frames that came with one bookmark."""

    player: int
    tick: int  # Of the bookmark.
    offset: int


class End(NamedTuple):
    """Why the part ended. If the game raised, `hook` and `error` say where and what."""

    tick: int
    reason: str
    hook: str | None
    error: str | None
    hung: bool = False  # Whether the hook was interrupted, because it did not return.


class HungRecord(TickRecord):
    """The record of a tick on which a hook hung, so that running it as it is would hang again."""

    end: End


class KeyframeIndex(NamedTuple):
    """Where the keyframes are, in order of tick."""

    ticks: "array[int]"
    offsets: "array[int]"


Item = Damage | Keyframe | Tick | Note | Owner | StoredSnapshot | End


class Reader:
    """An open recording, which every tool and a resuming server read through.

    It sees the file as it was on opening, even if a server is still adding to it. Several of its iterators
    can be in use at once.
    """

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self._file = file
        self._scanner = ChunkScanner(file)
        self.size_bytes = self._scanner.size_bytes

        preamble = self._scanner.read(0, format.PREAMBLE.size)
        if not preamble:
            raise RecordingError(f"{name} is empty")
        self._has_magic = len(preamble) == format.PREAMBLE.size and preamble.startswith(format.MAGIC)
        # If a chunk follows, this is a recording whose magic number is damaged.
        if not self._has_magic and self._scanner.head_at(len(preamble)) is None:
            raise RecordingError(f"{name} is not a truetick recording")
        _, self.version = format.PREAMBLE.unpack(preamble)
        if not 1 <= self.version <= format.VERSION:
            raise RecordingError(
                f"{name} has recording format {self.version}, and this truetick reads formats 1 to "
                f"{format.VERSION}. It needs a newer truetick, unless it is damaged."
            )

        first = next((chunk for chunk in self.chunks() if isinstance(chunk, Chunk)), None)
        if first is None or first.kind != ChunkKind.HEADER:
            raise RecordingError(f"{name} is damaged: its header is cut short or corrupt")
        with parsing(RecordingError, f"the header of {name}"):
            self.header = Header.decode(unpack(first.payload))
            self.schema = Schema.build(self.header.schema)
            restore_renames(self.schema, self.header.renames)
            _check_array_sizes(self.schema, self.header)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Open a file, or the newest recording in a folder."""
        path = Path(path)
        if os.path.isdir(path):
            path = _newest_recording(path)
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

    @cached_property
    def index(self) -> KeyframeIndex:
        """It is made from the chunks' heads alone, so a keyframe in it may yet prove to be corrupt."""
        ticks = array("Q")
        offsets = array("Q")
        for offset, head in self._scanner.heads():
            if head.kind == ChunkKind.KEYFRAME and (not ticks or head.first_tick > ticks[-1]):
                if len(ticks) == KEYFRAMES_INDEXED_MAX:
                    del ticks[1::2]
                    del offsets[1::2]
                ticks.append(head.first_tick)
                offsets.append(offset)
        return KeyframeIndex(ticks, offsets)

    @cached_property
    def last_keyframe(self) -> tuple[int, int]:
        """The tick and offset of the last whole keyframe, or else of the start of the file.

        It is searched for from the end, so that it takes no longer in a long file.
        """
        for offset in self._scanner.heads_backwards(ChunkKind.KEYFRAME):
            chunk = next(self.chunks(start=offset))
            if isinstance(chunk, Chunk):
                return chunk.first_tick, offset
        return 0, format.PREAMBLE.size

    @cached_property
    def uploads(self) -> list[UploadPlace]:
        """The uploads of frames that are whole, in file order."""
        places: list[UploadPlace] = []
        for offset, head in self._scanner.heads():
            if head.kind == ChunkKind.FRAMES and len(places) < UPLOADS_INDEXED_MAX:
                chunk = next(self.chunks(start=offset))
                if isinstance(chunk, Chunk):
                    player, tick, _ = self._parse_upload(chunk)
                    places.append(UploadPlace(player, tick, offset))
        return places

    def upload_at(self, place: UploadPlace) -> bytes:
        """The upload just as the client sent it. Nobody has checked what is in it."""
        chunk = next(self.chunks(start=place.offset))
        if isinstance(chunk, Damage):
            raise RecordingError(f"{self.name} has changed since it was opened")
        _, _, upload = self._parse_upload(chunk)
        return upload

    def _parse_upload(self, chunk: Chunk) -> tuple[int, int, bytes]:
        with parsing(RecordingError, f"tick {chunk.first_tick} of {self.name}"):
            player, tick, upload = shapes.array(unpack(chunk.payload), "an upload of frames", 3)
            shapes.integer(player, "an upload's player", least=1)
            return player, shapes.integer(tick, "an upload's tick"), shapes.binary(upload, "an upload")

    def keyframe_before(self, tick: int) -> tuple[int, int]:
        """The tick and offset of the last whole keyframe up to that tick, or else the start of the file."""
        last_tick, _ = self.last_keyframe
        if last_tick <= tick:
            return self.last_keyframe
        ticks, offsets = self.index
        for position in reversed(range(bisect_right(ticks, tick))):
            if isinstance(next(self.chunks(start=offsets[position])), Chunk):
                return ticks[position], offsets[position]
        return 0, format.PREAMBLE.size

    def cold_keyframe_before(self, tick: int) -> tuple[int, int]:
        """Like `keyframe_before`, for the last from which the rules can be run exactly."""
        while True:
            tick, offset = self.keyframe_before(tick)
            if offset == format.PREAMBLE.size:
                return tick, offset
            keyframe = next(self.items(start=offset))
            if not isinstance(keyframe, Keyframe) or keyframe.replay_from is None:
                return tick, offset
            tick = keyframe.replay_from

    def chunks(
        self, skip: Collection[ChunkKind] = (), start: int = format.PREAMBLE.size
    ) -> Iterator[Chunk | Damage]:
        """The chunks from that offset on. Kinds in `skip` are checked for damage, and then passed over."""
        scanner = self._scanner
        if not self._has_magic and start == format.PREAMBLE.size:
            yield Damage(0, len(format.MAGIC), is_tail=False)
        offset = start
        while offset < self.size_bytes:
            head = scanner.head_at(offset)
            if head is None:
                end = scanner.next_head(offset + 1)
                yield Damage(offset, end, is_tail=scanner.ends_in_a_head(offset))
                offset = end
                continue
            end = offset + format.CHUNK_HEAD_BYTES + head.size_bytes
            if end > self.size_bytes:
                yield Damage(offset, self.size_bytes, is_tail=True)
                return
            stored = scanner.read(offset + format.CHUNK_HEAD_BYTES, head.size_bytes)
            if xxh3_64_intdigest(stored) != head.checksum:
                yield Damage(offset, end, is_tail=False)
            elif head.kind not in skip:
                with parsing(RecordingError, f"the chunk at byte {offset} of {self.name}"):
                    payload = decompress(stored, format.CHUNK_BYTES_MAX)
                yield Chunk(head.kind, head.first_tick, head.last_tick, payload)
            offset = end

    def items(self, skip: Collection[ChunkKind] = (), start: int = format.PREAMBLE.size) -> Iterator[Item]:
        """What the chunks hold, in file order, with each tick's record and digest together."""
        # A record is written before its tick runs and the digest after, so a chunk may end between the two.
        begun: TickRecord | None = None
        for chunk in self.chunks(skip, start):
            if isinstance(chunk, Damage):
                begun = None
                yield chunk
                continue
            items: list[Item] = []
            if begun is not None and chunk.kind == ChunkKind.KEYFRAME:
                items.append(Tick(begun, None))
                begun = None
            with parsing(RecordingError, f"tick {chunk.first_tick} of {self.name}"):
                if chunk.kind == ChunkKind.TICKS:
                    items, begun = _parse_ticks(chunk, begun)
                elif chunk.kind == ChunkKind.SNAPSHOTS:
                    items += map(_parse_snapshot, unpack_all(chunk.payload))
                elif chunk.kind == ChunkKind.KEYFRAME:
                    items.append(_parse_keyframe(chunk))
                elif chunk.kind == ChunkKind.END:
                    items = _last_items(begun, _parse_end(chunk))
                    begun = None
            yield from items
        if begun is not None:
            yield Tick(begun, None)


def _newest_recording(folder: Path) -> Path:
    files = [file for file in folder.glob(f"*{format.SUFFIX}") if file.is_file()]
    if not files:
        raise RecordingError(f"there is no recording (*{format.SUFFIX}) in {folder}")
    newest = max(files, key=lambda file: (file.stat().st_mtime_ns, file.name))
    name = format.OUR_NAMES.fullmatch(newest.name)
    if name is None:
        return newest
    # A node that had lost the room may have written last, so among a run's parts the headers decide.
    parts = [
        file for file in files if f"-{name['run']}-" in file.name and format.OUR_NAMES.fullmatch(file.name)
    ]
    if len(parts) == 1:
        return newest
    return max([newest, *parts], key=_epoch_and_part)


def _epoch_and_part(path: Path) -> tuple[int, int]:
    try:
        with Reader.open(path) as reader:
            return reader.header.epoch, reader.header.part
    except RecordingError:
        return 0, 0


def _check_array_sizes(schema: Schema, header: Header) -> None:
    """An Array may take its size from a setting, so the schema and the settings must fit together."""
    for kind in schema.entities:
        for field in kind._fields.values():
            try:
                field.shape(header.setup.settings)
            except GameError as error:
                raise Malformed(str(error)) from error


@twinned(Tick=Tick, unpack_all=unpack_all, RECORD=format.RECORD, DIGEST=format.DIGEST)
def _parse_ticks(chunk: Chunk, begun: TickRecord | None) -> tuple[list[Item], TickRecord | None]:
    """The chunk's items, and the record that still awaits its digest. `begun` is that of the chunk before.

    Unknown kinds of entry, and extra values in a digest or a note, are for a newer truetick and are ignored.
    """
    items: list[Item] = []
    for entry in unpack_all(chunk.payload):
        if type(entry) is not tuple or not entry:
            raise Malformed("an entry must be an array that starts with its kind")
        if entry[0] == format.RECORD:
            begun = parse_record(entry[1:])
        elif entry[0] == format.DIGEST and begun is not None:
            if len(entry) < 2 or type(entry[1]) is not bytes:
                raise Malformed("a digest must be bytes")
            items.append(Tick(begun, entry[1]))
            begun = None
        elif entry[0] == format.NOTE:
            tick, what, value = shapes.array(entry[1:4], "a note", 3)
            shapes.integer(tick, "a note's tick")
            shapes.string(what, "what a note is about")
            shapes.integer(value, "a note's value", INT_MIN, INT_MAX)
            items.append(Note(tick, what, value))
        elif entry[0] == format.OWNER:
            player, mark = shapes.array(entry[1:3], "an owner", 2)
            shapes.integer(player, "an owner's player", least=1)
            items.append(Owner(player, shapes.binary(mark, "an owner's mark")))
    return items, begun


def _parse_snapshot(entry: object) -> StoredSnapshot:
    tick, sections, events = shapes.array(entry, "a snapshot", 3)
    for addressed in shapes.array(events, "a snapshot's events"):
        _, to = shapes.array(addressed, "an event with its recipients", 2)
        load_recipients(to)
    return StoredSnapshot(shapes.integer(tick, "a snapshot's tick"), _parse_sections(sections), events)


def _parse_sections(sections: object) -> tuple[bytes, ...]:
    return tuple(shapes.binary(section, "a section") for section in shapes.array(sections, "the sections"))


def _parse_keyframe(chunk: Chunk) -> Keyframe:
    body = shapes.mapping(unpack(chunk.payload), "a keyframe", "world", "digest", "sync")
    world = shapes.mapping(body["world"], "a saved world", "tick")
    tick = shapes.integer(world["tick"], "a keyframe's tick")
    if tick != chunk.first_tick:
        raise Malformed("a keyframe holds another tick than its head says")
    sync = None if body["sync"] is None else _parse_sections(body["sync"])
    owners = player_pairs(body.get("owners", ()), "the owners", bytes)
    replay_from = body.get("replay_from")
    if replay_from is not None:
        shapes.integer(replay_from, "the tick from which a keyframe is reached", most=tick - 1)
    return Keyframe(tick, world, shapes.binary(body["digest"], "a digest"), sync, owners, replay_from)


def _last_items(begun: TickRecord | None, end: End) -> list[Item]:
    """The tick that never finished, if there is one, and then the end."""
    if begun is None:
        return [end]
    if end.hung and begun.tick == end.tick:
        begun = HungRecord(*begun)
        begun.end = end
    return [Tick(begun, None), end]


def _parse_end(chunk: Chunk) -> End:
    tick = shapes.integer(chunk.first_tick, "an end's tick")
    body = shapes.mapping(unpack(chunk.payload), "an end", "reason")
    for key in ("reason", "hook", "error"):
        if key in body:
            shapes.string(body[key], f"an end's {key}")
    hung = shapes.boolean(body.get("hung", False), "whether an end's hook hung")
    return End(tick, body["reason"], body.get("hook"), body.get("error"), hung)
