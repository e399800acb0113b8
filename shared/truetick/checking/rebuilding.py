"""Part of the "restore" trial: finds a `build` of `world.cached` that does not start from the fields.

Such a game replays exactly, because a replay drops the cache on the same ticks. But its players see it break
at every drop. So twice a second a copy of the world goes on with nothing cached, as it would after a resume.

The copy may differ a little, since a library's hidden state is the very reason for the cache. The yardstick
is the field's own *longest step*: the most that it changed on any one tick of the run.

- If the copy raises, that is a fault.
- If after one tick a number is several longest steps from where it should be, it has jumped: also a fault.
- If a number that was moving fast nearly always loses most of that tick's step, that gets a warning.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from truetick.checking.finding import Finding
from truetick.checking.playing import crash_finding
from truetick.checking.runs import Runs
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.packing import pack, unpack
from truetick.simulation.simulation import Simulation
from truetick.world.fields import Column, Float, Int
from truetick.world.rows import positions

_SECONDS_BETWEEN_COPIES = 0.5
_JUMP_STEPS = 4
_FAST_SHARE = 0.25  # Of the longest step.
_LOST_SHARE = 0.9  # Of the step. A solver that has lost its hidden state still gets more of it right.
_FAST_SAMPLES_MIN = 5
_STALLED_SAMPLES_SHARE = 0.8


class _Numbers(NamedTuple):
    """One field's values on one tick."""

    field: Float | Int
    ids: Column
    values: Column

    def of(self, ids: Column) -> Column:
        """The values of those entities, with NaN for any that is not here."""
        rows = positions(self.ids, ids)
        return np.append(self.values, np.nan)[rows]  # A missing one has the row -1.

    def distances(self, other: "_Numbers") -> Column:
        """How far each value is from the same entity's in `other`, or 0 if it is not there."""
        distances: Column = np.nan_to_num(np.abs(self.values - other.of(self.ids)))
        if isinstance(self.field, Float) and self.field.wrap is not None:
            distances = np.minimum(distances, self.field.wrap - distances)
        return distances


class _Sample(NamedTuple):
    """One entity's field, one tick after a copy was made."""

    tick: int
    entity: int
    expected: float
    got: float
    error: float  # The distance between those two.
    step: float  # How far it moved on that tick of the real run.


def _numbers_in(simulation: Simulation) -> dict[str, _Numbers]:
    """A copy of each Float and Int column, by a label such as "Crate.x"."""
    numbers = {}
    for store in simulation.stores:
        rows = store.rows()
        for name, field in store.kind._fields.items():
            if isinstance(field, Float | Int):
                label = f"{store.kind.__name__}.{name}"
                numbers[label] = _Numbers(field, rows["id"].copy(), rows[name].astype(np.float64))
    return numbers


def try_rebuilding(runs: Runs) -> Iterator[Finding]:
    """Call it only if a run from the start is known to give the recorded ticks."""
    trial = _Trial(runs)
    try:
        trial.run()
    except GameCrash as crash:
        finding = crash_finding(crash)
        finding.cause = "rebuild crash"
        yield finding
        return
    finding_or_none = trial.jump() or trial.stall()
    if finding_or_none is not None:
        yield finding_or_none


class _Trial:
    """Runs the recording beside its cold copies, and then judges what it measured."""

    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._rules_of_copies: Rules = runs.job.fresh_rules()
        self._longest_steps: dict[str, float] = {}
        # For each field and each copy: the entity that was furthest out, and the one that moved fastest.
        self._furthest: dict[str, list[_Sample]] = defaultdict(list)
        self._fastest: dict[str, list[_Sample]] = defaultdict(list)

    def run(self) -> None:
        """Raises GameCrash if a copy does."""
        interval = self._runs.setup.ticks(_SECONDS_BETWEEN_COPIES)
        before = None
        of_copy = None
        was_dropped = False
        for simulation in self._runs.play():
            now = _numbers_in(simulation)
            # What a real drop does to a field must not become its yardstick.
            if before is not None and not was_dropped:
                self._measure(simulation.tick, before, now, of_copy)
            before = now
            was_dropped = 0 < simulation.tick == simulation.cache.dropped_tick
            of_copy = None
            if simulation.tick % interval == 0 and not simulation.cache.is_cold:
                of_copy = self._run_copy(simulation, interval)

    def _run_copy(self, simulation: Simulation, ticks: int) -> dict[str, _Numbers] | None:
        """Run a cold copy for that many ticks, and return its numbers after the first."""
        copy = Simulation.restore(self._rules_of_copies, simulation.setup, unpack(pack(simulation.save())))
        numbers = None
        last_tick = min(copy.tick + ticks, self._runs.last_tick)
        while copy.tick < last_tick and not copy.state.ended:
            copy.advance(self._runs.records[copy.tick + 1])
            if numbers is None:
                numbers = _numbers_in(copy)
        return numbers

    def _measure(
        self,
        tick: int,
        before: dict[str, _Numbers],
        now: dict[str, _Numbers],
        of_copy: dict[str, _Numbers] | None,
    ) -> None:
        for label, numbers in now.items():
            steps = numbers.distances(before[label])
            # A field that hardly moves is allowed the least change that a player could be sent.
            least = numbers.field.precision if isinstance(numbers.field, Float) else 1
            self._longest_steps[label] = float(steps.max(initial=self._longest_steps.get(label, least)))
            if of_copy is None or not len(steps):
                continue
            # An entity that is new on this tick has no step, and may be another one in the copy.
            is_old = positions(before[label].ids, numbers.ids) >= 0
            errors = numbers.distances(of_copy[label]) * is_old
            got = of_copy[label].of(numbers.ids)
            for samples, row in ((self._furthest, errors.argmax()), (self._fastest, steps.argmax())):
                columns = (numbers.ids, numbers.values, got, errors, steps)
                samples[label].append(_Sample(tick, *(column[row].item() for column in columns)))

    def jump(self) -> Finding | None:
        for label, samples in self._furthest.items():
            for sample in samples:
                if sample.error > _JUMP_STEPS * self._longest_steps[label]:
                    return _finding("rebuild jump", label, sample, fails=True)
        return None

    def stall(self) -> Finding | None:
        for label, samples in self._fastest.items():
            fast = [sample for sample in samples if sample.step >= _FAST_SHARE * self._longest_steps[label]]
            stalled = [sample for sample in fast if sample.error >= _LOST_SHARE * sample.step]
            if len(fast) >= _FAST_SAMPLES_MIN and len(stalled) >= _STALLED_SAMPLES_SHARE * len(fast):
                return _finding("rebuild stall", label, stalled[0], fails=False)
        return None


def _finding(cause: str, label: str, sample: _Sample, *, fails: bool) -> Finding:
    values = [sample.expected, sample.got]
    return Finding(
        cause, label, fails=fails, tick=sample.tick, entity=sample.entity, values=values, field=label
    )
