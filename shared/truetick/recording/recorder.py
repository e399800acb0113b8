"""Turns a running game into chunks. It touches no file.

The tick appends ready bytes to a queue, and another thread may call `drain` at any moment. A tick's record
is queued before the tick runs, so the record of one that raises or hangs still reaches the disk.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from truetick.codec.collector import Changes
from truetick.codec.section import SectionEncoder, hidden_layouts
from truetick.errors import GameCrash
from truetick.packing import pack, pack_pieces, packer
from truetick.recording.format import CONTINUED, DIGEST, HEADER_COPIES, NOTE, RECORD, Chunk, Header, Kind
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import printable

KEYFRAME_SECONDS = 3
LARGE_CELLS = 100_000
BACKLOG_BYTES_MAX = 64 * 2**20  # Over: drop everything until a keyframe finds room, and leave a gap.
_TICKS = Kind.TICKS  # An enum's member is slow to look up.


def ending(reason: str, crash: GameCrash | None) -> bytes:
    body = {"reason": reason}
    if crash is not None:  # Not the traceback, which holds paths. A replay gives that again.
        body |= {"hook": crash.where, "error": printable(f"{type(crash.error).__name__}: {crash.error}")}
    return pack(body)


class _LargeKeyframe:
    """The tick only copies the world. The rest would take several ticks' time, and is left to `drain`."""

    def __init__(self, saved: dict[str, Any], streams: Sequence[SectionEncoder]) -> None:
        self._pieces = pack_pieces(saved)[:-1]  # Up to the syncs.
        self._syncs = [stream.sync_later() for stream in streams]

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def __bytes__(self) -> bytes:
        return b"".join([*self._pieces, *pack_pieces([sync() for sync in self._syncs] or None)])


class Recorder:
    def __init__(self, header: Header, simulation: Simulation, backlog_bytes_max: int = BACKLOG_BYTES_MAX):
        self.header = header
        self.dropping = False
        self.next_header: Callable[[], Header | None] = lambda: (
            None
        )  # Asked at each keyframe, to begin a part.
        self._public: SectionEncoder | None = None
        self._keyframe_tick, self._pack = -1, packer()
        self._simulation = simulation
        self._backlog_bytes_max = backlog_bytes_max
        self._queue: deque[tuple[Kind, int, bytes | _LargeKeyframe]] = deque()
        self._queued_bytes = self._drained_bytes = 0  # Totals, so that each has one thread writing it.
        self._keyframe_due = simulation.tick
        self._hidden = SectionEncoder(
            hidden_layouts(simulation.schema, header.setup.settings), compress=False
        )
        self._begin(header)

    def _begin(self, header: Header) -> None:
        self.header = header
        for _ in range(HEADER_COPIES):
            self._add(Kind.HEADER, self._simulation.tick, header.encode())

    @property
    def tick(self) -> int:
        return self._simulation.tick

    @property
    def backlog_bytes(self) -> int:
        return self._queued_bytes - self._drained_bytes

    def _add(self, kind: Kind, tick: int, data: bytes | _LargeKeyframe) -> None:
        if not self.dropping or kind is Kind.END:
            self._queued_bytes += len(data)
            self._queue.append((kind, tick, data))

    def before_tick(self, record: TickRecord) -> None:
        if self._queued_bytes - self._drained_bytes > self._backlog_bytes_max:
            self.dropping = True
        entry = [RECORD, *record]
        while entry[-1] == ():
            entry.pop()
        self._add(_TICKS, record.tick, self._pack(entry))

    def after_tick(self) -> None:
        self._add(_TICKS, self._simulation.state.tick, self._pack((DIGEST, self._simulation.digest())))

    def note(self, tick: int, what: str, value: int) -> None:
        """Something that the simulation never sees, but that somebody debugging would want to."""
        self._add(_TICKS, self._simulation.tick, pack((NOTE, tick, what, value)))

    def snapshot(self, collected: Changes, public: SectionEncoder, public_delta: bytes) -> None:
        """Store a snapshot, and a keyframe after it when one is due."""
        tick, stream = collected.tick, self.header.snapshots
        if stream:
            sections = [public_delta, self._hidden.encode(tick, collected.updates)]
            self._add(Kind.SNAPSHOTS, tick, pack((tick, sections, collected.events)))
        self._public = public
        if tick >= self._keyframe_due and self.backlog_bytes <= self._backlog_bytes_max:
            self.dropping = False
            if self._keyframe_tick >= 0 and (header := self.next_header()) is not None:
                self.end(CONTINUED)
                self._begin(header)
            self.keyframe()

    def keyframe(self) -> None:
        """Only just after a snapshot."""
        tick, public = self._simulation.tick, self._public
        if tick != self._keyframe_tick:
            self.dropping, self._keyframe_tick = False, tick
            self._keyframe_due = tick + self.header.setup.ticks(KEYFRAME_SECONDS)
            saved = {"world": self._simulation.save(), "digest": self._simulation.digest(), "sync": None}
            streams = (public, self._hidden) if public and self.header.snapshots else ()
            if sum(len(part) for store in self._simulation.stores for part in store.parts()) < LARGE_CELLS:
                self._add(
                    Kind.KEYFRAME, tick, pack(saved | {"sync": [one.sync() for one in streams] or None})
                )
            else:
                self._add(Kind.KEYFRAME, tick, _LargeKeyframe(saved, streams))

    def end(self, reason: str, crash: GameCrash | None = None) -> None:
        self._add(Kind.END, self._simulation.tick, ending(reason, crash))

    def drain(self) -> list[Chunk]:
        """All that is queued, as chunks in file order."""
        chunks: list[Chunk] = []
        runs: dict[Kind, list[Any]] = {Kind.TICKS: [], Kind.SNAPSHOTS: []}
        for _ in range(len(self._queue)):
            kind, tick, data = entry = self._queue.popleft()
            self._drained_bytes += len(data)
            if kind in runs:
                runs[kind].append(entry)
            else:
                chunks += [*_gather(runs), Chunk(kind, tick, tick, bytes(data))]
        return chunks + _gather(runs)


def _gather(runs: dict[Kind, list[Any]]) -> list[Chunk]:
    """Each run of entries as one chunk. They are left empty."""
    chunks = []
    for kind, run in runs.items():
        if run:
            _, ticks, parts = zip(*run, strict=True)
            chunks.append(Chunk(kind, ticks[0], ticks[-1], b"".join(parts)))
            run.clear()
    return chunks
