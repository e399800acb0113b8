"""A section: part of a snapshot that is encoded once, against its own baseline, for all who get it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from truetick.packing import compressor, decompress, pack, unpack
from truetick.simulation.schema import Schema
from truetick.wire import delta
from truetick.wire.messages import NAME_CHARACTERS_MAX
from truetick.wire.sheet import Layout
from truetick.world.blend import MARKS_MAX, Update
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
    def __init__(self, layouts: Sequence[Layout | None], *, compress: bool = True) -> None:
        self._layouts = {index: layout for index, layout in enumerate(layouts) if layout}
        self.changes: dict[int, Change] = {}
        self._baselines = {index: delta.empty_baseline(layout) for index, layout in self._layouts.items()}
        self._compressor = compressor() if compress else None
        self._sync: bytes | None = None

    def encode(self, tick: int, updates: Sequence[Update | None]) -> bytes:
        """The delta from the last call. An update of None says that those rows have not changed."""
        changes, self.changes = [], {}
        for index, layout in self._layouts.items():
            old = self._baselines[index]
            if (update := updates[index]) is None:
                self.changes[index] = Change(old, old, None, None)
                continue
            sheet = layout.capture(update.rows)
            parts, self._baselines[index] = delta.encode_delta(layout, old, sheet)
            if update.starts:
                parts["starts"] = delta.encode_marks(layout, update.starts, sheet, tick)
            if update.ends:
                parts["ends"] = delta.encode_marks(layout, update.ends, old.sheet, tick)
            # Left out means at rest. With no parts, it moves as predicted.
            moves = parts or np.count_nonzero(old.slope)
            changes += [(index, parts)] * bool(moves)
            self.changes[index] = Change(old, self._baselines[index], update, parts if moves else None)
        self._sync = None
        return self.seal(changes)

    def sync(self) -> bytes:
        """The codec's whole state after the last `encode`, for somebody who has none of it."""
        if self._sync is None:
            pairs = self._layouts.items()
            self._sync = self.seal(
                [(i, delta.encode_sync(layout, self._baselines[i])) for i, layout in pairs]
            )
        return self._sync

    def seal(self, changes: Sequence[tuple[int, Any]]) -> bytes:
        raw = pack(changes)
        if self._compressor and len(raw) >= _COMPRESS_FROM_BYTES:
            squeezed = self._compressor.compress(raw)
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
