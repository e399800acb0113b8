"""Turns a running game into chunks. It touches no file.

The tick appends ready bytes to a queue, and another thread may call `drain` at any moment. A tick's record
is queued before the tick runs, so the record of one that raises or hangs still reaches the disk.
"""

from collections import deque
from collections.abc import Callable
from itertools import groupby

from truetick.errors import GameCrash
from truetick.packing import pack
from truetick.recording.format import CONTINUED, DIGEST, HEADER_COPIES, NOTE, RECORD, Chunk, Header, Kind
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation
from truetick.text import printable
from truetick.wire.collector import Collected
from truetick.wire.section import SectionEncoder, hidden_layouts

KEYFRAME_SECONDS = 3
BACKLOG_BYTES_MAX = 64 * 2**20  # Over: drop everything until a keyframe finds room, and leave a gap.


def ending(reason: str, crash: GameCrash | None) -> bytes:
    body = {"reason": reason}
    if crash is not None:  # Not the traceback, which holds paths. A replay gives that again.
        body |= {"hook": crash.where, "error": printable(f"{type(crash.error).__name__}: {crash.error}")}
    return pack(body)


class Recorder:
    def __init__(self, header: Header, simulation: Simulation, backlog_bytes_max: int = BACKLOG_BYTES_MAX):
        self.header = header
        self.dropping = False
        self.next_header: Callable[[], Header | None] = lambda: (
            None
        )  # Asked at each keyframe, to begin a part.
        self._public: SectionEncoder | None = None
        self._keyframe_tick = -1
        self._simulation = simulation
        self._backlog_bytes_max = backlog_bytes_max
        self._queue: deque[tuple[Kind, int, bytes]] = deque()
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

    def _add(self, kind: Kind, tick: int, data: bytes) -> None:
        if not self.dropping or kind is Kind.END:
            self._queued_bytes += len(data)
            self._queue.append((kind, tick, data))

    def before_tick(self, record: TickRecord) -> None:
        self.dropping |= self.backlog_bytes > self._backlog_bytes_max
        entry = [RECORD, *record]
        while entry[-1] == ():
            entry.pop()
        self._add(Kind.TICKS, record.tick, pack(entry))

    def after_tick(self) -> None:
        self._add(Kind.TICKS, self._simulation.tick, pack((DIGEST, self._simulation.digest())))

    def note(self, tick: int, what: str, value: int) -> None:
        """Something that the simulation never sees, but that somebody debugging would want to."""
        self._add(Kind.TICKS, self._simulation.tick, pack((NOTE, tick, what, value)))

    def snapshot(self, collected: Collected, public: SectionEncoder, public_delta: bytes) -> None:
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
            keyframe = {
                "world": self._simulation.save(),
                "digest": self._simulation.digest(),
                "sync": [public.sync(), self._hidden.sync()] if public and self.header.snapshots else None,
            }
            self._add(Kind.KEYFRAME, tick, pack(keyframe))

    def end(self, reason: str, crash: GameCrash | None = None) -> None:
        self._add(Kind.END, self._simulation.tick, ending(reason, crash))

    def drain(self) -> list[Chunk]:
        """All that is queued, as chunks in file order."""
        entries = [self._queue.popleft() for _ in range(len(self._queue))]
        self._drained_bytes += sum(len(data) for _, _, data in entries)
        chunks = []
        for streamed, group in groupby(entries, lambda entry: entry[0] in (Kind.TICKS, Kind.SNAPSHOTS)):
            run = list(group)
            if not streamed:
                chunks += [Chunk(kind, tick, tick, data) for kind, tick, data in run]
                continue
            for kind in (Kind.TICKS, Kind.SNAPSHOTS):
                if own := [entry for entry in run if entry[0] is kind]:
                    chunks.append(Chunk(kind, own[0][1], own[-1][1], b"".join(entry[2] for entry in own)))
        return chunks
