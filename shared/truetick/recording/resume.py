"""Brings a room back from the end of its recording, which is its write-ahead log."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from truetick.errors import GameCrash, RecordingError, TruetickError, decoding
from truetick.loading.rules import Rules
from truetick.recording import format
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.recording.rerun import setup_for
from truetick.recording.summary import Summary
from truetick.rules.schema import Schema
from truetick.simulation.adapting import Adapter
from truetick.simulation.carrying_over import carry_over
from truetick.simulation.simulation import Simulation

RETRIES_MAX = 5  # Resumes in a row from one tick. Over: what follows it is taken to kill the process.


class Resumed(NamedTuple):
    simulation: Simulation
    header: format.Header  # For the next part, less what only the new process knows.
    lost_ticks: int  # That were recorded, and that today's rules could not reproduce.
    moved: bool  # Its last server sent the players on.


class Over(Exception):
    """There is nothing to resume. The message says why."""


def resume(reader: Reader, rules: Rules, settings: Mapping[str, object], **rates: int | None) -> Resumed:
    """From the last tick that is known exactly. Raises TruetickError if the rules no longer fit it."""
    old, summary = reader.header, Summary()
    items = [
        item for item in reader.items([format.Kind.SNAPSHOTS], reader.last_keyframe[1]) if summary.add(item)
    ]
    if summary.end and summary.end.reason not in format.RESUMABLE:
        raise Over(f"it {'raised' if summary.end.error else 'ended'} on tick {summary.end.tick}")
    if not items or not isinstance(keyframe := items[0], Keyframe):
        raise RecordingError(f"{reader.name} has no keyframe")
    if loss := _loss(reader.schema, rules.schema):
        raise TruetickError(loss)
    setup = setup_for(reader, rules)
    adapter = Adapter(reader.schema, old.setup.settings, rules.schema, setup.settings)
    ticks = [item for item in items if isinstance(item, Tick) and item.digest]

    def run(count: int) -> tuple[Simulation, int]:
        """Also how many of those ticks came out as they were recorded."""
        matched = 0
        with decoding(RecordingError, f"the end of {reader.name}"):
            simulation = Simulation.restore(rules, setup, adapter.saved(keyframe.world))
            with suppress(GameCrash):
                for record, digest in ticks[:count]:
                    simulation.advance(record)
                    if simulation.digest() != digest:
                        break
                    matched += 1
        return simulation, matched

    simulation, matched = run(wanted := 0 if adapter.is_needed else len(ticks))
    if matched < wanted:
        simulation, matched = run(matched)
    tick = simulation.tick
    retries = old.retries + 1 if old.parent and old.parent.get("tick") == tick and not summary.end else 0
    if simulation.state.ended or retries >= RETRIES_MAX:
        raise Over(
            f"it ended on tick {tick}"
            if simulation.state.ended
            else f"the server keeps dying after tick {tick}"
        )
    parent: dict[str, Any] = {
        "epoch": old.epoch,
        "tick": tick,
        "digest": ticks[matched - 1].digest if matched else keyframe.digest,
    }
    nonces = tuple((player, dict(old.nonces).get(player, old.nonce)) for player in simulation.state.players)
    header = replace(
        old, epoch=old.epoch + 1, part=old.part + 1, parent=parent, retries=retries, nonces=nonces
    )
    moved = summary.end is not None and summary.end.reason == format.MOVED
    return Resumed(carry_over(simulation, settings, seed=None, **rates), header, len(ticks) - matched, moved)


def _loss(old: Schema, new: Schema) -> str | None:
    """What of a recorded world the rules have no place for."""
    kinds = {kind.__name__: kind for kind in new.entities}
    for kind in old.entities:
        if kind.__name__ not in kinds:
            return f"the rules no longer have the kind {kind.__name__}"
        for name, field in kind._fields.items():
            if (now := kinds[kind.__name__]._fields.get(name)) is None:
                return f"the rules no longer have {field.label}"
            if (was := field.describe()["type"]) != now.describe()["type"]:
                return f"{field.label} was of type {was}, and is now {now.describe()['type']}"
    return None
