"""A live game that goes on from a moment of a recording."""

from collections.abc import Mapping
from typing import Any

from truetick.errors import TruetickError
from truetick.packing import pack, unpack
from truetick.replay.recording import Recording
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.simulation import Simulation


def branch(
    recording: Recording, tick: int, settings: Mapping[str, object], **overrides: int | None
) -> tuple[Simulation, dict[str, Any]]:
    """The world at that tick under today's rules, and the `parent` for its own recording's header."""
    (past, _, _), digest = recording._step_at(tick)
    if past.state.ended:
        raise TruetickError(f"the game had ended by tick {tick}: choose an earlier one with --tick")
    parent = {"epoch": recording._reader.header.epoch, "tick": tick, "digest": digest}
    return carry_over(past, settings, **overrides), parent


def carry_over(past: Simulation, settings: Mapping[str, object], **overrides: int | None) -> Simulation:
    """The seed, rates and settings stay as they were, but for those that are given."""
    rules, was = past.rules, past.setup
    tick_rate = overrides["tick_rate"] or was.tick_rate
    setup = Setup.of(
        rules.game,
        seed=was.seed if overrides["seed"] is None else overrides["seed"],
        tick_rate=tick_rate,
        snapshot_rate=overrides["snapshot_rate"] or min(was.snapshot_rate, tick_rate),
        settings={**was.settings, **settings},
    )
    if past.tick == 0:
        return Simulation.start(rules, setup)
    saved = Adapter(rules.schema, was.settings, rules.schema, setup.settings).saved(unpack(pack(past.save())))
    return Simulation.restore(rules, setup, saved)
