"""A saved world: the plain data that a keyframe holds, and the checks that turn it back into columns.

`Simulation.save` writes it. It may come back from a file that anybody could have edited, so `load_world`
checks all that the engine relies on, and raises only `Malformed`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from truetick import shapes
from truetick.errors import GameError, Malformed
from truetick.packing import pack, unpack
from truetick.rules.inputs import Codes
from truetick.rules.schema import Schema
from truetick.simulation.record import player_pairs
from truetick.world.blend import MARK_TICK, MarkLog, Update
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field, Rows
from truetick.world.rewind import Past, Rewind
from truetick.world.riding import kinds_with_a_past
from truetick.world.state import Emitted, Player
from truetick.world.store import ENTITIES_MAX
from truetick.world.values import INT_MAX

_ID_BYTES = 8


class PendingMarks(NamedTuple):
    """Where one kind's entities have started and ended since the last snapshot: see `world.blend`."""

    starts: Rows | None
    ends: Rows | None


class SavedRewind(NamedTuple):
    """The recent past that `world.seen_by` looks into, for each kind that rewinds."""

    history: list[Past]
    marks: list[PendingMarks]


@dataclass(frozen=True, kw_only=True)
class SavedWorld:
    """All that the next tick depends on, checked and ready for `Simulation.from_saved`.

    A simulation takes over its columns, so one saved world serves one simulation.
    """

    tick: int
    drawn: int  # How many random words have been drawn.
    next_id: int
    next_player: int
    open: bool
    ended: bool
    players: dict[int, Player]
    kicked: dict[int, str]
    inputs: dict[int, Codes]  # One for each player, in the same order.
    command_numbers: dict[int, int]
    events: list[Emitted]
    delays: dict[int, int]
    rewind: SavedRewind | None
    tables: list[Rows]  # One for each kind.


def rewind_as_saved(rewind: Rewind) -> SavedRewind:
    """The recent past as it stands. Later ticks do not change what this gives."""
    updates = [log.peek({}) for log in rewind.logs]
    return SavedRewind(list(rewind.history), [PendingMarks(update.starts, update.ends) for update in updates])


def restore_rewind(rewind: Rewind, saved: SavedRewind) -> None:
    rewind.history.extend(saved.history)
    rewind.logs = [MarkLog(starts, ends) for starts, ends in saved.marks]


def save_rewind(rewind: Rewind) -> dict[str, Any]:
    """The recent past as plain data."""
    saved = rewind_as_saved(rewind)
    history = [(past.tick, _save_groups(rewind.kinds, past.tables)) for past in saved.history]
    return {"history": history, "marks": _save_groups(rewind.kinds, saved.marks)}


def _save_groups(kinds: Sequence[type[Entity]], groups: Sequence[Update | PendingMarks]) -> list[Any]:
    saved = []
    for kind, group in zip(kinds, groups, strict=True):
        saved.append([_save_rows(kind, rows) for rows in group])
    return saved


def _save_rows(kind: type[Entity], rows: Rows | None) -> list[bytes] | None:
    if rows is None:
        return None
    return [save_column(kind._columns.get(name), column) for name, column in rows.items()]


def save_column(field: Field[Any] | None, column: Column) -> bytes:
    """The raw cells of a numeric column, which needs no `field`, and a packed list for any other."""
    if field is not None and column.dtype == object:
        return pack(list(map(field.to_plain, column.tolist())))
    return column.tobytes()


def load_column(field: Field[Any], data: bytes, count: int, settings: Mapping[str, Any]) -> Column:
    """Undo `save_column`, for a column of `count` rows."""
    if field.dtype == object:
        values = shapes.array(unpack(data), field.label, count)
        return np.fromiter(map(field.from_plain, values), object, count)
    shape = (count, *field.shape(settings))
    size_bytes = math.prod(shape) * field.dtype.itemsize
    if len(data) != size_bytes:
        raise Malformed(f"{field.label} must have {size_bytes:,} bytes, not {len(data):,}")
    if field.dtype.kind == "b" and data.translate(None, delete=b"\0\1"):
        raise Malformed(f"{field.label} has a byte that is neither true nor false")
    return np.frombuffer(data, field.dtype).reshape(shape).copy()


def count_of_rows(ids: object, what: str) -> int:
    """From what `save_column` made of a table's ids."""
    count = len(shapes.binary(ids, f"the ids of {what}")) // _ID_BYTES
    if count > ENTITIES_MAX:
        raise Malformed(f"there are more than {ENTITIES_MAX:,} of {what}")
    return count


def check_column(field: Field[Any], column: Column) -> None:
    """Raise Malformed unless the field allows each value that `load_column` gave."""
    if field.dtype != object and len(column):  # `from_plain` has checked the others, value by value.
        try:
            field.tidy(column)
        except GameError as error:
            raise Malformed(str(error)) from error


def load_world(plain: object, schema: Schema, settings: Mapping[str, Any]) -> SavedWorld:
    """Check and load what `Simulation.save` gave under that schema and those settings, once unpacked."""
    saved = shapes.mapping(plain, "a saved world", *SavedWorld.__dataclass_fields__)
    tick = shapes.integer(saved["tick"], "tick")
    next_id = shapes.integer(saved["next_id"], "next_id", least=1)
    next_player = shapes.integer(saved["next_player"], "next_player", least=1)

    players = load_players(saved["players"])
    inputs = load_inputs(saved["inputs"], schema)
    kicked = dict(player_pairs(saved["kicked"], "the kicks", str))
    if players and max(players) >= next_player:
        raise Malformed("next_player is an id that has been given out already")
    if list(inputs) != list(players):
        raise Malformed("the held inputs must be those of the players")
    if not kicked.keys() <= players.keys():
        raise Malformed("somebody is kicked who is not playing")
    command_numbers = dict(player_pairs(saved["command_numbers"], "the command numbers", int))
    for number in command_numbers.values():
        shapes.integer(number, "a command's number")

    loader = _TableLoader(settings, tick, next_id)
    tables = [loader.rows(kind, parts) for kind, parts in _by_kind(schema.entities, saved["tables"])]
    for kind in schema.saved_kinds:
        if sorted(tables[schema.entities.index(kind)]["owner"].tolist()) != list(players):
            raise Malformed(f"{kind.__name__} is saved, so there must be exactly one for each player")
    rewind = None
    rewinding_kinds = kinds_with_a_past(schema.entities)
    if rewinding_kinds and saved["rewind"] is not None:
        rewind = loader.rewind(rewinding_kinds, saved["rewind"])

    return SavedWorld(
        tick=tick,
        drawn=shapes.integer(saved["drawn"], "drawn"),
        next_id=next_id,
        next_player=next_player,
        open=shapes.boolean(saved["open"], "open"),
        ended=shapes.boolean(saved["ended"], "ended"),
        players=players,
        kicked=kicked,
        inputs=inputs,
        command_numbers=command_numbers,
        events=[_load_event(event, schema) for event in shapes.array(saved["events"], "the events")],
        delays=load_delays(saved["delays"]),
        rewind=rewind,
        tables=tables,
    )


def save_players(players: Mapping[int, Player]) -> list[tuple[int, str, bool]]:
    return [(player, entry.name, entry.connected) for player, entry in players.items()]


def load_players(plain: object) -> dict[int, Player]:
    """The players of a saved world, whose ids must ascend."""
    players = {}
    previous = 0
    for entry in shapes.array(plain, "the players"):
        player, name, connected = shapes.array(entry, "a player", 3)
        previous = shapes.integer(player, "a player's id", least=previous + 1)
        shapes.string(name, "a player's name")
        shapes.boolean(connected, "whether a player is connected")
        players[player] = Player(name, connected)
    return players


def load_inputs(plain: object, schema: Schema) -> dict[int, Codes]:
    """The input that each player of a saved world holds."""
    inputs = dict(player_pairs(plain, "the held inputs", tuple))
    for codes in inputs.values():
        schema.input._check_codes(codes)
    return inputs


def load_delays(plain: object) -> dict[int, int]:
    """How far each player's view is behind. Any integer is safe, because it is clamped where it is used."""
    return dict(player_pairs(plain, "the delays", int))


def load_recipients(plain: object) -> tuple[int, ...] | None:
    """Whom an event goes to, in the form of `Emitted.to`."""
    if plain is None:
        return None
    recipients = shapes.array(plain, "an event's recipients")
    for recipient in recipients:
        shapes.integer(recipient, "an event's recipient", -INT_MAX, INT_MAX)
    return recipients


def _load_event(plain: object, schema: Schema) -> Emitted:
    event_type, values, to, in_control = shapes.array(plain, "an event", 4)
    shapes.integer(event_type, "an event's type", most=len(schema.events) - 1)
    return Emitted(
        schema.events[event_type]._from_plain(values),
        load_recipients(to),
        shapes.boolean(in_control, "whether `control` emitted an event"),
    )


def _by_kind(kinds: Sequence[type[Entity]], plain: object) -> list[tuple[type[Entity], Any]]:
    """Pair each kind with its item of an array that must have one for each."""
    return list(zip(kinds, shapes.array(plain, "the tables", len(kinds)), strict=True))


@dataclass(frozen=True)
class _TableLoader:
    """Loads the rows of one saved world. None may be from after its tick, or have an id still to be given."""

    settings: Mapping[str, Any]
    tick: int
    next_id: int

    def rewind(self, kinds: Sequence[type[Entity]], plain: object) -> SavedRewind:
        saved = shapes.mapping(plain, "the past", "history", "marks")
        history = []
        earliest = 0
        for entry in shapes.array(saved["history"], "the history"):
            tick, tables = shapes.array(entry, "a past snapshot", 2)
            shapes.integer(tick, "the tick of a past snapshot", earliest, self.tick)
            earliest = tick + 1
            history.append(Past(tick, [self._update(kind, table) for kind, table in _by_kind(kinds, tables)]))
        marks = []
        for kind, table in _by_kind(kinds, saved["marks"]):
            starts, ends = shapes.array(table, "a kind's marks", 2)
            marks.append(PendingMarks(self._marks(kind, starts), self._marks(kind, ends)))
        return SavedRewind(history, marks)

    def _update(self, kind: type[Entity], plain: object) -> Update:
        rows, starts, ends = shapes.array(plain, "a kind's past", 3)
        return Update(self.rows(kind, rows), self._marks(kind, starts), self._marks(kind, ends))

    def rows(self, kind: type[Entity], plain: object) -> Rows:
        """Live entities: their ids ascend, and each value is one that its field allows."""
        rows = self._columns(kind, kind._columns, plain)
        ids = rows["id"]
        if not len(ids):
            return rows
        if ids[0] < 1 or ids[-1] >= self.next_id or np.count_nonzero(ids[1:] <= ids[:-1]):
            raise Malformed(f"the ids of {kind.__name__} must ascend, from 1 to below next_id")
        for name, field in kind._columns.items():
            check_column(field, rows[name])
        return rows

    def _marks(self, kind: type[Entity], plain: object) -> Rows | None:
        """Marks are rows with one more column, for the tick of each.

        A value may be out of bounds, because a hook can despawn an entity before its columns are checked.
        """
        if plain is None:
            return None
        marks = self._columns(kind, {**kind._columns, MARK_TICK: kind._columns["id"]}, plain)
        ids = marks["id"]
        ticks = marks[MARK_TICK]
        if np.count_nonzero((ids < 1) | (ids >= self.next_id) | (ticks < 0) | (ticks > self.tick)):
            raise Malformed(f"a mark of {kind.__name__} has an id or a tick that is out of range")
        for column in marks.values():
            if column.dtype.kind == "f" and not np.isfinite(column).all():
                raise Malformed(f"a mark of {kind.__name__} has a number that is not finite")
        return marks

    def _columns(self, kind: type[Entity], fields: Mapping[str, Field[Any]], plain: object) -> Rows:
        parts = shapes.array(plain, f"the columns of {kind.__name__}", len(fields))
        count = count_of_rows(parts[0], kind.__name__)
        rows = {}
        for (name, field), part in zip(fields.items(), parts, strict=True):
            rows[name] = load_column(field, shapes.binary(part, field.label), count, self.settings)
        return rows
