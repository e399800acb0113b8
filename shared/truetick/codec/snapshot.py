"""A decoded snapshot and its events, from a server or from a recording."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from truetick import shapes
from truetick.codec.columns import same_integers
from truetick.codec.players import players_from_rows
from truetick.codec.section import SectionDecoder, hidden_layouts, public_layouts
from truetick.errors import Malformed
from truetick.rules.schema import Schema
from truetick.text import brief
from truetick.world.blend import MARK_TICK, Update
from truetick.world.fields import Rows
from truetick.world.message import Event
from truetick.world.state import Player


class Snapshot(NamedTuple):
    """The world on one tick, as far as the receiver may see it, with floats rounded to their precision."""

    tick: int
    tables: list[Update]  # One for each kind.
    players: Mapping[int, Player]
    # Where a game hides entities: those that spawned, and despawned, in sight since the last snapshot.
    born: tuple[int, ...] = ()
    died: tuple[int, ...] = ()


class SentEvent(NamedTuple):
    """An event as it is sent and recorded."""

    tick: int
    order: int  # Among the events of that tick.
    type: int  # An index into the schema's events.
    values: tuple[Any, ...]
    in_control: bool  # Whether `control` emitted it, in which case a client may have predicted it.


class TimedEvent(NamedTuple):
    """A decoded event, which is shown when the drawing reaches its tick."""

    tick: int
    event: Event
    in_control: bool


def check_settings(schema: Schema, settings: object, visibilities: Collection[str]) -> None:
    """Raise Malformed unless the settings give a shape to every Array that has one of those visibilities."""
    if not isinstance(settings, Mapping):
        raise Malformed(f"settings must be a map, not {brief(settings)}")
    for kind in schema.entities:
        for field in kind._fields.values():
            if field.visible in visibilities:
                field.checked_shape(settings)


class SnapshotDecoder:
    """Turns one stream of sections into snapshots, for a client's session or for a replay.

    Each delta builds on the one before, so it must be given them all, in order, from a sync onwards. Every
    method raises Malformed for bad data, and what it returns is safe to blend, predict from and draw.
    """

    def __init__(self, schema: Schema, settings: Mapping[str, Any], *, hidden: bool = False) -> None:
        """With `hidden`, each snapshot has the hidden section after the public one, as in a recording."""
        check_settings(schema, settings, ["all"])
        self._schema = schema
        self.public = SectionDecoder(public_layouts(schema, settings))
        self._hidden: SectionDecoder | None = None
        if hidden:
            check_settings(schema, settings, ["owner", "server"])
            self._hidden = SectionDecoder(hidden_layouts(schema, settings))
        self._section_count = 2 if hidden else 1
        self._player_rows: Rows | None = None  # What `_players` was made from.
        self._players: dict[int, Player] = {}

    def decode(self, tick: int, sections: Sequence[bytes], *, sync: bool) -> Snapshot:
        shapes.integer(tick, "a snapshot's tick")
        if type(sections) not in (tuple, list) or len(sections) != self._section_count:
            raise Malformed(f"a snapshot's sections must be an array of {self._section_count}")
        updates = self.public.decode(tick, sections[0], sync=sync)
        if self._hidden is not None:
            for index, hidden in self._hidden.decode(tick, sections[1], sync=sync).items():
                updates[index] = _with_hidden_fields(updates[index], hidden)
        *tables, players = updates.values()
        # Keep the same mapping while nobody comes or goes, so that a change shows by identity.
        if players.rows is not self._player_rows:
            self._player_rows = players.rows
            self._players = players_from_rows(players.rows)
        return Snapshot(tick, tables, self._players, self.public.born, self.public.died)

    def decode_events(self, packed: Sequence[Any]) -> list[TimedEvent]:
        """Decode unpacked `SentEvent`s, and return them in the order in which they were emitted."""
        if type(packed) not in (tuple, list):
            raise Malformed(f"events must be an array, not {brief(packed)}")
        if not packed:
            return []
        types = self._schema.events
        for item in packed:
            tick, order, type_index, _, in_control = shapes.array(item, "an event", len(SentEvent._fields))
            shapes.integer(tick, "an event's tick")
            shapes.integer(order, "an event's order")
            shapes.integer(type_index, "an event's type", 0, len(types) - 1)
            shapes.boolean(in_control, "whether control emitted an event")
        events = []
        for tick, _, type_index, values, in_control in sorted(packed, key=_tick_and_order):
            events.append(TimedEvent(tick, types[type_index]._from_plain(values), in_control))
        return events


def _tick_and_order(sent: tuple[Any, ...]) -> tuple[Any, ...]:
    return sent[:2]


def _with_hidden_fields(public: Update, hidden: Update) -> Update:
    """Join the two sections' halves of one table."""
    if not same_integers(public.rows["id"], hidden.rows["id"]):
        raise Malformed("the public and hidden sections have different rows")
    starts = _joined_marks(public.starts, hidden.starts)
    ends = _joined_marks(public.ends, hidden.ends)
    return Update(public.rows | hidden.rows, starts, ends)


def _joined_marks(public: Rows | None, hidden: Rows | None) -> Rows | None:
    if public is None and hidden is None:
        return None
    if (
        public is None
        or hidden is None
        or not same_integers(public["id"], hidden["id"])
        or not same_integers(public[MARK_TICK], hidden[MARK_TICK])
    ):
        raise Malformed("the public and hidden sections have different marks")
    return public | hidden
