"""Turns a running game into the chunks of a recording. It touches no file."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from truetick.codec.collector import Changes
from truetick.codec.section import SectionEncoder, hidden_layouts
from truetick.compiled import twinned
from truetick.errors import GameCrash, Stuck
from truetick.packing import pack, pack_pieces, packer
from truetick.recording.format import (
    CONTINUED,
    DIGEST,
    HEADER_COPIES,
    NOTE,
    OWNER,
    RECORD,
    Chunk,
    ChunkKind,
    Header,
)
from truetick.rules.renames import renames_of
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import printable

KEYFRAME_SECONDS = 3
LARGE_CELLS = 100_000  # From this many values on, a keyframe is put together away from the tick.
BACKLOG_BYTES_MAX = 64 * 2**20  # Over: drop everything until a keyframe finds room, and leave a gap.
# Looking up an enum's member is slow, and these are needed for every tick.
_TICKS = ChunkKind.TICKS
_SNAPSHOTS = ChunkKind.SNAPSHOTS


def ending(reason: str, crash: GameCrash | None) -> bytes:
    """The payload of the chunk that ends a recording."""
    body: dict[str, object] = {"reason": reason}
    if crash is not None:
        # The traceback is left out, because it holds paths. A replay gives it again.
        body["hook"] = crash.where
        body["error"] = printable(f"{type(crash.error).__name__}: {crash.error}")
        if isinstance(crash.error, Stuck):
            body["hung"] = True
    return pack(body)


class _LargeKeyframe:
    """A keyframe that would take several ticks' time to encode.

    The tick only copies the world. The syncs are encoded when `drain` turns this into bytes.
    """

    def __init__(self, keyframe: dict[str, Any], encoders: Sequence[SectionEncoder]) -> None:
        self._pieces = pack_pieces(keyframe)[:-1]  # The last piece is the nil that stands for the syncs.
        self._sync_makers = [encoder.sync_later() for encoder in encoders]

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def __bytes__(self) -> bytes:
        syncs = [make_sync() for make_sync in self._sync_makers]
        return b"".join([*self._pieces, *pack_pieces(syncs or None)])


# What waits to be written: the kind of chunk that it belongs in, its tick, and its bytes.
_Entry: TypeAlias = tuple[ChunkKind, int, bytes | _LargeKeyframe]


class Recorder:
    """A queue of ready bytes between the tick, which adds to it, and whoever writes the file.

    A `TickRunner` calls it on the tick's thread, and another thread may call `drain` at any moment. The tick
    never waits: if too much is queued, entries are dropped until the next keyframe that finds room.
    """

    __slots__ = (
        "_backlog_bytes_max",
        "_drained_bytes",
        "_hidden",
        "_keyframe_due_tick",
        "_keyframe_tick",
        "_next_header",
        "_pack",
        "_public",
        "_queue",
        "_queued_bytes",
        "_simulation",
        "cold_keyframe_tick",
        "dropping",
        "header",
        "owners",
    )

    def __init__(
        self,
        header: Header,
        simulation: Simulation,
        backlog_bytes_max: int = BACKLOG_BYTES_MAX,
        next_header: Callable[[], Header | None] | None = None,
    ) -> None:
        """`next_header` is asked before each keyframe. If it gives a header, a new part begins there."""
        self.header = header
        self.dropping = False
        self.owners: Mapping[int, bytes] = {}  # The mark of each seat that has one, for keyframes.
        self._simulation = simulation
        self._backlog_bytes_max = backlog_bytes_max
        self._next_header = next_header
        self._pack = packer()
        self._queue: deque[_Entry] = deque()
        # The backlog is the difference of two totals, so that each is written by one thread alone.
        self._queued_bytes = 0
        self._drained_bytes = 0
        self._keyframe_tick: int | None = None
        self._keyframe_due_tick = simulation.tick
        self.cold_keyframe_tick = simulation.tick  # Of the last keyframe at which nothing was cached.
        # Clients are sent the public fields. A recording also holds the rest, in a section of their own.
        self._public: SectionEncoder | None = None
        self._hidden = SectionEncoder(
            hidden_layouts(simulation.schema, header.setup.settings), compress=False
        )
        self._begin_part(header)

    @property
    def tick(self) -> int:
        return self._simulation.tick

    @property
    def backlog_bytes(self) -> int:
        return self._queued_bytes - self._drained_bytes

    def _begin_part(self, header: Header) -> None:
        self._simulation.cache.drop(self._simulation.tick)  # A part must replay without the one before it.
        schema = self._simulation.schema
        if header.schema == schema.describe():  # A clip keeps the recorded names, whatever rules cut it.
            header = replace(header, renames=renames_of(schema))
        self.header = header
        for _ in range(HEADER_COPIES):
            self._add(ChunkKind.HEADER, self._simulation.tick, header.encode())

    def _add(self, kind: ChunkKind, tick: int, data: bytes | _LargeKeyframe) -> None:
        if not self.dropping or kind is ChunkKind.END:
            self._queued_bytes += len(data)
            self._queue.append((kind, tick, data))

    @twinned(RECORD=RECORD, TICKS=_TICKS)
    def before_tick(self, record: TickRecord) -> None:
        if self._queued_bytes - self._drained_bytes > self._backlog_bytes_max:
            self.dropping = True
        entry = [RECORD, *record]
        while entry[-1] == ():  # Empty fields at the end are left out.
            entry.pop()
        self._add(_TICKS, record.tick, self._pack(entry))

    @twinned(DIGEST=DIGEST)
    def after_tick(self) -> None:
        self._add(_TICKS, self._simulation.state.tick, self._pack((DIGEST, self._simulation.digest())))

    def note(self, tick: int, what: str, value: int) -> None:
        """Store something that the simulation never sees, but that somebody debugging would want to."""
        self._add(_TICKS, self._simulation.tick, self._pack((NOTE, tick, what, value)))

    def frames(self, player: int, tick: int, upload: bytes) -> None:
        """Store what a player's client sent of the frames that led up to its bookmark on that tick."""
        self._add(ChunkKind.FRAMES, self._simulation.tick, pack((player, tick, upload)))

    def owner(self, player: int, mark: bytes) -> None:
        """Store whose a seat is, for a server that goes on from here before the next keyframe."""
        self._add(_TICKS, self._simulation.tick, self._pack((OWNER, player, mark)))

    @twinned(SNAPSHOTS=_SNAPSHOTS)
    def snapshot(self, changes: Changes, public: SectionEncoder, public_delta: bytes) -> None:
        """Store a snapshot, and a keyframe after it when one is due."""
        tick = changes.tick
        if self.header.snapshots:
            sections = [public_delta, self._hidden.encode(tick, changes.updates)]
            self._add(_SNAPSHOTS, tick, self._pack((tick, sections, changes.events)))
        self._public = public
        self._keyframe_if_due(tick)

    def _keyframe_if_due(self, tick: int) -> None:
        is_due = tick >= self._keyframe_due_tick or tick == self._simulation.cache.dropped_tick
        if is_due and self.backlog_bytes <= self._backlog_bytes_max:
            self.dropping = False
            self._begin_part_if_due()
            self.keyframe()

    def _begin_part_if_due(self) -> None:
        if self._next_header is None or self._keyframe_tick is None:
            return
        header = self._next_header()
        if header is not None:
            self.end(CONTINUED)
            self._begin_part(header)

    def keyframe(self) -> None:
        """Store the whole world. Call it only just after a snapshot.

        A replay can start here unless something is cached. If so, the keyframe says where one can.
        """
        simulation = self._simulation
        tick = simulation.tick
        if tick == self._keyframe_tick:
            return
        self.dropping = False
        self._keyframe_tick = tick
        self._keyframe_due_tick = tick + self.header.setup.ticks(KEYFRAME_SECONDS)
        keyframe: dict[str, Any] = {"world": simulation.save(), "digest": simulation.digest()}
        if self.owners:
            keyframe["owners"] = list(self.owners.items())
        if simulation.cache.is_cold:
            self.cold_keyframe_tick = tick
        else:
            keyframe["replay_from"] = self.cold_keyframe_tick
        keyframe["sync"] = None  # It must be last, for `_LargeKeyframe`.
        encoders = []
        if self._public and self.header.snapshots:
            encoders = [self._public, self._hidden]
        cells = sum(len(column) for store in simulation.stores for column in store.column_bytes())
        if cells >= LARGE_CELLS:
            self._add(ChunkKind.KEYFRAME, tick, _LargeKeyframe(keyframe, encoders))
            return
        if encoders:
            keyframe["sync"] = [encoder.sync() for encoder in encoders]
        self._add(ChunkKind.KEYFRAME, tick, pack(keyframe))

    def end(self, reason: str, crash: GameCrash | None = None) -> None:
        self._add(ChunkKind.END, self._simulation.tick, ending(reason, crash))

    @twinned(Chunk=Chunk)
    def drain(self) -> list[Chunk]:
        """Take all that is queued, as chunks in the order of the file.

        Ticks that follow one another share a chunk, and so do snapshots. Anything else has its own.
        """
        take = self._queue.popleft
        entries = [take() for _ in range(len(self._queue))]
        self._drained_bytes += sum([len(data) for _, _, data in entries])
        chunks: list[Chunk] = []
        ticks: list[Any] = []
        snapshots: list[Any] = []
        for entry in entries:
            kind = entry[0]
            if kind is _TICKS:
                ticks.append(entry)
            elif kind is _SNAPSHOTS:
                snapshots.append(entry)
            else:
                chunks += _take_runs(ticks, snapshots)
                chunks.append(Chunk(kind, entry[1], entry[1], bytes(entry[2])))
        return chunks + _take_runs(ticks, snapshots)


def _take_runs(*runs: list[Any]) -> list[Chunk]:
    """Join each run of entries into one chunk, and leave the runs empty."""
    chunks = []
    for run in runs:
        if run:
            kinds, ticks, parts = zip(*run, strict=True)
            chunks.append(Chunk(kinds[0], ticks[0], ticks[-1], b"".join(parts)))
            run.clear()
    return chunks
