"""Carries a running world over to rules that were edited, or to another setup."""

from collections.abc import Mapping

from truetick.loading.rules import Rules
from truetick.packing import pack, unpack
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation


def under(rules: Rules, past: Simulation, given: Mapping[str, object], **rates: int | None) -> Simulation:
    """The same world under those rules. Raises unless it fits them, and a copy of it lives through a tick.

    A setting follows its edited default, unless it was `given` or has some other value already.
    """
    was, declared = past.rules.game._settings(), rules.game._settings()
    kept = {
        name: value
        for name, value in past.setup.settings.items()
        if name in declared and (name in given or value != was[name].default)
    }
    setup = Setup.of(rules.game, seed=past.setup.seed, settings=kept, **rates)
    adapter = Adapter(past.schema, past.setup.settings, rules.schema, setup.settings)
    saved = adapter.saved(unpack(pack(past.save())))
    trial, simulation = (
        Simulation.restore(rules, setup, saved) if past.tick else Simulation.start(rules, setup)
        for _ in range(2)
    )
    trial.advance(TickRecord(trial.tick + 1))
    trial.look()
    return simulation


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
