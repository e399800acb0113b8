"""Works out where to draw an entity that rides another, for a Ref with `drawn_relative`.

A player's picture mixes two moments: what their client predicts is ahead, and the rest is in the past. If a
lift is drawn at one and its rider at the other, the rider is off by as far as the lift moves in between. So
the rider's offset from its carrier is measured at the rider's own moment, and it is drawn that far from
wherever the carrier is drawn. How far that moves it is its shift.

Clients, the replay viewer and `world.seen_by` all come through here. Each field is dealt with by itself.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from truetick.world.blend import advance, floats_of
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.ref_field import NO_ID, Ref
from truetick.world.rows import positions

Kind: TypeAlias = type[Entity]
RowsOf: TypeAlias = Callable[[Kind], Rows]

CHAIN_LENGTH_MAX = 64  # Of carriers under one rider. Over, or in a circle: it is drawn as if it rode nothing.
NO_IDS: Column = np.empty(0, np.int64)

# A rider that gets on or off has a stretch of its carrier's path to make up. It does so at this share of the
# carrier's speed, so that the eye follows it.
_GLIDE_SPEED = 0.75
_GLIDE_SECONDS_MIN = 0.1
GLIDE_SECONDS_MAX = 0.7


class Picture(NamedTuple):
    """What one player is shown before riding is allowed for, and the two moments that it is a mixture of."""

    drawn: RowsOf
    past: RowsOf
    ahead: RowsOf
    ahead_ids: Column  # Those that are predicted. One that the past lacks is taken to be ahead too.


class Places(NamedTuple):
    """One field of every entity that can ride or carry, at one moment, in order of id."""

    ids: Column
    values: Column
    wraps: Column  # 0 where the field does not wrap.
    carrier_ids: Column  # NO_ID for one that rides nothing.


class RiddenField:
    """A field that some game draws relative to a carrier, such as "x", and the kinds that this involves."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.refs: dict[Kind, dict[str, Kind]] = {}  # For each kind, its Refs and the kind that each names.

    def places(self, rows_of: RowsOf) -> Places:
        parts = [self._places_of(kind, rows_of) for kind in self.refs]
        columns = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        order = columns[0].argsort(kind="stable")
        return Places(*(column[order] for column in columns))

    def _places_of(self, kind: Kind, rows_of: RowsOf) -> Places:
        rows = rows_of(kind)
        count = len(rows["id"])
        carrier_ids = np.full(count, NO_ID, np.int64)
        # Of several Refs, the first that leads to an entity counts, so it is written last.
        for name, carrier in reversed(self.refs[kind].items()):
            is_there = positions(rows_of(carrier)["id"], rows[name]) >= 0
            carrier_ids[is_there] = rows[name][is_there]
        wrap = floats_of(kind, rows)[self.name].wrap
        return Places(rows["id"], rows[self.name], np.full(count, wrap or 0.0), carrier_ids)


def ridden_fields(kinds: Sequence[Kind]) -> list[RiddenField]:
    """Return one for each name that is in any `drawn_relative` of a game's kinds."""
    by_name = {kind.__name__: kind for kind in kinds}
    fields: dict[str, RiddenField] = {}
    for kind in kinds:
        for ref_name, ref in kind._fields.items():
            if isinstance(ref, Ref):
                for name in ref.drawn_relative:
                    field = fields.setdefault(name, RiddenField(name))
                    field.refs.setdefault(kind, {})[ref_name] = by_name[ref.kind]
                    field.refs.setdefault(by_name[ref.kind], {})
    return list(fields.values())


def kinds_with_a_past(kinds: Sequence[Kind]) -> list[Kind]:
    """Return the kinds that have `rewind=True`, and all that those may ride, in the order of `kinds`."""
    names = {kind.__name__ for kind in kinds if kind._rewind}
    while True:
        carriers = {
            field.kind
            for kind in kinds
            for field in kind._fields.values()
            if kind.__name__ in names and isinstance(field, Ref) and field.drawn_relative
        }
        if carriers <= names:
            return [kind for kind in kinds if kind.__name__ in names]
        names |= carriers


def kept(rows_of: RowsOf) -> RowsOf:
    """Return a function that gives the same rows, but works out each kind's only once."""
    known: dict[Kind, Rows] = {}

    def rows_once(kind: Kind) -> Rows:  # `functools.cache` takes longer to set up than a frame's look-ups do.
        if kind not in known:
            known[kind] = rows_of(kind)
        return known[kind]

    return rows_once


def predicted_ids(kind: Kind, rows: Rows, player: int) -> Column:
    """Return the ids among those rows that the player's client predicts."""
    if kind._predicted == "owner":
        owned: Column = rows["id"][rows["owner"] == player]
        return owned
    return rows["id"] if kind._predicted == "all" else NO_IDS


def glide_ticks(lead_ticks: float, tick_rate: int) -> float:
    """Return how long a rider glides on getting on or off, if the two moments are that far apart."""
    ticks = lead_ticks / _GLIDE_SPEED
    return min(max(ticks, _GLIDE_SECONDS_MIN * tick_rate), GLIDE_SECONDS_MAX * tick_rate)


class Links(NamedTuple):
    """Who rides whom, row for row with a `Layers.drawn`."""

    carriers: Column  # The row of each one's carrier, or −1.
    levels: list[Column]  # The rows that ride nothing, then the rows that ride those, and so on.
    offsets: Column  # From the carrier, at the rider's own moment.
    pulls: Column  # The shift that each would need if its carrier had none.

    def shifts(self) -> Column:
        """Return each one's shift, which includes those of the carriers under it."""
        shifts = self.pulls.copy()
        for level in self.levels[1:]:
            shifts[level] += shifts[self.carriers[level]]
        return shifts


class Layers:
    """One field of a picture: as it is drawn, and at each of the two moments."""

    def __init__(self, field: RiddenField, picture: Picture) -> None:
        self.drawn = field.places(picture.drawn)
        ids = self.drawn.ids
        self._past = _values_at(field.places(picture.past), ids)
        self._ahead = _values_at(field.places(picture.ahead), ids)
        self.is_ahead: Column = np.isin(ids, picture.ahead_ids) | np.isnan(self._past)

    def link(self, carrier_ids: Column) -> Links:
        drawn = self.drawn
        carriers = positions(drawn.ids, carrier_ids)
        own = np.where(self.is_ahead, self._ahead, self._past)
        carriers_own = np.where(self.is_ahead, self._ahead[carriers], self._past[carriers])
        offsets = own - carriers_own
        carriers[np.isnan(offsets)] = -1  # One of the two does not exist at that moment.
        levels = _sort_into_levels(carriers)

        # These are written as differences so that they are exactly 0 where nothing needs to move. The second
        # undoes any smoothing of the rider's own, since it is to follow its carrier's instead.
        pulls = short_way(drawn.values[carriers] - carriers_own, drawn.wraps[carriers])
        pulls += short_way(own - drawn.values, drawn.wraps)
        rides = carriers >= 0
        return Links(carriers, levels, np.where(rides, offsets, 0.0), np.where(rides, pulls, 0.0))


def _values_at(places: Places, ids: Column) -> Column:
    """Return the value of each of those entities, or NaN for one that is not there."""
    values: Column = np.append(places.values, np.nan)[positions(places.ids, ids)]
    return values


def _sort_into_levels(carriers: Column) -> list[Column]:
    """Return `Links.levels`. Rows that never lead down to the ground lose their carriers, in place."""
    is_placed = carriers < 0
    levels: list[Column] = []
    while len(levels) < CHAIN_LENGTH_MAX:
        level = (~is_placed & is_placed[carriers]).nonzero()[0]
        if not len(level):
            break
        is_placed[level] = True
        levels.append(level)
    carriers[~is_placed] = -1
    return [(carriers < 0).nonzero()[0], *levels]


def short_way(changes: Column, wraps: Column) -> Column:
    """Return differences, each taken the short way round if its value wraps."""
    turns = np.divide(changes, wraps, out=np.zeros(len(changes)), where=wraps > 0)
    shortest: Column = changes - wraps * np.rint(turns)
    return shortest


class Shifts(NamedTuple):
    """How far to move one field of some entities, in order of id."""

    ids: Column
    amounts: Column


def shifted(kind: Kind, rows: Rows, shifts: Mapping[RiddenField, Shifts]) -> Rows:
    """Return one kind's drawn rows with its riders moved onto their carriers."""
    changes = {}
    for field, (ids, amounts) in shifts.items():
        if field.refs.get(kind):
            changes[field.name] = amounts[positions(ids, rows["id"])]
    if not changes:
        return rows
    return advance(rows, changes, 1.0, floats_of(kind, changes))
