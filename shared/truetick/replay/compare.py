"""Finds where two runs part: the first tick by their digests, and then the entities, fields and values."""

import enum
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from truetick.errors import GameCrash, TruetickError
from truetick.recording.format import Kind
from truetick.recording.reader import Keyframe, Tick
from truetick.replay.moment import Moment
from truetick.replay.recording import Recording
from truetick.replay.stored import stored_moments
from truetick.rules.schema import Schema
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import fields_that_differ
from truetick.world.blend import shortest
from truetick.world.entity import Entity
from truetick.world.fields import Column, Field, Float, Rows

LISTED_MAX = 20


class Side(NamedTuple):
    """A recording as it was recorded, or as its rules of today run it."""

    recording: Recording
    as_recorded: bool

    @property
    def schema(self) -> Schema:
        return self.recording._reader.schema if self.as_recorded else self.recording._rules.schema


class Difference(NamedTuple):
    field: str
    id: int | None
    old: Any
    new: Any


@dataclass
class Comparison:
    first: int
    last: int
    tick: int | None = None  # The first that differs.
    fields: list[str] = field(default_factory=list)
    values_tick: int | None = None  # Later, if the file alone had to give one side's values.
    rounded: bool = False
    differences: list[Difference] = field(default_factory=list)
    total: int = 0  # Of differences, listed or not.
    causes: list[str] = field(default_factory=list)
    crash: GameCrash | None = None
    lost: list[tuple[int, int]] = field(default_factory=list)  # Ticks that damage kept from being compared.


class _Stamp(NamedTuple):
    tick: int
    digest: bytes
    record: TickRecord | None


def compare(old: Side, new: Side) -> Comparison:
    first = max(side.recording.first_tick for side in (old, new))
    last = min(side.recording.last_tick for side in (old, new))
    if first > last:
        raise TruetickError("the recordings have no tick in common")
    result = Comparison(first, last, causes=list(_causes(old, new)))
    try:
        if change := old.schema.difference(new.schema, "in the old", "in the new"):
            result.causes.append(f"{change}; only the fields that both have are compared")
            _find_values(result, *(_values(side, first, last) for side in (old, new)), to_the_end=True)
            result.tick = result.values_tick
            result.fields = list(dict.fromkeys(difference.field for difference in result.differences))
        else:
            _compare_digests(result, old, new)
    except GameCrash as crash:
        if result.tick is None:
            result.tick, result.crash = crash.tick or 0, crash
    if outside := new.recording._outside:
        result.causes += [
            f"{place} changes as ticks run: see `truetick verify`" for place in outside.changed()[:3]
        ]
    return result


def differences(old: Moment, new: Moment) -> Comparison:
    """Between two moments of one tick."""
    result = Comparison(old.tick, old.tick)
    _find_values(result, iter([old]), iter([new]), to_the_end=False)
    return result


def _causes(old: Side, new: Side) -> Iterator[str]:
    ours, theirs = (side.recording._reader.header for side in (old, new))
    described: list[dict[str, Any]] = [asdict(header.setup) | header.platform for header in (ours, theirs)]
    for facts in described:
        facts |= facts.pop("settings")
    for name, value in described[0].items():
        if value != described[1].get(name, value):
            yield f"{name} is {value!r} and {described[1][name]!r}"
    if old.as_recorded and new.as_recorded and ours.game.source != theirs.game.source:
        yield "they were recorded under different rules"


def _compare_digests(result: Comparison, old: Side, new: Side) -> None:
    first, last = result.first, result.last
    runs = [
        _stamps(side.recording, last) if side.as_recorded else _run(side, first, last) for side in (old, new)
    ]
    entered, reached = False, first - 1
    for ours, theirs in _together(*runs):
        if ours.tick > reached + 1 and len(result.lost) < LISTED_MAX:
            result.lost.append((reached + 1, ours.tick - 1))
        reached = ours.tick
        if old.as_recorded and new.as_recorded and not entered and ours.record and theirs.record:
            parts = [
                name
                for name, a, b in zip(TickRecord._fields, ours.record, theirs.record, strict=True)
                if a != b
            ]
            if entered := bool(parts):
                result.causes.append(
                    f"what players did first differs on tick {ours.tick}: {', '.join(parts)}"
                )
        if ours.digest != theirs.digest:
            result.tick, result.fields = ours.tick, fields_that_differ(old.schema, ours.digest, theirs.digest)
            rests: list[Iterator[Any]] = [
                _values(side, ours.tick, last) if side.as_recorded else chain([moment], run)
                for side, moment, run in zip((old, new), (ours, theirs), runs, strict=True)
            ]
            return _find_values(result, *rests, to_the_end=False)
    return None


def _stamps(recording: Recording, last: int) -> Iterator[_Stamp]:
    tick = -1
    for item in recording._reader.items([Kind.SNAPSHOTS]):
        if isinstance(item, Tick) and item.digest and tick < item.record.tick <= last:
            yield _Stamp(tick := item.record.tick, item.digest, item.record)
        elif isinstance(item, Keyframe) and tick < item.tick <= last:
            yield _Stamp(tick := item.tick, item.digest, None)
            if recording._progress:
                recording._progress(tick)


def _run(side: Side, first: int, last: int) -> Iterator[Moment]:
    return (side.recording._moment(*step) for step in side.recording._steps(first, last, quiet=True))


def _values(side: Side, first: int, last: int) -> Iterator[Moment]:
    """For a side as recorded: by the rules for as long as they reproduce it, and then from the file."""
    recording, reader = side.recording, side.recording._reader
    if not side.as_recorded:
        yield from _run(side, first, last)
        return
    try:
        for moment in _run(side, first, last) if recording._same_fields else ():
            if not moment.matches:
                break
            first = moment.tick + 1
            yield moment
    except GameCrash:
        pass
    for moment in stored_moments(reader, reader.schema, reader.keyframe_before(first)[1], keyframes=True):
        if first <= moment.tick <= last:
            yield moment


def _together(ours: Iterator[Any], theirs: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    """Pairs on the same tick. After a rounded moment there may come an exact one of that tick."""
    one, other = next(ours, None), next(theirs, None)
    while one is not None and other is not None:
        places = [(item.tick, not isinstance(item, Moment) or bool(item._counters)) for item in (one, other)]
        if one.tick == other.tick:
            yield one, other
        if places[0] <= places[1]:
            one = next(ours, None)
        if places[1] <= places[0]:
            other = next(theirs, None)


def _find_values(
    result: Comparison, ours: Iterator[Moment], theirs: Iterator[Moment], *, to_the_end: bool
) -> None:
    for old, new in _together(ours, theirs):
        result.rounded = not (old._counters and new._counters)
        kinds = {
            kind.__name__: (kind, table.rows)
            for kind, table in zip(old._schema.entities, old._snapshot.tables, strict=True)
        }
        for kind, table in zip(new._schema.entities, new._snapshot.tables, strict=True):
            if kind.__name__ in kinds:
                _compare_rows(result, *kinds[kind.__name__], kind, table.rows)
        others: list[tuple[str, object, object]] = [("world.players", _players(old), _players(new))]
        others += [(name, value, new._counters.get(name, value)) for name, value in old._counters.items()]
        if old._record and new._record and not to_the_end:
            others.append(("world.events", repr(old.events), repr(new.events)))
        for name, one, other in others:
            if one != other:
                result.total += 1
                result.differences.append(Difference(name, None, one, other))
        if result.total:
            result.values_tick, result.differences = old.tick, result.differences[:LISTED_MAX]
        if result.total or not (to_the_end or result.rounded):
            return


def _players(moment: Moment) -> list[tuple[int, str, bool]]:
    return [(player, entry.name, entry.connected) for player, entry in moment._snapshot.players.items()]


def _compare_rows(
    result: Comparison, old_kind: type[Entity], old: Rows, kind: type[Entity], new: Rows
) -> None:
    for entity in np.setxor1d(old["id"], new["id"])[:LISTED_MAX].tolist():
        there = entity in old["id"]
        result.differences.append(Difference(f"{kind.__name__}.alive", entity, there, not there))
    ids, old_rows, new_rows = np.intersect1d(old["id"], new["id"], return_indices=True)
    result.total += len(old["id"]) + len(new["id"]) - 2 * len(ids)
    for name, declared in kind._columns.items():
        if name in old:
            ours, theirs = old[name][old_rows], new[name][new_rows]
            unlike = _unlike(old_kind._columns[name], declared, ours, theirs, result.rounded).nonzero()[0]
            result.total += len(unlike)
            for row in unlike[:LISTED_MAX].tolist():
                label, one, other = f"{kind.__name__}.{name}", ours[row], theirs[row]
                if ours.ndim > 1 and ours.shape == theirs.shape:
                    cell = tuple(np.argwhere(one != other)[0].tolist())
                    label, one, other = f"{label}{list(cell)}", one[cell], other[cell]
                result.differences.append(Difference(label, ids[row].item(), one, other))


def _unlike(old_field: Field[Any], new_field: Field[Any], old: Column, new: Column, rounded: bool) -> Column:
    unlike: Column
    if old.shape != new.shape:
        unlike = np.ones(len(old), bool)
    elif object in (old.dtype, new.dtype):
        unlike = np.array(
            [_text(a) != _text(b) for a, b in zip(old.tolist(), new.tolist(), strict=True)], bool
        )
    elif rounded and isinstance(old_field, Float) and isinstance(new_field, Float):
        step = max(old_field.precision, new_field.precision)
        gap = np.abs(shortest(new - old, old_field.wrap))
        unlike = gap > 0.76 * step  # A wrapped step is up to 1.5 of it.
    else:
        unlike = (old != new).any(axis=tuple(range(1, old.ndim)))
    return unlike


def _text(value: object) -> str:
    """Each side has enum classes of its own."""
    return value.name if isinstance(value, enum.Enum) else repr(value)
