"""Runs the recorded ticks again, and finds the first on which the world differs. All the trials use this."""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from truetick.checking.job import Job
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.recording.format import ChunkKind
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.replay.compare import Comparison, differences
from truetick.replay.moment import Moment
from truetick.simulation.record import TickRecord
from truetick.simulation.simulation import Simulation, fields_that_differ

# Given each of the game's hooks and its arguments, it makes the call. This is how a trial watches them.
Caller = Callable[..., object]


class TrialBug(BaseException):
    """Carries an error in a trial's own code out of a hook. It is no Exception, so no game gets the blame."""


@contextmanager
def trials_own_work() -> Iterator[None]:
    """Wraps what a caller does besides calling the hook. If that raises, the trial's process fails."""
    try:
        yield
    except Exception as error:
        raise TrialBug(f"a bug in truetick: {error!r}") from error


@dataclass(frozen=True)
class Divergence:
    """The first tick on which a run's digest was not the one expected."""

    tick: int
    fields: list[str]  # Those that differ, as far as the digests tell.
    moment: Moment | None  # The run's world on that tick, or None if the game raised there.

    def compared_with(self, expected: Moment) -> Comparison:
        """The values that differ, given the world that the run should have had on that tick."""
        if self.moment is None:
            comparison = Comparison(self.tick, self.tick)
        else:
            comparison = differences(expected, self.moment)
        comparison.tick = self.tick
        comparison.fields = self.fields
        return comparison


class Runs:
    """The check's recording, held in memory to be run as often as a trial likes. Each worker makes one.

    A run imports the game afresh, so it finds nothing left over from the runs before it. The first tick is
    0, unless the play was taken from the middle of somebody's recording.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        with Reader.open(job.recording) as reader:
            items = list(reader.items([ChunkKind.SNAPSHOTS]))
            self.setup = reader.header.setup
        self.keyframes = [item for item in items if isinstance(item, Keyframe)]
        self.has_cached = False  # Whether any run so far has used `world.cached`.
        self.first_tick = self.keyframes[0].tick
        self.records: dict[int, TickRecord] = {}  # By tick, as the digests are.
        self.recorded_digests = {self.first_tick: self.keyframes[0].digest}
        for item in items:
            if isinstance(item, Tick) and item.digest:
                self.records[item.record.tick] = item.record
                self.recorded_digests[item.record.tick] = item.digest
        self.last_tick = max(self.recorded_digests)

    def play(
        self, rules: Rules | None = None, start: Keyframe | None = None, caller: Caller = operator.call
    ) -> Iterator[Simulation]:
        """Run from the beginning or from a keyframe. Yield the simulation then, and after each tick."""
        if rules is None:
            rules = self.job.fresh_rules()
        if start is None and self.first_tick > 0:
            start = self.keyframes[0]
        if start is None:
            simulation = Simulation.start(rules, self.setup, caller)
        else:
            simulation = Simulation.restore(rules, self.setup, start.world)
        simulation.caller = caller
        yield simulation
        while simulation.tick < self.last_tick:
            simulation.advance(self.records[simulation.tick + 1])
            self.has_cached |= not simulation.cache.is_cold
            yield simulation

    def moment(self, tick: int, caller: Caller = operator.call) -> Moment:
        """The world on that tick of a new run."""
        simulation = next(one for one in self.play(caller=caller) if one.tick == tick)
        return self._moment_of(simulation)

    def first_divergence(
        self, run: Iterator[Simulation], expected: Mapping[int, bytes], last_tick: int
    ) -> Divergence | None:
        """Where a run first differs from the `expected` digest of each tick, up to `last_tick`."""
        try:
            for simulation in run:
                tick = simulation.tick
                digest = simulation.digest()
                if digest != expected[tick]:
                    fields = fields_that_differ(simulation.schema, expected[tick], digest)
                    return Divergence(tick, fields, self._moment_of(simulation))
                if tick >= last_tick:
                    break
        except GameCrash as crash:
            return Divergence(crash.tick or 0, fields=[], moment=None)
        return None

    def _moment_of(self, simulation: Simulation) -> Moment:
        return Moment._of(simulation, self.records.get(simulation.tick))
