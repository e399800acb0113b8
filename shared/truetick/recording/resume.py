"""Brings a room back from the end of its recording, which is its write-ahead log.

It restores the last keyframe, and runs the ticks after that for as long as each gives the recorded digest.
If `world.cached` held something at that keyframe, the same rules first run up to it from the last cold one.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from truetick.errors import GameCrash, RecordingError, TruetickError
from truetick.loading.rules import Rules
from truetick.recording import format
from truetick.recording.owners import recorded_owners
from truetick.recording.reader import End, Keyframe, Reader, Tick
from truetick.recording.rerun import RecordingLoader
from truetick.recording.summary import Summary
from truetick.rules.renames import under_new_names
from truetick.simulation.carrying_over import carry_over
from truetick.simulation.simulation import Simulation
from truetick.world.entity import Entity
from truetick.world.keywords import is_saved


class Resumed(NamedTuple):
    """A room's world as it last stood, and what a server needs to go on with it."""

    simulation: Simulation
    header: format.Header  # For the next part. The server still has to put in what only it knows.
    lost_ticks: int  # Ticks that were recorded, and that today's rules could not reproduce.
    moved: bool  # Whether its last server sent the players on to another.
    owners: dict[int, bytes]  # The mark of each seat that belongs to a login.
    dropped: list[str]  # The kinds and fields that were lost by going back to earlier rules.


class NothingToResume(Exception):
    """The room has ended, or must not run again. The message says why."""


class _Tail(NamedTuple):
    """A recording from its last keyframe on."""

    keyframe: Keyframe
    ticks: list[Tick]  # Only those that finished.
    end: End | None  # None if the server died without closing the file.


class _LeadIn(NamedTuple):
    """The last cold keyframe, and every tick from there to the tail."""

    keyframe: Keyframe
    ticks: list[Tick]


def resume(
    reader: Reader,
    rules: Rules,
    settings: Mapping[str, object],
    *,
    tick_rate: int | None = None,
    snapshot_rate: int | None = None,
    after_crash: bool = False,
    on_tick: Callable[[int], None] = lambda tick: None,
    caller: Callable[..., object] = operator.call,
) -> Resumed:
    """Go on from the last tick that is known exactly, with any settings and rates that are given.

    With `after_crash`, a room that raised goes on from the tick before. `on_tick` is told the number of each
    tick just before it is run again, and its hooks are called through `caller`.

    Raises `NothingToResume` if the room has ended, `RecordingError` if the file is of no use, and
    `TruetickError` if the rules no longer fit it. A bug of ours is never any of those.
    """
    settings = reader.header.without_own(settings)
    tail = _read_tail(reader, after_crash)
    dropped = _what_is_dropped(reader, rules)
    loader = RecordingLoader(reader, rules)
    lead_in = None
    if tail.ticks and not tail.keyframe.is_cold and rules.identity.source == reader.header.game.source:
        lead_in = _read_lead_in(reader, tail.keyframe)
    simulation, matched = _last_exact_world(loader, lead_in, tail, on_tick, caller)
    simulation.caller = operator.call
    if simulation.state.ended:
        raise NothingToResume(f"it ended on tick {simulation.tick}")

    last_exact = tail.ticks[matched - 1] if matched else tail.keyframe
    header = _next_header(reader.header, simulation, last_exact.digest)
    return Resumed(
        carry_over(simulation, settings, tick_rate=tick_rate, snapshot_rate=snapshot_rate),
        header,
        lost_ticks=len(tail.ticks) - matched,
        moved=tail.end is not None and tail.end.reason == format.MOVED,
        owners=recorded_owners(reader, simulation),
        dropped=dropped,
    )


def _read_tail(reader: Reader, after_crash: bool) -> _Tail:
    _, offset = reader.last_keyframe
    summary = Summary()
    items = [item for item in reader.items([format.ChunkKind.SNAPSHOTS], offset) if summary.add(item)]
    end = summary.end
    if end is not None and end.reason not in format.RESUMABLE and not (after_crash and end.error):
        outcome = "raised" if end.error else "ended"
        raise NothingToResume(f"it {outcome} on tick {end.tick}")
    if not items or not isinstance(items[0], Keyframe):
        raise RecordingError(f"{reader.name} has no keyframe")
    ticks = [item for item in items if isinstance(item, Tick) and item.digest]
    return _Tail(items[0], ticks, end)


def _read_lead_in(reader: Reader, last: Keyframe) -> _LeadIn | None:
    """None if some of it is lost."""
    _, offset = reader.cold_keyframe_before(last.tick)
    items = reader.items([format.ChunkKind.SNAPSHOTS], offset)
    first = next(items)
    if not isinstance(first, Keyframe):
        return None
    ticks = [item for item in items if isinstance(item, Tick) and item.record.tick <= last.tick]
    is_whole = len(ticks) == last.tick - first.tick
    return _LeadIn(first, ticks) if is_whole else None


def _what_is_dropped(reader: Reader, rules: Rules) -> list[str]:
    """The recorded kinds and fields that the rules have no place for. Raises unless they may be dropped.

    They may if the room has run these rules before: a deploy added them, and is being taken back. In any
    other rules, a missing field is more likely a mistake, and would cost the players what it held.

    Those of saved kinds are not returned, because the store keeps them, so they are not lost.
    """
    dropped = []
    lost = []
    new_kinds = {kind.__name__: kind for kind in rules.schema.entities}
    for kind in under_new_names(reader.schema, rules.schema).entities:
        missing = _missing_from(new_kinds.get(kind.__name__), kind)
        dropped += missing
        if not is_saved(kind):
            lost += missing
    if dropped and rules.identity.source not in reader.header.earlier_rules:
        raise TruetickError(f"the rules no longer have {dropped[0]}")
    return lost


def _missing_from(new_kind: type[Entity] | None, kind: type[Entity]) -> list[str]:
    """What today's version of a recorded kind lacks. Raises if a field has changed its type."""
    if new_kind is None:
        return [f"the kind {kind.__name__}"]
    missing = []
    for name, field in kind._fields.items():
        if name not in new_kind._fields:
            missing.append(field.label)
            continue
        old_type = field.describe()["type"]
        new_type = new_kind._fields[name].describe()["type"]
        if old_type != new_type:
            raise TruetickError(f"{field.label} was of type {old_type}, and is now {new_type}")
    return missing


def _last_exact_world(
    loader: RecordingLoader,
    lead_in: _LeadIn | None,
    tail: _Tail,
    on_tick: Callable[[int], None],
    caller: Callable[..., object],
) -> tuple[Simulation, int]:
    """The world after the last tick that today's rules reproduce, and how many ticks that took."""
    if not loader.digests_apply:
        return loader.restore(tail.keyframe), 0

    def world_at_keyframe() -> Simulation:
        """It has what was cached there, if that can be made again exactly. On another machine it may not."""
        if lead_in is not None:
            simulation = loader.restore(lead_in.keyframe)
            simulation.caller = caller
            if _run_while_matching(loader, simulation, lead_in.ticks, on_tick) == len(lead_in.ticks):
                return simulation
        simulation = loader.restore(tail.keyframe)
        simulation.caller = caller
        return simulation

    simulation = world_at_keyframe()
    matched = _run_while_matching(loader, simulation, tail.ticks, on_tick)
    if matched < len(tail.ticks):
        # The tick that went wrong has spoilt this world, so run again and stop before it.
        simulation = world_at_keyframe()
        matched = _run_while_matching(loader, simulation, tail.ticks[:matched], on_tick)
    return simulation, matched


def _run_while_matching(
    loader: RecordingLoader, simulation: Simulation, ticks: Sequence[Tick], on_tick: Callable[[int], None]
) -> int:
    """Run ticks until one raises or differs, and return how many came out as they were recorded."""
    for matched, (record, digest) in enumerate(ticks):
        on_tick(record.tick)
        try:
            simulation.advance(loader.runnable(record, simulation))
        except GameCrash:
            return matched
        if simulation.digest() != digest:
            return matched
    return len(ticks)


def _next_header(old: format.Header, simulation: Simulation, digest: bytes | None) -> format.Header:
    """The header of the part that goes on from this world, whose recorded digest is given."""
    # Players keep the nonce under which they joined, so that their tokens still get them their seats.
    earlier_nonces = dict(old.nonces)
    nonces = tuple((player, earlier_nonces.get(player, old.nonce)) for player in simulation.state.players)
    parent = {"epoch": old.epoch, "tick": simulation.tick, "digest": digest}
    return replace(
        old,
        epoch=old.epoch + 1,
        part=old.part + 1,
        parent=parent,
        nonces=nonces,
        earlier_rules=old.rules_before(simulation.rules.identity),
    )
