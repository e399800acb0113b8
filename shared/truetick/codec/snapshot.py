"""A decoded snapshot, from a server or from a recording."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from truetick.codec.section import SectionDecoder, hidden_layouts, public_layouts, roster_players
from truetick.rules.schema import Schema
from truetick.world.blend import Update
from truetick.world.message import Event
from truetick.world.state import Player


class Snapshot(NamedTuple):
    tick: int
    tables: list[Update]  # One for each kind.
    players: Mapping[int, Player]
    born: tuple[int, ...] = ()  # Where a game hides entities: those that spawned in sight since the last one.
    died: tuple[int, ...] = ()


class SentEvent(NamedTuple):
    tick: int
    order: int  # Within the tick.
    type: int
    values: tuple[Any, ...]
    in_control: bool


class TimedEvent(NamedTuple):
    tick: int
    event: Event
    in_control: bool


class SnapshotDecoder:
    """Decodes the public section, and for a recording the hidden one after it."""

    def __init__(self, schema: Schema, settings: Mapping[str, Any], *, hidden: bool = False) -> None:
        self._schema = schema
        self._sections = [SectionDecoder(public_layouts(schema, settings))]
        if hidden:
            self._sections.append(SectionDecoder(hidden_layouts(schema, settings)))
        self._roster: object = None
        self._players: dict[int, Player] = {}

    def decode(self, tick: int, sections: Sequence[bytes], *, sync: bool) -> Snapshot:
        merged: dict[int, Update] = {}
        for decoder, data in zip(self._sections, sections, strict=True):
            for index, update in decoder.decode(tick, data, sync=sync).items():
                if index in merged:
                    rows, starts, ends = merged[index]
                    update = Update(
                        rows | update.rows,
                        starts and starts | (update.starts or {}),
                        ends and ends | (update.ends or {}),
                    )
                merged[index] = update
        *tables, roster = merged.values()
        if roster.rows is not self._roster:
            self._roster, self._players = roster.rows, roster_players(roster.rows)
        born, died = (tuple(map(int, ids)) for ids in self._sections[0].fates or ((), ()))
        return Snapshot(tick, tables, self._players, born, died)

    def decode_events(self, packed: Sequence[Any]) -> list[TimedEvent]:
        events = sorted((SentEvent(*item) for item in packed), key=lambda sent: sent[:2])
        return [
            TimedEvent(
                int(sent.tick), self._schema.events[sent.type]._from_plain(sent.values), sent.in_control
            )
            for sent in events
        ]
