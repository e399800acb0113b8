"""A section: the deltas of all the tables, encoded once for everybody who gets them.

The public section has what every client may see. A recording also stores a hidden section, with the rest.

A section is one byte that says whether it is compressed, and then a msgpack array of [table, parts]. A table
that is left out is unchanged and has no slope. One that is listed with no parts has moved just as predicted.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from zstandard import ZstdCompressor

from truetick import shapes
from truetick.codec import delta
from truetick.codec.delta import Baseline, Parts
from truetick.codec.layout import Layout
from truetick.codec.marks import check_starts, decode_marks, encode_marks
from truetick.codec.planes import pack_planes
from truetick.codec.players import players_layout
from truetick.compiled import twinned
from truetick.errors import Malformed
from truetick.packing import compressor, decompress, pack, packer, unpack
from truetick.rules.schema import Schema
from truetick.world.blend import MARK_TICK, MARKS_MAX, Update
from truetick.world.entity import Entity
from truetick.world.fields import Angle, Bool, Float, Int, Rows
from truetick.world.store import ENTITIES_MAX

SECTION_BYTES_MAX = 2**28
DECODED_BYTES_MAX = 2**29  # The rows and marks of all a section's tables together.
# Where a game hides entities, this stands in place of a table's index. Its entry is two lists: the ids that
# spawned in sight, and those that despawned in sight. Any others that come or go have only crossed its edge.
BORN_AND_DIED = -1

_COMPRESS_FROM_BYTES = 128
_RESTING_ROWS_MAX = 64  # A longer table is encoded even if it seems not to change.
_RAW = b"\0"
_ZSTD = b"\1"
_NO_TABLES = _RAW + pack([])

# One layout serves all of a game's rooms, so that it stays in the processor's cache. Only a kind of plain
# numbers has one here. Other fields may depend on a room's settings, or would keep reloaded rules alive.
_shared_layouts: WeakKeyDictionary[type[Entity], Layout] = WeakKeyDictionary()


def public_layouts(schema: Schema, settings: Mapping[str, Any]) -> list[Layout | None]:
    """Return the layout of what everybody may see of each kind, and last that of the players."""
    return [*(_public_layout(kind, settings) for kind in schema.entities), players_layout()]


def _public_layout(kind: type[Entity], settings: Mapping[str, Any]) -> Layout:
    if kind in _shared_layouts:
        return _shared_layouts[kind]
    public = {name: field for name, field in kind._columns.items() if field.visible == "all"}
    del public["id"]  # Ids are sent as runs, apart from the fields.
    layout = Layout(public, settings, exact=kind._predicted == "all")
    if all(type(field) in (Angle, Bool, Float, Int) for field in public.values()):
        _shared_layouts[kind] = layout
    return layout


def hidden_layouts(schema: Schema, settings: Mapping[str, Any]) -> list[Layout | None]:
    """Return the layout of the rest of each kind, or None for a table that has no hidden fields."""
    layouts: list[Layout | None] = []
    for kind in schema.entities:
        hidden = {name: field for name, field in kind._fields.items() if field.visible != "all"}
        if hidden:
            layouts.append(Layout({"owner": kind._columns["owner"], **hidden}, settings))
        else:
            layouts.append(None)
    return [*layouts, None]


class EncodedTable(NamedTuple):
    """What the last `encode` made of one table."""

    old: Baseline
    new: Baseline
    update: Update | None
    parts: Parts | None  # None if the table was left out.


def _bytes_of(layout: Layout, rows: Rows) -> list[bytes]:
    """The bytes of a Choice's column are addresses. That will do, as an enum keeps its members alive."""
    return [rows[name].tobytes() for name in ("id", *layout.numeric)]


def _add_marks(layout: Layout, parts: Parts, update: Update, old: Baseline, new: Baseline, tick: int) -> None:
    _, starts, ends = update
    if starts:
        parts["starts"] = encode_marks(layout, layout.capture(starts), starts[MARK_TICK], new.rows, tick)
    if ends:
        parts["ends"] = encode_marks(layout, layout.capture(ends), ends[MARK_TICK], old.rows, tick)


def _compressed(raw: bytes, zstd: ZstdCompressor | None) -> bytes:
    """Make a section of the packed tables, and compress them if that makes them smaller."""
    if zstd and len(raw) >= _COMPRESS_FROM_BYTES:
        compressed = zstd.compress(raw)
        if len(compressed) < len(raw):
            return _ZSTD + compressed
    return _RAW + raw


class SectionEncoder:
    """Encodes one stream of sections, for a room's broadcast or for a recorder.

    It holds the baselines that a decoder has once it has read every section so far, so every section must
    reach the decoder, in order. One that has missed any starts again from a sync.
    """

    __slots__ = (
        "_baselines",
        "_compressor",
        "_keeps_last_encoded",
        "_pack",
        "_resting",
        "_sync",
        "last_encoded",
        "layouts",
    )

    def __init__(
        self, layouts: Sequence[Layout | None], *, compress: bool = True, for_interest_sets: bool = False
    ) -> None:
        """With `for_interest_sets`, it keeps `last_encoded`, from which `interest.py` encodes each set."""
        self.layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self.last_encoded: dict[int, EncodedTable] = {}
        self._keeps_last_encoded = for_interest_sets
        self._baselines = {index: delta.empty_baseline(layout) for index, layout in self.layouts.items()}
        self._resting: dict[int, list[bytes]] = {}  # The columns of short tables that were left out.
        self._pack = packer()
        self._compressor = compressor() if compress else None
        self._sync: bytes | None = None  # Kept for all who need one before the next `encode`.

    @twinned(
        add_marks=_add_marks,
        compressed=_compressed,
        NO_TABLES=_NO_TABLES,
        COMPRESS_FROM_BYTES=_COMPRESS_FROM_BYTES,
    )
    def encode(self, tick: int, updates: Sequence[Update | None]) -> bytes:
        """Return the delta from the last call. An update of None says that the table has not changed."""
        tables = []
        self.last_encoded = {}
        self._sync = None
        for index in self.layouts:
            update = updates[index]
            old = self._baselines[index]
            parts = None
            if update is not None and not self._is_at_rest(index, update):
                parts = self._encode_table(index, update, tick)
            if parts is not None:
                tables.append((index, parts))
            if self._keeps_last_encoded:
                self.last_encoded[index] = EncodedTable(old, self._baselines[index], update, parts)
        return self.seal(tables)

    def _encode_table(self, index: int, update: Update, tick: int) -> Parts | None:
        """Move one table's baseline on, and return its parts, or None if it is to be left out."""
        layout = self.layouts[index]
        old = self._baselines[index]
        rows, starts, ends = update
        parts, new = delta.encode_delta(layout, old, layout.capture(rows, old.rows.ids))
        self._baselines[index] = new
        if starts or ends:
            _add_marks(layout, parts, update, old, new, tick)
        if parts or np.count_nonzero(old.slope):
            return parts
        if len(rows["id"]) <= _RESTING_ROWS_MAX and not layout.extra:
            self._resting[index] = _bytes_of(layout, rows)
        return None

    def _is_at_rest(self, index: int, update: Update) -> bool:
        """Whether a table that was left out last time is just as it was, and so needs no encoding."""
        if index not in self._resting:
            return False
        rows, starts, ends = update
        if not (starts or ends) and _bytes_of(self.layouts[index], rows) == self._resting[index]:
            return True
        del self._resting[index]
        return False

    def sync(self) -> bytes:
        """Return the section that brings a new decoder to where the last `encode` left the others."""
        if self._sync is None:
            self._sync = _sync(self.layouts, self.baselines(), self._compressor)
        return self._sync

    def sync_later(self) -> Callable[[], bytes]:
        """Return a function that gives what `sync` would give now, at any time and in any thread."""
        baselines = self.baselines()

        def sync() -> bytes:
            # A compressor must not be shared between threads.
            own_compressor = compressor() if self._compressor else None
            return _sync(self.layouts, baselines, own_compressor)

        return sync

    def baselines(self) -> dict[int, Baseline]:
        """Return what a decoder holds once it has read the last `encode`. Later ones do not change it."""
        return self._baselines.copy()

    def leap(
        self, old: Mapping[int, Baseline], new: Mapping[int, Baseline], more: Sequence[tuple[int, Any]] = ()
    ) -> bytes:
        """Return the section that takes a decoder from some baselines to later ones, over all in between.

        `more` has any entries to put after those of the tables.
        """
        tables: list[tuple[int, Any]] = []
        for index, layout in self.layouts.items():
            has_slope = old[index].slope.any()
            if old[index] is new[index] and not has_slope:
                continue
            parts, reached = delta.encode_delta(layout, old[index], new[index].rows)
            # The decoder must end up with the same slopes as everybody else, to share their next delta.
            if not np.array_equal(reached.slope, new[index].slope):
                parts["slope"] = pack_planes(new[index].slope)
            if parts or has_slope:
                tables.append((index, parts))
        return self.seal([*tables, *more])

    @twinned()
    def seal(self, tables: Sequence[tuple[int, Any]]) -> bytes:
        """Make a section from tables that were encoded elsewhere. Each is an index and its parts."""
        if not tables:  # As the hidden section of many a game always is.
            return _NO_TABLES
        return _compressed(self._pack(tables), self._compressor)


def _sync(
    layouts: Mapping[int, Layout], baselines: Mapping[int, Baseline], zstd: ZstdCompressor | None
) -> bytes:
    tables = [(index, delta.encode_sync(layout, baselines[index])) for index, layout in layouts.items()]
    return _compressed(pack(tables), zstd)


def _unseal(section: object) -> dict[int, Any]:
    """Undo `SectionEncoder.seal`. Return the parts of each table by its index, still unchecked."""
    data = shapes.binary(section, "a section")
    compression = data[:1]
    if compression == _RAW:
        raw = data[1:]
    elif compression == _ZSTD:
        raw = decompress(data[1:], SECTION_BYTES_MAX)
    else:
        raise Malformed("unknown compression")
    tables = {}
    for entry in shapes.array(unpack(raw), "a section"):
        if type(entry) is not tuple or len(entry) != 2 or type(entry[0]) is not int:
            raise Malformed("each entry of a section must be a table's index and its parts")
        index, parts = entry
        tables[index] = parts
    return tables


class SectionDecoder:
    """Decodes one stream of sections, for a `SnapshotDecoder`. The first must be a sync.

    It keeps the same baselines as the encoder, and a section that it refuses leaves them as they were. In
    what it returns, ids ascend, values suit their fields, and marks lie between the two snapshots.
    """

    def __init__(self, layouts: Sequence[Layout | None]) -> None:
        # The last section's entry for BORN_AND_DIED.
        self.born: tuple[int, ...] = ()
        self.died: tuple[int, ...] = ()
        self._layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self._tick: int | None = None  # That of the last section.
        self._baselines: dict[int, Baseline] = {}
        self._rows: dict[int, Rows] = {}  # Each baseline's rows, expanded.
        self.rows_bytes = 0  # The memory that they take.

    def sync_later(self) -> Callable[[], bytes]:
        """Return a function that gives the sync which brings a new decoder to where this one is now."""
        return partial(_sync, self._layouts, self._baselines, None)

    def decode(self, tick: int, data: bytes, *, sync: bool) -> dict[int, Update]:
        """Return an update for each layout. Rows that have not changed are the same object as last time."""
        if sync:
            old_tick = tick  # This leaves no tick for a mark to be on, and a sync has none.
            baselines = {index: delta.empty_baseline(layout) for index, layout in self._layouts.items()}
            rows_bytes = 0
        elif self._tick is None:
            raise Malformed("a delta came before any sync")
        elif tick <= self._tick:
            raise Malformed("snapshots are out of order")
        else:
            old_tick = self._tick
            baselines = self._baselines.copy()
            rows_bytes = self.rows_bytes

        tables = _unseal(data)
        rows = self._rows.copy()
        updates = {}
        marks_bytes = 0
        for index, layout in self._layouts.items():
            if index not in tables:
                if sync:
                    raise Malformed(f"a sync lacks table {index}")
                updates[index] = Update(rows[index])
                continue
            parts = shapes.mapping(tables[index], "a table's parts")
            old = baselines[index]
            old_count = len(old.rows.ids)
            # A few compressed bytes can claim millions of rows, so all the tables share one budget.
            spare_rows = (DECODED_BYTES_MAX - rows_bytes - marks_bytes) // layout.row_bytes
            new = delta.decode_delta(layout, old, parts, min(ENTITIES_MAX, old_count + spare_rows))
            growth = len(new.rows.ids) - old_count
            rows_bytes += growth * layout.row_bytes
            baselines[index] = new
            rows[index] = layout.expand(new.rows)
            layout.check_bounds(rows[index])
            if "starts" in parts or "ends" in parts:
                starts, ends = _starts_and_ends(layout, parts, old, new, old_tick, tick, spare_rows - growth)
                marks_bytes += (_row_count(starts) + _row_count(ends)) * layout.row_bytes
                updates[index] = Update(rows[index], starts, ends)
            else:
                updates[index] = Update(rows[index])

        if BORN_AND_DIED in tables:
            self.born, self.died = _born_and_died(tables[BORN_AND_DIED])
        else:
            self.born = ()
            self.died = ()
        self._tick = tick
        self._baselines = baselines
        self._rows = rows
        self.rows_bytes = rows_bytes
        return updates


def _starts_and_ends(
    layout: Layout, parts: Parts, old: Baseline, new: Baseline, old_tick: int, tick: int, spare_rows: int
) -> tuple[Rows | None, Rows | None]:
    """Decode one table's marks, of which there may be `spare_rows` in all."""
    starts = None
    ends = None
    if "starts" in parts:
        starts = decode_marks(layout, parts["starts"], new.rows, old_tick, tick, min(MARKS_MAX, spare_rows))
        spare_rows -= _row_count(starts)
    if "ends" in parts:
        ends = decode_marks(layout, parts["ends"], old.rows, old_tick, tick, min(MARKS_MAX, spare_rows))
    if starts is not None:
        check_starts(old.rows.ids, old_tick, starts, ends)
    return starts, ends


def _row_count(marks: Rows | None) -> int:
    return 0 if marks is None else len(marks["id"])


def _born_and_died(entry: object) -> tuple[tuple[int, ...], tuple[int, ...]]:
    born, died = shapes.array(entry, "the ids that spawned and despawned", 2)
    for ids in (born, died):
        for entity in shapes.array(ids, "a list of ids"):
            if type(entity) is not int or not 0 < entity <= shapes.COUNT_MAX:
                raise Malformed("a list of ids holds something that is not an id")
    return born, died
