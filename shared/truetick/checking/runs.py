"""The recorded ticks, run again with freshly loaded rules and held against a list of digests."""

from collections.abc import Callable, Iterator
from itertools import islice

from truetick.checking.job import Job
from truetick.errors import GameCrash
from truetick.loading.rules import Rules
from truetick.recording.format import Kind
from truetick.recording.reader import Keyframe, Reader, Tick
from truetick.replay.compare import Comparison, differences
from truetick.replay.moment import Moment
from truetick.simulation.simulation import Simulation, fields_that_differ

Caller = Callable[..., object]


class Runs:
    def __init__(self, job: Job) -> None:
        self.job = job
        with Reader.open(job.recording) as reader:
            items = list(reader.items([Kind.SNAPSHOTS]))
            self.setup = reader.header.setup
        self.keyframes = [item for item in items if isinstance(item, Keyframe)]
        ticks = [item for item in items if isinstance(item, Tick) and item.digest]
        self.records = [tick.record for tick in ticks]
        self.recorded = [self.keyframes[0].digest, *(tick.digest or b"" for tick in ticks)]  # By tick.

    def play(
        self, rules: Rules | None = None, start: Keyframe | None = None, caller: Caller | None = None
    ) -> Iterator[Simulation]:
        """After each tick, from the start or from a keyframe."""
        rules, called = rules or self.job.fresh_rules(), [caller] if caller else []
        simulation = (
            Simulation.restore(rules, self.setup, start.world)
            if start
            else Simulation.start(rules, self.setup, *called)
        )
        simulation.caller = caller or simulation.caller
        yield simulation
        for record in self.records[simulation.tick :]:
            simulation.advance(record)
            yield simulation

    def moment(self, tick: int, caller: Caller | None = None) -> Moment:
        (simulation,) = islice(self.play(caller=caller), tick, tick + 1)
        return Moment._of(simulation, self.records[tick - 1] if tick else None)


class Parting:
    """Where a run left the digests that it should have had. `moment` is None if it raised there."""

    def __init__(self, tick: int, fields: list[str], moment: Moment | None) -> None:
        self.tick, self.fields, self.moment = tick, fields, moment

    def against(self, other: Moment) -> Comparison:
        result = differences(other, self.moment) if self.moment else Comparison(self.tick, self.tick)
        result.tick, result.fields = self.tick, self.fields
        return result


def parting(runs: Runs, run: Iterator[Simulation], digests: list[bytes]) -> Parting | None:
    try:
        for simulation in run:
            tick = simulation.tick
            if (digest := simulation.digest()) != digests[tick]:
                moment = Moment._of(simulation, runs.records[tick - 1] if tick else None)
                return Parting(tick, fields_that_differ(simulation.schema, digests[tick], digest), moment)
            if tick == len(digests) - 1:
                break
    except GameCrash as crash:
        return Parting(crash.tick or 0, [], None)
    return None
