"""A live game that goes on from a moment of a recording."""

from collections.abc import Mapping
from typing import Any

from truetick.errors import TruetickError
from truetick.replay.recording import Recording
from truetick.simulation.carrying_over import carry_over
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
