"""The "restore" trial: finds state that a game keeps outside its world.

A keyframe holds only the world. A replay that starts from one, or a server that resumes from one, has every
global, class attribute and closure as it was at import. Each of those is called a place here.

1. One run notes the ticks on which each place changes.
2. A change alone is no fault, since the place may be a cache. So each such place is put back to its first
   value in the middle of a run. If the world then differs, the place is guilty.
3. Another run goes through the game's code line by line, to find the first that writes to that place.

Some state is in no place that the engine can see, such as inside a library. To catch that, the game is also
run from each cold keyframe of the recording to the next. `rebuilding.py` judges what `world.cached` keeps.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from truetick.checking.finding import Finding
from truetick.checking.rebuilding import try_rebuilding
from truetick.checking.runs import Divergence, Runs, trials_own_work
from truetick.checking.tracing import Change, changes_by_line
from truetick.errors import GameCrash
from truetick.simulation.outside import Outside
from truetick.simulation.simulation import Simulation

PLACES_TRIED_MAX = 16
_VALUES_PER_TICK = 1000  # Where the places hold more, they are looked at only every few ticks.


def restore(runs: Runs) -> Iterator[Finding]:
    changes, divergence = _ticks_of_changes(runs)
    if divergence is not None:
        reason = "keyframes was cut short, because even a run from the start differs"
        yield Finding("stopped", reason, tick=divergence.tick)
        return
    tried = [_try_place(runs, label, ticks) for label, ticks in islice(changes.items(), PLACES_TRIED_MAX)]
    tried.append(_try_keyframes(runs))
    findings = [finding for finding in tried if finding is not None]
    yield from findings
    if runs.has_cached and not findings:  # Other state that is lost would be blamed on `build`.
        yield from try_rebuilding(runs)


class _WatchedRun:
    """A run of freshly loaded rules, which takes note of every place before any hook has run."""

    def __init__(self, runs: Runs) -> None:
        self._rules = runs.job.fresh_rules()
        self._outside: Outside | None = None
        self.ticks = self._run(runs)

    def _run(self, runs: Runs) -> Iterator[Simulation]:
        for simulation in runs.play(self._rules, caller=self._call_hook):
            if self._outside is None:  # The run has begun at a keyframe, so `start` was not called.
                self._outside = Outside(self._rules, simulation.game)
            yield simulation

    @property
    def outside(self) -> Outside:
        """The places of this run. It must have begun."""
        assert self._outside is not None
        return self._outside

    @property
    def ticks_between_looks(self) -> int:
        return self.outside.cost // _VALUES_PER_TICK + 1

    def run_through(self, tick: int) -> None:
        """Run from the start to the end of that tick."""
        for simulation in self.ticks:
            if simulation.tick >= tick:
                return

    def _call_hook(self, hook: Callable[..., object], *arguments: Any) -> object:
        if self._outside is None:
            with trials_own_work():
                self._outside = Outside(self._rules, getattr(hook, "__self__", None))
        return self._run_hook(hook, *arguments)

    def _run_hook(self, hook: Callable[..., object], *arguments: Any) -> object:
        return hook(*arguments)


def _ticks_of_changes(runs: Runs) -> tuple[dict[str, list[int]], Divergence | None]:
    """For each place, the ticks after which it was found changed. Also where the run left the recording."""
    run = _WatchedRun(runs)
    changes = defaultdict(list)

    def watched_ticks() -> Iterator[Simulation]:
        last_look = None
        for simulation in run.ticks:
            if simulation.tick % run.ticks_between_looks == 0:
                before = last_look or run.outside.before
                last_look = run.outside.fingerprints()
                for label, fingerprint in last_look.items():
                    if before.get(label) != fingerprint:
                        changes[label].append(simulation.tick)
            yield simulation

    return changes, runs.first_divergence(watched_ticks(), runs.recorded_digests, runs.last_tick)


def _try_place(runs: Runs, label: str, change_ticks: list[int]) -> Finding | None:
    """A finding if the world depends on that place. It is reset after its first change and two others."""
    count = len(change_ticks)
    for tick in sorted({change_ticks[0], change_ticks[count // 3], change_ticks[count * 2 // 3]}):
        divergence = _run_with_reset(runs, label, tick)
        if divergence is not None:
            tracer = _TracedRun(runs, label, change_ticks[0])
            tracer.find_write()
            finding = Finding("outside", label)
            if tracer.write is not None:
                finding.file = tracer.write.file
                finding.line = tracer.write.line
            return finding.with_difference(divergence.compared_with(runs.moment(divergence.tick)))
    return None


def _run_with_reset(runs: Runs, label: str, tick: int) -> Divergence | None:
    """Run to that tick, put one place back as it is in a new process, and run on."""
    unused_rules = runs.job.fresh_rules()
    unused_game = unused_rules.game._create(runs.setup.settings)
    unused_place = Outside(unused_rules, unused_game).places().get(label)
    run = _WatchedRun(runs)
    run.run_through(tick)
    place = run.outside.places().get(label)
    if place is not None:
        if unused_place is not None:
            place.set(unused_place.value)
        elif place.name == "__dict__":  # The attributes of a function, of which it had none at first.
            place.set({})
        else:
            place.set(None)
    return runs.first_divergence(run.ticks, runs.recorded_digests, runs.last_tick)


def _try_keyframes(runs: Runs) -> Finding | None:
    """A finding if a run from any cold keyframe leaves the recording before the next."""
    keyframes = [keyframe for keyframe in runs.keyframes if keyframe.is_cold]
    last_ticks = [keyframe.tick for keyframe in keyframes[1:]] + [runs.last_tick]
    for keyframe, last_tick in zip(keyframes, last_ticks, strict=True):
        divergence = runs.first_divergence(runs.play(start=keyframe), runs.recorded_digests, last_tick)
        if divergence is not None:
            return Finding("restore").with_difference(divergence.compared_with(runs.moment(divergence.tick)))
    return None


class _TracedRun(_WatchedRun):
    """A run that finds the first line to change one place, which was found changed after `tick`."""

    def __init__(self, runs: Runs, label: str, tick: int) -> None:
        super().__init__(runs)
        self.write: Change | None = None  # Once it is found.
        self._files = runs.job.files
        self._label = label
        self._tick = tick

    def find_write(self) -> None:
        with suppress(GameCrash):
            self.run_through(self._tick)

    def _run_hook(self, hook: Callable[..., object], *arguments: Any) -> object:
        # Tracing is slow, so it covers only the ticks since the last look that found no change.
        world = arguments[0]
        is_near = world.tick > self._tick - self.ticks_between_looks
        if not is_near or self.write is not None:
            return hook(*arguments)
        with changes_by_line(self._files, lambda: self.outside.has_changed(self._label), 1) as changes:
            result = hook(*arguments)
        if changes:
            self.write = changes[0]
        return result
