"""Finds the first tick on which two runs differ, and then the entities, fields and values.

A recording has a digest of every tick, so the tick is found by comparing digests, with no need for the rules
that made it. The values take more. They are exact if some rules at hand reproduce the run. Otherwise they
come from the file's snapshots, which are rounded and skip ticks, or from its keyframes, which are rare.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from truetick.errors import GameCrash, TruetickError
from truetick.recording.format import ChunkKind, Header
from truetick.recording.reader import Keyframe, Tick
from truetick.replay.moment import Moment
from truetick.replay.moment_diff import Difference, MomentDiff, is_exact
from truetick.replay.recording import Recording
from truetick.replay.stored import stored_moments
from truetick.rules.renames import under_new_names
from truetick.rules.schema import Schema
from truetick.simulation.record import SERVER, TickRecord
from truetick.simulation.simulation import fields_that_differ

GAPS_LISTED_MAX = 20
_OUTSIDE_LISTED_MAX = 3


class Side(NamedTuple):
    """One of the two runs: a recording as it was recorded, or as its rules of today run it."""

    recording: Recording
    as_recorded: bool

    @property
    def schema(self) -> Schema:
        if self.as_recorded:
            return self.recording._reader.schema
        return self.recording._rules.schema


@dataclass
class Comparison:
    """What was found by comparing two runs from tick `first` to `last`. `tick` is None if they agree."""

    first: int
    last: int
    tick: int | None = None  # The first that differs.
    fields: list[str] = field(default_factory=list)  # Those that differ on that tick.
    # The tick that `differences` come from. It may be later, if the file alone had to give one side's values.
    values_tick: int | None = None
    rounded: bool = False  # Whether one side's values came from a snapshot.
    differences: list[Difference] = field(default_factory=list)
    total: int = 0  # Of differences, listed or not.
    causes: list[str] = field(default_factory=list)  # What might explain it, in words for the user.
    crash: GameCrash | None = None  # What one side raised, while the two still agreed.
    lost: list[tuple[int, int]] = field(default_factory=list)  # Ticks that damage kept from being compared.


class _RecordedTick(NamedTuple):
    """What the file says of one tick, with no rules run. Like a moment, it has a `tick` and a `digest`."""

    tick: int
    digest: bytes
    record: TickRecord | None  # None if only a keyframe tells of this tick.


def compare(old: Side, new: Side) -> Comparison:
    """Compare two runs over the ticks that both have."""
    first = max(old.recording.first_tick, new.recording.first_tick)
    last = min(old.recording.last_tick, new.recording.last_tick)
    if first > last:
        raise TruetickError("the recordings have no tick in common")
    result = Comparison(first, last, causes=_header_differences(old, new))
    try:
        old_schema = under_new_names(old.schema, new.schema)
        schema_change = old_schema.difference(new.schema, "in the old", "in the new")
        if schema_change:
            result.causes.append(f"{schema_change}; only the fields that both have are compared")
            _compare_by_values(result, old, new)
        else:
            _compare_by_digests(result, old, new)
    except GameCrash as crash:
        if result.tick is None:
            result.tick = crash.tick or 0
            result.crash = crash
    outside = new.recording._outside
    if outside is not None:
        for place in outside.changed()[:_OUTSIDE_LISTED_MAX]:
            result.causes.append(f"{place} changes as ticks run: see `truetick verify`")
    return result


def differences(old: Moment, new: Moment) -> Comparison:
    """Compare two moments of one tick."""
    result = Comparison(old.tick, old.tick)
    _find_values(result, iter([old]), iter([new]), known_to_differ=True)
    return result


def _header_differences(old: Side, new: Side) -> list[str]:
    """Say how the two were set up differently: the seed, a rate, a setting, the platform or the rules."""
    old_header = old.recording._reader.header
    new_header = new.recording._reader.header
    new_facts = _facts_of(new_header)
    causes = []
    for name, value in _facts_of(old_header).items():
        if value != new_facts.get(name, value):
            causes.append(f"{name} is {value!r} and {new_facts[name]!r}")
    if old.as_recorded and new.as_recorded and old_header.game.source != new_header.game.source:
        causes.append("they were recorded under different rules")
    return causes


def _facts_of(header: Header) -> dict[str, Any]:
    facts: dict[str, Any] = asdict(header.setup) | header.platform
    settings: dict[str, Any] = facts.pop("settings")
    return facts | settings


def _compare_by_values(result: Comparison, old: Side, new: Side) -> None:
    """Compare sides that have different fields, whose digests would differ on every tick."""
    old_moments = _best_moments(old, result.first, result.last)
    new_moments = _best_moments(new, result.first, result.last)
    _find_values(result, old_moments, new_moments, known_to_differ=False)
    result.tick = result.values_tick
    if result.tick is not None and result.rounded:
        result.causes.append("the file has only some ticks' values, so they may part a little earlier")
    result.fields = list(dict.fromkeys(difference.field for difference in result.differences))


def _compare_by_digests(result: Comparison, old: Side, new: Side) -> None:
    """Find the first tick whose digests differ, and then the values."""
    old_ticks = _digested_ticks(old, result.first, result.last)
    new_ticks = _digested_ticks(new, result.first, result.last)
    # Only two recordings can differ in what the players did. The first time that they do is enough to tell.
    comparing_records = old.as_recorded and new.as_recorded
    expected_tick = result.first
    for old_item, new_item in _pairs_by_tick(old_ticks, new_ticks):
        tick = old_item.tick
        if tick > expected_tick and len(result.lost) < GAPS_LISTED_MAX:
            result.lost.append((expected_tick, tick - 1))
        expected_tick = tick + 1

        if comparing_records and old_item.record and new_item.record and old_item.record != new_item.record:
            causes = _record_differences(old_item.record, new_item.record)
            result.causes += causes
            comparing_records = not causes

        if old_item.digest != new_item.digest:
            result.tick = tick
            result.fields = fields_that_differ(new.schema, old_item.digest, new_item.digest)
            old_moments = _moments_from(old, old_item, old_ticks, result.last)
            new_moments = _moments_from(new, new_item, new_ticks, result.last)
            _find_values(result, old_moments, new_moments, known_to_differ=True)
            return


def _record_differences(old: TickRecord, new: TickRecord) -> list[str]:
    """Say how two records of one tick differ, with the players' doing apart from the server's."""
    causes = []
    old_parts = _players_parts(old)
    names = [name for name, part in _players_parts(new).items() if part != old_parts[name]]
    if names:
        causes.append(f"what players did first differs on tick {old.tick}: {', '.join(names)}")
    if _server_commands(old) != _server_commands(new):
        causes.append(f"the server's commands first differ on tick {old.tick}")
    if old.loads != new.loads:
        causes.append(f"the saved values that were loaded first differ on tick {old.tick}")
    return causes


def _players_parts(record: TickRecord) -> dict[str, Any]:
    commands = tuple(command for command in record.commands if command[0] != SERVER)
    return record._replace(commands=commands, loads=())._asdict()


def _server_commands(record: TickRecord) -> list[tuple[int, tuple[Any, ...]]]:
    """The type and values of each. Their numbers mean nothing to the game."""
    return [(command_type, values) for player, _, command_type, values in record.commands if player == SERVER]


def _find_values(
    result: Comparison, old_moments: Iterator[Moment], new_moments: Iterator[Moment], *, known_to_differ: bool
) -> None:
    """Put into `result` the values from the first pair of moments that shows a difference.

    With `known_to_differ`, the digests have shown that the runs differ by the first pair. Rounding may hide
    that, so the search goes on past rounded moments, but an exact pair ends it.
    """
    for old, new in _pairs_by_tick(old_moments, new_moments):
        diff = MomentDiff(old, new, with_events=known_to_differ)
        result.rounded = diff.rounded
        if diff.total:
            result.values_tick = old.tick
            result.differences = diff.listed
            result.total = diff.total
            return
        if known_to_differ and not diff.rounded:
            return


def _digested_ticks(side: Side, first: int, last: int) -> Iterator[Moment | _RecordedTick]:
    """Return the side's ticks with their digests, by the cheapest way that there is."""
    if side.as_recorded:
        return _recorded_ticks(side.recording, last)
    return _run(side.recording, first, last)


def _moments_from(side: Side, current: Any, rest: Iterator[Any], last: int) -> Iterator[Moment]:
    """Return the side's moments from `current` on. It and the `rest` come from `_digested_ticks`."""
    if side.as_recorded:
        return _best_moments(side, current.tick, last)
    return chain([current], rest)


def _recorded_ticks(recording: Recording, last: int) -> Iterator[_RecordedTick]:
    """Yield each finished tick in the file once, in order."""
    tick = -1  # So that tick 0 counts as later.
    for item in recording._reader.items([ChunkKind.SNAPSHOTS]):
        if isinstance(item, Tick) and item.digest and tick < item.record.tick <= last:
            tick = item.record.tick
            yield _RecordedTick(tick, item.digest, item.record)
        elif isinstance(item, Keyframe) and tick < item.tick <= last:
            tick = item.tick
            yield _RecordedTick(tick, item.digest, None)
            if recording._progress:
                recording._progress(tick)


def _run(recording: Recording, first: int, last: int) -> Iterator[Moment]:
    """Return the moments that today's rules give, with no warning where they leave the recording."""
    steps = recording._steps(first, last, quiet=True)
    return (recording._moment(step, digest) for step, digest in steps)


def _best_moments(side: Side, first: int, last: int) -> Iterator[Moment]:
    """Yield the most exact moments that can be had of a side.

    For a side as recorded, they come from the rules for as long as those reproduce it, and then from the
    file.
    """
    recording = side.recording
    if not side.as_recorded:
        yield from _run(recording, first, last)
        return

    next_tick = first
    if recording._same_fields:
        with suppress(GameCrash):
            for moment in _run(recording, first, last):
                if not moment.matches:
                    break
                next_tick = moment.tick + 1
                yield moment
    reader = recording._reader
    _, offset = reader.keyframe_before(next_tick)
    for moment in stored_moments(reader, reader.schema, offset, keyframes=True):
        if next_tick <= moment.tick <= last:
            yield moment


def _pairs_by_tick(old_items: Iterator[Any], new_items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    """Walk two runs of moments or recorded ticks side by side, and yield the pairs that share a tick.

    A file may give one tick twice: rounded from a snapshot, and then exact from a keyframe. An exact moment
    on the other side waits, and is paired with both.
    """
    old = next(old_items, None)
    new = next(new_items, None)
    while old is not None and new is not None:
        old_order = _order_of(old)
        new_order = _order_of(new)
        if old.tick == new.tick:
            yield old, new
        if old_order <= new_order:
            old = next(old_items, None)
        if new_order <= old_order:
            new = next(new_items, None)


def _order_of(item: Moment | _RecordedTick) -> tuple[int, bool]:
    """Return a key that sorts by tick, and within a tick puts a rounded moment first."""
    return item.tick, isinstance(item, _RecordedTick) or is_exact(item)
