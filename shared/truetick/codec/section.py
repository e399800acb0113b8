"""A section: the deltas of all the tables, encoded once for everybody who gets them.

The public section has what every client may see. A recording also stores a hidden section, with the rest.

A section is one byte that says whether it is compressed, and then a msgpack array of [table, parts]. A table
that is left out is unchanged and has no slope. One that is listed with no parts has moved just as predicted.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from zstandard import ZstdCompressor

from truetick import shapes
from truetick.codec import delta, short
from truetick.codec.delta import Baseline, Parts
from truetick.codec.layout import Layout
from truetick.codec.marks import check_starts, decode_marks, encode_marks
from truetick.codec.planes import pack_planes
from truetick.codec.players import players_layout
from truetick.errors import Malformed
from truetick.packing import compressor, decompress, pack, unpack
from truetick.rules.schema import Schema
from truetick.world.blend import MARK_TICK, MARKS_MAX, Update
from truetick.world.fields import Rows
from truetick.world.store import ENTITIES_MAX

SECTION_BYTES_MAX = 2**28
DECODED_BYTES_MAX = 2**29  # The rows and marks of all a section's tables together.
# Where a game hides entities, this stands in place of a table's index. Its entry is two lists: the ids that
# spawned in sight, and those that despawned in sight. Any others that come or go have only crossed its edge.
BORN_AND_DIED = -1

_COMPRESS_FROM_BYTES = 128
_RAW = b"\0"
_ZSTD = b"\1"


def public_layouts(schema: Schema, settings: Mapping[str, Any]) -> list[Layout | None]:
    """Return the layout of what everybody may see of each kind, and last that of the players."""
    layouts: list[Layout | None] = []
    for kind in schema.entities:
        public = {name: field for name, field in kind._columns.items() if field.visible == "all"}
        del public["id"]  # Ids are sent as runs, apart from the fields.
        layouts.append(Layout(public, settings, exact=kind._predicted == "all"))
    return [*layouts, players_layout()]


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


class SectionEncoder:
    """Encodes one stream of sections, for a room's broadcast or for a recorder.

    It holds the baselines that a decoder has once it has read every section so far, so every section must
    reach the decoder, in order. One that has missed any starts again from a sync.
    """

    def __init__(
        self, layouts: Sequence[Layout | None], *, compress: bool = True, for_interest_sets: bool = False
    ) -> None:
        """With `for_interest_sets`, it keeps `last_encoded`, from which `interest.py` encodes each set."""
        self.layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self.last_encoded: dict[int, EncodedTable] = {}
        self._keeps_last_encoded = for_interest_sets
        self._baselines = {index: delta.empty_baseline(layout) for index, layout in self.layouts.items()}
        # While a table is in here, its entry in `_baselines` is out of date.
        self._short_tables: dict[int, short.ShortTable] = {}
        self._compressor = compressor() if compress else None
        self._sync: bytes | None = None  # Kept for all who need one before the next `encode`.

    def encode(self, tick: int, updates: Sequence[Update | None]) -> bytes:
        """Return the delta from the last call. An update of None says that the table has not changed."""
        tables = []
        self.last_encoded = {}
        self._sync = None
        for index in self.layouts:
            update = updates[index]
            short_table = self._short_tables.get(index)
            old = self._baselines[index]
            if update is None:
                parts = None
            elif short_table and not (update.starts or update.ends) and short_table.fits(update.rows):
                parts = short_table.encode(update.rows)
            else:
                parts = self._encode_table(index, tick, update)
            if parts is not None:
                tables.append((index, parts))
            if self._keeps_last_encoded:
                self.last_encoded[index] = EncodedTable(old, self._baselines[index], update, parts)
        return _seal(tables, self._compressor)

    def _encode_table(self, index: int, tick: int, update: Update) -> Parts | None:
        """Move one table's baseline on. Return its parts, or None if it can be left out."""
        layout = self.layouts[index]
        if index in self._short_tables:
            self._baselines[index] = self._short_tables.pop(index).baseline()
        old = self._baselines[index]
        rows, starts, ends = update
        captured = layout.capture(rows, old.rows.ids)
        parts, new = delta.encode_delta(layout, old, captured)
        self._baselines[index] = new
        if starts:
            parts["starts"] = encode_marks(layout, layout.capture(starts), starts[MARK_TICK], captured, tick)
        if ends:
            parts["ends"] = encode_marks(layout, layout.capture(ends), ends[MARK_TICK], old.rows, tick)

        # If only the numbers changed this time, the same is likely next time.
        if len(captured.ids) <= short.ROWS_MAX and parts.keys() <= {"miss"} and not self._keeps_last_encoded:
            self._short_tables[index] = short.ShortTable(layout, new, rows)
        if parts or np.count_nonzero(old.slope):
            return parts
        return None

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
        return self._baselines | {index: table.baseline() for index, table in self._short_tables.items()}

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

    def seal(self, tables: Sequence[tuple[int, Any]]) -> bytes:
        """Make a section from tables that were encoded elsewhere. Each is an index and its parts."""
        return _seal(tables, self._compressor)


def _sync(
    layouts: Mapping[int, Layout], baselines: Mapping[int, Baseline], zstd: ZstdCompressor | None
) -> bytes:
    tables = [(index, delta.encode_sync(layout, baselines[index])) for index, layout in layouts.items()]
    return _seal(tables, zstd)


def _seal(tables: Sequence[tuple[int, Any]], zstd: ZstdCompressor | None) -> bytes:
    """Pack the tables, and compress them if that makes them smaller."""
    raw = pack(tables)
    if zstd and len(raw) >= _COMPRESS_FROM_BYTES:
        compressed = zstd.compress(raw)
        if len(compressed) < len(raw):
            return _ZSTD + compressed
    return _RAW + raw


def _unseal(section: object) -> dict[int, Any]:
    """Undo `_seal`. Return the parts of each table by its index, still unchecked."""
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
        self._rows_bytes = 0  # The memory that they take.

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
            rows_bytes = self._rows_bytes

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
        self._rows_bytes = rows_bytes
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
