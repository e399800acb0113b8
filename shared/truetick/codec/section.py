"""A section: part of a snapshot that is encoded once, against its own baseline, for all who get it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from zstandard import ZstdCompressor

from truetick.codec import delta, short
from truetick.codec.sheet import Layout
from truetick.names import NAME_CHARACTERS_MAX
from truetick.packing import compressor, decompress, pack, unpack
from truetick.rules.schema import Schema
from truetick.world.blend import MARKS_MAX, TICK, Update
from truetick.world.fields import Bool, Rows, Text
from truetick.world.state import Player
from truetick.world.store import ENTITIES_MAX

SECTION_BYTES_MAX = 2**28
DECODED_BYTES_MAX = 2**29  # The rows and marks of all a section's kinds together.
FATES = -1  # In place of a table: the ids that spawned and despawned in sight, where a game hides some.
_COMPRESS_FROM_BYTES = 128
_RAW, _ZSTD = b"\0", b"\1"


def public_layouts(schema: Schema, settings: Mapping[str, Any]) -> list[Layout | None]:
    """What everybody may see of each kind, and last the players."""
    kinds = [
        Layout(
            {name: f for name, f in kind._columns.items() if f.visible == "all" and name != "id"},
            settings,
            exact=kind._predicted == "all",
        )
        for kind in schema.entities
    ]
    return [*kinds, Layout({"connected": Bool(), "name": Text(NAME_CHARACTERS_MAX)}, {})]


def hidden_layouts(schema: Schema, settings: Mapping[str, Any]) -> list[Layout | None]:
    """The rest of each kind, which only a recording gets."""
    layouts: list[Layout | None] = []
    for kind in schema.entities:
        hidden = {name: field for name, field in kind._fields.items() if field.visible != "all"}
        layouts.append(Layout({"owner": kind._columns["owner"], **hidden}, settings) if hidden else None)
    return [*layouts, None]


def roster_rows(players: Mapping[int, Player]) -> Rows:
    return {
        "id": np.array(list(players), np.int64),
        "connected": np.array([player.connected for player in players.values()], bool),
        "name": np.array([player.name for player in players.values()], object),
    }


def roster_players(rows: Rows) -> dict[int, Player]:
    entries = map(Player, rows["name"].tolist(), rows["connected"].tolist())
    return dict(zip(rows["id"].tolist(), entries, strict=True))


class Change(NamedTuple):
    """What the last `encode` made of one table."""

    old: delta.Baseline
    new: delta.Baseline
    update: Update | None
    parts: dict[str, Any] | None  # None if it was left out.


class SectionEncoder:
    def __init__(
        self, layouts: Sequence[Layout | None], *, compress: bool = True, views: bool = False
    ) -> None:
        """With `views`, it keeps the `changes` that they are made from."""
        self.layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self.changes: dict[int, Change] = {}
        self._baselines = {index: delta.empty_baseline(layout) for index, layout in self.layouts.items()}
        self._short: dict[int, short.ShortTable] = {}  # These are ahead of their baselines.
        self._compressor, self._views = compressor() if compress else None, views
        self._sync: bytes | None = None

    def encode(self, tick: int, updates: Sequence[Update | None]) -> bytes:
        """The delta from the last call. An update of None says that those rows have not changed."""
        tables, self.changes, self._sync = [], {}, None
        for index in self.layouts:
            update, table, old = updates[index], self._short.get(index), self._baselines[index]
            if update is None:
                parts = None
            elif table and not (update.starts or update.ends) and table.fits(update.rows):
                parts = table.encode(update.rows)
            else:
                parts = self._encode_table(index, tick, update)
            if parts is not None:  # Left out means at rest. With no parts, it moves as predicted.
                tables.append((index, parts))
            if self._views:
                self.changes[index] = Change(old, self._baselines[index], update, parts)
        return self.seal(tables)

    def _encode_table(self, index: int, tick: int, update: Update) -> dict[str, Any] | None:
        layout = self.layouts[index]
        old = self._short.pop(index).baseline() if index in self._short else self._baselines[index]
        sheet = layout.capture(update.rows, old.sheet.ids)
        parts, self._baselines[index] = delta.encode_delta(layout, old, sheet)
        for name, marks, near in (("starts", update.starts, sheet), ("ends", update.ends, old.sheet)):
            if marks:
                parts[name] = delta.encode_marks(layout, layout.capture(marks), marks[TICK], near, tick)
        if len(sheet.ids) <= short.ROWS_MAX and parts.keys() <= {"miss"} and not self._views:
            self._short[index] = short.ShortTable(layout, self._baselines[index], update.rows)
        return parts if parts or np.count_nonzero(old.slope) else None

    def sync(self) -> bytes:
        """The codec's whole state after the last `encode`, for somebody who has none of it."""
        if self._sync is None:
            self._sync = _sync(self.layouts, self._state(), self._compressor)
        return self._sync

    def sync_later(self) -> Callable[[], bytes]:
        """Gives what `sync` would now, at any time and in any thread."""
        state = self._state()
        return lambda: _sync(self.layouts, state, self._compressor and compressor())

    def _state(self) -> dict[int, delta.Baseline]:
        return self._baselines | {index: table.baseline() for index, table in self._short.items()}

    def seal(self, tables: Sequence[tuple[int, Any]]) -> bytes:
        return _seal(tables, self._compressor)


def _sync(
    layouts: Mapping[int, Layout], state: Mapping[int, delta.Baseline], squeezer: ZstdCompressor | None
) -> bytes:
    return _seal([(i, delta.encode_sync(layout, state[i])) for i, layout in layouts.items()], squeezer)


def _seal(tables: Sequence[tuple[int, Any]], squeezer: ZstdCompressor | None) -> bytes:
    raw = pack(tables)
    if squeezer and len(raw) >= _COMPRESS_FROM_BYTES:
        squeezed = squeezer.compress(raw)
        if len(squeezed) < len(raw):
            return _ZSTD + squeezed
    return _RAW + raw


class SectionDecoder:
    def __init__(self, layouts: Sequence[Layout | None]) -> None:
        self._layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self._baselines: dict[int, delta.Baseline] = {}
        self._rows: dict[int, Rows] = {}
        self.fates: Any = None  # The last section's.

    def decode(self, tick: int, data: bytes, *, sync: bool) -> dict[int, Update]:
        """An update for each layout. Rows that have not changed are the same object as last time."""
        if not sync and len(self._baselines) != len(self._layouts):
            raise ValueError("a delta came before any sync")
        if data[:1] not in (_RAW, _ZSTD):
            raise ValueError("unknown compression")
        raw = decompress(data[1:], SECTION_BYTES_MAX) if data[:1] == _ZSTD else data[1:]
        changes = dict(unpack(raw))
        self.fates = changes.get(FATES)
        updates, room = {}, DECODED_BYTES_MAX
        if sync:
            self._baselines, self._rows = {}, {}
        for index, baseline in self._baselines.items():
            room -= len(baseline.sheet.ids) * self._layouts[index].row_bytes
        for index, layout in self._layouts.items():
            if not sync and index not in changes:
                updates[index] = Update(self._rows[index])
                continue
            parts = changes[index]
            old = delta.empty_baseline(layout) if sync else self._baselines[index]
            rows_max = min(ENTITIES_MAX, len(old.sheet.ids) + room // layout.row_bytes)
            new = self._baselines[index] = delta.decode_delta(layout, old, parts, rows_max)
            room -= (len(new.sheet.ids) - len(old.sheet.ids)) * layout.row_bytes
            self._rows[index] = layout.expand(new.sheet)
            marks = {}
            for key, near in (("starts", new), ("ends", old)):
                if key in parts:
                    rows_max = min(MARKS_MAX, room // layout.row_bytes)
                    marks[key] = delta.decode_marks(layout, parts[key], near.sheet, tick, rows_max)
                    room -= len(marks[key]["id"]) * layout.row_bytes
            updates[index] = Update(self._rows[index], **marks)
        return updates
