"""Matches each entity that prediction spawned with the server's own, so that it shows only once.

When the player fires, `control` spawns a bullet on the client at once, and on the server a little later. Only
the server gives out real ids, so the client's bullet gets a provisional one. When a snapshot brings the
server's bullet, nothing says that the two are the same. They are matched by owner, and then by the order in
which they were spawned. If one side has more, the likeness of their fields says which are left over.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from truetick import shapes
from truetick.codec.snapshot import Snapshot
from truetick.prediction.saved_parts import load_rows, save_rows
from truetick.prediction.scene import Scene
from truetick.world.blend import MARK_TICK, floats_of, shortest, stamped
from truetick.world.entity import Entity
from truetick.world.fields import Column, Rows
from truetick.world.rows import in_id_order, positions, take
from truetick.world.timer_field import run_on, timers_of

Kind = type[Entity]
IdRanges = list[tuple[int, int]]  # In ascending order. Each is a first id, and one past the last.

PROVISIONAL_ID = 2**62  # Provisional ids start here, and real ones are all below.
NEAREST_MATCHES_MAX = 256  # For one owner and kind. Over: the rest get no match.
_COST_MAX = 1e300  # Stands in for a distance that is not finite, so that a sum of them is.


class Matches(NamedTuple):
    """Pairs of rows that are the same entity, in an old table and a new one."""

    old_rows: Column
    new_rows: Column

    def renamed(self, old: Rows, new: Rows) -> Iterable[tuple[int, int]]:
        """The new id and the old id of each pair in which they differ."""
        pairs = zip(new["id"][self.new_rows].tolist(), old["id"][self.old_rows].tolist(), strict=True)
        return [(new_id, old_id) for new_id, old_id in pairs if new_id != old_id]


def match_spawns(kind: Kind, old: Rows, new: Rows, server_spawns: IdRanges | None) -> Matches:
    """Match the provisional entities of `old` with those of `new`, and with the real ones that it has gained.

    A provisional id that both have proves nothing. It stands for a tick, and when presses are late, that tick
    goes to an earlier shot.

    `server_spawns` are the ids that the server's `control` gave out, if they are known. What another hook
    spawned was never predicted, so it matches nothing.
    """
    pairs: list[tuple[int, int]] = []
    has_provisional = len(old["id"]) > 0 and old["id"][-1] >= PROVISIONAL_ID  # Rows are in order of id.
    if has_provisional:
        is_lost = old["id"] >= PROVISIONAL_ID
        is_gained = (new["id"] >= PROVISIONAL_ID) | (positions(old["id"], new["id"]) < 0)
        if server_spawns is not None:
            is_gained &= _is_from_control(new["id"], server_spawns)
        for owner in np.unique(old["owner"][is_lost]):
            lost = (is_lost & (old["owner"] == owner)).nonzero()[0].tolist()
            gained = (is_gained & (new["owner"] == owner)).nonzero()[0].tolist()
            if len(lost) == len(gained):
                pairs += zip(lost, gained, strict=True)
            else:
                pairs += _nearest_pairs(kind, old, lost, new, gained)
    old_rows, new_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return Matches(old_rows, new_rows)


def _is_from_control(ids: Column, server_spawns: IdRanges) -> Column:
    """For each id, whether it is in one of those ranges or is provisional."""
    # The bounds alternate between starts and ends, and the last starts a range that never ends. So an id is
    # in a range if an odd number of them lie at or below it.
    bounds = [*chain(*server_spawns), PROVISIONAL_ID]
    is_inside: Column = np.searchsorted(bounds, ids, side="right") % 2 == 1
    return is_inside


def _nearest_pairs(
    kind: Kind, old: Rows, lost: list[int], new: Rows, gained: list[int]
) -> list[tuple[int, int]]:
    """Pair rows so that they differ least in all. No pairs cross, since both sides spawn in one order."""
    lost = lost[:NEAREST_MATCHES_MAX]
    gained = gained[:NEAREST_MATCHES_MAX]
    distances = np.zeros((len(lost), len(gained)))
    for name, field in floats_of(kind, new).items():
        differences = new[name][gained] - old[name][lost][:, np.newaxis]
        distances += np.abs(shortest(differences, field.wrap))
    # A whole number that differs, such as a kind of weapon, counts for more than any distance.
    mismatch_cost = distances.max(initial=0) + 1
    for name in kind._fields:
        # A timer's end differs whenever an input lands on another tick than was predicted.
        if name in new and new[name].dtype.kind == "i" and name not in timers_of(kind):
            old_values = old[name][lost][:, np.newaxis]
            differs = new[name][gained] != old_values
            if kind._fields[name].refs:  # A provisional id will have changed, so it says nothing.
                differs &= old_values < PROVISIONAL_ID
            distances += mismatch_cost * differs
    if len(lost) <= len(gained):
        return [(row, gained[index]) for row, index in zip(lost, _cheapest_in_order(distances), strict=True)]
    return [(lost[index], row) for row, index in zip(gained, _cheapest_in_order(distances.T), strict=True)]


def _cheapest_in_order(costs: Column) -> list[int]:
    """Choose a column for each row, each to the right of the one before, at the least cost in all."""
    # Each total is the least that a row and all those above it can cost, if that row takes that column.
    totals = np.nan_to_num(costs, nan=_COST_MAX, posinf=_COST_MAX)
    for row in range(1, len(totals)):
        totals[row, 0] = np.inf
        totals[row, 1:] += np.minimum.accumulate(totals[row - 1, :-1])
    columns = []
    end = totals.shape[1]
    for row_totals in totals[::-1]:
        end = int(row_totals[:end].argmin())
        columns.append(end)
    return columns[::-1]


class Placeholder(NamedTuple):
    """Entities of one kind, as they were on the tick that spawned them."""

    kind: Kind
    tick: int
    rows: Rows
    confirmed: bool  # Whether the server has spawned them too. If so, these are its rows, with its ids.


class Placeholders:
    """Stands in for the entities that `control` spawned but that the client does not predict.

    Such an entity should appear at once, but the client cannot move it, and the server's own is drawn in the
    past. So a placeholder waits where it was spawned, until the drawn time reaches the tick on which the
    server spawned it. The predictor keeps one of these.
    """

    def __init__(self) -> None:
        self._all: list[Placeholder] = []

    def add(self, tick: int, spawned: dict[Kind, Rows]) -> None:
        for kind, rows in spawned.items():
            self._all.append(Placeholder(kind, tick, rows, confirmed=False))

    def has_unconfirmed(self) -> bool:
        return any(not placeholder.confirmed for placeholder in self._all)

    def take_unconfirmed(self) -> list[Placeholder]:
        """Remove and return those that the server has not confirmed. A new run may spawn them again."""
        unconfirmed = [placeholder for placeholder in self._all if not placeholder.confirmed]
        self._all = [placeholder for placeholder in self._all if placeholder.confirmed]
        return unconfirmed

    def match(
        self,
        unconfirmed: list[Placeholder],
        since: Snapshot,
        scene: Scene,
        kinds: Sequence[Kind],
        server_spawns: IdRanges | None,
    ) -> dict[int, int]:
        """Find what has become of the placeholders of a run that began at `since`.

        The server may have spawned each by now, which confirms it. Or the new run has spawned it again. Or
        else it was predicted wrongly, and is gone. Return the new id and the old id of each that was renamed.
        """
        renamed: dict[int, int] = {}
        for kind in dict.fromkeys(placeholder.kind for placeholder in unconfirmed):
            old = in_id_order([placeholder.rows for placeholder in unconfirmed if placeholder.kind is kind])
            candidates = [_spawned_since(since, scene, kinds.index(kind))]
            for placeholder in self._all:
                if placeholder.kind is kind and not placeholder.confirmed:
                    candidates.append(stamped(placeholder.rows, placeholder.tick))
            new = in_id_order(candidates)
            matches = match_spawns(kind, old, new, server_spawns)
            renamed.update(matches.renamed(old, new))
            is_the_servers = new["id"][matches.new_rows] < PROVISIONAL_ID
            self._confirm(kind, take(new, matches.new_rows[is_the_servers]))
        return renamed

    def _confirm(self, kind: Kind, rows: Rows) -> None:
        """Hold the server's entities in place, each until the tick that it is stamped with."""
        ticks = rows.pop(MARK_TICK)
        for tick in np.unique(ticks).tolist():
            rows_of_tick = take(rows, (ticks == tick).nonzero()[0])
            self._all.append(Placeholder(kind, tick, rows_of_tick, confirmed=True))

    def showing(self, view_tick: int) -> dict[Kind, list[Rows]]:
        """The rows to draw on that tick. Placeholders whose entities are now drawn themselves are dropped."""
        still_needed = []
        shown: dict[Kind, list[Rows]] = {}
        for placeholder in self._all:
            if placeholder.tick > view_tick or not placeholder.confirmed:
                still_needed.append(placeholder)
                # Its timers wait with it.
                rows = run_on(placeholder.kind, placeholder.rows, placeholder.tick - view_tick)
                shown.setdefault(placeholder.kind, []).append(rows)
        self._all = still_needed
        return shown

    def save(self, kinds: Sequence[Kind]) -> list[Any]:
        return [
            (kinds.index(kind), tick, save_rows(kind, rows), confirmed)
            for kind, tick, rows, confirmed in self._all
        ]

    def restore(self, plain: object, kinds: Sequence[Kind], settings: Mapping[str, Any]) -> None:
        self._all = []
        for entry in shapes.array(plain, "the placeholders"):
            index, tick, rows, confirmed = shapes.array(entry, "a placeholder", 4)
            kind = kinds[shapes.integer(index, "a placeholder's kind", most=len(kinds) - 1)]
            shapes.integer(tick, "a placeholder's tick")
            shapes.boolean(confirmed, "whether a placeholder is confirmed")
            self._all.append(Placeholder(kind, tick, load_rows(kind, rows, settings), confirmed))


def _spawned_since(since: Snapshot, scene: Scene, kind_index: int) -> Rows:
    """Each entity of one kind that is newer than that snapshot, as it first was, stamped with that tick."""
    sightings: list[Rows] = []
    for snapshot in scene.snapshots:
        if snapshot.tick > since.tick:
            update = snapshot.tables[kind_index]
            if update.starts:
                sightings.append(update.starts)
            sightings.append(stamped(update.rows, snapshot.tick))
    seen = in_id_order(sightings)  # The sort is stable, so the earliest sighting of each id comes first.
    ids, first_rows = np.unique(seen["id"], return_index=True)
    is_new = positions(since.tables[kind_index].rows["id"], ids) < 0
    return take(seen, first_rows[is_new])
