"""Carries a running world over to rules that were edited, or to another setup.

The old simulation is left as it was, so whoever calls can go on with it if the new one is refused.
"""

from collections.abc import Collection, Mapping

from truetick.loading.rules import Rules
from truetick.packing import pack, unpack
from truetick.rules.setup import Setup
from truetick.simulation.adapting import Adapter
from truetick.simulation.record import TickRecord
from truetick.simulation.saving import SavedWorld
from truetick.simulation.simulation import Simulation


def carry_over_to_rules(
    rules: Rules,
    past: Simulation,
    given: Collection[str],
    *,
    tick_rate: int | None = None,
    snapshot_rate: int | None = None,
) -> Simulation:
    """The same world under edited rules. Raises unless it fits them, and a copy of it lives through a tick.

    A setting follows its edited default, unless its name is in `given` or it has some other value already.
    """
    old_declared = past.rules.game._settings()
    new_declared = rules.game._settings()
    kept_settings = {}
    for name, value in past.setup.settings.items():
        if name in new_declared and (name in given or value != old_declared[name].default):
            kept_settings[name] = value
    setup = Setup.of(
        rules.game,
        seed=past.setup.seed,
        tick_rate=tick_rate,
        snapshot_rate=snapshot_rate,
        settings=kept_settings,
    )

    def copy() -> Simulation:
        saved = _adapted(past, rules, setup)
        if past.tick == 0:  # Nothing has happened yet, so the edited `start` can run.
            return Simulation.start(rules, setup)
        return Simulation.from_saved(rules, setup, saved)

    trial = copy()
    simulation = copy()
    trial.advance(TickRecord(trial.tick + 1))
    trial.check_sight()
    return simulation


def carry_over(
    past: Simulation,
    settings: Mapping[str, object],
    *,
    seed: int | None = None,
    tick_rate: int | None = None,
    snapshot_rate: int | None = None,
) -> Simulation:
    """The same world and rules. The seed, rates and settings stay as they were, but for those given."""
    old = past.setup
    if seed is None:
        seed = old.seed
    if not tick_rate:
        tick_rate = old.tick_rate
    if not snapshot_rate:
        snapshot_rate = min(old.snapshot_rate, tick_rate)
    setup = Setup.of(
        past.rules.game,
        seed=seed,
        tick_rate=tick_rate,
        snapshot_rate=snapshot_rate,
        settings={**old.settings, **settings},
    )
    if past.tick == 0:  # Nothing has happened yet, so `start` can run with the new seed and settings.
        return Simulation.start(past.rules, setup)
    return Simulation.from_saved(past.rules, setup, _adapted(past, past.rules, setup))


def _adapted(past: Simulation, rules: Rules, setup: Setup) -> SavedWorld:
    """A copy of the world that shares no column with it, converted for those rules and settings."""
    adapter = Adapter(past.schema, past.setup, rules.schema, setup)
    return adapter.load(unpack(pack(past.save())))
