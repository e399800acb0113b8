"""A live game that goes on from a moment of a recording."""

from collections.abc import Mapping
from typing import Any

from truetick.errors import TruetickError
from truetick.replay.recording import Recording
from truetick.simulation.carrying_over import carry_over
from truetick.simulation.simulation import Simulation


def branch(
    recording: Recording,
    tick: int,
    settings: Mapping[str, object],
    *,
    seed: int | None = None,
    tick_rate: int | None = None,
    snapshot_rate: int | None = None,
) -> tuple[Simulation, dict[str, Any]]:
    """The world at that tick under today's rules, and the `parent` for its own recording's header.

    The seed, rates and settings are the recorded ones, but for those that are given.
    """
    step, digest = recording._step_at(tick)
    if step.simulation.state.ended:
        raise TruetickError(f"the game had ended by tick {tick}: choose an earlier one with --tick")
    simulation = carry_over(
        step.simulation, settings, seed=seed, tick_rate=tick_rate, snapshot_rate=snapshot_rate
    )
    parent = {"epoch": recording._reader.header.epoch, "tick": tick, "digest": digest}
    return simulation, parent
